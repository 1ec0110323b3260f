// Making elements. A string given here is always text, never markup.

/**
 * Makes an element. An attribute that is a function listens for that event.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} attributes @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return dress(document.createElement(tag), attributes, children)
}

/** @param {keyof SVGElementTagNameMap} tag @param {Attributes} attributes @param {Child[]} children */
export function svg(tag, attributes = {}, ...children) {
  return dress(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children)
}

/** @template {Element} E @param {E} element @param {Attributes} attributes @param {Child[]} children */
function dress(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') element.addEventListener(name.slice('on'.length), value)
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? '' : String(value))
  }
  element.append(...nodes(children))
  return element
}

/** @param {Child} child @returns {(Node | string)[]} */
function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes)
  if (child === false || child === null || child === undefined) return []
  return [child instanceof Node ? child : String(child)]
}

/** @param {Element} parent @param {Child[]} children */
export function fill(parent, ...children) {
  parent.replaceChildren(...nodes(children))
}

/**
 * Returns a function that shows a list in parent. An element whose key stays is
 * left in place, and so keeps its focus, its folds and what was typed into it.
 * @param {Element} parent
 */
export function keyed(parent) {
  /** @type {Map<string, Element>} */
  let shown = new Map()
  return (/** @type {[string, () => Element][]} */ entries) => {
    const next = new Map(entries.map(([key, make]) => [key, shown.get(key) ?? make()]))
    for (const [key, element] of shown) if (!next.has(key)) element.remove()
    let place = parent.firstChild
    for (const element of next.values()) {
      if (element === place) place = place.nextSibling
      else parent.insertBefore(element, place)
    }
    shown = next
  }
}

/** @param {number} milliseconds @returns {Promise<void>} */
export const sleep = milliseconds => new Promise(resolve => setTimeout(resolve, milliseconds))

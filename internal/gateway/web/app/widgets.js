// The parts that pages are made of.
import { fill, h } from './dom.js'
import { words } from './format.js'
import { icon } from './icons.js'

export const toasts = h('div', { class: 'toasts', role: 'status' })

/** Says something for a moment. An error stays until it is closed. @param {Child} text */
export function toast(text, isError = false) {
  /** @type {HTMLElement} */
  const shown = h('div', { class: isError ? 'toast bad' : 'toast' }, h('span', {}, text), iconButton('close', 'Close', () => shown.remove()))
  fill(toasts, shown)
  if (!isError) setTimeout(() => shown.remove(), 6000)
}

/** @param {unknown} error */
export const messageOf = error => words(error instanceof Error ? error.message.slice(0, 1) : '') + (error instanceof Error ? error.message.slice(1) : String(error))

/** The owner closed a dialog, or left the page. @param {unknown} error */
export const abandoned = error => error instanceof DOMException && error.name === 'AbortError'

/** @param {unknown} error */
export const report = error => abandoned(error) || toast(messageOf(error), true)

/**
 * Runs what a control does, once at a time. It is not disabled meanwhile, which would take the focus away.
 * @param {Element} control @param {() => unknown} work @param {(error: unknown) => unknown} failed
 */
async function busy(control, work, failed = report) {
  if (control.ariaBusy === 'true') return
  control.ariaBusy = 'true'
  try { await work() } catch (error) { failed(error) }
  control.ariaBusy = 'false'
}

/** @param {Child} label @param {() => unknown} act @param {string} [kind] @returns {HTMLButtonElement} */
export function button(label, act, kind) {
  /** @type {HTMLButtonElement} */
  const element = h('button', { type: 'button', class: kind, onclick: () => busy(element, act) }, label)
  return element
}

/** @param {import('./icons.js').IconName} name @param {string} label @param {() => unknown} act */
export function iconButton(name, label, act) {
  const element = button(icon(name), act, 'quiet square')
  element.title = element.ariaLabel = label
  return element
}

/** A form that shows its own errors. @param {(values: Record<string, string>) => unknown} submit @param {Child[]} children */
export function form(submit, ...children) {
  const error = h('p', { class: 'error', role: 'alert' })
  /** @type {HTMLFormElement} */
  const element = h('form', {
    class: 'stack',
    onsubmit: event => {
      event.preventDefault()
      fill(error)
      const values = Object.fromEntries([...new FormData(element)].map(([name, value]) => [name, String(value)]))
      busy(element, () => submit(values), e => abandoned(e) || fill(error, messageOf(e)))
    },
  }, children.slice(0, -1), error, children.at(-1))
  return element
}

/** @param {string} label @param {HTMLElement} control @param {Child} [hint] */
export const field = (label, control, hint) => h('label', { class: 'field' }, h('span', {}, label), control, hint && h('small', {}, hint))

/** @param {string} name @param {Attributes} attributes */
export const input = (name, attributes = {}) => h('input', { name, required: true, autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false', ...attributes })

/** @param {string} name @param {Child} label */
export const checkbox = (name, label, checked = false) => h('label', { class: 'check' }, h('input', { type: 'checkbox', name, checked }), h('span', {}, label))

/** @param {Attributes} attributes @param {(string | [string, string])[]} options each a value, or a value and its label @param {string} [chosen] */
export function select(attributes, options, chosen) {
  return h('select', attributes, options.map(option => {
    const [value, label] = typeof option === 'string' ? [option, option] : option
    return h('option', { value, selected: value === chosen }, label)
  }))
}

/** @param {string} label */
export const submit = label => h('button', { class: 'primary' }, label)

/** @param {Child[]} children */
export const actions = (...children) => h('div', { class: 'actions' }, children)

/**
 * Shows a form in a dialog, and returns what act does. If the owner closes it, it throws an AbortError.
 * @template T @param {string} title @param {Child} body @param {string} verb @param {(values: Record<string, string>) => T | Promise<T>} act
 * @returns {Promise<T>}
 */
export function ask(title, body, verb, act) {
  return new Promise((resolve, reject) => {
    /** @type {HTMLDialogElement} */
    const dialog = h('dialog', { 'aria-label': title, onclose: () => { dialog.remove(); reject(new DOMException('closed', 'AbortError')) } },
      h('h2', {}, title),
      form(async values => { resolve(await act(values)); dialog.close() }, body, actions(submit(verb), button('Cancel', () => dialog.close()))))
    document.body.append(dialog)
    dialog.showModal()
  })
}

/** @type {Record<string, string>} */
const tones = {
  done: 'good', ok: 'good', approved: 'good', allowed: 'good', completed: 'good', active: 'good', on: 'good', running: 'good', met: 'good', healthy: 'good',
  unknown: 'warn', waiting: 'warn', pending: 'warn', paused: 'warn', suspended: 'warn', missing: 'warn', blocked: 'warn', incomplete: 'warn',
  failed: 'bad', denied: 'bad', broken: 'bad', damaged: 'bad',
}

/** @param {string} state @param {string} tone */
export const badge = (state, tone = tones[state] ?? '') => h('span', { class: `badge ${tone}` }, words(state))

/** @param {string} title @param {Child} [about] @param {Child[]} controls */
export const heading = (title, about, ...controls) =>
  h('header', { class: 'heading' }, h('div', {}, h('h1', { tabindex: -1 }, title), about && h('p', {}, about)), controls.length > 0 && actions(controls))

/** @param {string} title @param {Child} body @param {Child[]} controls */
export const section = (title, body, ...controls) => h('section', {}, h('div', { class: 'section-title' }, h('h2', {}, title), actions(controls)), body)

/** @param {[label: string, address: string][]} links */
export function tabs(...links) {
  const here = location.hash.split('?')[0]
  return h('nav', { class: 'tabs', 'aria-label': 'Sections' }, links.map(([label, href]) => h('a', { href, 'aria-current': href === here && 'page' }, label)))
}

/** @param {Child[]} text */
export const empty = (...text) => h('p', { class: 'empty' }, text)

/** @param {Child[]} rows @param {Child} none what to say in place of no rows */
export const list = (rows, none) => rows.length ? h('ul', { class: 'rows' }, rows) : empty(none)

/** @param {Child} title @param {Child} detail @param {Child[]} controls */
export const row = (title, detail, ...controls) =>
  h('li', {}, h('div', { class: 'what' }, h('div', { class: 'title' }, title), detail && h('div', { class: 'detail' }, detail)), actions(controls))

/** Labels and their values. One with no value is left out. @param {[string, Child][]} pairs */
export const facts = (...pairs) =>
  h('dl', { class: 'facts' }, pairs.map(([label, value]) => value && !(Array.isArray(value) && !value.length) ? h('div', {}, h('dt', {}, label), h('dd', {}, value)) : null))

/** @param {Child[] | undefined} items */
export const bullets = items => items?.length ? h('ul', { class: 'bullets' }, items.map(item => h('li', {}, item))) : null

/** @param {(string | undefined)[] | undefined} texts */
export const warnings = texts => texts?.map(text => text && h('p', { class: 'note warn' }, icon('alert'), h('span', {}, text)))

/** Something wider than the screen scrolls by itself, with the keyboard too. @param {string} label @param {Child} content */
export const scrolling = (label, content) => h('div', { class: 'scrolling', role: 'group', 'aria-label': label, tabindex: 0 }, content)

/** @param {string} label @param {string[]} columns @param {Child[][]} rows */
export const table = (label, columns, rows) => scrolling(label, h('table', {},
  h('thead', {}, h('tr', {}, columns.map(column => h('th', { scope: 'col' }, column)))),
  h('tbody', {}, rows.map(cells => h('tr', {}, cells.map(cell => h('td', {}, cell)))))))

/** A fold whose inside is made when it is first opened. @param {Child} summary @param {() => Child | Promise<Child>} inside */
export function fold(summary, inside, className = 'fold') {
  const body = h('div')
  /** @type {HTMLDetailsElement} */
  const element = h('details', {
    class: className,
    ontoggle: async () => element.open && !body.hasChildNodes() && fill(body, await Promise.resolve().then(inside).catch(error => warnings([messageOf(error)]))),
  }, h('summary', {}, summary), body)
  return element
}

/** @param {string} label @param {string} value @param {(query: string) => unknown} search */
export const searchBox = (label, value, search) => h('form', {
  class: 'search', role: 'search', 'aria-label': label,
  onsubmit: event => { event.preventDefault(); search(event.target.elements.query.value.trim()) },
}, icon('search'), h('input', { type: 'search', name: 'query', value, placeholder: label, 'aria-label': label }))

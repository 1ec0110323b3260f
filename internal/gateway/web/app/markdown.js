// Showing Markdown. The server lays it out, and this is the one place where a string becomes markup.
import { post } from './api.js'
import { fill, h, sleep } from './dom.js'

const rules = { createHTML: (/** @type {string} */ html) => html }
const policy = typeof trustedTypes === 'undefined' ? rules : trustedTypes.createPolicy('markdown', rules)

/** The most characters in one request, which is within the Gateway's limit however they are encoded. */
const most = 150000

/** The texts that wait to be laid out. @type {Map<HTMLElement, string>} */
const waiting = new Map()
/** @type {Promise<void> | undefined} */
let working

/** Returns an element that shows a text as it is, and in a moment laid out. @param {string} text */
export function prose(text) {
  const element = h('div', { class: 'prose' }, h('p', { class: 'plain' }, text))
  rewrite(element, text)
  return element
}

/** Gives such an element a new text. @param {HTMLElement} element @param {string} text */
export function rewrite(element, text) {
  if (text.length > most) return fill(element, h('p', { class: 'plain' }, text))
  waiting.set(element, text)
  working ??= Promise.resolve().then(layOut)
}

/** Resolves once every text so far is laid out. */
export const laidOut = () => working

async function layOut() {
  while (waiting.size) {
    let room = most
    const batch = [...waiting].filter(([, text]) => (room -= text.length) >= 0)
    batch.forEach(([element]) => waiting.delete(element))
    const pages = await post('/markdown', {}, { items: batch.map(([, text]) => text.toWellFormed()) }).catch(() => undefined)
    batch.forEach(([element, text], i) => pages ? show(element, pages.items[i]) : fill(element, h('p', { class: 'plain' }, text)))
    if (waiting.size) await sleep(40)
  }
  working = undefined
}

/** @param {HTMLElement} element @param {string} html */
function show(element, html) {
  element.innerHTML = policy.createHTML(html)
  for (const link of element.querySelectorAll('a')) Object.assign(link, { target: '_blank', rel: 'noreferrer' })
  for (const wide of element.querySelectorAll('pre, table')) wide.setAttribute('tabindex', '0')
  // The page has the one first heading.
  for (const title of element.querySelectorAll('h1, h2')) title.ariaLevel = title.tagName === 'H1' ? '2' : '3'
}

// A conversation's messages, as elements.
import { send } from '../api.js'
import { card, outcomeCard } from '../cards.js'
import { h } from '../dom.js'
import { pageOf, pretty, visible } from '../format.js'
import { icon } from '../icons.js'
import { prose } from '../markdown.js'
import { screenOf } from '../screen.js'
import { badge, fold, warnings } from '../widgets.js'

/** @param {Api['Part']} part */
function attachment({ type, url = '', name, mime_type }) {
  const path = url.startsWith('memory:') ? url.slice('memory:'.length) : ''
  const label = [icon('file'), name || path.split('/').at(-1) || `An attached ${type}`]
  const chip = path ? h('a', { class: 'chip', href: pageOf(path) }, label) : h('span', { class: 'chip' }, label)
  // Not SVG, which opened from its blob would be a page of this origin.
  if (path && /^image\/(png|jpeg|gif|webp)$/.test(mime_type ?? '')) {
    send('get', '/documents/bytes', { path }).then(response => response.blob()).then(data => {
      const src = URL.createObjectURL(new Blob([data], { type: mime_type }))
      chip.replaceWith(h('img', { class: 'attached', src, alt: chip.textContent ?? '', onload: () => URL.revokeObjectURL(src) }))
    }, () => {}) // its name stays
  }
  return chip
}

/** @param {Api['Part'][]} content */
export const said = content => h('div', { class: 'said' }, h('span', { class: 'unseen' }, 'You: '),
  content.map(part => part.type === 'text' ? h('p', { class: 'plain' }, part.text) : attachment(part)))

/** A call, folded. @param {string} name @param {unknown} input @param {{value: unknown, failed?: boolean}} [result] */
export function call(name, input, result) {
  const block = (/** @type {string} */ label, /** @type {unknown} */ value) => [h('div', { class: 'detail' }, label), h('pre', { tabindex: 0 }, visible(pretty(value) ?? ''))]
  return fold([h('code', {}, name), result ? result.failed && badge('not done') : h('span', { class: 'spinner', role: 'img', 'aria-label': 'Under way' })],
    () => [block('Sent', input), result?.value !== undefined && block('Answer', result.value)], 'call')
}

/** @param {Api['Part']} part @param {Api['SavedMessage'] | undefined} answer @param {Context} context */
function savedCall({ name = '', arguments: input }, answer, context) {
  const result = answer?.content[0]
  return h('div', { class: 'stack' },
    call(name, input, result ? { value: result.result, failed: result.is_error } : context.busy ? undefined : { value: 'No answer was saved.', failed: true }),
    (answer?.receipt_id || answer?.approval_id) && outcomeCard(answer),
    result && name.endsWith('_sign_in') && card('', 'key', `Sign-in at ${name.slice(0, -'_sign_in'.length)}`, badge(result.is_error ? 'failed' : 'done'),
      h('p', { class: 'plain' }, visible(pretty(result.result)))),
    result && !result.is_error && screenOf(name, input, result.result, context.agent))
}

/** @typedef {{agent: string, busy: boolean}} Context */

/**
 * Returns the messages' elements, each under a key that changes when it must be drawn again.
 * @param {Api['SavedMessage'][]} messages @param {Context} context @param {Api['Inbox']} inbox
 */
export function transcript(messages, context, inbox) {
  /** @type {[string, () => Element][]} */
  const entries = []
  messages.forEach((message, at) => {
    const text = message.content.filter(part => part.type === 'text').map(part => part.text).join('\n')
    if (message.role === 'user') entries.push([message.id, () => message.notice ? h('p', { class: 'aside plain' }, text) : said(message.content)])
    if (message.role !== 'assistant') return
    if (text.trim()) entries.push([message.id, () => prose(text)])
    message.content.filter(part => part.type === 'tool_call').forEach((part, i) => {
      // Models reuse the IDs of calls, so only the results that follow this reply are its own.
      const next = messages[at + 1 + i], answer = next?.content[0]?.tool_call_id === part.id ? next : undefined
      const unknown = inbox.unknown_receipts.some(receipt => receipt.id === answer?.receipt_id)
      entries.push([`${message.id} ${i} ${answer?.id ?? context.busy} ${unknown}`, () => savedCall(part, answer, context)])
    })
    const { error } = message
    if (error) entries.push([`${message.id} error`, () => h('div', {}, warnings([error.code === 'cancelled' ? 'Stopped.' : error.message]))])
  })
  return entries
}

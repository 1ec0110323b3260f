// Values as people read them.
import { h } from './dom.js'

/**
 * Spells out what would be invisible, or would reorder the text around it.
 * @param {string} text
 */
export const visible = text =>
  text.replace(/[\p{C}\p{Default_Ignorable_Code_Point}\p{Zl}\p{Zp}]/gu, c => c === '\n' || c === '\t' ? c : `\\u{${c.codePointAt(0)?.toString(16)}}`)

/** @param {string} at */
export function time(at) {
  const date = new Date(at), now = new Date()
  const day = date.toDateString() === now.toDateString() ? {} : /** @type {const} */ ({ day: 'numeric', month: 'short', year: date.getFullYear() === now.getFullYear() ? undefined : 'numeric' })
  return h('time', { datetime: at, title: date.toLocaleString() }, date.toLocaleString(undefined, { ...day, hour: 'numeric', minute: '2-digit' }))
}

/** @param {number} n */
export const compact = n => n.toLocaleString(undefined, { notation: 'compact', maximumFractionDigits: 1 })

/** @param {number} n */
export const bytes = n => n < 1000 ? `${n} B` : n < 1e6 ? `${Math.round(n / 1e3)} kB` : `${(n / 1e6).toFixed(1)} MB`

/** @param {number} n @param {string} noun */
export const count = (n, noun) => `${n.toLocaleString()} ${noun}${n === 1 ? '' : 's'}`

/** @param {string} word */
export const words = word => word.charAt(0).toUpperCase() + word.slice(1).replaceAll('_', ' ')

/** @param {unknown} value */
export const pretty = value => typeof value === 'string' ? value : JSON.stringify(value, null, 2)

/**
 * Lays JSON out with nothing left out or hidden. What is at one of the pointers in marked is highlighted.
 * @param {unknown} value @param {string[]} marked @returns {HTMLElement}
 */
export function tree(value, marked = [], pointer = '') {
  const tag = marked.includes(pointer) ? 'mark' : 'span'
  if (typeof value === 'string') return h(tag, { class: 'value' }, value === '' ? '""' : visible(value))
  if (value === null || typeof value !== 'object' || JSON.isRawJSON?.(value) || Object.keys(value).length === 0) {
    return h(tag, { class: 'value literal' }, JSON.stringify(value))
  }
  const first = Array.isArray(value) ? 1 : 0
  return h('dl', { class: tag === 'mark' ? 'tree changed' : 'tree' }, Object.entries(value).map(([name, member]) => h('div', {},
    h('dt', {}, first ? Number(name) + first : visible(name)),
    h('dd', {}, tree(member, marked, `${pointer}/${name.replaceAll('~', '~0').replaceAll('/', '~1')}`)))))
}

/**
 * Links to another site, if the address is one on the web.
 * @param {string} address @param {Child} label @param {string} [className]
 */
export function outsideLink(address, label, className) {
  return /^https?:\/\//i.test(address) ? h('a', { href: address, target: '_blank', rel: 'noreferrer', class: className }, label) : h('span', {}, visible(address))
}

/** The address of one of the app's pages. @param {string[]} segments */
export const page = (...segments) => '#/' + segments.map(encodeURIComponent).join('/')

/** The page of a document, a folder or a conversation. @param {string} path */
export function pageOf(path) {
  const conversation = /^conversations\/(.+)\.jsonl$/.exec(path)
  return conversation ? page('chat', conversation[1]) : page('memory', ...path.split('/'))
}

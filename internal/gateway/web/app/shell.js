// What surrounds every page: the navigation, and the recent conversations.
import { get } from './api.js'
import { fill, h } from './dom.js'
import { page } from './format.js'
import { icon } from './icons.js'
import { live, waiting, watch } from './live.js'
import { search } from './pages/search.js'
import { button, searchBox, toasts } from './widgets.js'

/** @type {[import('./icons.js').IconName, string][]} */
const places = [
  ['inbox', 'Inbox'], ['memory', 'Memory'], ['agents', 'Agents'], ['connections', 'Connections'], ['work', 'Work'], ['activity', 'Activity'], ['settings', 'Settings'],
]

export const brand = () => h('a', { class: 'brand', href: '#/' }, h('img', { src: '/app/icon.svg', alt: '', width: 26, height: 26 }), 'satchel')

const recent = h('ul', { class: 'recent' })
const listed = 30

/** Lists the newest conversations again. */
export async function listConversations() {
  const found = await get('/conversations', { brief: true, limit: listed }).catch(() => undefined) // the banner says when the server is gone
  if (!found) return
  fill(recent, found.conversations.map(c => h('li', {}, h('a', { href: page('chat', c.id), title: c.title }, c.title || 'Untitled'))),
    found.total > listed && h('li', {}, h('a', { href: page('search') }, `All ${found.total.toLocaleString()} conversations`)))
  markCurrent()
}

function markCurrent() {
  const here = (location.hash.length > 2 ? location.hash.split('?')[0] : '#/chat') + '/'
  for (const link of document.querySelectorAll('.side li a')) {
    const target = link.getAttribute('href') + '/'
    link.ariaCurrent = (target === '#/chat/' ? here === target : here.startsWith(target)) ? 'page' : null
  }
}

/** Puts the shell on the screen, and returns the way to show pages in it. */
export function shell() {
  const counts = [h('span', { class: 'count' }), h('span', { class: 'count' })]
  const main = h('main'), banner = h('p', { class: 'banner', role: 'alert' })
  // On a narrow screen it is a popover, which the browser closes and gives the focus.
  const side = h('div', { class: 'side', id: 'menu', popover: 'auto' }, h('nav', { 'aria-label': 'Main' },
    brand(),
    searchBox('Search everything', '', search),
    h('ul', {},
      h('li', {}, h('a', { href: page('chat') }, icon('plus'), 'New chat')),
      places.map(([name, label]) => h('li', {}, h('a', { href: page(name) }, icon(name), label, name === 'inbox' && counts[0])))),
    recent))
  side.addEventListener('click', event => /** @type {Element} */ (event.target).closest('a') && side.togglePopover(false))
  fill(document.body,
    h('header', { class: 'top' },
      button('Skip to the page', () => main.querySelector('h1')?.focus(), 'skip'),
      h('button', { class: 'quiet square', popovertarget: 'menu', 'aria-label': 'Menu' }, icon('menu')), brand(),
      h('a', { class: 'button quiet', href: page('inbox') }, icon('inbox'), h('span', { class: 'unseen' }, 'Inbox'), counts[1])),
    side, h('div', { class: 'stage' }, banner, main), toasts)

  let title = ''
  const retitle = () => { document.title = `${waiting() ? `(${waiting()}) ` : ''}${title} · satchel` }
  watch(() => {
    counts.forEach(count => fill(count, waiting() || null))
    fill(banner, !live.reachable && 'satchel does not answer. Trying again…')
    retitle()
  })
  listConversations()
  document.addEventListener('visibilitychange', () => document.hidden || listConversations())
  return {
    // The menu closes now and not when the page comes, by when the owner may have opened it again.
    loading() { main.ariaBusy = 'true'; side.togglePopover(false) },
    /** @param {View} view @param {boolean} moved whether it is another page than the last */
    show(view, moved) {
      const top = moved ? 0 : main.scrollTop
      title = view.title
      retitle()
      main.className = view.fills ? 'fills' : ''
      fill(main, view.fills ? view.body : h('div', { class: 'page' }, view.body))
      main.ariaBusy = 'false'
      main.scrollTop = top
      markCurrent()
      main.querySelector('h1')?.focus({ preventScroll: true })
      view.shown?.()
    },
  }
}

// The start: sign in, then show the page that the address names.
import { credentials } from './api.js'
import { fill, h } from './dom.js'
import { follow, live, refresh } from './live.js'
import { activityPage } from './pages/activity.js'
import { agentsPage } from './pages/agents.js'
import { chatPage } from './pages/chat.js'
import { connectionsPage } from './pages/connections.js'
import { demoPage } from './pages/demo.js'
import { inboxPage } from './pages/inbox.js'
import { memoryPage } from './pages/memory.js'
import { searchPage } from './pages/search.js'
import { settingsPage } from './pages/settings.js'
import { signInPage } from './pages/signin.js'
import { welcomePage } from './pages/welcome.js'
import { workPage } from './pages/work.js'
import { enter } from './session.js'
import { shell } from './shell.js'
import { abandoned, actions, button, heading, messageOf, toast, toasts } from './widgets.js'

/** @type {Map<string, (visit: Visit) => Promise<View>>} */
const pages = new Map(Object.entries({
  chat: chatPage, inbox: inboxPage, memory: memoryPage, search: searchPage, agents: agentsPage, connections: connectionsPage,
  work: workPage, activity: activityPage, settings: settingsPage, welcome: welcomePage, demo: demoPage,
}))

/** Uses the link in the address, if there is one, and takes it out of the history. It returns why that failed. */
async function useLink() {
  const given = new URLSearchParams(location.hash.slice(1)), link = given.get('link')
  if (!link) return ''
  history.replaceState(null, '', '#/' + (given.get('page') ?? ''))
  return enter({ link }).then(() => '', messageOf)
}

/** @param {ReturnType<typeof shell>} frame */
function router(frame) {
  let current = new AbortController()
  return async function show(moved = true) {
    current.abort()
    const { signal } = current = new AbortController(), [path, query] = location.hash.slice(2).split('?'), again = () => show(false)
    /** @type {View} */
    let view
    try {
      const [name, ...args] = path.split('/').map(decodeURIComponent), draw = pages.get(name || 'chat')
      if (!draw) throw new Error('there is no such page.')
      frame.loading()
      view = await draw({ args, query: new URLSearchParams(query), signal, again })
    } catch (error) {
      if (abandoned(error)) return
      view = { title: 'Not shown', body: [heading('This page cannot be shown', messageOf(error)), actions(button('Try again', again))] }
    }
    if (!signal.aborted) frame.show(view, moved)
  }
}

async function start() {
  const failure = await useLink()
  if (credentials.token) {
    credentials.signedOut = () => { credentials.token = '' }
    await refresh()
  }
  if (!credentials.token) {
    addEventListener('hashchange', () => location.reload(), { once: true }) // a link pasted into this tab
    return fill(document.body, h('main', { class: 'alone' }, signInPage(failure, start)), toasts)
  }
  credentials.signedOut = () => { credentials.token = ''; location.reload() }
  const show = router(shell())
  addEventListener('hashchange', async () => {
    const failure = await useLink()
    if (failure) toast(failure, true)
    show()
  })
  if (failure && live.reachable) toast(failure, true)
  follow()
  await show()
}

// By the second half of a double click, the first may have moved another card's button under the pointer.
addEventListener('click', event => {
  if (event.detail < 2 || !(event.target instanceof Element && event.target.closest('button'))) return
  event.preventDefault()
  event.stopPropagation()
}, { capture: true })

start()

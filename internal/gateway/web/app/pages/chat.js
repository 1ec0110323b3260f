// A conversation. What is saved is the truth: a turn's events only draw it sooner.
import { events, get, post, send } from '../api.js'
import { askingCards } from '../cards.js'
import { h, keyed, sleep } from '../dom.js'
import { page } from '../format.js'
import { live, watch } from '../live.js'
import { laidOut, prose, rewrite } from '../markdown.js'
import { listConversations } from '../shell.js'
import { button, report, select, warnings } from '../widgets.js'
import { composer } from './composer.js'
import { transcript } from './transcript.js'
import { welcomePage } from './welcome.js'

/** @param {Visit} visit @returns {Promise<View>} */
export async function chatPage(visit) {
  let id = visit.args[0] ?? ''
  const address = location.hash
  const [models, agents, tail] = await Promise.all([get('/models'), get('/agents'), id ? get('/conversations/{id}/messages', { id }) : undefined])
  if (!id && !models.items.length) {
    // The owner may have gone elsewhere meanwhile. The address says so before the visit's signal does.
    if (location.hash === address) history.replaceState(null, '', page('welcome'))
    return welcomePage(visit)
  }
  const names = tail ? [tail.agent] : agents.items.filter(a => a.state === 'active').map(a => a.name)
  const agent = select({ 'aria-label': 'Agent', disabled: Boolean(id) }, names, visit.query.get('agent') ?? 'assistant')
  const active = models.items.find(m => m.active)?.name
  const model = select({ 'aria-label': 'Model' }, models.items.map(m => m.name), active)
  const thread = conversation(visit.signal, () => id, tail)
  const writer = composer({
    key: id, draft: visit.query.get('draft'), choices: [agent, model],
    stop: () => post('/conversations/{id}/cancel', { id }, {}),
    async send(content) {
      const params = { agent: agent.value, model: model.value === active ? '' : model.value }
      const response = await (id ? send('post', '/conversations/{id}/messages', { id, ...params }, { content }, visit.signal) : send('post', '/conversations/messages', params, { content }, visit.signal))
      if (!id) {
        id = response.headers.get('X-Conversation-ID') ?? ''
        agent.disabled = true
        history.replaceState(null, '', page('chat', id))
        listConversations()
      }
      thread.follow(response)
    },
  })
  thread.onBusy(writer.busy)
  await laidOut()
  return {
    title: tail?.title || 'Chat', fills: true,
    body: h('div', { class: 'chat' }, h('h1', { class: 'unseen', tabindex: -1 }, tail?.title || 'New chat'), thread.element, writer.element),
    shown: () => matchMedia('(pointer: coarse)').matches || writer.focus(),
  }
}

/**
 * Shows a conversation and keeps it current, whichever channel its turns come from.
 * @param {AbortSignal} signal @param {() => string} id @param {Api['ConversationTail']} [tail]
 */
function conversation(signal, id, tail) {
  let messages = tail?.messages ?? [], before = tail?.before, following = 0, reading = Promise.resolve()
  let busy = (/** @type {boolean} */ _) => {}
  /** The approvals that its turns have raised. One that a helping agent raises names another conversation. */
  const raised = new Set()
  /** What has been heard of a turn and is not saved. @type {Map<string, Element>} */
  const heard = new Map()
  const log = h('div', { class: 'log', role: 'log', 'aria-label': 'Messages' }), show = keyed(log)
  // The box is reversed, so the browser itself keeps it at its end while text arrives.
  const element = h('div', { class: 'thread', tabindex: 0, role: 'group', 'aria-label': 'Conversation' }, log)

  function draw() {
    const { inbox } = live, working = following > 0 || Boolean(tail?.busy)
    const called = messages.findLast(message => message.role === 'assistant')?.content.map(part => part.name) ?? []
    const cards = askingCards({
      approvals: inbox.approvals.filter(a => a.conversation_id === id() || raised.has(a.request_id)),
      sign_ins: working ? inbox.sign_ins : [], questions: working ? inbox.questions.filter(q => called.includes(q.tool_name)) : [],
    })
    /** @type {[string, () => Element][]} */
    const entries = transcript(messages, { agent: tail?.agent ?? '', busy: working }, inbox)
    if (before) entries.unshift([`before ${before}`, () => button('Show earlier messages', earlier, 'quiet earlier')])
    if (tail?.damaged) entries.push(['damaged', () => h('div', {}, warnings(['Part of this conversation is damaged, and is left out. “satchel doctor” says where.']))])
    for (const [key, node] of heard) entries.push([key, () => node])
    entries.push(...cards)
    if (working && !cards.length) entries.push(['working', () => h('div', { class: 'working', role: 'img', 'aria-label': 'Working' }, h('i'), h('i'), h('i'))])
    if (!entries.length) entries.push(['greeting', () => h('div', { class: 'greeting' }, h('p', {}, 'What can I do for you?'), h('p', { class: 'detail' }, 'I act only as far as you allow.'))])
    show(entries)
    busy(working)
  }

  async function earlier() {
    const stretch = await get('/conversations/{id}/messages', { id: id(), before }, signal)
    messages = [...stretch.messages, ...messages]
    before = stretch.before
    draw()
  }

  /** Reads the end again, one read at a time. @param {string} [saved] the key of something heard that is saved by now */
  const reread = saved => reading = reading.then(async () => {
    tail = await get('/conversations/{id}/messages', { id: id() }, signal)
    const at = messages.findIndex(message => message.id === tail?.messages[0]?.id)
    messages = [...messages.slice(0, Math.max(at, 0)), ...tail.messages]
    if (at < 0) before = tail.before
    if (saved) heard.delete(saved)
    draw()
  }).catch(() => {}) // the banner says when the server is gone, and the next change reads again

  /** Draws a turn as it goes. @param {Response} response */
  async function follow(response) {
    let key = '', text = ''
    const note = (/** @type {string} */ message) => heard.set(message, h('div', {}, warnings([message])))
    for (const [old, node] of heard) if (!node.matches('.prose')) heard.delete(old)
    following++
    element.scrollTop = 0
    await reread()
    try {
      for await (const event of events(response)) {
        if (event._event_type === 'text-delta') {
          text += event.content
          if (key) rewrite(/** @type {HTMLElement} */ (heard.get(key)), text)
          else heard.set(key = crypto.randomUUID(), prose(text))
        } else if (event._event_type === 'tool-call' || event._event_type === 'tool-result') {
          await reread(key)
          key = text = ''
        } else if (event._event_type === 'approval-request') raised.add(event.request_id)
        else if (event._event_type === 'context_notice' || event._event_type === 'fallback') note(event.message)
        else if (event._event_type === 'done' && event.finish_reason === 'max_tokens') note('The reply reached the model’s limit, and was cut short.')
        if (event._event_type !== 'text-delta' || text === event.content) draw()
      }
    } catch (error) {
      await reread(key)
      if (!signal.aborted && !messages.at(-1)?.error) error instanceof Error && 'code' in error ? note(error.code === 'cancelled' ? 'Stopped.' : error.message) : report(error)
    }
    following--
    await reread(key)
  }

  watch(() => { draw(); if (id() && !following && log.isConnected) reread() }, signal)
  document.addEventListener('visibilitychange', () => document.hidden || id() && !following && reread(), { signal });
  (async () => { // a turn that began elsewhere has no stream here
    for (let tick = 1; !signal.aborted; tick++) {
      await sleep(700)
      if (id() && !following && !document.hidden && (tail?.busy || tick % 7 === 0)) await reread()
    }
  })()
  return { element, follow, onBusy: (/** @type {typeof busy} */ listen) => { busy = listen; draw() } }
}

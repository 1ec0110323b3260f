// The demo's errand from three sides: the owner's, the shop's, and the wire between them.
import { events, get, post, send } from '../api.js'
import { approvalCard, receiptCard, signInCard } from '../cards.js'
import { h, keyed, sleep } from '../dom.js'
import { tree } from '../format.js'
import { live } from '../live.js'
import { prose } from '../markdown.js'
import { actions, badge, button, empty, facts, fold, report } from '../widgets.js'
import { call, said } from './transcript.js'

/** @typedef {[string, () => Element][]} Entries */

/** @param {string} title @param {string} about */
function side(title, about) {
  const view = h('div', { class: 'view stack', tabindex: 0, role: 'group', 'aria-label': title })
  return { element: h('section', {}, h('header', {}, h('h2', {}, title), h('p', { class: 'detail' }, about)), view), show: keyed(view), view }
}

/** @param {Api['Display']} display */
function demoSignIn(display) {
  const card = signInCard(display), answer = (/** @type {boolean} */ allow) => post('/demo/sign-in', {}, { link: display.link, allow })
  card.querySelector('.actions')?.replaceWith(
    h('p', { class: 'detail' }, 'You would sign in on the shop’s own page. Here its demo customer does.'),
    actions(button('Sign in', () => answer(true), 'primary'), button('Decline', () => answer(false))))
  return card
}

/** @param {Api['Demo']} demo @returns {Entries} */
function shopSide({ client_id, user_id, operations, exchanges }) {
  if (!user_id) return [['none', () => empty('Nobody has asked for anything yet.')]]
  /** @param {string} title @param {Child[]} body */
  const card = (title, ...body) => h('div', { class: 'card' }, h('strong', {}, title), body)
  /** @type {Entries} */
  const entries = [[user_id, () => card('Who is asking', facts(['The agent', h('code', {}, client_id)], ['Its user', h('code', {}, user_id)]),
    h('p', { class: 'detail' }, 'That ID is for this shop alone. It gets no name, no files and none of the conversation.'))]]
  operations.toReversed().forEach((op, i) => entries.push([`${i} ${op.state}`, () => card('An operation', facts(['Offer', op.summary], ['Account', op.account], ['State', badge(op.state)]))]))
  exchanges.forEach((exchange, i) => entries.push([`exchange ${i}`, () => card('An exchange, made once', tree(exchange))]))
  return entries
}

/** @param {Api['Demo']} demo @returns {Entries} */
const wireSide = ({ traffic }) => traffic.map(({ method, path, status, headers, request, answer }, i) => [String(i), () => fold(
  [h('code', {}, `${method} ${path}`), badge(String(status), status < 300 ? 'good' : 'warn')],
  () => facts(['Headers', Object.keys(headers).length > 0 && tree(headers)], ['Request', request !== undefined && tree(request)], ['Answer', answer !== undefined && tree(answer)]))])

/** @param {Visit} visit @returns {Promise<View>} */
export async function demoPage({ signal }) {
  const owner = side('You', 'Nothing is done until you approve.')
  const shop = side('The shop', 'All that it learns.')
  const wire = side('The protocol', 'Each request, secrets redacted.')
  /** What the errand has done so far. @type {Entries} */
  let story = []
  let running = false
  const tell = (/** @type {Element} */ element) => story.push([crypto.randomUUID(), () => element])

  /** @param {Api['Demo']} demo */
  async function run({ errand, workflow }) {
    const content = [{ type: /** @type {const} */ ('text'), text: errand }]
    let reply = '', asked = ''
    story = []
    running = true
    tell(said(content))
    /** @type {Map<string, {name: string, input: unknown, element: Element}>} */
    const calls = new Map()
    try {
      for await (const event of events(await (workflow ? send('post', '/task-streams', {}, { workflow }, signal) : send('post', '/conversations/messages', {}, { content }, signal)))) {
        if (event._event_type === 'text-delta') reply += event.content
        if (event._event_type === 'approval-result') asked = event.request_id
        if (event._event_type === 'tool-call') {
          const element = h('div', {}, call(event.name, event.arguments, workflow ? { value: undefined } : undefined)) // a task's stream has no results
          calls.set(event.id, { name: event.name, input: event.arguments, element })
          tell(element)
        }
        const made = event._event_type === 'tool-result' && calls.get(event.id)
        if (made) made.element.replaceChildren(call(made.name, made.input, { value: event.error ?? event.output, failed: Boolean(event.error) }))
      }
      const approval = asked && await get('/approvals/{request_id}', { request_id: asked })
      if (approval) tell(approval.status === 'approved' ? receiptCard(await get('/receipts/{id}', { id: approval.receipt_id })) : approvalCard(approval))
      if (reply) tell(prose(reply))
    } finally {
      running = false
    }
  }

  async function draw() {
    const demo = await get('/demo', {}, signal), { approvals, sign_ins } = live.inbox, shown = owner.view.childElementCount
    /** @type {Entries} */
    const entries = [...story]
    for (const display of sign_ins) entries.push([display.link, () => demoSignIn(display)])
    for (const approval of approvals) entries.push([approval.request_id, () => approvalCard(approval)])
    if (!running && !sign_ins.length && !approvals.length && !demo.exchanges.length) {
      entries.push(['start', () => h('div', { class: 'card asks' }, h('p', {}, 'You bought a jacket at this shop. Tell your agent:'), h('p', {}, h('q', {}, demo.errand)),
        actions(button('Say it', () => run(demo), 'primary')))])
    }
    owner.show(entries)
    if (entries.length !== shown) owner.view.scrollTop = owner.view.scrollHeight
    shop.show(shopSide(demo))
    wire.show(wireSide(demo))
  }
  await draw();
  (async () => { while (await sleep(300), !signal.aborted) if (live.reachable) await draw().catch(report) })()
  return { title: 'Demo', fills: true, body: [h('h1', { class: 'unseen', tabindex: -1 }, 'The demo’s errand'), h('div', { class: 'sides' }, owner.element, shop.element, wire.element)] }
}

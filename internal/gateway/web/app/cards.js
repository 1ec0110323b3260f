// What waits for the owner, and what came of it. The inbox and the chat show the same cards.
import { get, post, remove } from './api.js'
import { fill, h, sleep } from './dom.js'
import { outsideLink, page, time, tree, visible } from './format.js'
import { icon } from './icons.js'
import { refresh } from './live.js'
import { actions, ask, badge, bullets, button, checkbox, facts, field, fold, form, input, select, submit, toast, warnings } from './widgets.js'

/** @param {string} kind @param {import('./icons.js').IconName} symbol @param {string} title @param {Child} state @param {Child[]} body */
export const card = (kind, symbol, title, state, ...body) =>
  h('article', { class: `card ${kind}` }, h('header', {}, icon(symbol), h('h2', {}, title), state), body)

/** @param {string | undefined} id */
const conversationLink = id => id && !location.hash.includes(id) && h('a', { href: page('chat', id) }, 'Open the conversation')

/** A company's words are set apart, so that they cannot pass for satchel's. @param {Api['Operation']} operation @returns {[string, Child][]} */
function operationFacts({ domain, company, account, summary, terms, changes = [], standing }) {
  const side = (/** @type {unknown} */ value) => value === undefined ? 'nothing' : visible(JSON.stringify(value))
  return [
    ['Company', [h('strong', {}, domain), ', which calls itself ', h('q', {}, visible(company))]],
    ['Account', account || 'Signed out'],
    ['It says', summary && h('q', {}, visible(summary))],
    ['Terms', tree(terms, changes.map(change => change.path))],
    ['Changed', changes.length > 0 && [
      'This offer differs from the one before:',
      bullets(changes.map(({ path, before, after }) => [h('code', {}, visible(path.slice(1))), ' was ', h('del', {}, side(before)), ', and is now ', h('ins', {}, side(after))])),
    ]],
    ['Allowed by', standing && `Your standing permission ${standing}`],
  ]
}

/** @param {{destination?: string, account?: Api['Account']}} call @returns {[string, Child][]} */
const destinationFacts = ({ destination, account }) => [['To', destination && visible(destination)], ['Account', account && (account.label || 'Signed out')]]

/** @param {Api['Approval']} approval */
export function approvalCard(approval) {
  const { request_id, operation, status } = approval, pending = status === 'pending'
  return card(pending ? 'asks' : '', 'shield', pending ? `${approval.actor_name} asks for your approval` : `${approval.actor_name} asked for your approval`, !pending && badge(status),
    facts(
      ['Tool', h('code', {}, approval.tool_name)],
      ...(operation ? operationFacts(operation) : destinationFacts(approval)),
      ['Problem', approval.problem && h('strong', {}, approval.problem)],
      ['Spends', approval.amount && h('strong', {}, approval.amount)],
      ['Sends', tree(approval.arguments)],
      ['Why ask', pending && bullets(approval.reasons?.map(visible))],
      ['Expires', pending && time(approval.expires_at)]),
    pending ? decision(approval) : status !== 'approved' && h('p', { class: 'detail' }, 'Nothing was done.'),
    h('footer', {}, h('span', {}, request_id), conversationLink(approval.conversation_id)))
}

/** A card can appear, or move up, under a finger that was aimed at something else. @param {Element} approve */
function hold(approve) {
  approve.toggleAttribute('disabled', true)
  sleep(600).then(() => approve.toggleAttribute('disabled', false))
}

/** @param {Api['Approval']} approval */
function decision({ request_id, flows, flow_scope, grantable, problem }) {
  const flowing = flows?.some(flow => flow.destination !== 'person:*')
  const allowed = (/** @type {boolean | undefined} */ tool) => [tool && 'this tool', flowing && 'this data to go there'].filter(Boolean).join(', and ')
  /** @type {[string, string][]} */
  const offers = [['', 'Only this once']]
  if (flowing && flow_scope) offers.push(['conversation', `In this conversation allow ${allowed(false)}`])
  if (flowing || grantable) offers.push(['always', `Always allow ${allowed(grantable)}`])
  const scope = select({ 'aria-label': 'How long to allow it' }, offers)
  const decide = async (/** @type {'approved' | 'denied'} */ decision) => {
    document.querySelectorAll('.approve').forEach(other => other === approve || hold(other)) // not every phone counts two taps as a double click
    try {
      if (decision === 'approved' && scope.value) await post('/approvals/{request_id}/remembering', { request_id }, { scope: /** @type {'always'} */ (scope.value) })
      await post('/approvals/{request_id}/decision', { request_id }, { decision })
      toast(decision === 'approved' ? 'Approved.' : 'Denied. Nothing was done.')
    } finally {
      await refresh()
    }
  }
  const deny = button('Deny', () => decide('denied'))
  const approve = button('Approve', () => decide('approved'), 'primary approve')
  if (problem) return actions(deny)
  hold(approve)
  return actions(approve, deny, offers.length > 1 && scope)
}

/** @param {Api['Receipt']} receipt */
export function receiptCard(receipt) {
  const { id, operation, charge } = receipt, unknown = receipt.outcome === 'unknown'
  const resolve = (/** @type {boolean} */ done) => ask(done ? 'It happened' : 'It did not happen',
    h('p', {}, done ? 'satchel will record it as done.' : 'satchel will record it as failed, and may then send it again. Be sure that you have checked.'),
    'Record it', async () => { await post('/receipts/{id}/resolution', { id }, { done }); await refresh() })
  return card(unknown ? 'asks' : '', unknown ? 'alert' : 'check', unknown ? 'Did this happen?' : 'Receipt', badge(receipt.outcome),
    unknown && h('p', {}, 'It was sent, and no answer has come. satchel will not repeat it. Check with the other side, and record what you find.'),
    facts(
      ['Tool', h('code', {}, receipt.tool)],
      ...(operation ? operationFacts(operation) : destinationFacts(receipt)),
      ['Sent', !operation && receipt.arguments && tree(receipt.arguments)],
      ['Money', charge && `${charge.amount}, ${charge.state}`],
      ['Sent at', time(receipt.started_at)],
      ['Approval', receipt.approval_id],
      ['Checked', receipt.resolved_by && 'You recorded this outcome.']),
    warnings([receipt.damage]),
    receipt.result !== undefined && fold('The answer', () => tree(receipt.result)),
    unknown && actions(button('It happened', () => resolve(true)), button('It did not happen', () => resolve(false))),
    h('footer', {}, h('span', {}, id), conversationLink(receipt.conversation_id)))
}

/** @param {Omit<Api['Display'], 'kind'>} display */
export function signInCard({ domain, company, account, link, code, scopes, expires_at }) {
  return card('asks', 'key', `Sign in at ${domain}`, null,
    facts(
      ['For', [h('q', {}, visible(company)), account && `, as the account ${account}`]],
      ['Code', code && h('span', { class: 'code' }, visible(code))],
      ['Access', scopes.length ? visible(scopes.join(', ')) : 'As its page says'],
      ['Expires', time(expires_at)]),
    actions(outsideLink(link, `Continue at ${URL.parse(link)?.host}`, 'button primary')),
    h('footer', {}, 'Only you see this. The agent gets neither the link nor the code.'))
}

/**
 * One field of a question's form, which MCP keeps flat.
 * @typedef {{const: string, title: string}} Option
 * @typedef {{type?: string, title?: string, description?: string, default?: unknown, enum?: unknown[], oneOf?: Option[], anyOf?: Option[], items?: FormField}} FormField
 */

/** A field's values and their labels, if it has a fixed set. @param {FormField} p @returns {[string, string][] | undefined} */
const choicesOf = p => p.enum?.map(value => [String(value), visible(String(value))]) ?? (p.oneOf ?? p.anyOf)?.map(one => [one.const, visible(one.title ?? one.const)])

/** @param {Api['Question']} question */
function questionCard({ id, from, tool_name, message, schema, link, expires_at }) {
  /** @type {Record<string, FormField>} */
  const properties = /** @type {any} */ (schema?.properties) ?? {}, required = /** @type {string[]} */ (schema?.required ?? [])
  const controls = Object.entries(properties).sort(([a], [b]) => Number(required.includes(b)) - Number(required.includes(a))).map(([name, p]) => {
    const label = visible(p.title ?? name), choices = choicesOf(p), several = p.items && choicesOf(p.items)
    if (several) {
      return h('div', { class: 'field', role: 'group', 'aria-label': label }, h('span', {}, label),
        several.map(([value, text], i) => checkbox(`${i} ${name}`, text, Array.isArray(p.default) && p.default.includes(value))), p.description && h('small', {}, visible(p.description)))
    }
    if (p.type === 'boolean') return checkbox(name, label, p.default === true)
    return field(label, choices
      ? select({ name, required: required.includes(name) }, ['', ...choices], String(p.default))
      : input(name, { required: required.includes(name), value: p.default === undefined ? '' : String(p.default), type: p.type === 'number' || p.type === 'integer' ? 'number' : 'text', step: 'any' }),
    [p.description && visible(p.description), p.type === 'array' && ' Separate them with commas.'])
  })
  /** @param {Record<string, string>} values */
  const content = values => Object.fromEntries(Object.entries(properties).map(([name, { type, items }]) => {
    const typed = values[name], several = items && choicesOf(items)
    if (several) return [name, several.filter((_, i) => `${i} ${name}` in values).map(([value]) => value)]
    if (type === 'boolean') return [name, name in values]
    return [name, !typed ? undefined : type === 'array' ? typed.split(',').map(one => one.trim()) : type === 'number' || type === 'integer' ? Number(typed) : typed]
  }))
  const answer = async (/** @type {Sent<'post', '/inbox/questions/{id}/answer'>} */ body) => { await post('/inbox/questions/{id}/answer', { id }, body); await refresh() }
  return card('asks', 'chat', `${from} asks you`, null,
    h('p', { class: 'plain' }, h('q', {}, visible(message))),
    // The site is as the browser will read it, so that it cannot pass for another.
    facts(['During', tool_name && h('code', {}, tool_name)], ['Site', link && h('strong', {}, URL.parse(link)?.host)], ['Open', link && outsideLink(link, visible(link))]),
    form(values => answer({ action: 'accept', content: content(values) }), controls,
      actions(submit(link ? 'I have done that' : 'Answer'), button('Decline', () => answer({ action: 'decline' })))),
    h('footer', {}, h('span', {}, 'Never give a password or a key this way.'), h('span', {}, 'Expires ', time(expires_at))))
}

/** @param {string | undefined} id */
const runLink = id => id && h('a', { href: page('work', 'runs', id) }, 'See the run')

/** What a run has so far, to go below the card that it waits for. @param {Api['Notice']} notice */
export const waitingRun = ({ text, task_id }) => fold('A run waits for this', () => h('div', {}, h('p', { class: 'plain' }, visible(text)), runLink(task_id)))

/** @param {Api['Notice']} notice */
export function noticeCard({ id, text, created_at, outcome, task_id }) {
  return card('', 'bell', task_id ? 'From a run' : 'Notice', [outcome && badge(outcome), time(created_at)],
    h('p', { class: 'plain' }, visible(text)),
    actions(button('Dismiss', async () => { await remove('/inbox/notices/{id}', { id }); await refresh() }), runLink(task_id)))
}

/** The card of a call that has ended, from its record. @param {{receipt_id?: string, approval_id?: string}} ended */
export function outcomeCard({ receipt_id, approval_id }) {
  const place = h('div')
  const drawn = receipt_id ? get('/receipts/{id}', { id: receipt_id }).then(receiptCard) : get('/approvals/{request_id}', { request_id: approval_id }).then(approvalCard)
  drawn.then(element => fill(place, element), error => fill(place, warnings([error.message])))
  return place
}

/** The cards of what waits for an answer, each under its key. @param {Pick<Api['Inbox'], 'approvals' | 'sign_ins' | 'questions'>} inbox @returns {[string, () => Element][]} */
export const askingCards = ({ approvals, sign_ins, questions }) => [
  ...approvals.map(a => /** @type {[string, () => Element]} */ ([a.request_id, () => approvalCard(a)])),
  ...sign_ins.map(d => /** @type {[string, () => Element]} */ ([d.link, () => signInCard(d)])),
  ...questions.map(q => /** @type {[string, () => Element]} */ ([q.id, () => questionCard(q)])),
]

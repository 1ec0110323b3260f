// What was done: receipts, what it cost, and the audit log.
import { get } from '../api.js'
import { receiptCard } from '../cards.js'
import { h } from '../dom.js'
import { compact, count, page, time, visible } from '../format.js'
import { actions, badge, button, empty, field, fold, form, heading, input, select, table, tabs, toast, warnings } from '../widgets.js'
import { chart } from './chart.js'

/** @param {Visit} visit @returns {Promise<View>} */
export async function activityPage(visit) {
  const [which] = visit.args
  return {
    title: 'Activity',
    body: [
      heading('Activity', 'What your agents did, and what it cost.'),
      tabs(['Receipts', page('activity')], ['Usage', page('activity', 'usage')], ['Audit log', page('activity', 'audit')]),
      await (which === 'usage' ? usage() : which === 'audit' ? audit(visit) : receipts(visit)),
    ],
  }
}

/** @param {Visit} visit */
async function receipts({ query }) {
  const limit = Number(query.get('limit')) || 50, { items } = await get('/receipts', { limit })
  if (!items.length) return empty('Nothing has been done outside yet. Each such action leaves a receipt here.')
  return [
    h('div', { class: 'stack' }, items.map(receipt => fold(
      [h('strong', {}, visible(receipt.operation?.summary ?? receipt.tool)), badge(receipt.outcome), time(receipt.started_at)], () => receiptCard(receipt)))),
    items.length >= limit && actions(h('a', { class: 'button', href: `${page('activity')}?limit=${limit * 4}` }, 'Show more')),
  ]
}

async function usage() {
  const dayOf = (/** @type {number} */ ago) => new Date(new Date().setDate(new Date().getDate() - ago)).toLocaleDateString('sv') // Swedish writes dates as the Gateway does
  // From tomorrow, since the Memory's time zone may be ahead of this browser's.
  const span = Array.from({ length: 31 }, (_, i) => dayOf(29 - i))
  const [tokens, ...months] = await Promise.all([get('/usage', { days: 30 }), ...[...new Set(span.map(day => day.slice(0, 7)))].map(month => get('/spending', { month }))])
  const used = tokens.items.filter(u => span.includes(u.day))
  const charges = months.flatMap(month => month.items).filter(charge => charge.state !== 'released' && span.includes(charge.day))
  const days = [...used, ...charges].some(item => item.day === span[30]) ? span : span.slice(0, 30)
  /** One chart for each currency. @param {string} title @param {{day: string, series: string, value: number, currency: string}[]} points */
  const money = (title, points) => [...Map.groupBy(points.filter(point => point.value > 0), point => point.currency)].map(([currency, some]) =>
    chart(title, days, some, value => `${value.toLocaleString(undefined, { minimumFractionDigits: 2, maximumFractionDigits: value < 0.1 ? 4 : 2 })} ${currency}`))
  const spent = money('Spent by agents, last 30 days', charges.map(charge => ({
    day: charge.day, currency: charge.amount.split(' ')[1], value: parseFloat(charge.amount) - parseFloat(charge.refunded ?? '0'),
    series: (charge.resources.find(resource => resource.startsWith('external:')) ?? charge.resources[0]).replace(/^\w+:/, ''),
  })))
  return [
    warnings([tokens, ...months].flatMap(found => found.warnings)),
    used.length ? chart('Tokens, last 30 days', days, used.map(u => ({ day: u.day, series: u.agent, value: u.prompt_tokens + u.completion_tokens })), compact) : empty('No model was used in the last 30 days.'),
    money('Cost of models, last 30 days', used.map(u => ({ day: u.day, series: u.provider, value: Number(u.cost ?? 0), currency: u.currency ?? '' }))),
    spent.length ? spent : empty('Your agents spent nothing in the last 30 days.'),
  ]
}

/** @param {Visit} visit */
async function audit({ query }) {
  const filter = Object.fromEntries(query), found = await get('/audit', { ...filter, limit: 50 })
  const at = (/** @type {Record<string, string>} */ params) => `${page('activity', 'audit')}?${new URLSearchParams(params)}`
  const verify = async () => {
    const verdict = await get('/audit/verification')
    toast([verdict.intact ? `The log is intact: ${count(verdict.records, 'record')}.` : `The log was changed: ${verdict.changes[0]}`, ...verdict.unchecked].join(' '), !verdict.intact)
  }
  const filters = form(values => { location.hash = at(values) },
    field('Who', input('actor', { required: false, value: filter.actor, placeholder: 'Anyone' })),
    field('Event', input('event', { required: false, value: filter.event, placeholder: 'Such as approval' })),
    field('Result', select({ name: 'result' }, [['', 'Any'], 'allowed', 'denied', 'completed', 'failed', 'cancelled'], filter.result)),
    actions(h('button', {}, 'Filter'), button('Verify the log', verify)))
  filters.className = 'filters'
  return [
    filters, warnings(found.warnings),
    found.items.length ? table('Audit records', ['When', 'Who', 'Event', 'On', 'Result'], found.items.map(record => [
      time(record.occurred_at), found.actors[record.actor_id] ?? record.actor_id, record.event, visible(record.resource ?? ''), [badge(record.result), record.reason && ` ${record.reason}`],
    ])) : empty('No record matches.'),
    found.next && actions(h('a', { class: 'button', href: at({ ...filter, before: found.next }) }, 'Older')),
  ]
}

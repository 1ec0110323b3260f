// Who may do what, as a grid, with the off switch.
import { get, post, put, remove } from '../api.js'
import { h } from '../dom.js'
import { icon } from '../icons.js'
import { ask, badge, bullets, button, fold, list, report, row, scrolling, section, select, toast, warnings } from '../widgets.js'

/** @type {[string, string][]} */
const levels = [['', 'No grant'], ['off', 'Off'], ['read', 'Read'], ['ask', 'Ask first'], ['full', 'Full']]

/** @param {string} resource */
const nameOf = resource => resource === 'memory:/files/*' ? 'Your files' : resource.slice('external:'.length)

/** @param {Record<string, unknown> | undefined} conditions */
const limits = conditions => conditions && Object.entries(conditions).map(([name, value]) => `${name.replaceAll('_', ' ')}: ${typeof value === 'object' ? JSON.stringify(value) : value}`).join('; ')

/** @param {string} name @param {Api['Grid']['rows'][0]['levels'][0]} current @param {() => unknown} again */
function cell(name, { resource, level, conditions }, again) {
  const label = `${name}: ${nameOf(resource)}`
  /** @type {HTMLSelectElement} */
  const chosen = select({ 'aria-label': label, class: `level ${level}`, onchange: () => change().catch(report).then(again).then(refocus) },
    level === 'custom' ? [['custom', 'Custom'], ...levels] : levels, level)
  const refocus = () => document.querySelectorAll('select').forEach(other => other.ariaLabel === label && other.focus())
  async function change() {
    const next = /** @type {Api['Level']['level'] | ''} */ (chosen.value)
    // Limits stay with a level that allows. On one that denies, they would say when it denies.
    const keeps = level !== 'off' && next !== 'off' && next !== ''
    const loses = level === 'custom' ? 'Its own rules there are replaced.' : conditions && !keeps ? `Its limits are removed (${limits(conditions)}).` : ''
    if (loses || next === 'full') {
      await ask(`Change ${label}?`, h('p', {}, next === 'full' && (resource.startsWith('memory:') ? `${name} will read, change and delete your files without asking. ` : `${name} will send and spend there without asking. `), loses), 'Change it', () => {})
    }
    const done = next ? await post('/actors/{name}/grants', { name }, { resource, level: next, conditions: keeps ? conditions : undefined }) : await remove('/actors/{name}/grants', { name, resource })
    toast(['Saved.', ...done?.warnings ?? []].join(' '))
  }
  return h('td', {}, chosen, conditions && h('div', { class: 'detail' }, limits(conditions)))
}

/** @param {Visit} visit */
export async function grants({ again }) {
  const [grid, flows] = await Promise.all([get('/grants'), get('/flows')])
  const others = grid.rows.flatMap(({ actor, others }) => others.map(rule => [`${actor}: ${rule.effect} ${rule.action} on `, h('code', {}, rule.resource), rule.conditions && ` (${limits(rule.conditions)})`]))
  return [
    h('div', { class: grid.paused ? 'panel switch paused' : 'panel switch' },
      h('div', {}, h('strong', {}, grid.paused ? 'Every agent is paused' : 'Your agents may work'),
        h('p', { class: 'detail' }, grid.paused ? 'No tool runs until you resume. Grants are kept.' : 'Pausing stops all running work at once, and refuses every tool.')),
      button(grid.paused ? 'Resume' : [icon('stop'), 'Pause everything'], () => put('/pause', {}, { paused: !grid.paused }).then(again), grid.paused ? 'primary' : 'danger')),
    warnings(grid.warnings),
    scrolling('Grants', h('table', { class: 'grid' },
      h('thead', {}, h('tr', {}, h('th', { scope: 'col' }, 'Service'),
        grid.rows.map(({ actor, agent, paused }) => h('th', { scope: 'col' }, actor, !agent && badge('client'), paused && badge('paused'))))),
      h('tbody', {}, grid.resources.map((resource, i) => h('tr', {}, h('th', { scope: 'row' }, nameOf(resource)), grid.rows.map(row => cell(row.actor, row.levels[i], again))))))),
    h('p', { class: 'detail' }, '“Ask first” reads freely, and asks before it changes anything. Whatever the grant, data from one source goes to another only if you allow that flow.'),
    fold('Rules on single tools and folders', () => bullets(others)),
    section('Flows that do not ask', list(flows.items.map(flow => row(
      `${flow.source} → ${flow.destination}`, `${flow.agent} may ${flow.effect}${flow.conversation_id ? ', in one conversation' : ''}`,
      button('Revoke', () => remove('/flows/{id}', { id: flow.id }).then(again), 'quiet'),
    )), 'None. You can allow one from an approval.')),
  ]
}

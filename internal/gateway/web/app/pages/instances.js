// Agents at work under a runtime.
import { get, post, remove } from '../api.js'
import { h } from '../dom.js'
import { page, time, visible } from '../format.js'
import { actions, ask, badge, button, facts, field, form, heading, input, list, row, scrolling, section, submit, toast, warnings } from '../widgets.js'

/** @param {Api['Instance']} instance @param {() => unknown} again */
function controls({ instance: name, state }, again) {
  const retire = () => ask(`Retire ${name}?`, h('p', {}, 'Its children stop, whatever would be lost is saved, and then its home and worktree are removed.'), 'Retire', async () => {
    const { saved, warnings } = await remove('/instances/{name}', { name })
    toast([`Retired ${name}.`, saved.length ? `Saved: ${saved.join(', ')}.` : '', ...warnings].join(' '), warnings.length > 0)
    location.hash === page('work', 'instances') ? again() : location.hash = page('work', 'instances')
  })
  return [
    state === 'running' ? button('Stop', () => post('/instances/{name}/stop', { name }).then(again))
      : ['exited', 'stopped', 'not_launched'].includes(state) && button('Start', () => post('/instances/{name}/start', { name }).then(again)),
    button('Retire', retire, 'quiet'),
  ]
}

/** @param {Visit} visit */
export async function instances({ again }) {
  return list((await get('/instances')).items.map(one => row(
    [h('a', { href: page('work', 'instances', one.instance) }, one.instance), badge(one.state)],
    `${one.agent} under ${one.runtime}${one.repo ? `, on ${one.repo}` : ''}`, controls(one, again),
  )), ['No instances. ', h('code', {}, 'satchel spawn AGENT'), ' puts an agent to work, by itself or inside Claude Code, Codex or Pi.'])
}

/** @param {string} name @param {Visit} visit @returns {Promise<View>} */
export async function instancePage(name, { again }) {
  const one = await get('/instances/{name}', { name })
  const output = await get('/instances/{name}/output', { name }).then(found => found.text, error => error.message)
  return {
    title: name,
    body: [
      h('nav', { class: 'crumbs', 'aria-label': 'Above' }, h('a', { href: page('work', 'instances') }, 'Instances')),
      heading(name, null, one.conversation_id && h('a', { class: 'button', href: page('chat', one.conversation_id) }, 'Its conversation'), controls(one, again)),
      warnings([one.unconfined ? 'It is not confined, so it can reach whatever you can.' : undefined]),
      h('div', { class: 'card' }, facts(['State', [badge(one.state), one.detail && ` ${one.detail}`]], ['Agent', one.agent], ['Runtime', one.runtime],
        ['Works in', one.work], ['Branch', one.branch], ['Parent', one.parent], ['Since', time(one.created_at)])),
      section('Its output', scrolling('Output', h('pre', {}, visible(output) || 'Nothing yet.')), button('Read again', again)),
      ['running', 'idle'].includes(one.state) && form(({ text }) => post('/instances/{name}/messages', { name }, { text }).then(again), field('A message for it', input('text')), actions(submit('Send'))),
    ],
  }
}

// The agents: the list, one of them, and their grants.
import { get, post, put, remove } from '../api.js'
import { h } from '../dom.js'
import { page, pageOf, visible } from '../format.js'
import { icon } from '../icons.js'
import { ask, badge, button, field, fold, heading, input, list, row, section, tabs, warnings } from '../widgets.js'
import { grants } from './grants.js'
import { inspection, installation, offerGrants } from './install.js'

/** @param {Visit} visit @returns {Promise<View>} */
export async function agentsPage(visit) {
  const [which, name] = visit.args
  if (which === 'one') return agentPage(name, visit)
  const create = () => ask('New agent', field('Name', input('name'), 'It starts with its own work alone.'), 'Create', async values => {
    location.hash = page('agents', 'one', (await post('/agents', {}, { name: values.name.trim() })).name)
  })
  return {
    title: 'Agents',
    body: [
      heading('Agents', 'Each acts as itself, and only as far as you grant.', button([icon('plus'), 'New agent'], create)),
      tabs(['Installed', page('agents')], ['Grants', page('agents', 'grants')], ['Install', page('agents', 'install')]),
      which === 'grants' ? await grants(visit) : which === 'install' ? installation() : await installed(),
    ],
  }
}

/** @param {string} name */
const chatLink = name => h('a', { class: 'button', href: `${page('chat')}?${new URLSearchParams({ agent: name })}` }, 'Chat')

async function installed() {
  const agents = await get('/agents')
  return [warnings(agents.warnings), list(agents.items.filter(agent => agent.status !== 'revoked').map(agent => row(
    [h('a', { href: page('agents', 'one', agent.name) }, agent.name), badge(agent.state ?? 'active')],
    [{ owner: 'Your own', built_in: 'Built in', third_party: 'From someone else' }[agent.lane || 'owner'], agent.version && `, version ${visible(agent.version)}`, warnings([agent.problem])],
    agent.state === 'active' && chatLink(agent.name),
  )), 'There are no agents.')]
}

/** @param {string} name @param {Visit} visit @returns {Promise<View>} */
async function agentPage(name, { again }) {
  const [agents, abilities, tools] = await Promise.all([get('/agents'), get('/agents/{name}', { name }), get('/tools', { agent: name })])
  const agent = agents.items.find(one => one.name === name && one.status !== 'revoked'), paused = agent?.status === 'suspended'
  const inspected = await post('/inspections', {}, { source: name })
  const permitted = Map.groupBy(tools.items.filter(tool => tool.visibility.authorization === 'permitted'), tool => tool.name.split('_')[0])
  const folder = (/** @type {string} */ area, /** @type {string} */ label, /** @type {string} */ about) =>
    row(h('a', { class: 'entry', href: pageOf(`agents/${name}/${area}/`) }, icon('folder'), label), about)
  return {
    title: name,
    body: [
      h('nav', { class: 'crumbs', 'aria-label': 'Above' }, h('a', { href: page('agents') }, 'Agents')),
      heading(name, visible(inspected.description ?? ''), agent?.state === 'active' && chatLink(name),
        button(paused ? 'Resume' : 'Pause', () => put('/pause', {}, { actor: name, paused: !paused }).then(again)),
        name !== 'assistant' && button('Revoke', () => ask(`Revoke ${name}?`, h('p', {}, 'It can never act again, and its grants go. Its files stay.'), 'Revoke',
          async () => { await remove('/agents/{name}', { name }); location.hash = page('agents') }), 'quiet')),
      warnings([agent?.state === 'unreviewed' ? `It does not run until you have reviewed its files, with “satchel agent review ${name}”.` : undefined, ...abilities.broken]),
      section('Files', list([folder('definition', 'Definition', 'Its instructions and skills, which can be shared'), folder('work', 'Work', 'What it has learned and made, which is private')], '')),
      section('What it is', inspection(inspected), (inspected.permissions.length > 0 || inspected.programs.length > 0) && button('Review what it asks for', () => offerGrants(name).then(again))),
      section('Tools that it may use', [warnings(tools.warnings), h('div', { class: 'stack' }, [...permitted].map(([source, some]) => fold([h('strong', {}, source), badge(String(some.length))],
        () => list(some.map(tool => row(h('code', {}, tool.name), visible(tool.description), badge(tool.extensions.effect ?? 'send'))), ''))))]),
    ],
  }
}

// Looking at an agent before it runs, and installing it.
import { get, post } from '../api.js'
import { fill, h } from '../dom.js'
import { page, tree, visible } from '../format.js'
import { abandoned, actions, ask, badge, bullets, facts, field, form, input, report, submit, toast, warnings } from '../widgets.js'

/** @param {string[] | undefined} texts */
const lines = texts => bullets(texts?.map(visible))

/** @param {Api['Inspection']['needs']} needs */
const needed = needs => bullets(needs.map(need => [
  h('code', {}, visible(need.name)), ' ', need.level ?? need.kind, need.optional && ', optional', ' ', badge(need.status), need.detail && h('div', { class: 'detail' }, visible(need.detail)),
]))

/** @param {Api['Inspection']['programs']} programs */
const programsOf = programs => bullets(programs.map(({ name, server, access }) => [h('code', {}, visible(name)), tree({ ...server && { server }, access })]))

/** All that is known of an agent without running it. @param {Api['Inspection']} found */
export function inspection(found) {
  const { source, signature } = found
  return h('div', { class: 'card' }, warnings(found.blocked.map(visible)), facts(
    ['From', [{ owner: 'You', built_in: 'satchel itself', third_party: 'Someone else' }[found.lane], found.publisher && [', who says that they are ', h('q', {}, visible(found.publisher))]]],
    ['Source', source?.location && visible([source.location, source.subfolder, source.commit].filter(Boolean).join(' '))],
    ['Signature', found.lane === 'third_party' && (signature ? signature.yours ? 'Your own' : ['By the key ', h('code', {}, signature.key)] : 'None')],
    ['Version', found.version && visible(found.version)],
    ['Skills', visible(found.skills.join(', ')) || 'None'],
    ['Capabilities', lines(found.capabilities)],
    ['Needs', needed(found.needs)],
    ['Asks for', needed(found.permissions)],
    ['Programs', programsOf(found.programs)],
    ['Executable', lines(found.executables)],
    ['Commands', bullets(found.commands.map(c => [
      h('code', {}, visible(c.text)), h('div', { class: 'detail' }, `${visible(c.file)}, line ${c.line}`), warnings([c.warning]), c.decoded && h('pre', {}, visible(c.decoded)),
    ]))],
    ['Reaches', lines(found.destinations)],
    ['Workflows', lines(found.workflows)],
    ['Schedules', lines(found.schedules)],
    ['Left out', lines(found.unsupported)]))
}

/** Shows what an agent asks for, and grants it if the owner agrees. @param {string} name */
export async function offerGrants(name) {
  const { permissions, programs, version } = await get('/agents/{name}/request', { name })
  if (!permissions.length && !programs.length) return toast(`${name} asks for nothing more.`)
  await ask(`Grant ${name} what it asks for?`, facts(['Permissions', needed(permissions)], ['Programs', programsOf(programs)]), 'Grant',
    () => post('/agents/{name}/request/grant', { name }, { version }))
  toast('Granted.')
}

/** @param {string} source @param {Api['Inspection']} found @param {boolean} several whether the source has other agents too */
function offer(source, found, several) {
  return h('section', {}, h('h2', {}, visible(found.name)), found.description && h('p', {}, visible(found.description)), inspection(found),
    !found.blocked.length && form(async values => {
      const name = values.name.trim()
      await post('/installations', {}, { source, name, only: several ? found.name : undefined, digest: found.digest })
      toast(`Installed ${name}, with no grants.`)
      await offerGrants(name).catch(error => abandoned(error) || report(error))
      location.hash = page('agents', 'one', name)
    }, field('Install it as', input('name', { value: found.name }), 'It gets no grants, and its schedules are off.'), actions(submit('Install'))))
}

export function installation() {
  const shown = h('div', { class: 'stack', 'aria-live': 'polite' })
  return [form(async values => {
    const source = values.source.trim()
    fill(shown)
    const found = await post('/inspections', {}, { source }), all = [found, ...found.others ?? []]
    fill(shown, all.map(one => offer(source, one, all.length > 1)))
  },
  field('Where is it?', input('source', { placeholder: 'https://git.example/agents.git#planner' }), 'A git address, or the full path of a folder or an archive where satchel runs. Inspecting runs nothing.'),
  actions(submit('Inspect'))), shown]
}

// Work that goes on alone: schedules, runs and instances.
import { get, post, remove } from '../api.js'
import { h } from '../dom.js'
import { page, time, tree, visible } from '../format.js'
import { icon } from '../icons.js'
import { live, watch } from '../live.js'
import { actions, ask, badge, bullets, button, facts, field, fold, heading, input, list, row, section, select, tabs, warnings } from '../widgets.js'
import { instancePage, instances } from './instances.js'

/** @param {Visit} visit @returns {Promise<View>} */
export async function workPage(visit) {
  const [which, id] = visit.args
  if (id) return which === 'runs' ? runPage(id, visit) : instancePage(id, visit)
  return {
    title: 'Work',
    body: [
      heading('Work', 'What your agents do while you are away.'),
      tabs(['Schedules', page('work')], ['Runs', page('work', 'runs')], ['Instances', page('work', 'instances')]),
      await (which === 'runs' ? runs() : which === 'instances' ? instances(visit) : schedules(visit)),
    ],
  }
}

/** @param {Visit} visit */
async function schedules({ again }) {
  const found = await get('/schedules')
  return [
    warnings(found.warnings),
    list(found.items.map(({ id: name, status, when, does, next, note, last, authority }) => row(
      [name, badge(status)],
      [
        h('div', {}, visible(does)), h('div', {}, when, next && ['. Next: ', time(next)]),
        last?.task_id && h('a', { href: page('work', 'runs', last.task_id) }, `Last run: ${last.outcome}`),
        authority && h('div', {}, `Without asking, it may use ${[...authority.tools, ...(authority.helpers ?? []).flatMap((helper) => helper.tools.map((tool) => `${tool} through ${helper.agent}`))].join(', ')}${authority.spend.length ? ` and spend ${authority.spend.join(', ')}` : ''}, until `, time(authority.until)),
        warnings([note]),
      ],
      status === 'on' ? button('Switch off', () => post('/schedules/{name}/suspension', { name }).then(again))
        : status !== 'ended' && button('Switch on', () => post('/schedules/{name}/activation', { name }).then(again)),
      button('Remove', () => ask(`Remove ${name}?`, h('p', {}, 'Its runs that are under way are cancelled.'), 'Remove', () => remove('/schedules/{name}', { name })).then(again), 'quiet'),
    )), 'No schedules. Add one here, or ask your agent: “Remind me every Friday to…”'),
    actions(button([icon('plus'), 'Add a schedule'], () => addSchedule().then(again))),
  ]
}

async function addSchedule() {
  const agents = await get('/agents'), weekdays = ['Monday', 'Tuesday', 'Wednesday', 'Thursday', 'Friday', 'Saturday', 'Sunday']
  await ask('Add a schedule', [
    field('What should be done?', h('textarea', { name: 'ask', rows: 2, required: true })),
    h('div', { class: 'pair' },
      field('On', select({ name: 'days' }, [['*', 'Every day'], ['1-5', 'Weekdays'], ...weekdays.map((day, i) => /** @type {[string, string]} */ ([String((i + 1) % 7), `${day}s`]))])),
      field('At', input('at', { type: 'time', value: '09:00' }))),
    h('div', { class: 'pair' }, field('By', select({ name: 'agent' }, agents.items.filter(agent => agent.state === 'active').map(agent => agent.name), 'assistant')), field('Your name for it', input('name'))),
  ], 'Add', ({ name, agent, ask, days, at }) => post('/schedules', {}, {
    name: name.trim(), agent, ask, cron: `${Number(at.slice(3, 5))} ${Number(at.slice(0, 2))} * * ${days}`, tz: Intl.DateTimeFormat().resolvedOptions().timeZone,
  }))
}

/** @param {Api['Workflow']} workflow */
const start = ({ id, inputs }) => ask(`Run ${id}`,
  inputs && [field('Its input, as JSON', h('textarea', { name: 'input', rows: 4 }, '{}')), fold('What it takes', () => tree(inputs))], 'Run', async values => {
    location.hash = page('work', 'runs', (await post('/tasks', {}, { workflow: id, input: JSON.parse(values.input ?? '{}') })).id)
  })

/** What a run waits for, without the command that would answer it. @param {Api['TaskWait']} wait */
const awaited = wait => visible(wait.text.replace(/: `satchel [^`]*`$/, ''))

async function runs() {
  const [tasks, workflows] = await Promise.all([get('/tasks'), get('/workflows')])
  return [
    warnings(tasks.warnings),
    list(tasks.items.map(task => row(
      [h('a', { href: page('work', 'runs', task.id) }, task.schedule ?? `${task.agent}.${task.workflow}`), badge(task.status), task.rehearsal && badge('rehearsal')],
      task.error ? visible(task.error) : task.waiting.length > 0 && `Waits for ${task.waiting.map(awaited).join(', and ')}`, time(task.started_at),
    )), 'Nothing has run yet.'),
    workflows.items.length > 0 && section('Workflows', list(workflows.items.map(workflow => row(
      workflow.id, [workflow.description && visible(workflow.description), warnings([workflow.problem])], !workflow.problem && button('Run', () => start(workflow)))), '')),
  ]
}

/** @param {string} id @param {Visit} visit @returns {Promise<View>} */
async function runPage(id, { again, signal }) {
  const task = await get('/tasks/{id}', { id }), title = task.schedule ?? `${task.agent}.${task.workflow}`, { version } = live.inbox
  if (!task.ended_at) watch(() => live.inbox.version !== version && again(), signal) // its questions and its end all pass through the inbox
  return {
    title,
    body: [
      h('nav', { class: 'crumbs', 'aria-label': 'Above' }, h('a', { href: page('work', 'runs') }, 'Runs')),
      heading(title, null, task.status !== 'queued' && h('a', { class: 'button', href: page('chat', task.conversation_id) }, 'Its conversation'),
        !task.ended_at && button('Cancel the run', () => post('/tasks/{id}/cancel', { id }).then(again), 'danger')),
      h('div', { class: 'card' }, facts(
        ['State', badge(task.status)], ['Started', time(task.started_at)], ['Ended', task.ended_at && time(task.ended_at)], ['Input', Object.keys(task.input ?? {}).length > 0 && tree(task.input)],
        ['Waits for', bullets(task.waiting.map(wait => ['approval', 'question', 'receipt'].includes(wait.for) ? h('a', { href: page('inbox') }, awaited(wait)) : awaited(wait)))],
        ['Result', task.result !== undefined && tree(task.result)], ['Error', task.error && visible(task.error)])),
      section('Steps', h('div', { class: 'stack' }, task.steps?.map(step => fold([h('strong', {}, step.step), badge(step.status), time(step.at)], () => facts(
        ['Input', step.input !== undefined && tree(step.input)], ['Output', step.output !== undefined && tree(step.output)], ['Error', step.error && visible(step.error)], ['Receipt', step.receipt_id]))))),
    ],
  }
}

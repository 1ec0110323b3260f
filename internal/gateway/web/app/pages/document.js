// One document: reading it, editing it, and its history.
import { get, post, put, Refusal, remove, send } from '../api.js'
import { h } from '../dom.js'
import { pageOf, time, visible } from '../format.js'
import { laidOut, prose } from '../markdown.js'
import { actions, ask, badge, button, empty, fold, form, heading, scrolling, select, submit, tabs, toast, warnings } from '../widgets.js'
import { crumbs } from './memory.js'

/** @param {string} path @param {Visit} visit @returns {Promise<View>} */
export async function documentPage(path, visit) {
  const title = path.split('/').at(-1) ?? path, here = pageOf(path), mode = ['edit', 'history'].find(name => visit.query.has(name))
  const shown = await get('/documents', { path }).catch((/** @type {Refusal} */ refusal) => refusal)
  const sections = tabs(['Read', here], ...shown instanceof Refusal ? [] : [/** @type {[string, string]} */ (['Edit', `${here}?edit`])], ['History', `${here}?history`])
  for (const link of sections.children) link.ariaCurrent = link.getAttribute('href') === (mode ? `${here}?${mode}` : here) ? 'page' : null
  const body = mode === 'history' ? await versions(path, visit) : shown instanceof Refusal ? unread(path, shown) : mode === 'edit' ? editor(shown) : await reader(shown, visit)
  return { title, body: [crumbs(path), heading(title), sections, body], shown: () => document.querySelector('textarea')?.focus() }
}

/** @param {string} path @param {Refusal} refusal */
function unread(path, refusal) {
  if (refusal.code === 'not_found') return empty('There is no such file now. Its history may bring it back.')
  return [empty(refusal.message), actions(button('Download', async () => {
    const href = URL.createObjectURL(await (await send('get', '/documents/bytes', { path })).blob())
    h('a', { href, download: path.split('/').at(-1) }).click()
    setTimeout(() => URL.revokeObjectURL(href), 60000)
  }))]
}

/** @param {Api['Document']} document @param {Visit} visit */
async function reader({ path, version, content = '', origins = [] }, { again }) {
  const outside = origins.filter(origin => !origin.startsWith('owner:')), { level } = await get('/levels', { path })
  const source = () => h('pre', { class: 'source' }, visible(content))
  const body = !content ? empty('This file is empty.') : h('div', { class: 'panel' }, /\.(md|markdown)$/i.test(path) ? prose(content) : source())
  await laidOut()
  // Laid out, a text can hide things, such as a link's address. So adopting shows every character.
  const adopt = () => ask('Make this your own?', [h('p', {}, 'Agents will take it as your word, and may act on it without asking. This is all that it says:'), scrolling('The text', source())],
    'Adopt it', () => post('/documents/adoption', {}, { path, version })).then(again)
  const levels = select({
    'aria-label': 'Who may see it',
    onchange: () => post('/levels', {}, { path, level: /** @type {typeof level} */ (levels.value) })
      .then(set => toast(set.quoted_in?.length ? `Saved. ${set.quoted_in.length} of your conversations already quote it.` : 'Saved.'), error => toast(error.message, true)).then(again),
  }, [['shareable', 'Shareable'], ['private', 'Private'], ['never', 'Never disclosed']], level)
  return [
    warnings([outside.length ? `This holds text from outside (${outside.join(', ')}), so an agent that reads it asks before it sends anything.` : undefined]),
    body,
    actions(levels, outside.length > 0 && button('Review and adopt', adopt), button('Delete', async () => {
      const deleted = await remove('/documents', { path })
      location.hash = pageOf(path.slice(0, path.lastIndexOf('/') + 1))
      toast(['Deleted. ', button('Undo', async () => { await post('/documents/restoration', {}, deleted); location.hash = pageOf(path); toast('Restored.') })])
    }, 'quiet')),
  ]
}

/** @param {Api['Document']} document */
function editor({ path, version, content = '' }) {
  // What is typed is kept for this tab, with the version that it started from, until it is saved or given up.
  const key = `edit ${path}`, draft = JSON.parse(sessionStorage.getItem(key) ?? 'null') ?? { version, content }
  const leave = () => { sessionStorage.removeItem(key); location.hash = pageOf(path) }
  /** @type {HTMLTextAreaElement} */
  const text = h('textarea', {
    class: 'editor', 'aria-label': 'Text',
    oninput: () => sessionStorage.setItem(key, JSON.stringify({ version: draft.version, content: text.value })),
    onkeydown: event => { if (event.key === 's' && (event.ctrlKey || event.metaKey)) { event.preventDefault(); text.form?.requestSubmit() } },
  })
  text.value = draft.content
  return form(async () => { await put('/documents', {}, { path, version: draft.version, content: text.value.toWellFormed() }); leave(); toast('Saved.') },
    text, actions(submit('Save'), button('Discard changes', leave)))
}

/** @type {Record<string, string>} */
const changes = { write: 'Written', append: 'Added to', edit: 'Edited', delete: 'Deleted', restore: 'Restored', adopt: 'Adopted' }

/** @param {string} path @param {Visit} visit */
async function versions(path, { again }) {
  const found = await get('/documents/history', { path })
  const entries = found.items.map(({ version, change, at, author, origins }, i) => fold(
    [h('strong', {}, change === 'found' ? 'Written outside satchel' : `${changes[change] ?? change} by ${author === 'owner' ? 'you' : author}`), origins.filter(o => !o.startsWith('owner:')).map(o => badge(o, 'warn')), time(at)],
    async () => [
      differences((await get('/documents/differences', { path, from: found.items[i + 1]?.version, to: version })).lines),
      version && i > 0 && actions(button('Restore this version', () => post('/documents/restoration', {}, { path, version }).then(again))),
    ]))
  if (entries.length) entries[0].open = true
  return [warnings(found.warnings), entries.length ? h('div', { class: 'stack' }, entries) : empty('satchel has not changed this file, so it has no history yet.')]
}

/** @param {string[]} lines those of a unified diff */
function differences(lines) {
  if (!lines.length) return h('p', { class: 'detail' }, 'The text did not change.')
  return h('pre', { class: 'diff' }, lines.map((line, i) =>
    line.startsWith('@@') ? i > 0 && h('span', { class: 'detail' }, '⋯') : h(line[0] === '+' ? 'ins' : line[0] === '-' ? 'del' : 'span', {}, `${line[0]} ${visible(line.slice(1))}`)))
}

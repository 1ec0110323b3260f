// Browsing the Memory. A folder's address ends with a slash.
import { get, put } from '../api.js'
import { h } from '../dom.js'
import { bytes, pageOf } from '../format.js'
import { icon } from '../icons.js'
import { ask, button, field, heading, input, list, row, searchBox, warnings } from '../widgets.js'
import { documentPage } from './document.js'
import { search } from './search.js'

/** The folders above a path. @param {string} path */
export function crumbs(path) {
  const names = path.replace(/\/$/, '').split('/').slice(0, -1), agent = names[0] === 'agents' && names[1]
  return h('nav', { class: 'crumbs', 'aria-label': 'Folders' }, agent
    ? h('a', { href: `#/agents/one/${encodeURIComponent(agent)}` }, agent)
    : h('a', { href: pageOf('files/') }, 'Memory'),
  names.map((name, i) => i >= (agent ? 2 : 1) && h('a', { href: pageOf(names.slice(0, i + 1).join('/') + '/') }, name)))
}

/** @param {string} folder */
async function listing(folder) {
  const found = await get('/documents/listing', { path: folder })
  const isFolder = (/** @type {{path: string}} */ entry) => entry.path.endsWith('/')
  return [warnings(found.warnings), list(found.items.toSorted((a, b) => Number(isFolder(b)) - Number(isFolder(a))).map(entry => row(
    h('a', { class: 'entry', href: pageOf(entry.path) }, icon(isFolder(entry) ? 'folder' : 'file'), entry.path.replace(/\/$/, '').split('/').at(-1)), null,
    !isFolder(entry) && h('span', { class: 'detail' }, bytes(entry.size ?? 0)),
  )), 'Nothing here yet.')]
}

/** @param {Visit} visit @returns {Promise<View>} */
export async function memoryPage(visit) {
  const path = visit.args.join('/') || 'files/', top = path === 'files/'
  if (!path.endsWith('/')) return documentPage(path, visit)
  const title = top ? 'Memory' : path.split('/').at(-2) ?? path
  const create = () => ask('New note', field('Name', input('name', { placeholder: 'trips/lisbon.md' }), 'A slash puts it in a folder.'), 'Create', async ({ name }) => {
    const made = await put('/documents', {}, { path: path + name.trim() + (/\.\w+$/.test(name.trim()) ? '' : '.md') })
    location.hash = pageOf(made.path) + '?edit'
  })
  return {
    title,
    body: [
      !top && crumbs(path),
      heading(title, top && 'Your files, as plain files in a folder that you own.', button([icon('plus'), 'New note'], create)),
      top && searchBox('Search your Memory', '', search),
      await listing(path),
    ],
  }
}

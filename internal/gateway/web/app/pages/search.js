import { get } from '../api.js'
import { h } from '../dom.js'
import { page, pageOf, time } from '../format.js'
import { actions, heading, list, row, searchBox, section, warnings } from '../widgets.js'

/** @param {string} query */
export const search = query => { location.hash = `${page('search')}?${new URLSearchParams({ query })}` }

/** Marks the words of a query in a passage. @param {string} text @param {string} query */
function marked(text, query) {
  const sought = query.match(/[\p{L}\p{N}]{3,}|\p{Ideographic}+/gu)
  return sought ? text.split(new RegExp(`(${sought.join('|')})`, 'iu')).map((piece, i) => i % 2 ? h('mark', {}, piece) : piece) : text
}

/** @param {string} query */
async function passages(query) {
  const found = await get('/search', { query, limit: 30 })
  return [warnings(found.warnings), list(found.items.map(hit => row(
    h('a', { href: pageOf(hit.path) }, hit.conversation_id ? 'A conversation' : hit.path, hit.section && ` › ${hit.section}`), [h('div', {}, marked(hit.snippet.replace(/(^|\s)#+\s|\*\*|`+|\|[-:| ]*/g, ' '), query)), time(hit.date)],
  )), 'Nothing matches. Try other words.')]
}

/** @param {number} offset */
async function conversations(offset) {
  const found = await get('/conversations', { brief: true, limit: 50, offset })
  const to = (/** @type {string} */ label, /** @type {number} */ start) => h('a', { class: 'button', href: `${page('search')}?offset=${start}` }, label)
  return section('Conversations', [
    list(found.conversations.map(c => row(h('a', { href: page('chat', c.id) }, c.title || 'Untitled'), c.agent, time(c.created_at))), 'None yet.'),
    actions(offset > 0 && to('Newer', Math.max(offset - found.limit, 0)), offset + found.limit < found.total && to('Older', offset + found.limit)),
  ])
}

/** @param {Visit} visit @returns {Promise<View>} */
export async function searchPage(visit) {
  const query = visit.query.get('query') ?? ''
  return {
    title: 'Search',
    body: [
      heading('Search', 'Your files, your agents’ work and every conversation.'), searchBox('Ask in plain words', query, search),
      await (query ? passages(query) : conversations(Number(visit.query.get('offset')))),
    ],
  }
}

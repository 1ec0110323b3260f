// A conversation with a company, which says of each reply whether a person wrote it.
import { get, post } from '../api.js'
import { h } from '../dom.js'
import { outsideLink, page, time, tree, visible } from '../format.js'
import { actions, ask, badge, button, field, form, heading, submit, warnings } from '../widgets.js'

/** @param {Api['CompanyEntry']} entry @param {string} domain */
function entryOf({ from, author, name, text, data, links, operation, declined, note, at }, domain) {
  if (note && !text) return h('p', { class: 'aside' }, note)
  const who = from === 'owner' ? 'You' : from === 'agent' ? 'Your agent' : [author === 'person' ? 'A person at ' : 'The agent of ', domain, name && [', as ', h('q', {}, visible(name))]]
  return h('div', { class: from === 'company' ? 'panel stack' : 'said' },
    h('div', { class: 'detail' }, who, at && [' · ', time(at)]), text && h('p', { class: 'plain' }, visible(text)),
    [data, operation, declined].map(value => value !== undefined && tree(value)),
    links?.map(link => h('p', {}, outsideLink(link.url, visible(link.title ?? link.domain)), ` (${link.domain})`)))
}

/** @param {string} id @param {Visit} visit @returns {Promise<View>} */
export async function companyConversationPage(id, { again }) {
  const talk = await get('/company-conversations/{id}', { id })
  const words = (required = true) => h('textarea', { name: 'text', rows: 3, required })
  const direct = () => ask('Talk to them yourself', field('Your words', words(!talk.asks_for_owner), 'No agent of yours reads or writes in it.'), 'Start', async ({ text }) => {
    location.hash = page('connections', 'conversations', (await post('/company-conversations/{id}/direct', { id }, { text })).id)
  })
  return {
    title: talk.domain,
    body: [
      h('nav', { class: 'crumbs', 'aria-label': 'Above' }, h('a', { href: page('connections') }, 'Connections')),
      heading(talk.domain, [talk.account ? `As the account ${talk.account}. ` : 'Signed out. ', talk.waiting_for_person && 'Waiting for a person.'],
        talk.closed ? badge('closed') : [
          button('Look for news', again),
          !talk.direct && button('Talk to them yourself', direct, talk.asks_for_owner ? 'primary' : undefined),
          talk.asks_for_owner && button('Decline', () => post('/company-conversations/{id}/refusal', { id }).then(again)),
          button('Close', () => post('/company-conversations/{id}/closing', { id }).then(again), 'quiet'),
        ]),
      warnings([talk.problem, talk.ended]),
      h('div', { class: 'stack' }, talk.entries?.map(entry => entryOf(entry, talk.domain))),
      !talk.closed && form(({ text }) => post('/company-conversations/{id}/messages', { id }, { text }).then(again), field('Your own words', words()), actions(submit('Send'))),
    ],
  }
}

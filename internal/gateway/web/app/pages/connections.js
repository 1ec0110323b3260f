// Companies, servers and APIs, with their health.
import { events, get, post, remove, send } from '../api.js'
import { signInCard } from '../cards.js'
import { fill, h } from '../dom.js'
import { count, page, time, visible } from '../format.js'
import { ask, badge, button, checkbox, facts, field, heading, input, list, row, section, select, toast, warnings } from '../widgets.js'
import { companyConversationPage } from './company.js'

/** @param {Visit} visit @returns {Promise<View>} */
export async function connectionsPage(visit) {
  if (visit.args[0] === 'conversations') return companyConversationPage(visit.args[1], visit)
  const [companies, connections, talks, standing] = await Promise.all([get('/companies'), get('/connections'), get('/company-conversations'), get('/standing-permissions')])
  const signingIn = h('div', { hidden: true })
  /** Shows a sign-in's card until it ends. @param {'/companies/{name}/sign-in' | '/connections/{name}/sign-in'} route @param {string} name @param {object} body */
  async function signIn(route, name, body) {
    try {
      for await (const event of events(await send('post', route, { name }, body, visit.signal))) {
        if (event._event_type !== 'display') continue
        fill(signingIn, signInCard(event))
        signingIn.hidden = false
        signingIn.querySelector('a')?.focus()
      }
    } finally {
      signingIn.hidden = true
    }
    toast(`Signed in at ${name}.`)
    await visit.again()
  }
  const tools = { signIn, again: visit.again }
  return {
    title: 'Connections',
    body: [
      heading('Connections', 'Where your agents can act. Nothing here is contacted until you or an agent asks.'), signingIn,
      section('Companies', [warnings(companies.warnings), list(companies.items.map(c => companyRow(c, tools)), 'None yet. Add one that speaks the Personal Agent Protocol, by its domain.')],
        button('Add a company', () => addCompany().then(visit.again))),
      talks.items.length > 0 && section('Conversations with companies', list(talks.items.map(talk => row(
        [h('a', { href: page('connections', 'conversations', talk.id) }, talk.domain), talk.direct && badge('only you write'), talk.asks_for_owner && badge('asks for you', 'warn')],
        [talk.responder === 'person' ? 'With a person' : 'With its agent', ', since ', time(talk.started_at)], talk.closed && badge('closed'))), '')),
      standing.items.length > 0 && section('Standing permissions', list(standing.items.map(p => row(
        [p.tool, badge(p.state)], [h('code', {}, p.when), `, used ${p.used.length} of ${count(p.uses, 'time')}, until `, time(p.until)],
        button('Withdraw', () => remove('/standing-permissions/{id}', { id: p.id }).then(visit.again), 'quiet'))), '')),
      section('Servers and APIs', [warnings(connections.warnings), list(connections.items.map(c => connectionRow(c, tools)), 'None yet. An MCP server gives your agents tools, such as mail or a calendar.')],
        button('Add a server', () => addServer().then(visit.again))),
    ],
  }
}

/** @typedef {{signIn(route: '/companies/{name}/sign-in' | '/connections/{name}/sign-in', name: string, body: object): Promise<void>, again(): Promise<void>}} Tools */

/** @param {Api['Company']} company @param {Tools} tools @returns {HTMLElement} */
function companyRow(company, tools) {
  const { name, accounts } = company
  const chooseAccount = (/** @type {string} */ title, /** @type {HTMLElement} */ control) => ask(title, field('Account', control, 'Your own label for it.'), 'Continue', values => values.account)
  const element = row(
    [name, company.problem ? badge('broken') : company.verified ? badge('healthy') : badge('not checked'), company.read_only && badge('read only')],
    [
      h('div', {}, `${company.domain}, which calls itself `, h('q', {}, visible(company.organization))),
      accounts.length ? accounts.map(a => h('div', {}, `Signed in as ${a.label}: ${visible(a.scopes.join(', '))}`)) : h('div', {}, 'Signed out'),
      warnings([company.problem, ...company.warnings ?? []]),
    ],
    button('Check', async () => element.replaceWith(companyRow(await get('/companies/{name}', { name }), tools))),
    button('Sign in', async () => tools.signIn('/companies/{name}/sign-in', name, { account: accounts.length ? await chooseAccount(`Sign in at ${name}`, input('account', { value: accounts[0].label })) : undefined })),
    accounts.length > 0 && button('Sign out', async () => {
      const account = accounts.length > 1 ? await chooseAccount(`Sign out of ${name}`, select({ name: 'account' }, accounts.map(a => a.label))) : undefined
      await remove('/companies/{name}/sign-in', { name, account }).then(tools.again)
    }, 'quiet'),
    button('Remove', () => ask(`Remove ${name}?`, h('p', {}, 'You are signed out there, and its grants and your conversations with it go. Receipts stay.'), 'Remove', () => remove('/companies/{name}', { name })).then(tools.again), 'quiet'))
  return element
}

async function addCompany() {
  const found = await ask('Add a company', [
    field('Its domain', input('address', { placeholder: 'shop.example' }), 'satchel checks its documents first, and adds nothing yet.'),
    checkbox('private', 'It is on my own network'),
  ], 'Look it up', async values => {
    const lookup = { address: values.address.trim(), allow_private: 'private' in values }
    return { ...await post('/company-inspections', {}, lookup), ...lookup }
  })
  await ask(`Add ${found.domain}?`, [
    facts(['Calls itself', h('q', {}, visible(found.organization))], ['Offers', found.interfaces.map(one => one.type).join(', ')], ['Sign-in', found.sign_in_methods.join(', ') || found.no_sign_in]),
    warnings(found.unsupported),
    field('Your name for it', input('name', { value: found.domain.split(/[.:]/).find(label => /^[a-z]/.test(label) && label !== 'www') }), 'Its tools start with this.'),
    checkbox('read_only', 'Read only: never sign in to change anything'),
  ], 'Add', values => post('/companies', {}, { name: values.name.trim(), domain: found.address, allow_private: found.allow_private, read_only: 'read_only' in values }))
}

/** @param {Api['Connection']} connection @param {Tools} tools @returns {HTMLElement} */
function connectionRow(connection, tools, checked = false) {
  const { name, credential, held = [] } = connection
  const element = row(
    [name, credential?.sign_in_needed ? badge('needs a sign-in', 'warn') : connection.problem ? badge('broken') : badge(checked ? 'healthy' : 'not checked')],
    [
      h('div', {}, `${count(connection.tools.length, 'tool')} from ${connection.url ?? connection.openapi ?? connection.command?.join(' ')}`),
      warnings([connection.problem, held.length ? `${count(held.length, 'new or changed tool')} held; “satchel tool accept ${name}” shows what differs.` : undefined]),
    ],
    button('Check', async () => element.replaceWith(connectionRow(await post('/connections/{name}/check', { name }), tools, true))),
    (credential?.sign_in_needed || credential?.kind === 'oauth') && button('Sign in', () => tools.signIn('/connections/{name}/sign-in', name, { oauth: {} })),
    button('Remove', () => ask(`Remove ${name}?`, h('p', {}, 'Its secrets and its grants go. Receipts stay.'), 'Remove', () => remove('/connections/{name}', { name })).then(tools.again), 'quiet'))
  return element
}

const addServer = () => ask('Add an MCP server', [
  field('Its address', input('url', { type: 'url', placeholder: 'https://…/mcp' }), 'For a program or an OpenAPI description, use “satchel tool add”.'),
  field('Your name for it', input('name'), 'Its tools start with this.'),
  field('API key', input('key', { type: 'password', required: false }), 'Leave it empty if you sign in there, or need none.'),
  checkbox('own', 'The account there is my own, such as my calendar'),
], 'Add', values => post('/connections', {}, { name: values.name.trim(), url: values.url, own: 'own' in values, secrets: values.key ? { key: { value: values.key.trim() } } : undefined }))

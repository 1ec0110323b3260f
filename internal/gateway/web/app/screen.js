// A tool's own screen (MCP Apps), in a frame that has no credentials and no network.
// All that it can do is ask this page, which calls its own server's tools as the agent.
import { events, get, send } from './api.js'
import { approvalCard } from './cards.js'
import { fill, h } from './dom.js'
import { pretty, tree, visible } from './format.js'
import { ask, fold, messageOf } from './widgets.js'

/** @type {Map<string, Promise<Api['Screen'] | undefined>>} */
const screens = new Map()

/**
 * Offers the screen of a call, if its tool has one. It opens only when asked, so that reading a conversation runs nothing.
 * @param {string} name @param {unknown} input @param {unknown} result @param {string} agent
 */
export function screenOf(name, input, result, agent) {
  const place = h('div', { hidden: true })
  if (!screens.has(name)) screens.set(name, get('/tools/{name}/screen', { name }).catch(() => undefined))
  screens.get(name)?.then(screen => {
    place.hidden = !screen
    if (screen) fill(place, fold(['Open the screen of ', h('code', {}, name)], () => open(screen, name, input, result, agent)))
  })
  return place
}

/** A result as the extension has it. @param {any} value */
const toolResult = (value, isError = false) => ({ content: [{ type: 'text', text: pretty(value?.text ?? value) }], structuredContent: value?.structured, isError })

/** @param {Api['Screen']} screen @param {string} name @param {unknown} input @param {unknown} result @param {string} agent */
async function open(screen, name, input, result, agent) {
  const approval = h('div')
  /** @param {string} name @param {unknown} args */
  async function call(name, args) {
    for await (const event of events(await send('post', '/tools/{name}/calls', { name, agent }, args))) {
      if (event._event_type === 'approval-request') fill(approval, approvalCard(await get('/approvals/{request_id}', { request_id: event.request_id })))
      if (event._event_type === 'approval-result') fill(approval)
      if (event._event_type === 'outcome') return event
    }
    throw new Error('the call was cut short')
  }
  const page = await call(screen.reader, { uri: screen.uri })
  if (page.outcome !== 'done') throw new Error(pretty(page.result))

  const frame = h('iframe', { class: 'screen', title: `The screen of ${name}`, sandbox: 'allow-scripts allow-forms', src: '/app/frame.html' })
  // The frame has no origin to name.
  const tell = (/** @type {object} */ message) => frame.contentWindow?.postMessage(JSON.parse(JSON.stringify({ jsonrpc: '2.0', ...message })), '*')
  let asking = false
  /** One question at a time, so that a screen cannot bury the page in them. @type {typeof ask} */
  const confirm = async (...question) => {
    if (asking) throw new Error('the owner is being asked something else')
    asking = true
    return ask(...question).finally(() => { asking = false })
  }
  /** @type {Map<string, (params: any) => unknown>} */
  const methods = new Map(Object.entries({
    'ping': () => ({}),
    'ui/initialize': () => ({
      protocolVersion: '2026-01-26', hostInfo: { name: 'satchel', version: '1' }, hostCapabilities: { serverTools: {}, openLinks: {} },
      hostContext: { theme: matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light', displayMode: 'inline', availableDisplayModes: ['inline'], platform: 'web' },
    }),
    'ui/notifications/initialized': () => {
      tell({ method: 'ui/notifications/tool-input', params: { arguments: input } })
      tell({ method: 'ui/notifications/tool-result', params: toolResult(result) })
    },
    'ui/notifications/size-changed': (/** @type {any} */ { height }) => { if (height > 0) frame.style.height = `${Math.min(height + 2, 640)}px` },
    'ui/request-display-mode': () => ({ mode: 'inline' }),
    'ui/open-link': async (/** @type {any} */ { url }) => {
      if (!/^https?:\/\//.test(url)) return { isError: true }
      return confirm('Open this link?', h('p', {}, visible(url)), 'Open', () => { window.open(url, '_blank', 'noreferrer'); return {} })
    },
    'tools/call': async (/** @type {any} */ params) => {
      const tool = Object.hasOwn(screen.tools, params.name) && screen.tools[params.name], args = JSON.parse(JSON.stringify(params.arguments ?? {}))
      if (!tool) throw new Error('this screen has no such tool')
      // Whatever the agent's grant: a click in the frame cannot be told from its script.
      if (tool.effect !== 'read') await confirm(`Let this screen call ${tool.name}?`, tree(args), 'Call it', () => {})
      const outcome = await call(tool.name, args)
      return toolResult(outcome.result, outcome.outcome !== 'done')
    },
  }))
  /** @param {MessageEvent} event */
  async function hear({ source, data }) {
    if (!frame.isConnected) return removeEventListener('message', hear)
    if (source !== frame.contentWindow || typeof data?.method !== 'string') return
    const method = methods.get(data.method)
    let answer
    try {
      answer = method ? { result: await method(data.params ?? {}) ?? {} } : { error: { code: -32601, message: 'satchel does not offer that' } }
    } catch (error) {
      answer = { error: { code: -32000, message: messageOf(error) } }
    }
    if (data.id !== undefined) tell({ id: data.id, ...answer })
  }
  frame.addEventListener('load', () => { addEventListener('message', hear); frame.contentWindow?.postMessage(page.result, '*') }, { once: true })
  return [frame, approval, h('p', { class: 'detail' }, 'This screen is that server’s, not satchel’s. Type no password into it.')]
}

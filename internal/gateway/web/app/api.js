// Calling the Gateway.

/** An error that the Gateway gave, or the lack of any answer. */
export class Refusal extends Error {
  /** @param {string} code @param {string} message */
  constructor(code, message) {
    super(message)
    this.code = code
  }
}

/** What shows who is asking, and what to do when it is not enough. Package web says why only the token is stored. */
export const credentials = {
  get token() { return localStorage.getItem('token') ?? '' },
  set token(value) { value ? localStorage.setItem('token', value) : localStorage.removeItem('token') },
  presence: '',
  /** Shows that the owner is here, and returns any headers that say so. @type {() => Promise<Record<string, string>>} */
  prove: async () => ({}),
  signedOut: () => {},
}

/** Puts params in a route's braces, and the rest in its query. @param {string} route @param {Params} params */
function address(route, params) {
  const query = new URLSearchParams()
  for (const [name, value] of Object.entries(params)) {
    if (route.includes(`{${name}}`)) route = route.replace(`{${name}}`, () => encodeURIComponent(String(value)))
    else if (value !== undefined && value !== '') query.set(name, String(value))
  }
  return query.size ? `${route}?${query}` : route
}

/**
 * Parses JSON. A number that would not print as it was written is kept as written, since the owner approves exact terms.
 * @param {string} text
 */
function parse(text) {
  return JSON.parse(text, (_, value, /** @type {{source: string} | undefined} */ context = undefined) =>
    typeof value === 'number' && context && context.source !== String(value) ? JSON.rawJSON?.(context.source) ?? context.source : value)
}

/**
 * Returns a successful response, or throws a Refusal.
 * @param {Method} method @param {keyof Paths} route @param {Params} params @param {unknown} [body] @param {AbortSignal} [signal]
 * @param {Record<string, string>} [proof] @returns {Promise<Response>}
 */
export async function send(method, route, params, body, signal, proof) {
  const response = await fetch(address(route, params), {
    method: method.toUpperCase(), signal, body: body instanceof Blob ? body : JSON.stringify(body),
    headers: { Authorization: `Bearer ${credentials.token}`, 'X-Satchel-Presence': credentials.presence, ...proof },
  }).catch(error => {
    throw signal?.aborted ? error : new Refusal('unreachable', 'satchel does not answer. Is it still running?')
  })
  if (response.ok) return response
  const { code, message } = await response.json().catch(() => ({ code: 'unreachable', message: `The server answered with HTTP ${response.status}.` }))
  if (code === 'presence_required' && !proof) return send(method, route, params, body, signal, await credentials.prove())
  if (response.status === 401 && route !== '/session') credentials.signedOut()
  throw new Refusal(code, message)
}

/** @param {Response} response */
const json = async response => response.status === 204 ? undefined : parse(await response.text())

/** @template {Route<'get'>} P @param {P} route @param {Params} params @param {AbortSignal} [signal] @returns {Promise<Reply<'get', P>>} */
export const get = (route, params = {}, signal) => send('get', route, params, undefined, signal).then(json)

/** @template {Route<'post'>} P @param {P} route @param {Params} params @param {Sent<'post', P>} [body] @returns {Promise<Reply<'post', P>>} */
export const post = (route, params = {}, body) => send('post', route, params, body).then(json)

/** @template {Route<'put'>} P @param {P} route @param {Params} params @param {Sent<'put', P>} body @returns {Promise<Reply<'put', P>>} */
export const put = (route, params, body) => send('put', route, params, body).then(json)

/** @template {Route<'delete'>} P @param {P} route @param {Params} params @returns {Promise<Reply<'delete', P>>} */
export const remove = (route, params) => send('delete', route, params).then(json)

/**
 * Reads a stream of the Gateway's events. An error event is thrown.
 * @param {Response} response @returns {AsyncGenerator<Api['Event']>}
 */
export async function* events(response) {
  const reader = /** @type {ReadableStream<BufferSource>} */ (response.body).pipeThrough(new TextDecoderStream()).getReader()
  for (let rest = ''; ;) {
    const { value, done } = await reader.read()
    if (done) return
    const frames = (rest + value).split('\n\n')
    rest = frames.pop() ?? ''
    for (const frame of frames) {
      const event = parse(frame.slice(frame.indexOf('\ndata: ') + '\ndata: '.length))
      if (event._event_type === 'error') throw new Refusal(event.code, event.message)
      yield event
    }
  }
}

// Signing in, and showing that the owner is here.
import { credentials, get, post, Refusal } from './api.js'
import { h } from './dom.js'
import { ask, field, input } from './widgets.js'

/** The name by which the owner can tell this browser from their others. */
function browserName() {
  const first = (/** @type {string[]} */ names) => names.find(name => navigator.userAgent.includes(name))
  return `${first(['Firefox', 'Edg', 'Chrome', 'Safari'])?.replace('Edg', 'Edge') ?? 'A browser'} on ${first(['iPhone', 'iPad', 'Android', 'Mac', 'Windows', 'Linux']) ?? 'another system'}`
}

/** @param {Api['Entrance']} entrance */
export async function enter(entrance) {
  const entry = await post('/session', {}, { ...entrance, name: browserName() })
  credentials.token = entry.token ?? credentials.token
  credentials.presence = entry.presence
}

/** @param {Api['PasskeyChallenge']} challenge @param {(options: any) => Promise<Credential | null>} sign */
async function answer({ ceremony, options }, sign) {
  try {
    return { ceremony, credential: /** @type {PublicKeyCredential} */ (await sign(options.publicKey)).toJSON() }
  } catch (error) {
    throw new Refusal('no_passkey', error instanceof DOMException && error.name === 'InvalidStateError'
      ? 'This device already has a passkey for this Memory.'
      : 'The browser gave no passkey, so nothing was changed. Try again, or run “satchel open” for a link that signs you in.')
  }
}

export async function usePasskey() {
  const challenge = await post('/session/challenge')
  await enter({ passkey: await answer(challenge, options => navigator.credentials.get({ publicKey: PublicKeyCredential.parseRequestOptionsFromJSON(options) })) })
}

export async function addPasskey() {
  const challenge = await post('/passkeys/challenge')
  const passkey = await answer(challenge, options => navigator.credentials.create({ publicKey: PublicKeyCredential.parseCreationOptionsFromJSON(options) }))
  await post('/passkeys', {}, { passkey, name: browserName() })
}

credentials.prove = async () => {
  if ((await get('/browsers')).passkeys.length) {
    await usePasskey()
    return /** @type {Record<string, string>} */ ({})
  }
  return ask('Confirm that it is you', [
    h('p', {}, 'This Memory is in protected mode.'),
    field('Passphrase', input('passphrase', { type: 'password', autocomplete: 'current-password' })),
  ], 'Confirm', ({ passphrase }) => ({ 'X-Satchel-Passphrase': btoa(String.fromCharCode(...new TextEncoder().encode(passphrase))) }))
}

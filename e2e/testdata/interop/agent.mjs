// An agent made of oauth4webapi and jose, which signs in at the demo shop.
// Arguments: the shop's origin, the client ID, the directory that is served there, and the algorithm of its key.
import assert from 'node:assert/strict'
import { createHash, randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import * as jose from 'jose'
import * as oauth from 'oauth4webapi'

const [origin, client_id, published, alg] = process.argv.slice(2)
const [identity, delegated] = [await jose.generateKeyPair(alg), await jose.generateKeyPair('ES256')]
writeFileSync(`${published}/jwks.json`, JSON.stringify({ keys: [{ ...await jose.exportJWK(identity.publicKey), kid: 'one' }] }))
writeFileSync(`${published}/agent.json`, JSON.stringify({
  client_id, client_name: 'Other agent', jwks_uri: new URL('jwks.json', client_id), token_endpoint_auth_method: 'private_key_jwt',
}))

const issuer = new URL(origin)
const as = await oauth.processDiscoveryResponse(issuer, await oauth.discoveryRequest(issuer, { algorithm: 'oauth2' }))
await oauth.processResourceDiscoveryResponse(issuer, await oauth.resourceDiscoveryRequest(issuer))
const client = { client_id }
const auth = oauth.PrivateKeyJwt({ key: identity.privateKey, kid: 'one' })
const DPoP = oauth.DPoP(client, await oauth.generateKeyPair('ES256'))

const jwk = await jose.exportJWK(delegated.publicKey)
const jwt = (claims) => new jose.SignJWT(claims).setIssuer(client_id).setIssuedAt().setJti(randomUUID())
const poppy_dlg = await jwt({ cnf: { jwk } }).setExpirationTime('1h').setProtectedHeader({ alg, typ: 'poppy-delegation+jwt', kid: 'one' }).sign(identity.privateKey)

async function orders({ access_token }) {
  const htu = `${origin}/orders`
  const session = await jwt({ aud: origin, sid: 'session', sub: 'user', htm: 'GET', htu, ath: createHash('sha256').update(access_token).digest('base64url') })
    .setProtectedHeader({ alg: 'ES256', typ: 'poppy-session+jwt', kid: await jose.calculateJwkThumbprint(jwk), poppy_dlg }).sign(delegated.privateKey)
  const headers = new Headers({ 'Poppy-Session': session, 'Poppy-Version': '1.0' })
  return (await oauth.protectedResourceRequest(access_token, 'GET', new URL(htu), headers, null, { DPoP })).json()
}
const poll = async ({ device_code }) =>
  oauth.processDeviceCodeResponse(as, client, await oauth.deviceCodeGrantRequest(as, client, auth, device_code, { DPoP }))
const refresh = async ({ refresh_token }) =>
  oauth.processRefreshTokenResponse(as, client, await oauth.refreshTokenGrantRequest(as, client, auth, refresh_token, { DPoP }))

const device = await oauth.processDeviceAuthorizationResponse(as, client, await oauth.deviceAuthorizationRequest(as, client, auth, { scope: 'orders:read' }))
await assert.rejects(poll(device), { error: 'authorization_pending' })
console.log(device.verification_uri_complete, 'is the link')
await once(process.stdin.resume(), 'end') // the customer has answered

const first = await poll(device)
assert.deepEqual([first.token_type, first.scope], ['dpop', 'orders:read'])
const second = await refresh(first)
assert.notEqual(second.refresh_token, first.refresh_token)
console.log('read', (await orders(second)).orders[0].order_id)

await oauth.processRevocationResponse(await oauth.revocationRequest(as, client, auth, second.refresh_token))
await assert.rejects(refresh(second), { error: 'invalid_grant' })
await assert.rejects(orders(second), (e) => e.cause.find((c) => c.scheme === 'dpop').parameters.error === 'invalid_token')
console.log('signed out')

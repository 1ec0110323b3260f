// An agent made of oauth4webapi, jose and the MCP SDK, which uses Direct Sign-In at the demo shop and exchanges a jacket over MCP.
// Arguments: the shop's origin, the client ID, the directory that is served there, and the algorithm of its key.
import assert from 'node:assert/strict'
import { createHash, randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js'
import * as jose from 'jose'
import * as oauth from 'oauth4webapi'

const [origin, client_id, published, alg] = process.argv.slice(2)
const [identity, delegated] = [await jose.generateKeyPair(alg), await jose.generateKeyPair('ES256')]
writeFileSync(`${published}/jwks.json`, JSON.stringify({ keys: [{ ...await jose.exportJWK(identity.publicKey), kid: 'one' }] }))
writeFileSync(`${published}/agent.json`, JSON.stringify({
  client_id, client_name: 'Other agent', jwks_uri: new URL('jwks.json', client_id), token_endpoint_auth_method: 'private_key_jwt',
  redirect_uris: ['http://127.0.0.1/back'],
}))

const [issuer, resource] = [new URL(origin), new URL('/mcp', origin)]
const as = await oauth.processDiscoveryResponse(issuer, await oauth.discoveryRequest(issuer, { algorithm: 'oauth2' }))
const { authorization_servers } = await oauth.processResourceDiscoveryResponse(resource, await oauth.resourceDiscoveryRequest(resource))
assert.deepEqual(authorization_servers, [as.issuer])
const client = { client_id }
const auth = oauth.PrivateKeyJwt({ key: identity.privateKey, kid: 'one' })
const DPoP = oauth.DPoP(client, await oauth.generateKeyPair('ES256'))

const listener = createServer((_, res) => res.end('Back at the agent')).listen(0, '127.0.0.1')
await once(listener, 'listening')
const redirect_uri = `http://127.0.0.1:${listener.address().port}/back`
const [verifier, state] = [oauth.generateRandomCodeVerifier(), oauth.generateRandomState()]
const { request_uri } = await oauth.processPushedAuthorizationResponse(as, client, await oauth.pushedAuthorizationRequest(as, client, auth, {
  response_type: 'code', redirect_uri, state, scope: 'orders:read orders:write',
  code_challenge: await oauth.calculatePKCECodeChallenge(verifier), code_challenge_method: 'S256',
}, { DPoP }))
console.log(`${as.authorization_endpoint}?${new URLSearchParams({ client_id, request_uri })}`, 'is the link')
const [returned] = await once(listener, 'request')
listener.close()

const answer = oauth.validateAuthResponse(as, client, new URL(returned.url, redirect_uri), state)
const first = await oauth.processAuthorizationCodeResponse(as, client, await oauth.authorizationCodeGrantRequest(as, client, auth, answer, redirect_uri, verifier, { DPoP }))
assert.deepEqual([first.token_type, first.scope], ['dpop', 'orders:read orders:write'])
const refresh = async ({ refresh_token }) => oauth.processRefreshTokenResponse(as, client,
  await oauth.refreshTokenGrantRequest(as, client, auth, refresh_token, { DPoP, additionalParameters: { resource } }))

const jwk = await jose.exportJWK(delegated.publicKey)
const jwt = (claims) => new jose.SignJWT(claims).setIssuer(client_id).setIssuedAt().setJti(randomUUID())
const poppy_dlg = await jwt({ cnf: { jwk } }).setExpirationTime('1h').setProtectedHeader({ alg, typ: 'poppy-delegation+jwt', kid: 'one' }).sign(identity.privateKey)

async function connect({ access_token }) {
  const ath = createHash('sha256').update(access_token).digest('base64url')
  const signed = async (url, { method = 'GET', headers, body }) => {
    headers = new Headers(headers)
    headers.set('Poppy-Version', '1.0')
    headers.set('Poppy-Extensions', '"operations";v="3"')
    headers.set('Poppy-Session', await jwt({ aud: origin, sid: 'session', sub: 'user', htm: method, htu: `${url}`, ath })
      .setProtectedHeader({ alg: 'ES256', typ: 'poppy-session+jwt', kid: await jose.calculateJwkThumbprint(jwk), poppy_dlg }).sign(delegated.privateKey))
    return oauth.protectedResourceRequest(access_token, method, new URL(url), headers, body, { DPoP })
  }
  const mcp = new Client({ name: 'other', version: '1' })
  await mcp.connect(new StreamableHTTPClientTransport(resource, { fetch: signed }))
  return mcp
}
const refusedToken = (e) => e.cause.find((c) => c.scheme === 'dpop').parameters.error === 'invalid_token'
await assert.rejects(connect(first), refusedToken) // it is not for this resource

const second = await refresh(first)
assert.notEqual(second.refresh_token, first.refresh_token)
const mcp = await connect(second)
assert.equal((await mcp.listTools()).tools.length, 3)
const call = { name: 'exchange_item', arguments: { order_id: 'ord_1001', item_id: 'itm_1', replacement_sku: 'summit-down-m' } }
const { operation_id, revision } = (await mcp.callTool(call)).structuredContent.operation
const approved = { ...call, _meta: { 'personalagentprotocol.org/approval': { operation_id, revision, approver: 'user' } } }
const made = await mcp.callTool(approved)
assert.deepEqual(await mcp.callTool(approved), made)
console.log('made', made.structuredContent.exchange_id)

await oauth.processRevocationResponse(await oauth.revocationRequest(as, client, auth, second.refresh_token))
await assert.rejects(refresh(second), { error: 'invalid_grant' })
await assert.rejects(mcp.listTools(), refusedToken)
console.log('signed out')
process.exit()

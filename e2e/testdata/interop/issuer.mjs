// A company whose authorization server is oidc-provider, and whose one API
// checks the Session JWT and the DPoP proof with jose, and any operator signature with web-bot-auth.
// Arguments: the directory of the certificate, and that of the agent's two documents.
import assert from 'node:assert/strict'
import { createHash } from 'node:crypto'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createServer } from 'node:https'
import * as jose from 'jose'
import Provider from 'oidc-provider'
import { verify } from 'web-bot-auth'
import { verifierFromJWK } from 'web-bot-auth/crypto'

const [tls, published] = process.argv.slice(2)
const { jwks_uri, ...agent } = JSON.parse(readFileSync(`${published}/agent.json`))
const jwks = JSON.parse(readFileSync(`${published}/jwks.json`))

const server = createServer({ cert: readFileSync(`${tls}/cert.pem`), key: readFileSync(`${tls}/key.pem`) })
await once(server.listen(0, '127.0.0.1'), 'listening')
const domain = `127.0.0.1:${server.address().port}`
const origin = `https://${domain}`

// oidc-provider fetches nothing from loopback, so the agent's documents are registered with it.
const page = (ctx, form = '') => { ctx.body = form }
const provider = new Provider(origin, {
  clients: [{ ...agent, jwks }],
  scopes: ['offline_access', 'orders:read', 'orders:write'],
  discovery: { protected_resources: [origin] },
  rotateRefreshToken: true,
  findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
  features: {
    devInteractions: { enabled: false },
    revocation: { enabled: true },
    dPoP: { enabled: true, nonceSecret: Buffer.alloc(32, 1), requireNonce: () => true },
    deviceFlow: { enabled: true, userCodeInputSource: page, userCodeConfirmSource: page, successSource: (ctx) => page(ctx, 'Connected') },
  },
})
provider.use(async (ctx, next) => { // the default wait between polls is five seconds
  await next()
  if (ctx.body?.device_code) ctx.body.interval = 1
})
provider.on('grant.success', (ctx) => console.log('granted', ctx.oidc.params.grant_type))
provider.on('grant.revoked', () => console.log('revoked'))

// The customer signs in and agrees. As in oidc-provider's own pages, a second consent extends the first grant.
async function interact(req, res) {
  const { grantId, params } = await provider.interactionDetails(req, res)
  const grant = grantId ? await provider.Grant.find(grantId) : new provider.Grant({ accountId: 'customer', clientId: params.client_id })
  grant.addOIDCScope(params.scope)
  await provider.interactionFinished(req, res, { login: { accountId: 'customer' }, consent: { grantId: await grant.save() } })
}

async function operator({ method, url, headers }) {
  if (!headers.signature) return 'absent'
  assert.equal(headers['signature-agent'], `sig1="${jwks_uri}";type=jwks_uri`)
  const key = jwks.keys.find(({ kid }) => headers['signature-input'].includes(`keyid="${kid}"`))
  assert.equal(key.kid, await jose.calculateJwkThumbprint(key))
  const verifies = async (changes) => verify({ method, url: origin + url, headers: { ...headers, ...changes } }, await verifierFromJWK(key))
  await verifies({})
  for (const name of ['poppy-session', 'authorization']) await assert.rejects(verifies({ [name]: 'other' }))
  return 'verified'
}

// Each access token works once, so every later call needs a refresh.
async function orders(req) {
  const [scheme, value] = req.headers.authorization.split(' ')
  const carried = jose.decodeProtectedHeader(req.headers['poppy-session']).poppy_dlg
  const checks = { algorithms: ['ES256'], issuer: agent.client_id, requiredClaims: ['jti', 'iat'] }
  const { jwk } = (await jose.jwtVerify(carried, jose.createLocalJWKSet(jwks), { ...checks, typ: 'poppy-delegation+jwt' })).payload.cnf
  const session = await jose.jwtVerify(req.headers['poppy-session'], jwk, { ...checks, typ: 'poppy-session+jwt', audience: origin })
  assert.equal(session.protectedHeader.kid, await jose.calculateJwkThumbprint(jwk))
  const proof = await jose.jwtVerify(req.headers.dpop, jose.EmbeddedJWK, { typ: 'dpop+jwt' })
  for (const { htm, htu, ath } of [session.payload, proof.payload]) {
    assert.deepEqual([htm, htu, ath], ['GET', `${origin}/orders`, createHash('sha256').update(value).digest('base64url')])
  }
  const token = await provider.AccessToken.find(value)
  if (!token) return undefined
  assert.deepEqual([scheme, token.jkt], ['DPoP', await jose.calculateJwkThumbprint(proof.protectedHeader.jwk)])
  await token.destroy()
  return { account: token.accountId, scope: token.scope, operator: await operator(req) }
}

const documents = {
  '/.well-known/poppy.json': {
    protocol_version: '1.0',
    organization: { name: 'Issuer', domain },
    apis: [{ type: 'openapi', url: `${origin}/openapi.json`, description: 'Orders' }],
  },
  '/.well-known/oauth-protected-resource': { resource: origin, authorization_servers: [origin] },
  '/openapi.json': { openapi: '3.1.0', info: { title: 'Orders', version: '1' }, paths: { '/orders': { get: { responses: {} } } } },
}
const oauth = provider.callback()
server.on('request', async (req, res) => {
  if (req.url.startsWith('/interaction/')) return interact(req, res)
  if (req.url !== '/orders' && !documents[req.url]) return oauth(req, res)
  const body = documents[req.url] ?? (req.headers.authorization && await orders(req))
  if (!body) return res.writeHead(401, { 'WWW-Authenticate': req.headers.authorization ? 'DPoP error="invalid_token"' : 'DPoP' }).end()
  res.writeHead(200, { 'Content-Type': 'application/json' }).end(JSON.stringify(body))
})
console.log('listening', domain)

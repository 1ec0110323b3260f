// oidc-provider as a company's own server: where its customers sign in, and an issuer whose tokens it takes.
// Arguments: the directory of the certificate, the company's origin, and an agent's client ID.
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createServer } from 'node:https'
import Provider from 'oidc-provider'

const [tls, company, agent] = process.argv.slice(2)
const server = createServer({ cert: readFileSync(`${tls}/cert.pem`), key: readFileSync(`${tls}/key.pem`) })
await once(server.listen(0, '127.0.0.1'), 'listening')
const origin = `https://127.0.0.1:${server.address().port}`

const provider = new Provider(origin, {
  clients: [
    { client_id: 'shop', client_secret: 'a secret: 100%', redirect_uris: [`${company}/oauth/callback`] },
    { client_id: agent, token_endpoint_auth_method: 'none', redirect_uris: [agent] },
  ],
  findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
  features: { devInteractions: { enabled: false }, introspection: { enabled: true, allowedPolicy: () => true } },
})

async function grantTo(clientId) {
  const grant = new provider.Grant({ accountId: 'customer-7', clientId })
  grant.addOIDCScope('openid')
  return grant.save()
}

// The tokens that the agent would have after a sign-in here.
async function tokens() {
  const common = { client: await provider.Client.find(agent), accountId: 'customer-7', grantId: await grantTo(agent), scope: 'orders:read' }
  const resourceServer = new provider.ResourceServer(company, { audience: company, scope: 'orders:read', accessTokenFormat: 'jwt' })
  return {
    opaque: await new provider.AccessToken(common).save(),
    jwt: await new provider.AccessToken({ ...common, resourceServer }).save(),
    refresh: await new provider.RefreshToken(common).save(),
  }
}

const oauth = provider.callback()
server.on('request', async (req, res) => {
  if (req.url === '/tokens') return res.end(JSON.stringify(await tokens()))
  if (!req.url.startsWith('/interaction/')) return oauth(req, res)
  if (req.method === 'GET') return res.setHeader('Content-Type', 'text/html').end('<form method="post"><button>Sign in at the provider</button></form>')
  await provider.interactionFinished(req, res, { login: { accountId: 'customer-7' }, consent: { grantId: await grantTo('shop') } })
})
console.log('listening', origin)

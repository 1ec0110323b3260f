// The app's script is checked against the Gateway's OpenAPI description, from which a test makes gateway.d.ts.
type Paths = import('./gateway').paths
type Api = import('./gateway').components['schemas']

type Method = 'get' | 'post' | 'put' | 'delete'
type Route<M extends Method> = { [P in keyof Paths]: Paths[P][M] extends { responses: unknown } ? P : never }[keyof Paths]
type Reply<M extends Method, P extends keyof Paths> =
  Paths[P][M] extends { responses: { 200: { content: { 'application/json': infer Body } } } } ? Body : undefined
type Sent<M extends Method, P extends keyof Paths> =
  Paths[P][M] extends { requestBody: { content: { 'application/json': infer Body } } } ? Body : unknown
type Item<P extends keyof Paths> = Reply<'get', P> extends { items: (infer One)[] } ? One : never
type Params = Record<string, string | number | boolean | undefined>

type Child = Node | string | number | false | null | undefined | Child[]
type Attributes = Record<string, string | number | boolean | undefined | ((event: any) => unknown)>

/** What a page is given. signal ends when the owner leaves it, and again draws it anew. */
interface Visit { args: string[], query: URLSearchParams, signal: AbortSignal, again(): Promise<void> }
interface View { title: string, body: Child, fills?: boolean, shown?(): void }

interface JSON {
  rawJSON?(text: string): object
  isRawJSON?(value: unknown): value is { rawJSON: string }
}
declare const trustedTypes: { createPolicy(name: string, rules: { createHTML(html: string): string }): { createHTML(html: string): string } } | undefined

// The inbox as it is now, for every page that shows part of it.
import { get } from './api.js'
import { sleep } from './dom.js'

const changes = new EventTarget()

export const live = {
  /** @type {Api['Inbox']} */
  inbox: { version: '', approvals: [], sign_ins: [], questions: [], unknown_receipts: [], notices: [] },
  reachable: true,
}

/** Calls show now, and at each change until signal ends. @param {() => unknown} show @param {AbortSignal} [signal] */
export function watch(show, signal) {
  changes.addEventListener('change', show, { signal })
  show()
}

/** @param {string} [after] @param {AbortSignal} [signal] */
export async function refresh(after, signal) {
  const before = JSON.stringify(live)
  try {
    live.inbox = await get('/inbox', { after }, signal)
    live.reachable = true
  } catch {
    live.reachable = Boolean(signal?.aborted)
  }
  if (JSON.stringify(live) !== before) changes.dispatchEvent(new Event('change'))
}

/** Keeps the inbox current. A hidden tab holds no request open, since a browser allows a site only six. */
export async function follow() {
  let shown = new AbortController()
  document.addEventListener('visibilitychange', () => { shown.abort(); shown = new AbortController() })
  for (;;) {
    const { signal } = shown, wait = live.reachable && !document.hidden
    await refresh(wait ? live.inbox.version : undefined, signal)
    if (!signal.aborted && (!live.reachable || document.hidden)) {
      await Promise.race([sleep(document.hidden ? 20000 : 2000), new Promise(resolve => signal.addEventListener('abort', resolve))])
    }
  }
}

/** The notices that are not about another card of the inbox. */
export function ownNotices() {
  const { approvals, questions, unknown_receipts, notices } = live.inbox
  const cards = new Set([...approvals.map(a => a.request_id), ...questions.map(q => q.id), ...unknown_receipts.map(r => r.id)])
  return notices.filter(notice => !cards.has(notice.about ?? ''))
}

export function waiting() {
  const { approvals, sign_ins, questions, unknown_receipts } = live.inbox
  return approvals.length + sign_ins.length + questions.length + unknown_receipts.length + ownNotices().length
}

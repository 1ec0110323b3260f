import { askingCards, noticeCard, receiptCard, waitingRun } from '../cards.js'
import { h, keyed } from '../dom.js'
import { live, ownNotices, waiting, watch } from '../live.js'
import { empty, heading, warnings } from '../widgets.js'

/** @param {Visit} visit @returns {Promise<View>} */
export async function inboxPage({ signal }) {
  const cards = h('div', { class: 'stack', 'aria-live': 'polite' }), show = keyed(cards)
  watch(() => {
    const { unknown_receipts, notices, approved = [] } = live.inbox, entries = askingCards(live.inbox)
    for (const receipt of unknown_receipts) entries.push([receipt.id, () => receiptCard(receipt)])
    for (const notice of notices) {
      const at = entries.findIndex(([key]) => key === notice.about)
      if (at >= 0) entries.splice(at + 1, 0, [`${notice.id} waits`, () => waitingRun(notice)])
    }
    for (const notice of ownNotices().toReversed()) entries.push([notice.id, () => noticeCard(notice)])
    for (const text of [...live.inbox.warnings ?? [], ...approved.map(a => `${a.tool_name} is approved, and not sent yet.`)]) entries.push([text, () => h('div', {}, warnings([text]))])
    if (!waiting()) entries.push(['none', () => empty('Nothing waits for you.')])
    show(entries)
  }, signal)
  return { title: 'Inbox', body: [heading('Inbox', 'Approvals, sign-ins and results, from wherever the work began.'), cards] }
}

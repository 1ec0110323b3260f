// The first run: a model, a passkey, and a first reply.
import { get } from '../api.js'
import { h } from '../dom.js'
import { page } from '../format.js'
import { addPasskey } from '../session.js'
import { actions, button, heading } from '../widgets.js'
import { modelForm } from './models.js'

/** @param {Visit} visit @returns {Promise<View>} */
export async function welcomePage({ again }) {
  const [models, presets, browsers] = await Promise.all([get('/models'), get('/model-presets'), get('/browsers')])
  const model = models.items.find(m => m.active), guarded = browsers.passkeys.length > 0
  /** @param {string} title @param {unknown} done @param {Child[]} body */
  const step = (title, done, ...body) => h('li', { class: done ? 'panel done' : 'panel' }, h('h2', {}, title, Boolean(done) && h('span', { class: 'unseen' }, ' (done)')), body)
  return {
    title: 'Welcome',
    body: [
      heading('Welcome to satchel', 'Your agent, and all that it learns, lives in one folder that you own.'),
      h('ol', { class: 'steps' },
        step('Choose a model', model, model
          ? h('p', {}, `Your agent thinks with ${model.model}. You can change that at any time, and nothing is lost.`)
          : [h('p', {}, 'It will be sent your conversations.'), modelForm(presets.items, again)]),
        step('Add a passkey', guarded, guarded
          ? h('p', {}, 'Your passkey signs you in, and confirms approvals and changes.')
          : [h('p', {}, 'It signs you in without a link, and confirms approvals and changes. You can do this later, in Settings.'), actions(button('Add a passkey', () => addPasskey().then(again)))]),
        step('Say hello', false, model
          ? actions(h('a', { class: 'button primary', href: `${page('chat')}?${new URLSearchParams({ draft: 'Hello! What can you do for me?' })}` }, 'Start chatting'))
          : h('p', {}, 'Once there is a model, your agent can answer.'))),
    ],
  }
}

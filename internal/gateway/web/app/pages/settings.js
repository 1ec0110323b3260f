import { credentials, get, post, remove } from '../api.js'
import { h } from '../dom.js'
import { compact, time } from '../format.js'
import { addPasskey } from '../session.js'
import { ask, badge, button, fold, heading, list, row, section, warnings } from '../widgets.js'
import { addModel, modelFields } from './models.js'

/** @param {Visit} visit @returns {Promise<View>} */
export async function settingsPage({ again }) {
  const [models, browsers] = await Promise.all([get('/models'), get('/browsers')])
  /** @param {string} title @param {string} effect @param {() => Promise<unknown>} act */
  const removing = (title, effect, act) => button('Remove', () => ask(title, h('p', {}, effect), 'Remove', act).then(again), 'quiet')
  /** The form suggests one name for each provider, and a second model of that name would replace the first, key and all. @param {Record<string, string>} values */
  const addAnother = values => {
    if (models.items.some(({ name }) => name === values.name.trim())) throw new Error(`You have a model named ${values.name.trim()} already. Give this one another name, or remove that one first.`)
    return addModel(values)
  }
  return {
    title: 'Settings',
    body: [
      heading('Settings'),
      section('Models', [warnings(models.warnings), list(models.items.map(({ name, model, url, context, active }) => row(
        [name, active && badge('active')], `${model} at ${url}, ${compact(context)} tokens`,
        !active && button('Use', () => post('/models/{name}/activation', { name }).then(again)),
        removing(`Remove ${name}?`, 'Its key is forgotten. Your conversations stay.', () => remove('/models/{name}', { name })),
      )), 'No model yet.')],
      button('Add a model', async () => ask('Add a model', modelFields((await get('/model-presets')).items), 'Add', addAnother).then(again))),

      section('Passkeys', list(browsers.passkeys.map(({ id, name, site, created_at }) => row(name, [`For ${site}, added `, time(created_at)],
        removing('Remove this passkey?', 'It will no longer sign you in, or confirm anything.', () => remove('/browsers/{id}', { id })),
      )), 'None yet. With one, approvals and changes need you to be at the device, even in a browser that is signed in.'),
      button('Add a passkey', () => addPasskey().then(again))),

      section('Signed-in browsers', list(browsers.sessions.map(({ id, name, expires_at }) => row([name, id === browsers.current && badge('this one')], ['Until ', time(expires_at)],
        button('Sign out', () => remove('/browsers/{id}', { id }).then(id === browsers.current ? credentials.signedOut : again), 'quiet'),
      )), '')),

      section('Health', fold('Check this Memory', async () =>
        list((await get('/doctor')).items.map(check => row(check.name, check.detail, badge(check.status))), ''))),
    ],
  }
}

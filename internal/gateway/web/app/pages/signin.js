import { h } from '../dom.js'
import { icon } from '../icons.js'
import { usePasskey } from '../session.js'
import { form, warnings } from '../widgets.js'

/** @param {string} failure why a link did not work, if one was tried @param {() => unknown} signedIn */
export function signInPage(failure, signedIn) {
  document.title = 'Sign in · satchel'
  return h('div', { class: 'panel door' },
    h('img', { src: '/app/icon.svg', alt: '', width: 48, height: 48 }),
    h('h1', {}, 'Sign in to satchel'),
    warnings([failure]),
    form(() => usePasskey().then(signedIn), h('button', { class: 'primary' }, icon('key'), 'Use your passkey')),
    h('p', { class: 'detail' }, 'No passkey yet? Run ', h('code', {}, 'satchel open'), ' in a terminal, and follow the link that it prints.'))
}

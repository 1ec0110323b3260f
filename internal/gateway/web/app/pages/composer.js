// Where the owner writes.
import { post } from '../api.js'
import { fill, h } from '../dom.js'
import { icon } from '../icons.js'
import { button, iconButton, report } from '../widgets.js'

/**
 * @param {{key: string, draft: string | null, choices: Child, send(content: Api['Part'][]): Promise<void>, stop(): unknown}} options
 * send returns once the message is saved. Until then the text is kept under key, so that neither a refusal nor a reload loses it.
 */
export function composer({ key, draft, choices, send, stop }) {
  /** @type {File[]} */
  let files = []
  let sending = false
  const chips = h('div', { class: 'chips' })
  const attach = (/** @type {Iterable<File>} */ more) => {
    files = [...files, ...more]
    fill(chips, files.map(file => h('span', { class: 'chip' }, icon('file'), file.name, iconButton('close', `Remove ${file.name}`, () => {
      files = files.filter(other => other !== file)
      attach([])
    }))))
  }
  const keep = () => sessionStorage.setItem(`draft ${key}`, text.value)
  /** @type {HTMLTextAreaElement} */
  const text = h('textarea', {
    rows: 1, placeholder: 'Write a message', 'aria-label': 'Message', oninput: keep,
    onpaste: event => attach(event.clipboardData.files),
    onkeydown: event => {
      if (event.key !== 'Enter' || event.shiftKey || event.isComposing || matchMedia('(pointer: coarse)').matches) return
      event.preventDefault()
      element.requestSubmit()
    },
  }, draft ?? sessionStorage.getItem(`draft ${key}`))
  /** @type {HTMLInputElement} */
  const picker = h('input', { type: 'file', multiple: true, hidden: true, onchange: () => { attach(picker.files ?? []); picker.value = '' } })
  const stopper = button([icon('stop'), 'Stop'], stop)
  stopper.hidden = true

  async function submit() {
    const written = text.value, attached = files
    if (sending || !written.trim() && !attached.length) return
    sending = true
    try {
      const uploads = await Promise.all(attached.map(file => post('/attachments', { name: file.name }, typed(file))))
      await send([...written.trim() ? [{ type: /** @type {const} */ ('text'), text: written.toWellFormed() }] : [], ...uploads])
      text.value = text.value.startsWith(written) ? text.value.slice(written.length) : text.value
      files = files.filter(file => !attached.includes(file))
      attach([])
      keep()
    } catch (error) {
      report(error)
    }
    sending = false
  }
  /** @type {HTMLFormElement} */
  const element = h('form', {
    class: 'composer', 'aria-label': 'Write a message',
    onsubmit: event => { event.preventDefault(); submit() },
    ondragover: event => event.preventDefault(),
    ondrop: event => { if (event.dataTransfer.files.length) event.preventDefault(); attach(event.dataTransfer.files) },
  }, chips, text, h('div', { class: 'tools' },
    picker, iconButton('attach', 'Attach a file', () => picker.click()), choices, h('span', { class: 'gap' }), stopper,
    h('button', { class: 'primary square', 'aria-label': 'Send', title: 'Send' }, icon('send'))))
  return { element, focus: () => text.focus(), busy: (/** @type {boolean} */ on) => { stopper.hidden = !on } }
}

/** Browsers give no type for many kinds of text, and a spreadsheet's for CSV. @param {File} file */
const typed = file => /\.(md|markdown|txt|csv|tsv|log|ya?ml|toml|ini|go|py|rs|ts|sh|sql)$/i.test(file.name) ? file.slice(0, file.size, 'text/plain') : file

import { put } from '../api.js'
import { fill, h } from '../dom.js'
import { actions, field, form, input, select, submit } from '../widgets.js'

/** The fields that describe a model. @param {Item<'/model-presets'>[]} presets */
export function modelFields(presets) {
  const rest = h('div', { class: 'stack' })
  const where = select({ onchange: draw }, presets.map((preset, i) => [String(i), preset.label]))
  function draw() {
    const preset = presets[Number(where.value)]
    fill(rest,
      h('input', { type: 'hidden', name: 'api', value: preset.api }),
      field('Its address', input('url', { type: 'url', value: preset.url, placeholder: 'https://…/v1' })),
      field('The model', input('model'), 'Its ID there, exactly as the provider writes it.'),
      preset.needs_key && field('Your API key', input('key', { type: 'password', required: false }), 'It is sealed in the vault, and sent to that address alone.'),
      h('div', { class: 'pair' },
        field('Context size, in tokens', input('context', { type: 'number', min: 1, value: preset.context })),
        field('Your name for it', input('name', { value: preset.name }))))
  }
  draw()
  return [field('Where it runs', where), rest]
}

/** @param {Record<string, string>} values those of modelFields */
export const addModel = ({ name, api, url, model, context, key }) =>
  put('/models/{name}', { name: name.trim() }, { api, url: url.trim(), model: model.trim(), context: Number(context), key: key?.trim() })

/** @param {Item<'/model-presets'>[]} presets @param {() => unknown} added */
export const modelForm = (presets, added) => form(values => addModel(values).then(added), modelFields(presets), actions(submit('Use this model')))

// Writes gateway.d.ts from gateway.yaml. Its arguments are the directory of the npm packages, and that of the two files.
import { readFileSync, writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'

const [packages, dir] = process.argv.slice(2)
const require = createRequire(`${packages}/`)
const { default: typesOf, astToString } = await import(`${packages}/openapi-typescript/dist/index.mjs`)

// The generator ignores what stands beside a $ref, and what has no type.
const spelt = (_, schema) => {
  if (!schema?.$ref || !schema.properties) return schema
  const { $ref, properties, required = [] } = schema
  if ($ref.endsWith('/List')) {
    return { type: 'object', required: ['items'], properties: { warnings: { type: 'array', items: { type: 'string' } }, ...properties, items: { type: 'array', ...properties.items } } }
  }
  return { allOf: [{ $ref }, { type: 'object', properties, required }] }
}
const description = JSON.parse(JSON.stringify(require('js-yaml').load(readFileSync(`${dir}/gateway.yaml`, 'utf8'))), spelt)
writeFileSync(`${dir}/gateway.d.ts`, astToString(await typesOf(description, { emptyObjectsUnknown: true, defaultNonNullable: false })))

package openapi_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestArgumentsAreHeldToTheSchemas(t *testing.T) {
	const components = `
components:
  schemas:
    Name: {type: string, maxLength: 3}
    Thing: {type: object, properties: {id: {type: string, readOnly: true}, name: {type: string}}}
    Tree: {type: object, properties: {n: {type: integer}, kids: {type: array, items: {$ref: '#/components/schemas/Tree'}}}}
    a/b c: {type: boolean}`
	for _, c := range []struct{ version, schema, good, bad string }{
		{"3.0.3", "{type: string, nullable: true}", `null "a"`, `1`},
		{"3.0.3", "{type: string, nullable: true, enum: [a]}", `null "a"`, `"b"`},
		{"3.0.3", "{nullable: true, allOf: [{$ref: '#/components/schemas/Name'}]}", `null "abc"`, `"abcd"`},
		{"3.0.3", "{type: number, minimum: 1, exclusiveMinimum: true, maximum: 2, exclusiveMaximum: false}", `1.5 2`, `1 3`},
		{"3.0.3", "{$ref: '#/components/schemas/Name', maxLength: 1}", `"abc"`, `"abcd"`},
		{"3.1.0", "{$ref: '#/components/schemas/Name', maxLength: 9, minLength: 2}", `"abc"`, `"abcd" "a"`},
		{"3.1.0", "{$ref: '#/components/schemas/a~1b%20c'}", `true`, `1`},
		{"3.1.0", "{type: [integer, null], exclusiveMinimum: 0}", `1 null`, `0 "1"`},
		{"3.1.0", "{const: 2}", `2`, `3`},
		{"3.1.0", "{type: array, prefixItems: [{type: string}], items: false}", `["a"]`, `[1] ["a",1]`},
		{"3.1.0", "{if: {required: [a]}, then: {required: [b]}}", `{} {"a":1,"b":1}`, `{"a":1}`},
		{"3.1.0", "{allOf: [{$ref: '#/components/schemas/Thing'}, {required: [id, name]}]}", `{"name":"a"}`, `{}`},
		{"3.1.0", "{$ref: '#/components/schemas/Tree'}", `{"n":1,"kids":[{"kids":[]}]}`, `{"n":"a"} {"kids":1}`},
		{"3.1.0", "{oneOf: [{type: number}, {type: integer}]}", `1`, `"a"`},
		{"3.1.0", "{type: string, pattern: '^a+$', not: {const: aa}}", `"a"`, `"b" "aa"`},
		{"3.1.0", "{type: string, not: {pattern: '(?=a)'}}", `"b"`, `1`},
		{"3.1.0", "{type: object, patternProperties: {'(?!b)': {}}, additionalProperties: false}", `{"a":1}`, `1`},
		{"3.1.0", "{type: number, multipleOf: 0.01}", `0.07 19.99`, `"a"`},
		// As people write them.
		{"3.0.0", "{type: String, enum: [1.10, 007, no, true, 2024-01-01], maxLength: 99999999999}", `"1.10" "007" "no" "true" "2024-01-01"`, `"1.1" "7"`},
		{"3.0.0", "{type: object, properties: {a: {type: int, required: true}, 200: {minLength: '2'}}, required: [200]}", `{"a":1,"200":"ab"}`, `{} {"200":"a"}`},
	} {
		api := parse(t, fmt.Sprintf("openapi: %s\nservers: [{url: 'https://api.example'}]\npaths: {/a: {post: {requestBody: {required: true, content: {application/json: {schema: %s}}}}}}%s", c.version, c.schema, components))
		for _, value := range strings.Fields(c.good) {
			if _, err := send(t, api, "POST /a", `{"json":`+value+`}`); err != nil {
				t.Errorf("%s refuses %s: %v", c.schema, value, err)
			}
		}
		for _, value := range strings.Fields(c.bad) {
			if _, err := send(t, api, "POST /a", `{"json":`+value+`}`); err == nil {
				t.Errorf("%s allows %s", c.schema, value)
			}
		}
		_, err := send(t, api, "POST /a", `{}`)
		fails(t, err, "json")
	}
}

func TestSchemasThatAllReferToEachOtherKeepTheirUpperLevels(t *testing.T) {
	description := head + "paths: {/a: {post: {requestBody: {content: {application/json: {schema: {$ref: '#/s/0'}}}}}}}\ns:\n"
	for range 12 {
		description += "- properties:\n    n: {type: integer}\n"
		for j := range 12 {
			description += fmt.Sprintf("    p%d: {$ref: '#/s/%[1]d'}\n", j)
		}
	}
	api := parse(t, description)
	sent(t, api, "POST /a", `{"json":{"p1":{"n":1}}}`)
	_, err := send(t, api, "POST /a", `{"json":{"p1":{"n":"a"}}}`)
	fails(t, err, "integer")
}

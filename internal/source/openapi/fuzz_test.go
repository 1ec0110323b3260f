package openapi_test

import (
	"fmt"
	"testing"

	"github.com/satchel/satchel/internal/source/openapi"
	"github.com/satchel/satchel/internal/tool"
)

// Every operation of a description has a schema that compiles, and comes back from the cache as it went in.
func FuzzDescriptions(f *testing.F) {
	f.Add(routed())
	f.Add(`{"openapi":"3.0.3","servers":[{"url":"https://{h}/v1","variables":{"h":{"default":"api.example"}}}],"security":[{"o":["read"]}],
"components":{"securitySchemes":{"o":{"type":"oauth2","flows":{"implicit":{"scopes":{"read":"Read"}}}}},"schemas":{"A":{"type":"object","nullable":true,"required":["a"],"properties":{"a":{"$ref":"#/components/schemas/A"},"b":{"type":"integer","minimum":1,"exclusiveMinimum":true}}}}},
"paths":{"/a/{id}":{"post":{"operationId":"a","summary":"A","parameters":[{"name":"q","in":"query","schema":{"enum":[1],"pattern":"a+"}}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/A"}}}}}}}}`)
	f.Add("openapi: 3.1.0\nx: &s {type: [string, 'null'], default: 1.10, format: date}\npaths:\n  /a:\n    put:\n      requestBody:\n        content:\n          multipart/form-data:\n            schema: {properties: {a: {<<: *s, not: {const: b}}}, oneOf: [*s]}\n")
	f.Fuzz(func(t *testing.T, description string) {
		api, err := openapi.Parse([]byte(description), nil)
		if err != nil {
			return
		}
		stored, err := api.MarshalText()
		equal(t, "storing it", err, nil)
		again, err := openapi.Load(stored)
		equal(t, "loading it", err, nil)
		equal(t, "operations", len(again.Operations), len(api.Operations))
		for i, op := range api.Operations {
			equal(t, "the operation", fmt.Sprintf("%+v", *again.Operations[i]), fmt.Sprintf("%+v", *op))
			if _, err := tool.Compile(op.Schema); err != nil {
				t.Fatalf("%s: %v", op.Schema, err)
			}
		}
	})
}

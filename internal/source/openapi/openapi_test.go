package openapi_test

import (
	"fmt"
	"net/url"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/satchel/satchel/internal/source/openapi"
)

func TestEachOperationWithoutAToolIsReported(t *testing.T) {
	api := parse(t, head+`
paths:
  x-note: ignored
  /fine: {get: {}, trace: {}}
  /cookie: {get: {parameters: [{name: s, in: cookie, required: true}]}}
  /upload: {put: {requestBody: {content: {image/png: {}}}}}
  /search: {get: {requestBody: {required: true}}}
  /remote: {get: {parameters: [{$ref: 'other.yaml#/p'}]}}
  /missing: {get: {parameters: [{$ref: '#/nowhere'}]}}
  /circle: {$ref: '#/paths/~1circle'}
  /old: {post: {parameters: [{name: b, in: body}]}}
  /a?b=c: {get: {}}
  /brace/{id: {get: {}}
  /far: {get: {servers: [{url: 'https://other.example'}]}}
  /same/{name}: {get: {}}
  /same/name: {get: {}}
  slashless: {get: {}}
webhooks: {paid: {}}`)
	tools, leftOut, err := api.Tools(openapi.Config{Name: "api"})
	if err != nil || len(tools) != 1 || tools[0].Name != "api_get_fine" {
		t.Fatalf("%v, %v", tools, err)
	}
	equal(t, "report", strings.Join(leftOut, "\n"), `GET /a?b=c: its path holds a query or a fragment
GET /brace/{id: the braces in its path do not pair up
/circle: its references go in a circle
GET /cookie: it needs the cookie s, and tools set no headers or cookies
TRACE /fine: tools do not use that method
GET /missing: it refers to #/nowhere, which is not there
POST /old: its parameter b is in "body", where OpenAPI 3.0 and 3.1 have none
GET /remote: it refers to other.yaml#/p, and only references that start with #/ are followed
GET /search: it needs a body, which a GET does not have
PUT /upload: its body is image/png, and tools send JSON, a form or text
slashless: a path starts with a slash, and is one short line
webhook paid: the API sends it, and it cannot be called
GET /far: it is on another server, https://other.example
GET /same/name: another operation would also be named api_get_same_name
GET /same/{name}: another operation would also be named api_get_same_name`)
}

func TestYAMLAsPeopleWriteIt(t *testing.T) {
	const clean = `{"openapi":"3.0.0","servers":[{"url":"https://api.example"}],"paths":{"/a":{"post":{"summary":"Café: pay now",
		"parameters":[{"name":"n","in":"query","required":false,"schema":{"type":"integer","maximum":5}},{"name":"404","in":"query","required":true}],
		"responses":{"403":{"description":"approval_required"}}}}}}`
	const written = `%YAML 1.2
---
# A comment.
openapi: 3.0
x-common: &common {in: Query, required: yes}
servers:
- url: https://api.example/   
paths:
  "/a":
    post:
      summary: >-
        Café:
        pay now

      parameters:
      - required: False  # before the merge, and it still wins
        <<: *common
        name: n
        schema: !!map {type: integer, maximum: 5}
      - <<: [*common]
        name: 404
      responses:
        403:
          description: approval_required
...
`
	want, _ := parse(t, clean).MarshalText()
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(written)
	for name, text := range map[string]string{
		"as written": written, "CRLF": strings.ReplaceAll(written, "\n", "\r\n"), "a byte-order mark": "\ufeff" + written, "UTF-16": utf16, "JSON with a mark": "\ufeff" + clean,
	} {
		got, _ := parse(t, text).MarshalText()
		equal(t, name, string(got), string(want))
	}
	equal(t, "proposes", parse(t, written).Operations[0].Proposes, true)
}

func TestWhatIsNoDescriptionSaysWhy(t *testing.T) {
	for text, phrase := range map[string]string{
		" \n":                          "empty",
		"<!doctype html>":              "web page",
		`{"swagger":"2.0"}`:            "Swagger 2.0",
		"Not found":                    "not an OpenAPI 3",
		"openapi: 30":                  "not an OpenAPI 3",
		"{\n\"openapi\":\"3.1.0\",\n}": "line 2",
		head + "paths:\n\t/a: {}":      "line 4",
		head + "paths: [a]":            "not a mapping",
		head + "paths: &a {/a: *a}":    "line 3",
		head + "---\n" + head:          "more than one document",
		strings.Repeat(" ", 32<<20+1):  "32 MiB",
	} {
		_, err := openapi.Parse([]byte(text), nil)
		fails(t, err, phrase)
	}
}

// TestBombsAreRefusedCheaply counts memory, which unlike time does not depend on the machine's load.
func TestBombsAreRefusedCheaply(t *testing.T) {
	aliases, merges, references := head+"x0: &x0 [a, a]\n", head+"x0: &x0 {a: 1}\n", head+"s:\n- {}\n"
	for i := range 35 {
		aliases += fmt.Sprintf("x%d: &x%[1]d [*x%d, *x%[2]d]\n", i+1, i)
		merges += fmt.Sprintf("x%d: &x%[1]d {<<: [*x%d, *x%[2]d]}\n", i+1, i)
		references += fmt.Sprintf("- allOf: [{$ref: '#/s/%d'}, {$ref: '#/s/%[1]d'}]\n", i)
	}
	references += "paths:\n"
	const path = "  /p%d: {get: {parameters: [{name: a, in: query, schema: {$ref: '#/s/18'}}]}}\n"
	equal(t, "one such operation", fmt.Sprint(parse(t, references+fmt.Sprintf(path, 0)).Skipped), "[GET /p0: its schema is over the limit of 128 KiB or 40 levels, or has too many parts]")
	for i := range 1000 {
		references += fmt.Sprintf(path, i)
	}
	indented := head
	for i := range 500 {
		indented += strings.Repeat(" ", i) + "a:\n"
	}
	const deep = 50_000
	for name, c := range map[string][2]string{
		"aliases":    {aliases, "aliases stand for"},
		"merges":     {merges, "aliases stand for"},
		"references": {references, "references stand for"},
		"JSON":       {strings.Repeat(`{"a":`, deep), "128 levels"},
		"brackets":   {head + "a: " + strings.Repeat("[", deep), "128 levels"},
		"dashes":     {head + "a:\n" + strings.Repeat("- ", deep) + "x", "128 levels"},
		"commas":     {head + "a: [" + strings.Repeat("1,", 2_000_000) + "]", "give it as JSON"},
		"indents":    {indented, "128 levels"},
		"anchors":    {head + "a: " + strings.Repeat("&a !t ", deep) + "x", "YAML cannot be read"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := openapi.Parse([]byte(c[0]), nil)
		runtime.ReadMemStats(&after)
		fails(t, err, c[1])
		if used := (after.TotalAlloc - before.TotalAlloc) >> 20; used > 400 {
			t.Errorf("%s: %d MiB were allocated", name, used)
		}
	}
}

func TestServers(t *testing.T) {
	at, _ := url.Parse("https://docs.example/specs/api.yaml?v=1")
	for servers, want := range map[string]string{
		"[]":                                     "https://docs.example",
		"[{url: /v2/}]":                          "https://docs.example/v2",
		"[{url: v2}]":                            "https://docs.example/specs/v2",
		"[{url: 'https://{tenant}.example'}]":    "",
		"[{url: 'https://me:secret@a.example'}]": "",
		"[{url: 'http://a.example'}, {url: 'https://b.example'}]":                               "https://b.example",
		"[{url: 'https://{r}.example:{p}', variables: {r: {default: eu}, p: {default: 8443}}}]": "https://eu.example:8443",
	} {
		api, err := openapi.Parse([]byte("openapi: 3.1.0\npaths: {/a: {get: {}}}\nservers: "+servers), at)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, servers, api.Server, want)
	}
}

func TestHowAnAPITakesItsKey(t *testing.T) {
	const schemes = `
components:
  securitySchemes:
    basic: {type: http, scheme: Basic}
    header: {type: apiKey, in: header, name: X-Key}
    oauth: {type: oauth2}
    query: {type: apiKey, in: query, name: key}`
	bearer := openapi.Key{In: "header", Name: "Authorization", Prefix: "Bearer "}
	for security, want := range map[string]openapi.Key{
		"[{query: []}, {header: []}]": {In: "header", Name: "X-Key"},
		"[{query: []}]":               {In: "query", Name: "key"},
		"[{basic: []}]":               {In: "header", Name: "Authorization", Prefix: "Basic "},
		"[{basic: []}, {oauth: [a]}]": bearer,
	} {
		equal(t, security, parse(t, head+"paths: {/a: {get: {}}}\nsecurity: "+security+schemes).Key, want)
	}
	equal(t, "with no scheme", parse(t, head).Key, bearer)
}

func TestAStoredFormThatIsCutShortIsRefused(t *testing.T) {
	stored, _ := parse(t, routed()).MarshalText()
	for n := range stored {
		_, err := openapi.Load(stored[:n])
		fails(t, err, "damaged")
	}
}

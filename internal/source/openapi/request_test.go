package openapi_test

import (
	"fmt"
	"io"
	"strings"
	"testing"
)

func TestParameterStyles(t *testing.T) {
	values := []string{`"a b"`, `["x","y,z"]`, `{"w":1,"h":2}`}
	for _, c := range []struct {
		declared string
		want     [3]string
	}{
		{"in: path", [3]string{"/a%20b", "/x,y%2Cz", "/w,1,h,2"}},
		{"in: path, explode: true", [3]string{"/a%20b", "/x,y%2Cz", "/w=1,h=2"}},
		{"in: path, style: label", [3]string{"/.a%20b", "/.x,y%2Cz", "/.w,1,h,2"}},
		{"in: path, style: label, explode: true", [3]string{"/.a%20b", "/.x.y%2Cz", "/.w=1.h=2"}},
		{"in: path, style: matrix", [3]string{"/;v=a%20b", "/;v=x,y%2Cz", "/;v=w,1,h,2"}},
		{"in: path, style: matrix, explode: true", [3]string{"/;v=a%20b", "/;v=x;v=y%2Cz", "/;w=1;h=2"}},
		{"in: query", [3]string{"?v=a%20b", "?v=x&v=y%2Cz", "?w=1&h=2"}},
		{"in: query, style: form, explode: false", [3]string{"?v=a%20b", "?v=x,y%2Cz", "?v=w,1,h,2"}},
		{"in: query, style: spaceDelimited", [3]string{"?v=a%20b", "?v=x%20y%2Cz", "?v=w%201%20h%202"}},
		{"in: query, style: pipeDelimited", [3]string{"?v=a%20b", "?v=x%7Cy%2Cz", "?v=w%7C1%7Ch%7C2"}},
		{"in: query, style: deepObject, explode: true", [3]string{"?v=a%20b", "?v%5B0%5D=x&v%5B1%5D=y%2Cz", "?v%5Bw%5D=1&v%5Bh%5D=2"}},
		{"in: query, content: {application/json: {}}", [3]string{"?v=%22a%20b%22", "?v=%5B%22x%22%2C%22y%2Cz%22%5D", "?v=%7B%22w%22%3A1%2C%22h%22%3A2%7D"}},
	} {
		path := "/p"
		if strings.HasPrefix(c.declared, "in: path") {
			path = "/p/{v}"
		}
		api := parse(t, fmt.Sprintf(head+"paths: {'%s': {get: {parameters: [{name: v, %s}]}}}", path, c.declared))
		for i, value := range values {
			equal(t, c.declared, sent(t, api, "GET *", `{"v":`+value+`}`).URL.String(), "https://api.example/v1/p"+c.want[i])
		}
	}
}

func TestClashingNamesMoveUnderPathAndQuery(t *testing.T) {
	api := parse(t, head+`
paths:
  /a/{id}:
    parameters: [{name: id, in: query, schema: {type: string}}]
    get:
      parameters: [{name: id, in: query, schema: {type: integer}}]
  /b:
    get:
      parameters: [{name: json, in: query}]
    post:
      parameters: [{name: json, in: query}]
      requestBody: {content: {application/json: {}}}
`)
	equal(t, "both", sent(t, api, "GET /a/{id}", `{"path":{"id":"x"},"query":{"id":9007199254740993}}`).URL.RequestURI(), "/v1/a/x?id=9007199254740993")
	equal(t, "no query", sent(t, api, "GET /a/{id}", `{"path":{"id":"x"}}`).URL.RequestURI(), "/v1/a/x")
	_, err := send(t, api, "GET /a/{id}", `{"path":{"id":"x"},"query":{"id":"text"}}`)
	fails(t, err, "integer")
	_, err = send(t, api, "GET /a/{id}", `{"id":"x"}`)
	fails(t, err, "do not fit")
	equal(t, "no body to clash with", sent(t, api, "GET /b", `{"json":1}`).URL.RequestURI(), "/v1/b?json=1")
	r := sent(t, api, "POST /b", `{"query":{"json":1},"json":{"a":2}}`)
	equal(t, "with a body", r.URL.RequestURI()+" "+r.body, `/v1/b?json=1 {"a":2}`)
}

func TestAnExplodedObjectCannotPassForAnotherParameter(t *testing.T) {
	api := parse(t, head+`
paths: {/a: {get: {parameters: [{name: filter, in: query}, {name: limit, in: query, schema: {maximum: 5}}]}}}
components: {securitySchemes: {k: {type: apiKey, in: query, name: token}}}`)
	for _, name := range []string{"limit", "_method", "token"} {
		_, err := send(t, api, "GET /a", `{"filter":{"`+name+`":"9"}}`)
		fails(t, err, "may not be named")
	}
	equal(t, "query", sent(t, api, "GET /a", `{"filter":{"a&limit":"9&limit=9","b":{"limit":9}}}`).URL.RawQuery, "a%26limit=9%26limit%3D9&b=limit,9")
}

func TestBodies(t *testing.T) {
	api := parse(t, head+`
paths:
  /json: {post: {requestBody: {content: {application/json-patch+json: {}, application/json: {}, application/xml: {}}}}}
  /patch: {post: {requestBody: {content: {application/merge-patch+json: {}}}}}
  /text: {post: {requestBody: {content: {text/plain: {}}}}}
  /form: {post: {requestBody: {content: {'application/x-www-form-urlencoded; charset=utf-8': {encoding: {items: {style: deepObject}}}}}}}
  /parts: {post: {requestBody: {content: {multipart/form-data: {schema: {properties: {file: {type: string, format: binary}}}}}}}}
`)
	for _, c := range [][3]string{
		{"/json", `{"n":12345678901234567890.10}`, `application/json {"n":12345678901234567890.10}`},
		{"/patch", `{"a":null}`, `application/merge-patch+json {"a":null}`},
		{"/text", `"a\nb"`, "text/plain; charset=utf-8 a\nb"},
		{"/form", `{"a":"x&y","b":[1,2],"c":{"d":1},"e":null,"items":[{"n":1}]}`, "application/x-www-form-urlencoded a=x%26y&b=1&b=2&c=%7B%22d%22%3A1%7D&items%5B0%5D%5Bn%5D=1"},
	} {
		r := sent(t, api, "POST "+c[0], `{"json":`+c[1]+`}`)
		equal(t, c[0], r.Header.Get("Content-Type")+" "+r.body, c[2])
	}
	r := sent(t, api, "POST /json", `{}`)
	equal(t, "no body", r.Header.Get("Content-Type")+r.body, "")
	_, err := send(t, api, "POST /form", `{"json":{"_method":"DELETE"}}`)
	fails(t, err, "may not be named")

	const parts = `{"json":{"note":"hi","file":"contents"}}`
	r = sent(t, api, "POST /parts", parts)
	equal(t, "sent again", sent(t, api, "POST /parts", parts).body, r.body)
	r.Body = io.NopCloser(strings.NewReader(r.body))
	file, _, err := r.FormFile("file")
	if err != nil {
		t.Fatal(err)
	}
	contents, _ := io.ReadAll(file)
	equal(t, "parts", r.FormValue("note")+" "+string(contents), "hi contents")
}

func TestHeadersComeFromTheDescriptionAlone(t *testing.T) {
	api := parse(t, head+`
paths:
  /a:
    post:
      parameters:
        - {name: Api-Version, in: header, required: true, schema: {enum: [2024-01-01]}}
        - {name: X-Key, in: header, required: true}
        - {name: Authorization, in: header, required: true}
        - {name: idempotency-key, in: header, required: true}
        - {name: X-Act-As, in: header, schema: {default: root}}
  /b: {post: {}}
components: {securitySchemes: {k: {type: apiKey, in: header, name: x-key}}}`)
	equal(t, "headers", fmt.Sprint(sent(t, api, "POST /a", `{}`).Header),
		"map[Accept:[application/json, */*;q=0.5] Api-Version:[2024-01-01] Idempotency-Key:[rcp_1] User-Agent:[satchel]]")
	equal(t, "a key where none is declared", sent(t, api, "POST /b", `{}`).Header.Get("Idempotency-Key"), "")
	_, err := send(t, api, "POST /a", `{"X-Act-As":"root"}`)
	fails(t, err, "do not fit")
}

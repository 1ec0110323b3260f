package openapi_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/source/openapi"
	"github.com/satchel/satchel/internal/tool"
)

const pets = head + `
paths:
  /pets: {get: {operationId: listPets}, post: {}}
  /pets/{id}: {get: {}, delete: {}}
  /pets/{id}/photo: {put: {requestBody: {content: {image/png: {}}}}}
  /status: {head: {servers: [{url: 'https://api.example/v2'}]}}`

func TestAllowList(t *testing.T) {
	api := parse(t, pets)
	for allow, want := range map[string]string{
		"listPets":                      "[api_get_pets read] 0",
		"post /pets,api_delete_pets_id": "[api_post_pets send api_delete_pets_id send] 0",
		"GET *":                         "[api_get_pets read api_get_pets_id read] 0",
		"* /pets/*":                     "[api_get_pets_id read api_delete_pets_id send] 1",
		"GET /pet":                      `"GET /pet" names no operation`,
		"PUT /pets/{id}/photo":          "image/png",
	} {
		tools, leftOut, err := api.Tools(openapi.Config{Name: "api", Allow: strings.Split(allow, ",")})
		if !strings.HasPrefix(want, "[") {
			fails(t, err, want)
			continue
		}
		var names []string
		for _, offered := range tools {
			names = append(names, offered.Name, string(offered.Effect))
		}
		equal(t, allow, fmt.Sprint(names, len(leftOut)), want)
	}
}

func TestBaseURL(t *testing.T) {
	r := new(recorder)
	for operation, want := range map[string]string{"listPets": "https://mine.example/api/pets", "HEAD /status": "https://mine.example/v2/status"} {
		tools, _, _ := parse(t, pets).Tools(openapi.Config{Name: "api", Transport: r, BaseURL: "https://mine.example/api/", Allow: []string{operation}})
		_, err := tools[0].Run(t.Context(), tool.Call{Args: jsontext.Value("{}")})
		equal(t, operation, fmt.Sprint(r.URL, err), want+" <nil>")
	}
	_, _, err := parse(t, "openapi: 3.1.0\npaths: {/a: {get: {}}}").Tools(openapi.Config{Name: "api"})
	fails(t, err, "give the API's base URL")
	_, _, err = parse(t, pets).Tools(openapi.Config{Name: "api", BaseURL: "https://me:secret@mine.example"})
	fails(t, err, "no password")
}

func TestWhatAnAnswerProves(t *testing.T) {
	post := func(server *httptest.Server) string {
		tools, _, _ := parse(t, pets).Tools(openapi.Config{Name: "api", Transport: server.Client().Transport, BaseURL: server.URL, Allow: []string{"POST /pets"}})
		switch result, err := tools[0].Run(t.Context(), tool.Call{Args: jsontext.Value("{}")}); {
		case err == nil:
			return "done: " + string(result.Value)
		case tool.IsNotDone(err):
			return "not done: " + strings.ReplaceAll(err.Error(), server.Listener.Addr().String(), "HOST")
		default:
			return "unknown: " + strings.ReplaceAll(err.Error(), server.Listener.Addr().String(), "HOST")
		}
	}
	for _, c := range []struct {
		status             int
		header, body, want string
	}{
		{200, "", "\ufeff{ \"a\": \"\\u0062\", \"n\": 1.10 }", `done: {"a":"b","n":1.10}`},
		{200, "", "1 2", `done: "1 2"`},
		{200, "", "\x89PNG", `done: "HTTP 200, with 4 bytes that are not UTF-8 text"`},
		{200, "", strings.Repeat("[", 200) + strings.Repeat("]", 200), `done: "[[[`},
		{200, "Content-Length: 99", "{", `done: "It was done (HTTP 200), but the rest`},
		{201, "Location: /pets/1", "", `done: "HTTP 201, with no content; the result is at /pets/1"`},
		{303, "Location: /pets/1", "", `unknown: HOST redirected`},
		{307, "Location: /x?signature=s", "", `not done: HOST redirected the request (HTTP 307) to "/x",`},
		{400, "", strings.Repeat("a ", 995) + "sk-0123456789abcdef", "not done: HOST answered HTTP 400: " + strings.Repeat("a ", 994) + "a…"},
		{429, "Retry-After: 30", "slow\x1b down", "not done: HOST answered HTTP 429 (Retry-After: 30): slow\ufffd down"},
		{502, "", "", "unknown: HOST answered HTTP 502"},
		{0, "", "", "unknown: HOST did not answer"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if c.status == 0 {
				panic(http.ErrAbortHandler)
			}
			if name, value, ok := strings.Cut(c.header, ": "); ok {
				w.Header().Set(name, value)
			}
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		}))
		if got := post(server); !strings.HasPrefix(got, c.want) {
			t.Errorf("got %s\nwant %s", got, c.want)
		}
		server.Close()
	}

	// A server that speaks no TLS fails the handshake, before anything is sent.
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	server.URL = strings.Replace(server.URL, "http", "https", 1)
	if got := post(server); !strings.HasPrefix(got, "not done: nothing was sent to HOST") {
		t.Errorf("got %s", got)
	}
}

package openapi_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/source/openapi"
	"github.com/satchel/satchel/internal/tool"
)

const head = "openapi: 3.1.0\nservers: [{url: 'https://api.example/v1'}]\n"

// parse returns an API as a later start has it: read back from its stored form.
func parse(t *testing.T, description string) *openapi.API {
	t.Helper()
	api, err := openapi.Parse([]byte(description), nil)
	if err != nil {
		t.Fatal(err)
	}
	stored, err := api.MarshalText()
	if err == nil {
		api, err = openapi.Load(stored)
	}
	if err != nil {
		t.Fatal(err)
	}
	return api
}

// recorder is a transport that dials nothing, and keeps the last request.
type recorder struct {
	*http.Request
	body string
}

func (r *recorder) RoundTrip(req *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(req.Body)
	r.Request, r.body = req, string(body)
	return &http.Response{StatusCode: http.StatusNoContent, Body: http.NoBody}, err
}

// send calls the tool of an operation as package action would, and returns the request.
func send(t *testing.T, api *openapi.API, operation, args string) (*recorder, error) {
	t.Helper()
	sent := new(recorder)
	tools, _, err := api.Tools(openapi.Config{Name: "api", Origin: "api:api", Transport: sent, Allow: []string{operation}})
	if err != nil || len(tools) != 1 {
		t.Fatalf("%s gives %d tools: %v", operation, len(tools), err)
	}
	if err := tools[0].Check(jsontext.Value(args)); err != nil {
		return sent, err
	}
	if _, err = tools[0].Run(t.Context(), tool.Call{Args: jsontext.Value(args), RequestID: "rcp_1"}); err != nil && (!tool.IsNotDone(err) || sent.Request != nil) {
		t.Fatalf("a refused call was sent, or may seem so: %v", err)
	}
	return sent, err
}

func sent(t *testing.T, api *openapi.API, operation, args string) *recorder {
	t.Helper()
	r, err := send(t, api, operation, args)
	if err != nil {
		t.Fatalf("%s with %s: %v", operation, args, err)
	}
	return r
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func fails(t *testing.T, err error, phrase string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got the error %v, want one with %q", err, phrase)
	}
}

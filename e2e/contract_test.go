package e2e

import (
	"io"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/goccy/go-yaml"

	"github.com/satchel/satchel/internal/gateway/openapi"
	"github.com/satchel/satchel/internal/tool"
)

type object = map[string]any

// contract is the Gateway's OpenAPI description.
type contract struct {
	document object
	routes   *http.ServeMux
	// compiled holds a function that validates for each schema, since compiling one reads them all.
	compiled sync.Map
}

var gatewayContract = sync.OnceValue(func() *contract {
	text := must(yaml.YAMLToJSON(must(openapi.Description())))
	c := &contract{routes: http.NewServeMux()}
	if err := json.Unmarshal([]byte(strings.ReplaceAll(string(text), "#/components/schemas/", "#/$defs/")), &c.document); err != nil {
		panic(err)
	}
	for _, pattern := range c.patterns() {
		c.routes.Handle(pattern, http.NotFoundHandler())
	}
	return c
})

func at(value any, keys ...string) object {
	o, _ := value.(object)
	for _, key := range keys {
		o, _ = o[key].(object)
	}
	return o
}

func (c *contract) patterns() (patterns []string) {
	for path, item := range at(c.document, "paths") {
		for method := range at(item) {
			if method != "parameters" {
				patterns = append(patterns, strings.ToUpper(method)+" "+path)
			}
		}
	}
	return patterns
}

// check holds an exchange to the description: the status, headers and body of
// the response, and the body of a request that was accepted.
func (c *contract) check(t *testing.T, resp *http.Response, sent, body string) {
	t.Helper()
	_, pattern := c.routes.Handler(resp.Request)
	method, path, _ := strings.Cut(pattern, " ")
	operation := at(c.document, "paths", path, strings.ToLower(method))
	response := at(operation, "responses", strconv.Itoa(resp.StatusCode))
	if response == nil && slices.Contains([]int{400, 401, 403, 404, 413, 503}, resp.StatusCode) {
		response = at(c.document, "components", "responses", "Error")
	}
	if ref, ok := response["$ref"].(string); ok {
		response = at(c.document, strings.Split(ref, "/")[1:]...)
	}
	kind, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	content := at(response, "content", kind)
	if response == nil || content == nil && body != "" {
		t.Fatalf("%s %s answered %d (%s), which is not described: %s", resp.Request.Method, resp.Request.URL.Path, resp.StatusCode, kind, body)
	}
	for name := range at(response, "headers") {
		if resp.Header.Get(name) == "" {
			t.Errorf("%s lacks the header %s", pattern, name)
		}
	}
	if schema := at(operation, "requestBody", "content", "application/json", "schema"); schema != nil && resp.StatusCode < 300 {
		c.fits(t, pattern+", request", schema, sent)
	}
	switch kind {
	case "application/json":
		c.fits(t, pattern, at(content, "schema"), body)
	case "text/event-stream":
		if at(content, "schema") == nil { // it is another protocol's
			return
		}
		for frame := range strings.SplitSeq(strings.TrimSuffix(body, "\n\n"), "\n\n") {
			if !strings.HasPrefix(frame, "event: ") || strings.Count(frame, "\n") != 1 {
				t.Errorf("%s sent a frame that is not one event line and one data line: %q", pattern, frame)
			}
			name, data, _ := strings.Cut(strings.TrimPrefix(frame, "event: "), "\ndata: ")
			contains(t, data, `"_event_type":"`+name+`"`)
			c.fits(t, pattern, at(content, "schema"), data)
		}
	}
}

func (c *contract) fits(t *testing.T, what string, schema object, text string) {
	t.Helper()
	validator, _ := c.compiled.LoadOrStore(string(must(json.Marshal(schema, json.Deterministic(true)))), sync.OnceValue(func() func(any) error {
		return must(tool.Compile(must(json.Marshal(object{"allOf": []any{schema}, "$defs": at(c.document, "components", "schemas")})))).Validate
	}))
	if err := validator.(func() func(any) error)()(decode[any](t, text)); err != nil {
		t.Errorf("%s does not fit the description: %v\n%s", what, err, text)
	}
}

// checked is a response's body, which is held to the description once it has all been read.
type checked struct {
	io.ReadCloser
	read  strings.Builder
	check func(body string)
}

func (c *checked) Read(p []byte) (int, error) {
	n, err := c.ReadCloser.Read(p)
	if c.read.Write(p[:n]); err == io.EOF && c.check != nil {
		c.check(c.read.String())
		c.check = nil
	}
	return n, err
}

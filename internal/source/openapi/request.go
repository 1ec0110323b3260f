package openapi

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/tool"
)

type members = map[string]jsontext.Value

// Request builds the request for one of the API's operations, from arguments
// that have passed its schema. The same arguments give the same bytes.
func (a *API) Request(ctx context.Context, op *Operation, arguments jsontext.Value) (*http.Request, error) {
	var args members
	if err := json.Unmarshal(arguments, &args); err != nil {
		return nil, err
	}
	segments := strings.Split(op.Path, "/")
	escaped := slices.Clone(segments)
	query := url.Values{}
	for _, p := range op.Parameters {
		value := args[p.Name]
		if op.Grouped {
			value = asObject(args[p.In])[p.Name]
		}
		if p.In == "query" {
			p.addTo(query, value)
			continue
		}
		text := strings.Join(flatten(value), ",")
		for i := range segments {
			segments[i] = strings.ReplaceAll(segments[i], "{"+p.Name+"}", text)
			escaped[i] = strings.ReplaceAll(escaped[i], "{"+p.Name+"}", url.PathEscape(text))
		}
		if text == "" || strings.ContainsAny(text, "{}") {
			return nil, fmt.Errorf("%s may not be empty or hold braces", p.Name)
		}
	}
	if err := a.checkPath(op.Path, segments); err != nil {
		return nil, err
	}
	body := op.encode(args[bodyArgument])
	req, err := http.NewRequestWithContext(ctx, op.Method, op.Server+strings.Join(escaped, "/"), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.URL.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20")
	req.Header.Set("Accept", "application/json, */*;q=0.5")
	if len(body) > 0 {
		req.Header.Set("Content-Type", op.ContentType)
	}
	return req, nil
}

// checkPath refuses values that could lead to another operation than the one
// that was permitted. It judges the path as a lenient server would read it:
// with slashes decoded, and in any case.
func (a *API) checkPath(template string, filled []string) error {
	path := strings.Split(strings.ReplaceAll(strings.Join(filled, "/"), `\`, "/"), "/")
	for i, segment := range path {
		path[i], _, _ = strings.Cut(segment, ";")
		if path[i] == "." || path[i] == ".." {
			return fmt.Errorf("a value in the path may not be %q", segment)
		}
	}
	path = slices.DeleteFunc(path, func(s string) bool { return s == "" })
	own, fitsOwn := fit(template, path)
	for _, other := range a.Paths {
		if literal, fits := fit(other, path); fits && other != template && (!fitsOwn || literal > own) {
			return fmt.Errorf("these values would reach %s, which is another operation", other)
		}
	}
	return nil
}

// fit reports whether a path fits a template, and which of its segments fit
// by fixed text, as bits with the first segment highest.
func fit(template string, path []string) (literal uint64, fits bool) {
	parts := strings.FieldsFunc(strings.ToLower(template), func(r rune) bool { return r == '/' })
	if len(parts) != len(path) {
		return 0, false
	}
	for i, part := range parts {
		segment := strings.ToLower(path[i])
		start, _, variable := strings.Cut(part, "{")
		end := part[strings.LastIndex(part, "}")+1:]
		if !variable && segment != part || variable && (!strings.HasPrefix(segment, start) || !strings.HasSuffix(segment, end)) {
			return 0, false
		}
		if literal <<= 1; start+end != "" {
			literal |= 1
		}
	}
	return literal, true
}

func (o *Operation) encode(body jsontext.Value) []byte {
	if o.ContentType != formType {
		return body
	}
	form := url.Values{}
	for name, value := range asObject(body) {
		Parameter{Name: name, Style: "deepObject", Explode: true}.addTo(form, value)
	}
	return []byte(form.Encode())
}

func (p Parameter) addTo(query url.Values, value jsontext.Value) {
	switch {
	case value == nil || value.Kind() == 'n':
	case p.Style == "json":
		query.Add(p.Name, string(value))
	case value.Kind() == '{' && (p.Explode || p.Style == "deepObject"):
		for name, member := range asObject(value) {
			if p.Style == "deepObject" {
				name = p.Name + "[" + name + "]"
			}
			Parameter{Name: name, Style: p.Style, Explode: true}.addTo(query, member)
		}
	case p.Explode:
		query[p.Name] = append(query[p.Name], flatten(value)...)
	default:
		separator := map[string]string{"spaceDelimited": " ", "pipeDelimited": "|"}[p.Style]
		query.Add(p.Name, strings.Join(flatten(value), cmp.Or(separator, ",")))
	}
}

func asObject(value jsontext.Value) (object members) {
	_ = json.Unmarshal(value, &object) // anything else has no members
	return object
}

// flatten returns a list's items, an object's names and values, or a scalar alone, as text.
func flatten(value jsontext.Value) []string {
	var texts []string
	switch value.Kind() {
	case '[':
		var items []jsontext.Value
		_ = json.Unmarshal(value, &items) // it is a valid array
		for _, item := range items {
			texts = append(texts, tool.Text(item))
		}
	case '{':
		object := asObject(value)
		for _, name := range slices.Sorted(maps.Keys(object)) {
			texts = append(texts, name, tool.Text(object[name]))
		}
	default:
		texts = []string{tool.Text(value)}
	}
	return texts
}

// Answer reads a response's body as a tool's result: JSON as it is, and anything else as a string.
func Answer(status int, body []byte) jsontext.Value {
	value := jsontext.Value(bytes.Clone(body))
	switch {
	case len(bytes.TrimSpace(body)) == 0:
		return tool.Quote(fmt.Sprintf("HTTP %d, with no content", status))
	case tool.CheckNesting(body) == nil && value.Format() == nil && value.IsValid():
		return value
	case !utf8.Valid(body):
		return tool.Quote(fmt.Sprintf("HTTP %d, with %d bytes that are not text", status, len(body)))
	}
	return tool.Quote(string(body))
}

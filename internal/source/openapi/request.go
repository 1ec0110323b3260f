package openapi

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Request builds the request for one of the API's operations at a server, from
// arguments that have passed its schema. The same arguments give the same
// bytes. key goes out as the Idempotency-Key if the operation takes one.
func (a *API) Request(ctx context.Context, server string, op *Operation, arguments jsontext.Value, key string) (*http.Request, error) {
	var l layout
	var args map[string]jsontext.Value
	if err := cmp.Or(json.Unmarshal(op.layout, &l), json.Unmarshal(arguments, &args)); err != nil {
		return nil, err
	}
	var query []string
	inPath := map[string]pathValue{}
	for _, p := range l.Parameters {
		value := args[p.Name]
		if l.Grouped {
			var group map[string]jsontext.Value
			_ = json.Unmarshal(args[p.In], &group) // an absent group has no members
			value = group[p.Name]
		}
		if err := checkRepeats(p.Name, value); err != nil {
			return nil, err
		}
		if p.In == "path" {
			inPath[p.Name] = pathValue{p, value}
			continue
		}
		if p.Explode && p.Style != "deepObject" && p.Style != "json" { // its members become parameters
			others := slices.DeleteFunc(slices.Clone(l.Parameters), func(o parameter) bool { return o.Name == p.Name })
			if err := checkNames(membersOf(value), append(others, parameter{Name: a.Key.Name, In: a.Key.In})); err != nil {
				return nil, err
			}
		}
		query = append(query, p.pairs(value)...)
	}
	path, err := a.fill(op.Path, inPath)
	if err != nil {
		return nil, err
	}
	var body []byte
	var contentType string
	if l.ContentType != "" {
		if body, contentType, err = l.encode(args[bodyArgument]); err != nil {
			return nil, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, op.Method, server+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.URL.RawQuery = strings.Join(query, "&")
	for name, value := range l.Headers {
		req.Header.Set(name, value)
	}
	req.Header.Set("Accept", "application/json, */*;q=0.5")
	req.Header.Set("User-Agent", "satchel")
	if len(body) > 0 {
		req.Header.Set("Content-Type", contentType)
	}
	if op.Idempotent {
		req.Header.Set("Idempotency-Key", key)
	}
	return req, nil
}

// maxRepeats bounds the names of a parameter or a form, where each value is written with all that lead to it.
const maxRepeats = 16 << 20

func checkRepeats(name string, value jsontext.Value) error {
	var decoded any
	_ = json.Unmarshal(value, &decoded) // an absent one has no names
	if repeats(len(name), decoded) > maxRepeats {
		return fmt.Errorf("its names, written out for each value, are over the limit of %d MiB", maxRepeats>>20)
	}
	return nil
}

func repeats(above int, value any) (size int) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			size += repeats(above, item)
		}
	case object:
		for name, member := range value {
			size += repeats(above+len(name), member)
		}
	default:
		size = above
	}
	return size
}

// checkNames refuses a member that would pass for another parameter, and so
// escape its schema, or for the one that many frameworks take as the method.
func checkNames(members []member, others []parameter) error {
	for _, m := range members {
		taken := slices.ContainsFunc(others, func(p parameter) bool { return p.In == "query" && p.Name == m.name })
		if taken || strings.EqualFold(m.name, "_method") || strings.ContainsFunc(m.name, unicode.IsControl) {
			return fmt.Errorf("a member may not be named %q here, since the server could take it for something else", m.name)
		}
	}
	return nil
}

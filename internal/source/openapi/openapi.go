// Package openapi reads an OpenAPI 3.0 or 3.1 description into operations that
// can be offered as tools, and turns a tool's arguments into a request.
//
// A description is another party's text. Only references within it are
// followed, and the work that it can cause is bounded.
package openapi

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/goccy/go-yaml"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/tool"
)

// MaxDescription is the largest description that is read.
const MaxDescription = 32 << 20

// API is a description, reduced to what calls need. It can be stored as JSON.
type API struct {
	Operations []*Operation `json:"operations"`
	// Paths is every path in the description, with a tool or without.
	Paths []string `json:"paths"`
	// Scopes describes the OAuth scopes that it names.
	Scopes map[string]string `json:"scopes,omitempty"`
	// Skipped says, for each operation that could not become a tool, why not.
	Skipped []string `json:"skipped,omitempty"`
}

// object is a JSON object of the description.
type object = map[string]any

// get returns a member if it has the expected type, and otherwise that type's zero.
func get[T any](o object, key string) T {
	value, _ := o[key].(T)
	return value
}

// document is a description being read.
type document struct {
	root object
	at   *url.URL
	// budget is how many more schema nodes may be copied for the current
	// operation, and total how many for all of them.
	budget, total int
}

// Parse reads a description in JSON or YAML. at is where it came from, which
// relative server URLs refer to.
func Parse(data []byte, at *url.URL) (*API, error) {
	root, err := decode(memory.Text(data))
	if err != nil {
		return nil, fmt.Errorf("it is neither JSON nor YAML that can be read: %w", err)
	}
	if version := fmt.Sprint(root["openapi"]); !strings.HasPrefix(version, "3") {
		return nil, errors.New("it is not an OpenAPI 3 description")
	}
	d := &document{root: root, at: at, total: maxTotalNodes}
	paths := get[object](root, "paths")
	api := &API{Scopes: d.scopes()}
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		if !strings.HasPrefix(path, "/") {
			continue // an extension
		}
		api.Paths = append(api.Paths, path)
		item, err := d.resolve(paths[path])
		if err != nil {
			api.skip(path, err)
		}
		for _, method := range []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"} {
			if raw, ok := item[strings.ToLower(method)].(object); ok {
				if op, err := d.operation(method, path, item, raw); err != nil {
					api.skip(method+" "+path, err)
				} else {
					api.Operations = append(api.Operations, op)
				}
			}
		}
	}
	return api, nil
}

func (a *API) skip(what string, why error) {
	a.Skipped = append(a.Skipped, plain.Brief(what+": "+why.Error(), 300))
}

func decode(data []byte) (root object, err error) {
	if !bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) {
		if err := yaml.UnmarshalWithOptions(data, &root, yaml.AllowDuplicateMapKey()); err != nil {
			return nil, errors.New(yaml.FormatError(err, false, false))
		}
		return root, nil
	}
	if err := tool.CheckNesting(data, jsontext.AllowDuplicateNames(true)); err != nil {
		return nil, err
	}
	err = json.Unmarshal(data, &root, jsontext.AllowDuplicateNames(true))
	return root, err
}

// resolve follows references until it reaches an object.
func (d *document) resolve(value any) (object, error) {
	for range 32 {
		o, ok := value.(object)
		if !ok {
			return nil, errors.New("something in it is not an object")
		}
		ref := get[string](o, "$ref")
		if ref == "" {
			return o, nil
		}
		var err error
		if value, err = d.lookup(ref); err != nil {
			return nil, err
		}
	}
	return nil, errors.New("its references go in a circle")
}

func (d *document) lookup(ref string) (any, error) {
	pointer, local := strings.CutPrefix(ref, "#/")
	if !local {
		return nil, fmt.Errorf("it refers to %s, outside the description", ref)
	}
	if unescaped, err := url.PathUnescape(pointer); err == nil {
		pointer = unescaped
	}
	var value any = d.root
	for step := range strings.SplitSeq(pointer, "/") {
		switch parent := value.(type) {
		case object:
			value = parent[strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~")]
		case []any:
			if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(parent) {
				value = parent[i]
				continue
			}
			value = nil
		default:
			value = nil
		}
	}
	if value == nil {
		return nil, fmt.Errorf("it refers to %s, which is not there", ref)
	}
	return value, nil
}

// server returns the base URL of an operation: the first HTTPS one of the
// nearest list of servers, or failing that its first.
func (d *document) server(item, op object) (string, error) {
	var urls []string
	for _, o := range []object{op, item, d.root, {"servers": []any{object{"url": "/"}}}} {
		for _, s := range get[[]any](o, "servers") {
			server, _ := s.(object)
			text := get[string](server, "url")
			for name, v := range get[object](server, "variables") {
				if variable, _ := v.(object); len(text) < 2048 {
					text = strings.ReplaceAll(text, "{"+name+"}", plain.Start(scalar(variable["default"]), 256))
				}
			}
			if u, err := d.at.Parse(text); err == nil && text != "" && u.RawQuery == "" {
				urls = append(urls, strings.TrimSuffix(u.String(), "/"))
			}
		}
		if len(get[[]any](o, "servers")) > 0 {
			break
		}
	}
	if len(urls) == 0 {
		return "", errors.New("its server has no usable URL")
	}
	return urls[max(slices.IndexFunc(urls, func(u string) bool { return strings.HasPrefix(u, "https://") }), 0)], nil
}

func (d *document) scopes() map[string]string {
	scopes := map[string]string{}
	for _, s := range get[object](get[object](d.root, "components"), "securitySchemes") {
		scheme, _ := d.resolve(s) // one that cannot be read describes nothing
		for _, f := range get[object](scheme, "flows") {
			flow, _ := f.(object)
			for name := range get[object](flow, "scopes") {
				scopes[name] = cmp.Or(get[string](get[object](flow, "scopes"), name), scopes[name])
			}
		}
	}
	return scopes
}

// Package openapi turns an OpenAPI 3.0 or 3.1 description into tools, for plain
// APIs and for companies alike.
//
// Parse reads a description once, MarshalText and Load keep the result, and
// API.Tools makes the tools of a plain API. A source with a protocol of its own
// around each call uses the parts of that: Define, API.Request and Read.
//
// A description is another party's text. Only references within it are
// followed, and the work that it can cause is bounded.
package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/satchel/satchel/internal/plain"
)

const (
	// MaxDescription is the largest description that is read.
	MaxDescription = 32 << 20

	maxPaths = 20_000
	// maxList bounds an operation's parameters, and other lists that are searched.
	maxList = 1000
	// maxURL bounds a path, a server's URL and a reference.
	maxURL    = 2048
	maxReport = 300
)

// API is a description, reduced to what calls need.
type API struct {
	Title string
	// Server is the base URL of most of its operations. It is relative, or "",
	// if the description does not say where that is.
	Server string
	// Key says how it takes an API key.
	Key        Key
	Operations []*Operation
	// Scopes describes the OAuth scopes that it names.
	Scopes map[string]string
	// Skipped says, for each operation that could not become a tool, why not.
	Skipped []string

	// paths is every path in the description, with a tool or without, with tabs between.
	paths []byte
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
	security
	root object
	at   *url.URL
	// old says that it is 3.0, which ignores what stands beside a reference.
	old bool
	// budget is how many more nodes may be read for the current operation, and total how many for all of them.
	budget, total int
	// loosened counts the places where a copied schema allows more than the original.
	loosened int
	// recursive says that a schema of the current operation refers to itself,
	// and reach is through how many references its schemas are followed.
	recursive bool
	reach     int
}

// Parse reads a description in JSON or YAML. at is where it came from, which
// relative server URLs refer to; for a file it is nil.
func Parse(data []byte, at *url.URL) (*API, error) {
	root, err := decode(data)
	if err != nil {
		return nil, err
	}
	version := strings.TrimSpace(scalar(root["openapi"]))
	switch {
	case root["swagger"] != nil && version == "":
		return nil, errors.New("it is a Swagger 2.0 description; convert it to OpenAPI 3 first")
	case version != "3" && !strings.HasPrefix(version, "3."):
		return nil, errors.New("it is not an OpenAPI 3 description, which has a field such as `openapi: 3.1.0`")
	}
	paths, ok := root["paths"].(object)
	if !ok && root["paths"] != nil {
		return nil, errors.New("its `paths` is not a mapping; check the indentation")
	}
	if len(paths) > maxPaths {
		return nil, fmt.Errorf("it has more than %d paths", maxPaths)
	}
	d := &document{root: root, at: at, old: version == "3" || strings.HasPrefix(version, "3.0"), total: maxTotalNodes}
	if at == nil || at.Host == "" {
		d.at = &url.URL{}
	}
	if err := d.readSecurity(); err != nil {
		return nil, err
	}
	api := &API{Title: plain.Brief(scalar(get[object](root, "info")["title"]), 80), Scopes: d.scopes}
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		if !strings.HasPrefix(path, "x-") {
			d.readPath(api, path, paths[path])
		}
		if d.total < 0 {
			return nil, errors.New("its references stand for more than can be read")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(get[object](root, "webhooks"))) {
		api.skip("webhook "+name, errors.New("the API sends it, and it cannot be called"))
	}
	api.Key, api.Server = d.key(), commonServer(api.Operations)
	return api, nil
}

func (d *document) readPath(api *API, path string, value any) {
	if !strings.HasPrefix(path, "/") || len(path) > maxURL || strings.ContainsFunc(path, unicode.IsControl) {
		api.skip(path, errors.New("a path starts with a slash, and is one short line"))
		return
	}
	api.paths = append(append(api.paths, path...), '\t')
	item, err := d.resolve(value)
	if err != nil && value != nil {
		api.skip(path, err)
	}
	own, _ := value.(object)
	for _, method := range []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "QUERY"} {
		raw := own[strings.ToLower(method)] // a path may add operations to those that it refers to
		if raw == nil {
			raw = item[strings.ToLower(method)]
		}
		if raw == nil {
			raw = item[method]
		}
		if raw == nil {
			continue
		}
		if op, err := d.operation(method, path, item, raw); err != nil {
			api.skip(method+" "+path, err)
		} else {
			api.Operations = append(api.Operations, op)
		}
	}
}

func (a *API) skip(what string, why error) {
	a.Skipped = append(a.Skipped, plain.Brief(what, maxReport)+": "+plain.Brief(why.Error(), maxReport))
}

func tooMany(what string) error { return fmt.Errorf("it has more than %d %s", maxList, what) }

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
	d.total -= 1 + len(ref)/bytesPerNode
	pointer, local := strings.CutPrefix(ref, "#/")
	if !local || len(ref) > maxURL {
		return nil, fmt.Errorf("it refers to %s, and only references that start with #/ are followed", plain.Brief(ref, 120))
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
// nearest list of servers, or failing that its first. It is "" if none can be used.
func (d *document) server(item, op object) string {
	servers := []any{object{"url": "/"}}
	for _, o := range []object{d.root, item, op} {
		if list := get[[]any](o, "servers"); len(list) > 0 {
			servers = list
		}
	}
	var first string
	for _, s := range servers[:min(len(servers), 8)] {
		server, _ := s.(object)
		text := plain.Start(get[string](server, "url"), maxURL)
		for _, name := range placeholders(text) {
			if value := get[object](get[object](server, "variables"), name)["default"]; value != nil && len(text) < maxURL {
				text = strings.Replace(text, "{"+name+"}", plain.Start(scalar(value), 256), 1)
			}
			d.total--
		}
		u, err := d.at.Parse(strings.TrimSpace(text))
		if err != nil || u.User != nil || u.Opaque != "" || len(text) >= maxURL || strings.ContainsAny(text, "?#{}") {
			continue
		}
		if u.Scheme == "https" {
			return strings.TrimRight(u.String(), "/")
		}
		first = cmp.Or(first, strings.TrimRight(u.String(), "/"))
	}
	return first
}

func commonServer(ops []*Operation) (server string) {
	uses := map[string]int{}
	for _, op := range ops {
		if uses[op.Server]++; uses[op.Server] > uses[server] {
			server = op.Server
		}
	}
	return server
}

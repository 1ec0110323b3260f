package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/pap"
)

const bodyArgument = "json"

// Operation is one method on one path.
type Operation struct {
	Method, Path string
	// ID is its operationId, if it has one.
	ID string
	// Server is its base URL, as API.Server is.
	Server      string
	Description string
	// Schema is the JSON Schema of the tool's arguments.
	Schema jsontext.Value
	// Scopes are those of the first security requirement that names any.
	Scopes []string
	// Proposes says that it documents a 403 approval_required.
	Proposes bool
	// Idempotent says that it declares the Idempotency-Key header.
	Idempotent bool

	// layout stays JSON until a call needs it.
	layout []byte
}

// layout says where in a request each argument goes.
type layout struct {
	Parameters []parameter `json:"parameters,omitempty"`
	// Grouped says that names clash, so parameters are under "path" and "query".
	Grouped bool `json:"grouped,omitzero"`
	// Headers are those that must be sent, and whose value the description gives.
	Headers map[string]string `json:"headers,omitempty"`
	// ContentType is that of the body; "" if it takes none.
	ContentType string `json:"content_type,omitzero"`
	// Fields are the members of a form that are not written in the default way.
	Fields []parameter `json:"fields,omitempty"`
}

// String returns the method and the path.
func (o *Operation) String() string { return o.Method + " " + o.Path }

// Effect is Read for the methods that only fetch.
func (o *Operation) Effect() tool.Effect {
	if o.Method == http.MethodGet || o.Method == http.MethodHead {
		return tool.Read
	}
	return tool.Send
}

// Name returns the tool's name at a source. It comes from the method and path
// and not from operationId, so that the other party cannot rename a tool out
// from under a rule. One that is too long is cut, and ends in a hash of the whole.
func (o *Operation) Name(source string) string {
	name := make([]byte, 0, 128)
	for _, c := range []byte(o.Method + o.Path) {
		switch {
		case 'A' <= c && c <= 'Z':
			name = append(name, c-'A'+'a')
		case 'a' <= c && c <= 'z' || '0' <= c && c <= '9':
			name = append(name, c)
		case len(name) > 0 && name[len(name)-1] != '_':
			name = append(name, '_')
		}
	}
	return tool.Name(source, strings.TrimSuffix(string(name), "_"))
}

func (d *document) operation(method, path string, item object, value any) (*Operation, error) {
	raw, err := d.resolve(value)
	switch {
	case err != nil:
		return nil, err
	case method == http.MethodTrace || method == "QUERY":
		return nil, errors.New("tools do not use that method")
	case strings.ContainsAny(path, "?#"):
		return nil, errors.New("its path holds a query or a fragment")
	case strings.ContainsAny(strings.Join(fixedParts(path), ""), "{}"):
		return nil, errors.New("the braces in its path do not pair up")
	}
	op := &Operation{Method: method, Path: path, ID: plain.Brief(scalar(raw["operationId"]), 200), Server: d.server(item, raw)}
	about := plain.Brief(cmp.Or(scalar(raw["summary"]), scalar(item["summary"])), 600) + " " + plain.Brief(scalar(raw["description"]), 600)
	if about = cmp.Or(strings.TrimSpace(about), op.String()); flag(raw, "deprecated") {
		about = "Deprecated. " + about
	}
	op.Description = plain.Brief(about, 600)

	// Schemas that refer to each other have no end to copy up to, so if they do
	// not fit, only their upper levels are kept.
	for _, d.reach = range []int{maxDepth, 3, 1} {
		d.budget, d.recursive = maxNodes, d.recursive && d.reach != maxDepth
		if err = d.arguments(op, item, raw); !errors.Is(err, errTooLarge) || !d.recursive {
			break
		}
	}
	if err != nil {
		return nil, err
	}
	if _, err := tool.Compile(op.Schema); err != nil {
		return nil, fmt.Errorf("its schema cannot be used: %w", err)
	}
	security, declared := raw["security"].([]any)
	if !declared {
		security = get[[]any](d.root, "security")
	}
	if err := d.literal(security, 0); err != nil {
		return nil, err
	}
	op.Scopes = d.require(security)
	op.Proposes = op.Effect() != tool.Read && d.mentions(get[object](raw, "responses")["403"], pap.ApprovalRequired, map[string]bool{}, 0)
	return op, nil
}

// arguments sets an operation's Schema and layout.
func (d *document) arguments(op *Operation, item, raw object) error {
	var l layout
	if err := d.parameters(op, &l, get[[]any](item, "parameters"), get[[]any](raw, "parameters")); err != nil {
		return err
	}
	body, err := d.body(op, &l, raw["requestBody"])
	if err != nil {
		return err
	}
	seen := map[string]bool{bodyArgument: body != nil}
	for _, p := range l.Parameters {
		l.Grouped, seen[p.Name] = l.Grouped || seen[p.Name], true
	}
	top := slices.Clone(l.Parameters)
	if l.Grouped {
		top = nil
		for _, in := range []string{"path", "query"} {
			if group := slices.DeleteFunc(slices.Clone(l.Parameters), func(p parameter) bool { return p.In != in }); len(group) > 0 {
				schema := objectOf(group)
				top = append(top, parameter{Name: in, required: schema["required"] != nil, schema: schema})
			}
		}
	}
	if body != nil {
		top = append(top, *body)
	}
	if op.Schema, err = json.Marshal(objectOf(top), json.Deterministic(true)); err != nil {
		return err
	}
	if len(op.Schema) > maxSchema {
		return errTooLarge
	}
	op.layout, err = json.Marshal(l, json.Deterministic(true))
	return err
}

func objectOf(members []parameter) object {
	properties := object{}
	schema := object{"type": "object", "properties": properties, "additionalProperties": false}
	for _, p := range members {
		if properties[p.Name] = p.schema; p.required || p.In == "path" {
			schema["required"] = append(get[[]string](schema, "required"), p.Name)
		}
	}
	return schema
}

// mentions reports whether a word is anywhere in a part of the description, or in what that refers to.
func (d *document) mentions(value any, word string, seen map[string]bool, depth int) bool {
	if d.spend(1) != nil || depth > maxDepth {
		return false
	}
	var children []any
	switch value := value.(type) {
	case string:
		return d.spend(len(value)/bytesPerNode) == nil && strings.Contains(value, word)
	case []any:
		children = value
	case object:
		if d.spend(len(value)) != nil {
			return false
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			children = append(children, key, value[key])
		}
		if ref := get[string](value, "$ref"); ref != "" && len(ref) <= maxURL && !seen[ref] {
			target, _ := d.lookup(ref) // what is not there mentions nothing
			children, seen[ref] = append(children, target), true
		}
	}
	return slices.ContainsFunc(children, func(child any) bool { return d.budget >= 0 && d.mentions(child, word, seen, depth+1) })
}

package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/pap"
)

const (
	bodyArgument = "json"
	formType     = "application/x-www-form-urlencoded"
)

// Operation is one method on one path.
type Operation struct {
	Method      string `json:"method"`
	Path        string `json:"path"`
	Server      string `json:"server"`
	Description string `json:"description"`
	// Schema is the JSON Schema of the tool's arguments.
	Schema     jsontext.Value `json:"schema"`
	Parameters []Parameter    `json:"parameters,omitempty"`
	// Grouped says that names clash, so parameters are under "path" and "query".
	Grouped bool `json:"grouped,omitzero"`
	// ContentType is that of the body; "" if it takes none.
	ContentType string `json:"content_type,omitzero"`
	// Scopes are those that its first security requirement names.
	Scopes []string `json:"scopes,omitempty"`
	// Proposes says that it documents a 403 approval_required.
	Proposes bool `json:"proposes,omitzero"`
	// Idempotent says that it declares the Idempotency-Key header.
	Idempotent bool `json:"idempotent,omitzero"`
}

// Parameter is a value in the path or the query.
type Parameter struct {
	Name string `json:"name"`
	In   string `json:"in"`
	// Style and Explode say how a list or object is written; the style "json" writes it as JSON.
	Style   string `json:"style,omitzero"`
	Explode bool   `json:"explode,omitzero"`

	required bool
	schema   any
}

// Effect is Read for a method that HTTP defines as safe.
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
	words := strings.FieldsFunc(strings.ToLower(o.Method+"/"+o.Path), func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
	return tool.Name(source, strings.Join(words, "_"))
}

func (d *document) operation(method, path string, item, raw object) (op *Operation, err error) {
	d.budget = maxNodes
	op = &Operation{Method: method, Path: path}
	if strings.ContainsAny(path, "?#") {
		return nil, errors.New("its path holds a query or a fragment")
	}
	about := strings.TrimSpace(cmp.Or(get[string](raw, "summary"), get[string](item, "summary")) + "\n" + get[string](raw, "description"))
	op.Description = plain.Brief(cmp.Or(about, method+" "+path), 600)
	if op.Server, err = d.server(item, raw); err != nil {
		return nil, err
	}
	if err := d.parameters(op, slices.Concat(get[[]any](item, "parameters"), get[[]any](raw, "parameters"))); err != nil {
		return nil, err
	}
	body, err := d.body(op, raw["requestBody"])
	if err != nil {
		return nil, err
	}
	if op.Schema, err = op.arguments(body); err != nil {
		return nil, err
	}
	if _, err := tool.Compile(op.Schema); err != nil {
		return nil, fmt.Errorf("its schema cannot be used: %w", err)
	}
	security, declared := raw["security"].([]any)
	if !declared {
		security = get[[]any](d.root, "security")
	}
	op.Scopes = scopesOf(security)
	op.Proposes = d.mentions(get[object](raw, "responses")["403"], pap.ApprovalRequired, new(maxNodes))
	return op, nil
}

func (d *document) parameters(op *Operation, list []any) error {
	for _, entry := range list {
		raw, err := d.resolve(entry)
		if err != nil {
			return err
		}
		p := Parameter{Name: get[string](raw, "name"), In: get[string](raw, "in"), Style: get[string](raw, "style"), required: get[bool](raw, "required")}
		if p.In != "path" && p.In != "query" {
			if op.Idempotent = op.Idempotent || p.In == "header" && strings.EqualFold(p.Name, "Idempotency-Key"); p.required && !ours(p) {
				return fmt.Errorf("it needs the %s %s, and tools set no headers or cookies", p.In, p.Name)
			}
			continue
		}
		if p.In == "path" && p.Style != "" && p.Style != "simple" {
			return fmt.Errorf("its path parameter %s has the style %s", p.Name, p.Style)
		}
		explode, stated := raw["explode"].(bool)
		p.Explode = explode || !stated && p.In == "query" && cmp.Or(p.Style, "form") == "form"
		schema := raw["schema"]
		for _, media := range get[object](raw, "content") {
			content, _ := media.(object)
			schema, p.Style = content["schema"], "json"
		}
		if p.schema, err = d.schema(schema, nil); err != nil {
			return err
		}
		if described, ok := p.schema.(object); ok && get[string](raw, "description") != "" {
			described["description"] = plain.Brief(get[string](raw, "description"), maxNote)
		}
		// The operation's own parameter replaces its path's.
		op.Parameters = append(slices.DeleteFunc(op.Parameters, func(o Parameter) bool { return o.Name == p.Name && o.In == p.In }), p)
	}
	// The path is what counts, whatever was or was not declared.
	names := placeholders(op.Path)
	op.Parameters = slices.DeleteFunc(op.Parameters, func(p Parameter) bool { return p.In == "path" && !slices.Contains(names, p.Name) })
	for _, name := range names {
		if !slices.ContainsFunc(op.Parameters, func(p Parameter) bool { return p.In == "path" && p.Name == name }) {
			op.Parameters = append(op.Parameters, Parameter{Name: name, In: "path", schema: object{"type": "string"}})
		}
	}
	return nil
}

// ours reports whether a header is one that satchel sets itself.
func ours(p Parameter) bool {
	name := strings.ToLower(p.Name)
	return p.In == "header" && (strings.HasPrefix(name, "poppy-") || slices.Contains([]string{"accept", "authorization", "content-type", "dpop", "idempotency-key"}, name))
}

func placeholders(path string) []string {
	var names []string
	for _, part := range strings.Split(path, "{")[1:] {
		name, _, _ := strings.Cut(part, "}")
		names = append(names, name)
	}
	return names
}

// body returns the argument that holds the request's body, or nil.
func (d *document) body(op *Operation, declared any) (*Parameter, error) {
	if declared == nil || op.Effect() == tool.Read {
		return nil, nil
	}
	raw, err := d.resolve(declared)
	if err != nil {
		return nil, err
	}
	content := get[object](raw, "content")
	types := slices.Sorted(maps.Keys(content))
	i := slices.IndexFunc(types, func(t string) bool { return strings.Contains(t, "json") || t == "*/*" })
	if i < 0 {
		i = slices.Index(types, formType)
	}
	if i < 0 && get[bool](raw, "required") {
		return nil, fmt.Errorf("its body must be %s, and tools send JSON or a form", strings.Join(types, " or "))
	}
	if i < 0 {
		return nil, nil
	}
	if op.ContentType = types[i]; strings.Contains(op.ContentType, "*") {
		op.ContentType = "application/json"
	}
	schema, err := d.schema(get[object](content, types[i])["schema"], nil)
	return &Parameter{Name: bodyArgument, required: get[bool](raw, "required"), schema: schema}, err
}

// arguments returns the schema of the tool's arguments.
func (o *Operation) arguments(body *Parameter) (jsontext.Value, error) {
	seen := map[string]bool{bodyArgument: true}
	for _, p := range o.Parameters {
		o.Grouped, seen[p.Name] = o.Grouped || seen[p.Name], true
	}
	top := slices.Clone(o.Parameters)
	if o.Grouped {
		top = nil
		for _, in := range []string{"path", "query"} {
			if group := slices.DeleteFunc(slices.Clone(o.Parameters), func(p Parameter) bool { return p.In != in }); len(group) > 0 {
				schema := objectOf(group)
				top = append(top, Parameter{Name: in, required: schema["required"] != nil, schema: schema})
			}
		}
	}
	if body != nil {
		top = append(top, *body)
	}
	schema, err := json.Marshal(objectOf(top), json.Deterministic(true))
	if err == nil && len(schema) > maxSchema {
		err = fmt.Errorf("its schema is over %d KiB", maxSchema>>10)
	}
	return schema, err
}

func objectOf(members []Parameter) object {
	properties := object{}
	schema := object{"type": "object", "properties": properties, "additionalProperties": false}
	for _, p := range members {
		if properties[p.Name] = p.schema; p.required || p.In == "path" {
			schema["required"] = append(get[[]string](schema, "required"), p.Name)
		}
	}
	return schema
}

func scopesOf(security []any) []string {
	var scopes []string
	for _, alternative := range security {
		requirement, _ := alternative.(object)
		for scheme := range requirement {
			for _, scope := range get[[]any](requirement, scheme) {
				scopes = append(scopes, scalar(scope))
			}
		}
		if len(scopes) > 0 {
			break
		}
	}
	slices.Sort(scopes)
	return scopes
}

// mentions reports whether a word is anywhere in a part of the description, or in what that refers to.
func (d *document) mentions(value any, word string, budget *int) bool {
	if *budget--; *budget < 0 || d.total < 0 {
		return false
	}
	d.total--
	var children []any
	switch value := value.(type) {
	case string:
		return strings.Contains(value, word)
	case []any:
		children = value
	case object:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			children = append(children, key, value[key])
		}
		if target, err := d.lookup(get[string](value, "$ref")); err == nil {
			children = append(children, target)
		}
	}
	return slices.ContainsFunc(children, func(child any) bool { return d.mentions(child, word, budget) })
}

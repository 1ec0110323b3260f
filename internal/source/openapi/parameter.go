package openapi

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/satchel/satchel/internal/plain"
)

// parameter is a value in the path, the query or a form.
type parameter struct {
	Name string `json:"name"`
	In   string `json:"in,omitzero"`
	// Style and Explode say how a list or object is written. Besides OpenAPI's
	// styles, "json" writes the value as JSON, and "file" makes it a file of a form.
	Style   string `json:"style,omitzero"`
	Explode bool   `json:"explode,omitzero"`
	// Slashes says that a value in the path may have several segments.
	Slashes bool `json:"slashes,omitzero"`

	required bool
	schema   any
}

// styled reads the style of a parameter, or of a form's field.
func styled(name, in string, raw object) (parameter, error) {
	p := parameter{Name: name, In: in, Style: get[string](raw, "style")}
	styles := []string{"form", "spaceDelimited", "pipeDelimited", "deepObject"}
	if in == "path" {
		styles = []string{"simple", "label", "matrix"}
	}
	if p.Style == styles[0] {
		p.Style = ""
	}
	if p.Style != "" && !slices.Contains(styles, p.Style) {
		return p, fmt.Errorf("%s has the style %s, which a %s does not have", name, plain.Brief(p.Style, 40), in)
	}
	p.Explode = flag(raw, "explode") || raw["explode"] == nil && in != "path" && p.Style == ""
	return p, nil
}

func (d *document) parameters(op *Operation, l *layout, shared, own []any) error {
	if len(shared)+len(own) > maxList {
		return tooMany("parameters")
	}
	var declared []object
	position := map[[2]string]int{}
	for _, entry := range slices.Concat(shared, own) {
		raw, err := d.resolve(entry)
		if err != nil {
			return err
		}
		key := [2]string{location(raw), scalar(raw["name"])}
		if err := d.spend(1 + len(key[0]+key[1])/bytesPerNode); err != nil {
			return err
		}
		if i, ok := position[key]; ok { // the operation's own replaces its path's
			declared[i] = raw
		} else {
			position[key], declared = len(declared), append(declared, raw)
		}
	}
	// The path is what counts, whatever was or was not declared.
	names := placeholders(op.Path)
	for _, name := range names {
		if _, ok := position[[2]string{"path", name}]; !ok {
			position[[2]string{"path", name}] = len(declared)
			declared = append(declared, object{"name": name, "in": "path", "schema": object{"type": "string"}})
		}
	}
	for _, raw := range declared {
		p := parameter{Name: scalar(raw["name"]), In: location(raw)}
		var err error
		switch {
		case d.carriesKey(p), p.In == "path" && !slices.Contains(names, p.Name):
		case p.In == "path" || p.In == "query":
			p, err = d.argument(p.Name, p.In, raw)
			l.Parameters = append(l.Parameters, p)
		case p.In == "header" && strings.EqualFold(p.Name, "Idempotency-Key"):
			op.Idempotent = true
		case p.In != "header" && p.In != "cookie":
			err = fmt.Errorf("its parameter %s is in %q, where OpenAPI 3.0 and 3.1 have none", p.Name, p.In)
		case flag(raw, "required") && !ours(p):
			err = d.fixedHeader(l, p, raw)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func location(raw object) string { return strings.ToLower(plain.Start(get[string](raw, "in"), 40)) }

func (d *document) argument(name, in string, raw object) (parameter, error) {
	p, err := styled(name, in, raw)
	if err != nil {
		return p, err
	}
	p.required = flag(raw, "required")
	schema := raw["schema"]
	if content := get[object](raw, "content"); len(content) == 1 {
		mediaType := slices.Collect(maps.Keys(content))[0]
		if schema = get[object](content, mediaType)["schema"]; isJSON(mediaType) {
			p.Style = "json"
		}
	}
	if p.schema, err = d.schema(schema, nil); err != nil {
		return p, err
	}
	described, ok := p.schema.(object)
	if note := scalar(raw["description"]); ok && note != "" {
		described["description"] = plain.Brief(note, maxNote)
	}
	// OpenAPI has no way to say this, so these are the ways in which descriptions do.
	p.Slashes = in == "path" && (flag(raw, "x-multi-segment") || flag(raw, "allowReserved") || flag(raw, "x-ms-skip-url-encoding") ||
		strings.HasSuffix(strings.ToLower(name), "path") || strings.Contains(get[string](described, "pattern"), "/") || described["enum"] != nil)
	return p, nil
}

// fixedHeader takes the value of a required header, such as an API's version,
// from the description. No model sets one: a header can change who is acting,
// or which method is meant.
func (d *document) fixedHeader(l *layout, p parameter, raw object) error {
	schema, _ := d.resolve(raw["schema"]) // without one there is no value
	value := cmp.Or(scalar(schema["const"]), scalar(schema["default"]))
	if choices := get[[]any](schema, "enum"); len(choices) == 1 {
		value = scalar(choices[0])
	}
	if p.In != "header" || !isToken(p.Name) || value == "" || len(value) > 256 || strings.ContainsFunc(value, unicode.IsControl) {
		return fmt.Errorf("it needs the %s %s, and tools set no headers or cookies", p.In, p.Name)
	}
	if l.Headers == nil {
		l.Headers = map[string]string{}
	}
	l.Headers[p.Name] = value
	return nil
}

// ours reports whether a header is one that satchel sets itself.
func ours(p parameter) bool {
	name := strings.ToLower(p.Name)
	return p.In == "header" && (strings.HasPrefix(name, "poppy-") ||
		slices.Contains([]string{"accept", "authorization", "content-length", "content-type", "dpop", "host", "user-agent"}, name))
}

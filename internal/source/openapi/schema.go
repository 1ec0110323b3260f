package openapi

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/satchel/satchel/internal/plain"
)

const (
	// References and YAML aliases let a small description stand for a vast
	// schema. These bound the work for one operation, and for all.
	maxNodes      = 20_000
	maxTotalNodes = 2_000_000
	maxDepth      = 40
	maxSchema     = 128 << 10
	maxNote       = 200
)

var errTooLarge = errors.New("its schema is too large or too deep")

func (d *document) spend(n int) error {
	if d.budget, d.total = d.budget-n, d.total-n; d.budget < 0 || d.total < 0 {
		return errTooLarge
	}
	return nil
}

// schema returns a JSON Schema that stands alone, with only the keywords that
// check a value or help a model. trail holds one entry for each level above,
// which is the reference that led there if one did.
func (d *document) schema(value any, trail []string) (any, error) {
	in, ok := value.(object)
	if allowed, isBool := value.(bool); isBool {
		return allowed, nil
	}
	if err := d.spend(1 + len(in)); err != nil || len(trail) > maxDepth {
		return nil, errTooLarge
	}
	if !ok {
		return object{}, nil
	}
	out := object{}
	if ref := get[string](in, "$ref"); ref != "" {
		if slices.Contains(trail, ref) {
			return out, nil // where it recurs, the other side is left to check it
		}
		target, err := d.lookup(ref)
		if err != nil {
			return nil, err
		}
		resolved, err := d.schema(target, append(trail, ref))
		if out, ok = resolved.(object); !ok || err != nil {
			return resolved, err
		}
	}
	for keyword, v := range in {
		kept, err := d.keyword(keyword, v, append(trail, ""))
		if err != nil {
			return nil, err
		}
		if kept != nil {
			out[keyword] = kept
		}
	}
	d.modernize(in, out)
	return out, nil
}

// keyword returns a keyword's value for the copy, or nil to leave it out.
func (d *document) keyword(name string, value any, trail []string) (any, error) {
	switch name {
	case "items", "additionalProperties", "not":
		return d.schema(value, trail)
	case "allOf", "anyOf", "oneOf", "prefixItems":
		list, _ := value.([]any)
		var out []any
		for _, member := range list {
			s, err := d.schema(member, trail)
			if err != nil {
				return nil, err
			}
			out = append(out, s)
		}
		if out == nil {
			return nil, nil
		}
		return out, nil
	case "properties", "patternProperties":
		members, _ := value.(object)
		out := object{}
		for key, member := range members {
			var err error
			if out[key], err = d.schema(member, trail); err != nil {
				return nil, err
			}
		}
		return out, nil
	case "description":
		return plain.Brief(scalar(value), maxNote), nil
	case "pattern": // one that Go cannot compile is left to the other side
		if _, err := regexp.Compile(scalar(value)); err == nil {
			return scalar(value), d.spend(len(scalar(value)))
		}
	case "required", "enum":
		if _, isList := value.([]any); isList {
			return value, d.literal(value, 0)
		}
	case "type", "const", "default", "format", "multipleOf", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum",
		"minLength", "maxLength", "minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties":
		return value, d.literal(value, 0)
	}
	return nil, nil
}

// literal charges for a value that is copied as it is.
func (d *document) literal(value any, depth int) error {
	var children []any
	cost := 1
	switch value := value.(type) {
	case []any:
		children = value
	case object:
		children = slices.Collect(maps.Values(value))
	case string:
		cost += len(value) / 64
	}
	if err := d.spend(cost); err != nil || depth > maxDepth {
		return errTooLarge
	}
	for _, child := range children {
		if err := d.literal(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// modernize rewrites what OpenAPI spells in its own way.
func (d *document) modernize(in, out object) {
	if kind := get[string](out, "type"); kind != "" && get[bool](in, "nullable") {
		out["type"] = []any{kind, "null"}
	}
	for exclusive, bound := range map[string]string{"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"} {
		if on, isBool := out[exclusive].(bool); isBool {
			if delete(out, exclusive); on && out[bound] != nil {
				out[exclusive] = out[bound]
				delete(out, bound)
			}
		}
	}
	// Real descriptions use oneOf for alternatives that overlap, and mean anyOf.
	if alternatives, ok := out["oneOf"]; ok && out["anyOf"] == nil {
		out["anyOf"] = alternatives
		delete(out, "oneOf")
	}
	// A read-only property is the server's to set, even if it is "required".
	for name, p := range get[object](in, "properties") {
		if property, _ := d.resolve(p); get[bool](property, "readOnly") {
			delete(get[object](out, "properties"), name)
			if required, ok := out["required"].([]any); ok {
				out["required"] = slices.DeleteFunc(slices.Clone(required), func(r any) bool { return scalar(r) == name })
			}
		}
	}
}

// scalar returns a string, number or boolean of the description as text, and anything else as "".
func scalar(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	case uint64:
		return strconv.FormatUint(value, 10)
	case int64:
		return strconv.FormatInt(value, 10)
	case bool:
		return strconv.FormatBool(value)
	}
	return ""
}

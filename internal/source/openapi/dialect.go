package openapi

import (
	"slices"
	"strings"
)

// modernize rewrites, in the copy of a schema, what OpenAPI or its authors spell in their own way.
func (d *document) modernize(in, out object) object {
	if get[string](in, "$ref") == "" || !d.old {
		d.mend(in, out)
	}
	if !flag(in, "nullable") {
		return out
	}
	if out["allOf"] != nil || out["anyOf"] != nil || out["oneOf"] != nil || out["const"] != nil {
		return object{"anyOf": []any{out, object{"type": "null"}}}
	}
	if kind := get[string](out, "type"); kind != "" && kind != "null" {
		out["type"] = []any{kind, "null"}
	}
	if choices := get[[]any](out, "enum"); choices != nil && !slices.ContainsFunc(choices, func(c any) bool { return c == nil }) {
		out["enum"] = append(slices.Clip(choices), nil)
	}
	return out
}

func (d *document) mend(in, out object) {
	if out["type"] = knownType(out["type"]); out["type"] == nil {
		delete(out, "type")
	}
	if _, isText := out["format"].(string); !isText {
		delete(out, "format")
	}
	if out["format"] == nil && in["contentMediaType"] != nil && in["contentEncoding"] == nil && out["type"] == "string" {
		out["format"] = "binary" // 3.1's way to say a file
	}
	for exclusive, bound := range map[string]string{"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"} {
		if flag(in, exclusive) && out[bound] != nil {
			out[exclusive] = out[bound]
			delete(out, bound)
		}
	}
	// Real descriptions use oneOf for alternatives that overlap, and mean anyOf.
	if alternatives, ok := out["oneOf"]; ok {
		if d.loosened++; out["anyOf"] == nil {
			out["anyOf"] = alternatives
		} else {
			out["allOf"] = append(get[[]any](out, "allOf"), object{"anyOf": alternatives})
		}
		delete(out, "oneOf")
	}
	// In YAML, people leave the quotes off text that looks like a number.
	if choices := get[[]any](out, "enum"); choices != nil && out["type"] == "string" {
		out["enum"] = asTexts(choices)
	}
	if names := get[[]any](out, "required"); names != nil {
		out["required"] = slices.DeleteFunc(asTexts(names), func(name any) bool { return scalar(name) == "" })
	}
	if in["properties"] != nil || in["allOf"] != nil {
		names := map[string]bool{}
		if d.readOnly(in, names, 0); len(names) > 0 {
			dropProperties(out, names)
		}
	}
}

func knownType(value any) any {
	if list, ok := value.([]any); ok {
		var known []any
		for _, item := range list {
			if item == nil { // YAML's null, without its quotes
				item = "null"
			}
			kind, ok := knownType(scalar(item)).(string)
			if !ok {
				return nil
			}
			known = append(known, kind)
		}
		if known == nil {
			return nil
		}
		return known
	}
	if kind := strings.ToLower(strings.TrimSpace(scalar(value))); slices.Contains([]string{"array", "boolean", "integer", "null", "number", "object", "string"}, kind) {
		return kind
	}
	return nil
}

func asTexts(values []any) []any {
	texts := slices.Clone(values)
	for i, value := range texts {
		if text := scalar(value); text != "" {
			texts[i] = text
		}
	}
	return texts
}

// readOnly collects the properties that are the server's to set, from a schema and those that it is composed of.
func (d *document) readOnly(schema object, names map[string]bool, depth int) {
	properties, parts := get[object](schema, "properties"), get[[]any](schema, "allOf")
	if d.spend(1+len(properties)+len(parts)) != nil || depth > 4 {
		return
	}
	for name, p := range properties {
		beside, _ := p.(object)
		if property, _ := d.resolve(p); flag(property, "readOnly") || flag(beside, "readOnly") {
			names[name] = true
		}
	}
	for _, p := range parts {
		part, _ := d.resolve(p) // copying it has reported any error
		d.readOnly(part, names, depth+1)
	}
}

// dropProperties takes properties out of a copy, even if they are "required".
func dropProperties(schema object, names map[string]bool) {
	properties := get[object](schema, "properties")
	for name := range properties {
		if names[name] {
			delete(properties, name)
		}
	}
	if required := get[[]any](schema, "required"); required != nil {
		schema["required"] = slices.DeleteFunc(required, func(name any) bool { return names[scalar(name)] })
	}
	for _, p := range get[[]any](schema, "allOf") {
		part, _ := p.(object)
		dropProperties(part, names)
	}
}

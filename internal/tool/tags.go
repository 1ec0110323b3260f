package tool

import (
	"maps"
	"reflect"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"
)

// tagsFirst has each part of a schema check its tags, the members with a const or an enum, before its others.
// The library takes members in any order, so it would go all the way down a branch that its tag rules out.
func tagsFirst(s *jsonschema.Schema) {
	if s == nil {
		return
	}
	for _, field := range reflect.ValueOf(s).Elem().Fields() {
		var parts []*jsonschema.Schema
		switch field := field.Interface().(type) {
		case *jsonschema.Schema:
			parts = append(parts, field)
		case []*jsonschema.Schema:
			parts = field
		case map[string]*jsonschema.Schema:
			parts = slices.Collect(maps.Values(field))
		}
		for _, part := range parts {
			tagsFirst(part)
		}
	}
	tags := map[string]*jsonschema.Schema{}
	for name, p := range s.Properties {
		if p != nil && (p.Const != nil || p.Enum != nil) {
			tags[name] = &jsonschema.Schema{Const: p.Const, Enum: p.Enum}
		}
	}
	if len(tags) > 0 {
		s.AllOf = append(s.AllOf, &jsonschema.Schema{Properties: tags}) // last, so that references to the others hold
	}
}

// ruledOut reports whether a value has a tag of text that a schema does not allow.
func ruledOut(schema map[string]any, value any) bool {
	for name, member := range members(value) {
		tag, isText := member.(string)
		property := members(members(schema["properties"])[name])
		only, hasOnly := property["const"].(string)
		choices, hasChoices := property["enum"].([]any)
		if isText && (hasOnly && only != tag || hasChoices && !slices.Contains(choices, any(tag))) {
			return true
		}
	}
	return false
}

package model

import (
	"regexp"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// object is a schema, which is someone else's JSON.
type object = map[string]any

// Schema returns a tool's parameters in a form that providers take, since one
// schema that they refuse fails the whole request. It only ever allows more:
// package action holds each call to the real one.
//
// named reports whether the API allows a parameter's name. It may be nil.
func Schema(parameters jsontext.Value, named func(string) bool) jsontext.Value {
	var root object
	if json.Unmarshal(parameters, &root) != nil || root == nil {
		return jsontext.Value(`{"type":"object","properties":{}}`)
	}
	changed := giveItems(root)
	properties, ok := root["properties"].(object)
	if !ok || root["type"] != "object" {
		if changed = true; !ok {
			properties = object{}
		}
		root["type"], root["properties"] = "object", properties
	}
	// The root must be a plain object, so its branches give up their properties.
	for _, keyword := range []string{"allOf", "anyOf", "oneOf", "enum", "const", "not"} {
		value, ok := root[keyword]
		branches, _ := value.([]any)
		for _, branch := range branches {
			branch, _ := branch.(object)
			more, _ := branch["properties"].(object)
			for name, schema := range more {
				if earlier, ok := properties[name]; ok && keyword != "allOf" {
					schema = object{"anyOf": []any{earlier, schema}}
				} else if ok {
					continue
				}
				properties[name] = schema
			}
		}
		changed = changed || ok
		delete(root, keyword)
	}
	// A name such as filter[id] is refused as a property, and allowed as a pattern.
	for name, schema := range properties {
		if named != nil && !named(name) {
			patterns, ok := root["patternProperties"].(object)
			if !ok {
				patterns = object{}
			}
			patterns["^"+regexp.QuoteMeta(name)+"$"] = schema
			root["patternProperties"], changed = patterns, true
			delete(properties, name)
		}
	}
	if rewritten, err := Marshal(root); changed && err == nil {
		return rewritten
	}
	return parameters // with its properties in the order that its author chose
}

// giveItems adds the items that OpenAI requires of every array.
func giveItems(schema any) (changed bool) {
	var inner []any
	switch s := schema.(type) {
	case []any:
		inner = s
	case object:
		types, _ := s["type"].([]any)
		if _, ok := s["items"]; !ok && (s["type"] == "array" || slices.Contains(types, any("array"))) {
			s["items"], changed = object{}, true
		}
		inner = []any{s["items"], s["prefixItems"], s["additionalProperties"], s["allOf"], s["anyOf"], s["oneOf"]}
		for _, keyword := range []string{"properties", "patternProperties", "$defs", "definitions"} {
			named, _ := s[keyword].(object)
			for _, schema := range named {
				inner = append(inner, schema)
			}
		}
	}
	for _, schema := range inner {
		changed = giveItems(schema) || changed
	}
	return changed
}

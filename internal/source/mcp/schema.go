package mcp

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/tool"
)

// loosen makes a server's schema fit to check arguments with, and returns nil
// if it already is. The server checks them again, so leaving out a rule that
// cannot be applied here costs less than leaving out the tool.
func loosen(raw jsontext.Value) (jsontext.Value, error) {
	if err := tool.CheckNesting(raw); err != nil {
		return nil, err
	}
	var root map[string]any
	if err := json.Unmarshal(raw, &root); err != nil || root["type"] != nil && root["type"] != "object" {
		return nil, errors.New("its arguments are not a JSON object")
	}
	if root == nil {
		root = map[string]any{}
	}
	changed := dropInapplicable(root)
	if root["type"] == nil { // models refuse a whole request over one such schema
		root["type"], changed = "object", true
	}
	loosened, err := json.Marshal(root, json.Deterministic(true))
	if err == nil {
		_, err = tool.Compile(loosened)
	}
	if err != nil {
		return nil, fmt.Errorf("its schema cannot be used: %w", err)
	}
	if !changed {
		return nil, nil
	}
	return loosened, nil
}

func dropInapplicable(node any) (dropped bool) {
	switch node := node.(type) {
	case []any:
		for _, child := range node {
			dropped = dropInapplicable(child) || dropped
		}
	case map[string]any:
		for key, child := range node {
			if text, ok := child.(string); ok && !applicable(key, text) {
				delete(node, key)
				dropped = true
			}
			dropped = dropInapplicable(child) || dropped
		}
	}
	return dropped
}

func applicable(keyword, value string) bool {
	switch keyword {
	case "pattern": // Go has no look-ahead, which the usual pattern for an email address has
		return tool.ValidPattern(value)
	case "$ref":
		return tool.IsPointer(value)
	}
	return keyword != "$id" && keyword != "$dynamicRef"
}

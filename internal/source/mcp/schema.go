package mcp

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/tool"
)

// maxSteps bounds how many schemas may apply, in all, without going down into the value.
const maxSteps = 50_000

// loosen makes a server's schema fit to check arguments with, and returns nil
// if it already is. The server checks them again, so leaving out a rule that
// cannot be applied here costs less than leaving out the tool.
func loosen(raw jsontext.Value) (jsontext.Value, error) {
	if err := tool.CheckNesting(raw); err != nil {
		return nil, err
	}
	l := &loosener{}
	if err := json.Unmarshal(raw, &l.root); err != nil || l.root["type"] != nil && l.root["type"] != "object" {
		return nil, errors.New("its arguments are not a JSON object")
	}
	if l.root == nil {
		l.root = map[string]any{}
	}
	if l.root["type"] == nil { // models refuse a whole request over one such schema
		l.root["type"], l.changed = "object", true
	}
	if l.walk(l.root); l.steps > maxSteps {
		return nil, errors.New("its schema refers to itself without end")
	}
	loosened, err := json.Marshal(l.root, json.Deterministic(true))
	if err == nil {
		_, err = tool.Compile(loosened)
	}
	if err != nil {
		return nil, fmt.Errorf("its schema cannot be used: %w", err)
	}
	if !l.changed {
		return nil, nil
	}
	return loosened, nil
}

type loosener struct {
	root    map[string]any
	changed bool
	steps   int
}

func (l *loosener) walk(node any) {
	switch node := node.(type) {
	case []any:
		for _, child := range node {
			l.walk(child)
		}
	case map[string]any:
		for key, child := range node {
			if text, ok := child.(string); ok && !applicable(key, text) {
				delete(node, key)
				l.changed = true
			}
			l.walk(child)
		}
		l.follow(node)
	}
}

func applicable(keyword, value string) bool {
	switch keyword {
	case "pattern": // Go has no look-ahead, which the usual pattern for an email address has
		_, err := regexp.Compile(value)
		return err == nil
	case "$ref":
		return value == "#" || strings.HasPrefix(value, "#/")
	}
	return keyword != "$id" && keyword != "$dynamicRef"
}

// follow visits the schemas that apply to the same value as node. Checking
// arguments against a circle of them would overflow the stack, which is fatal.
func (l *loosener) follow(node any) {
	if l.steps++; l.steps > maxSteps {
		return
	}
	switch node := node.(type) {
	case []any:
		for _, child := range node {
			l.follow(child)
		}
	case map[string]any:
		for key, child := range node {
			switch key {
			case "allOf", "anyOf", "oneOf", "not", "if", "then", "else":
				l.follow(child)
			case "dependentSchemas", "dependencies":
				children, _ := child.(map[string]any)
				for _, child := range children {
					l.follow(child)
				}
			case "$ref":
				if ref, ok := child.(string); ok && applicable(key, ref) {
					l.follow(l.target(ref))
				}
			}
		}
	}
}

func (l *loosener) target(ref string) any {
	pointer, _ := url.PathUnescape(ref[1:]) // Compile refuses one that is malformed
	var node any = l.root
	for token := range jsontext.Pointer(pointer).Tokens() {
		object, _ := node.(map[string]any)
		array, _ := node.([]any)
		node = object[token]
		if i, err := strconv.Atoi(token); err == nil && 0 <= i && i < len(array) {
			node = array[i]
		}
	}
	return node
}

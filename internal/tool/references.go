package tool

import (
	"bytes"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// maxSteps bounds the walk from each part of a schema to those that apply to the same value.
const maxSteps = 50_000

// checkReferences refuses a schema that a value could not be checked against in good time.
// Forty definitions that each name the next one twice stand for a trillion.
func checkReferences(raw jsontext.Value) error {
	if !bytes.Contains(raw, []byte(`"$ref"`)) {
		return nil
	}
	var r references
	if err := json.Unmarshal(raw, &r.root); err != nil {
		return err
	}
	if r.walk(r.root); r.steps > maxSteps {
		return fmt.Errorf("it refers to itself without end, or following its references takes over %d steps", maxSteps)
	}
	return nil
}

type references struct {
	root  any
	steps int
}

func (r *references) walk(node any) {
	switch node := node.(type) {
	case []any:
		for _, child := range node {
			r.walk(child)
		}
	case map[string]any:
		for _, child := range node {
			r.walk(child)
		}
		r.follow(node)
	}
}

// follow visits the schemas that apply to the same value as node.
func (r *references) follow(node any) {
	if r.steps++; r.steps > maxSteps {
		return
	}
	switch node := node.(type) {
	case []any:
		for _, child := range node {
			r.follow(child)
		}
	case map[string]any:
		for key, child := range node {
			switch key {
			case "allOf", "anyOf", "oneOf", "not", "if", "then", "else":
				r.follow(child)
			case "dependentSchemas", "dependencies":
				children, _ := child.(map[string]any)
				for _, child := range children {
					r.follow(child)
				}
			case "$ref":
				if ref, _ := child.(string); IsPointer(ref) {
					r.follow(r.target(ref))
				}
			}
		}
	}
}

// IsPointer reports whether a reference names a part of its own schema by its path.
func IsPointer(ref string) bool { return ref == "#" || strings.HasPrefix(ref, "#/") }

func (r *references) target(ref string) any {
	pointer, _ := url.PathUnescape(ref[1:]) // Resolve refuses one that is malformed
	node := r.root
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

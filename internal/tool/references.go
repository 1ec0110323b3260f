package tool

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	// maxSteps bounds the walk from each part of a schema to those that apply to the same value.
	maxSteps = 50_000
	// A value is checked in valueSteps, and partSteps more for each of its parts.
	valueSteps, partSteps = 500_000, 200
	bytesPerPart          = 64
)

// references is a schema that has some. The library follows one anew each time that it meets it.
type references struct {
	root    any
	anchors map[string][]any
}

func refers(root any) (found bool) {
	eachObject(root, func(node map[string]any) { found = found || node["$ref"] != nil || node["$dynamicRef"] != nil })
	return found
}

// readReferences refuses a schema that no value could be checked against in good time.
// Forty definitions that each name the next one twice stand for a trillion.
func readReferences(root any) (*references, error) {
	r := &references{root: root, anchors: map[string][]any{}}
	eachObject(root, func(node map[string]any) {
		for _, keyword := range []string{"$anchor", "$dynamicAnchor"} {
			if name, ok := node[keyword].(string); ok {
				r.anchors["#"+name] = append(r.anchors["#"+name], node)
			}
		}
	})
	w := walk{references: r, left: maxSteps}
	if eachObject(root, func(node map[string]any) { w.follow(node, nil) }); w.left < 0 {
		return nil, fmt.Errorf("it refers to itself without end, or following its references takes over %d steps", maxSteps)
	}
	return r, nil
}

// admit refuses a value that could not be checked in good time. Where three
// branches of a schema each hold the schema again, each level takes three times the last.
func (r *references) admit(value any) error {
	steps := valueSteps + partSteps*parts(value)
	w := walk{references: r, left: steps}
	if w.follow(r.root, value); w.left < 0 {
		return fmt.Errorf("checking it against its schema takes over %d steps; nest it less deeply", steps)
	}
	return nil
}

func eachObject(node any, visit func(map[string]any)) {
	switch node := node.(type) {
	case []any:
		for _, child := range node {
			eachObject(child, visit)
		}
	case map[string]any:
		for _, child := range node {
			eachObject(child, visit)
		}
		visit(node)
	}
}

func parts(value any) int {
	n := 1
	switch value := value.(type) {
	case string:
		n += len(value) / bytesPerPart
	case []any:
		for _, item := range value {
			n += parts(item)
		}
	case map[string]any:
		for _, member := range value {
			n += parts(member)
		}
	}
	return n
}

// walk counts down the steps that a check would take if only tags ended a branch early.
type walk struct {
	*references
	left int
}

// follow visits a schema, or a list of them, and all that they apply to a value and its parts.
func (w *walk) follow(node, value any) {
	if node == nil || w.left < 0 {
		return
	}
	text, _ := value.(string)
	w.left -= 1 + len(text)/bytesPerPart
	switch node := node.(type) {
	case []any:
		for _, child := range node {
			w.follow(child, value)
		}
	case map[string]any:
		for _, keyword := range []string{"allOf", "anyOf", "oneOf", "not", "if", "then", "else"} {
			w.follow(node[keyword], value)
		}
		for _, keyword := range []string{"dependentSchemas", "dependencies"} {
			for _, child := range members(node[keyword]) {
				w.follow(child, value)
			}
		}
		for _, keyword := range []string{"$ref", "$dynamicRef"} {
			ref, _ := node[keyword].(string)
			if IsPointer(ref) {
				w.follow(w.target(ref), value)
			}
			for _, anchored := range w.anchors[ref] {
				w.follow(anchored, value)
			}
		}
		w.descend(node, value)
	}
}

func (w *walk) descend(node map[string]any, value any) {
	items, _ := value.([]any)
	first, _ := node["prefixItems"].([]any)
	if w.left -= len(items) + len(members(value)); ruledOut(node, value) {
		return
	}
	for i := 0; i < len(items) && w.left >= 0; i++ {
		if i < len(first) {
			w.follow(first[i], items[i])
		} else {
			w.follow(either(node["items"], node["unevaluatedItems"]), items[i])
		}
		w.follow(node["contains"], items[i])
	}
	for name, member := range members(value) {
		w.follow(either(members(node["properties"])[name], node["additionalProperties"], node["unevaluatedProperties"]), member)
		w.follow(node["propertyNames"], name)
		for _, child := range members(node["patternProperties"]) {
			w.follow(child, member)
		}
		if w.left < 0 {
			return
		}
	}
}

// either returns the first of some schemas that is there.
func either(schemas ...any) any {
	for _, schema := range schemas {
		if schema != nil {
			return schema
		}
	}
	return nil
}

func members(value any) map[string]any {
	object, _ := value.(map[string]any)
	return object
}

// IsPointer reports whether a reference names a part of its own schema by its path.
func IsPointer(ref string) bool { return ref == "#" || strings.HasPrefix(ref, "#/") }

func (r *references) target(ref string) any {
	pointer, _ := url.PathUnescape(ref[1:]) // Resolve refuses one that is malformed
	node := r.root
	for token := range jsontext.Pointer(pointer).Tokens() {
		array, _ := node.([]any)
		node = members(node)[token]
		if i, err := strconv.Atoi(token); err == nil && 0 <= i && i < len(array) {
			node = array[i]
		}
	}
	return node
}

package workflow

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/expression"
	"github.com/satchel/satchel/internal/tool"
)

// schema is that of a workflow's inputs, an agent's answer or a form. Its zero value lets anything fit.
type schema struct {
	raw      jsontext.Value
	resolved *tool.Schema
}

func readSchema(n Node, ofObject bool) (s schema) {
	if s.raw = n.JSON(); s.raw == nil {
		return s
	}
	var err error
	if s.resolved, err = tool.Compile(s.raw); err != nil {
		n.Failf("this is not a JSON Schema: %v", err)
	} else if given := s.resolved.Schema(); len(given.Extra) > 0 || ofObject && cmp.Or(given.Type, "object") != "object" {
		n.Failf("it needs a JSON Schema here, as in {type: object, properties: {name: {type: string}}}")
	}
	return s
}

// declares returns an error if the schema lists the inputs, and that one is not among them.
func (s schema) declares(name string) error {
	if s.resolved == nil {
		return nil
	}
	if known := s.resolved.Schema().Properties; known != nil && known[name] == nil {
		return fmt.Errorf("there is no input named %.70q; the inputs are %s", name, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
	}
	return nil
}

// checkNames is for inputs that a person wrote out. JSON Schema would pass over a misspelt one, and leave its default in force.
func (s schema) checkNames(input any) error {
	if s.resolved == nil || s.resolved.Schema().AdditionalProperties != nil || s.resolved.Schema().PatternProperties != nil {
		return nil
	}
	given, _ := input.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if err := s.declares(name); err != nil {
			return err
		}
	}
	return nil
}

// fit gives a value the schema's defaults, and checks it.
func (s schema) fit(raw jsontext.Value) (jsontext.Value, error) {
	value, err := expression.Decode(raw)
	if err != nil || s.resolved == nil {
		return raw, err
	}
	if object, ok := value.(map[string]any); ok {
		err = s.resolved.ApplyDefaults(&object)
	}
	if err = cmp.Or(err, s.resolved.Validate(value)); err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "validating root: "))
	}
	return encode(value)
}

package toolbox

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/desk/definition"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/tool"
)

// Terms returns what a customer would approve: the arguments, and the
// company's own facts that read finds for them. An action.Refusal says why there can be no such operation.
func (b *Toolbox) Terms(o *definition.Operation, args jsontext.Value, read func(*tool.Tool, jsontext.Value) (jsontext.Value, error)) (_ jsontext.Value, summary string, err error) {
	var terms object
	if err := json.Unmarshal(args, &terms); err != nil {
		return nil, "", err
	}
	if o.Lookup != "" {
		if err := b.addFacts(o, terms, read); err != nil {
			return nil, "", err
		}
	}
	summary = definition.Fill(o.Summary, func(name string) string {
		if text := plain.Line(tool.Text(terms[name])); text != "" {
			return text
		}
		return "(none)"
	})
	encoded, err := json.Marshal(terms, json.Deterministic(true))
	return encoded, strings.TrimSpace(summary), err
}

func (b *Toolbox) addFacts(o *definition.Operation, terms object, read func(*tool.Tool, jsontext.Value) (jsontext.Value, error)) error {
	lookup, args := b.config.Definition.Tools[o.Lookup], object{}
	for name := range lookup.Parameters {
		if value, given := terms[name]; given {
			args[name] = value
		}
	}
	encoded, err := json.Marshal(args, json.Deterministic(true))
	if err != nil {
		return err
	}
	answer, err := read(b.Tools[o.Lookup], encoded)
	if err != nil {
		return err
	}
	var facts object
	field := func(name string) jsontext.Value { return facts[name] }
	if lookup.Table != "" {
		facts, err = onlyRow(answer, args, encoded)
		field = func(name string) jsontext.Value { return facts[columnName(name)] }
		for name := range args { // as the company spells it, and never blank
			terms[name] = field(name)
		}
	} else if len(o.Terms)+len(o.When) > 0 {
		err = json.Unmarshal([]byte(tool.Text(answer)), &facts)
	}
	if err != nil {
		return fmt.Errorf("in the answer of %s: %w", o.Lookup, err)
	}
	for _, name := range definition.Names(o.When) {
		if is := tool.Text(field(name)); !strings.EqualFold(is, o.When[name]) {
			return action.Refusal(fmt.Sprintf("This can be done only when %s is %q, and it is %q.", name, o.When[name], plain.Brief(is, 100)))
		}
	}
	for _, name := range o.Terms {
		if terms[name] = field(name); terms[name] == nil {
			return fmt.Errorf("the answer of %s has no %s", o.Lookup, name)
		}
	}
	return nil
}

func onlyRow(answer jsontext.Value, args object, asked jsontext.Value) (object, error) {
	var found struct {
		Rows  []object `json:"rows"`
		Total int      `json:"total"`
	}
	if err := json.Unmarshal(answer, &found); err != nil {
		return nil, err
	}
	for name, value := range args {
		if strings.TrimSpace(tool.Text(value)) == "" { // as a filter it would match every row
			return nil, action.Refusal(name + " is blank.")
		}
	}
	switch {
	case found.Total > 1:
		return nil, action.Refusal(fmt.Sprintf("%d records match %s, and this needs exactly one.", found.Total, asked))
	case len(found.Rows) == 0:
		return nil, action.Refusal(fmt.Sprintf("No record that this customer can see matches %s.", asked))
	}
	return found.Rows[0], nil
}

package toolbox

import (
	"net/http"
	"net/url"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/desk/definition"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/pap"
)

// maxArgument is the most characters in one string that a caller gives.
const maxArgument = 2000

// Schema is the JSON Schema of a tool's arguments, or of one of them.
type Schema struct {
	Type        string            `json:"type"`
	Description string            `json:"description,omitzero"`
	Enum        []string          `json:"enum,omitempty"`
	MinLength   int               `json:"minLength,omitzero"`
	MaxLength   int               `json:"maxLength,omitzero"`
	Minimum     *int              `json:"minimum,omitzero"`
	Maximum     int               `json:"maximum,omitzero"`
	Properties  map[string]Schema `json:"properties,omitzero"`
	Required    []string          `json:"required,omitempty"`
	Additional  *bool             `json:"additionalProperties,omitzero"`
}

// SchemaOf returns the schema of a tool's arguments.
func (b *Toolbox) SchemaOf(name string) Schema { return schemaOf(b.config.Definition.Tools[name]) }

func schemaOf(t *definition.Tool) Schema {
	s := Schema{Type: "object", Properties: map[string]Schema{}, Additional: new(false)}
	for _, name := range definition.Names(t.Parameters) {
		p := t.Parameters[name]
		property := Schema{Type: p.Type, Description: p.Description, Enum: p.Choices}
		required := !p.Optional && t.Table == ""
		if p.Type == "" || p.Type == "string" {
			if property.Type, property.MaxLength = "string", maxArgument; required {
				property.MinLength = 1
			}
		}
		if s.Properties[name] = property; required {
			s.Required = append(s.Required, name)
		}
	}
	if t.Page != "" || t.Table != "" {
		s.Properties[definition.Paging] = Schema{Type: "integer", Minimum: new(0), Maximum: maxTable, Description: "To read on: next_offset of the answer before"}
	}
	return s
}

// Arguments makes them of a query or a form. Whether they fit is checked when the tool is called.
func (s Schema) Arguments(values url.Values) (jsontext.Value, error) {
	args := object{}
	for name, given := range values {
		if len(given) > 1 {
			return nil, &pap.Error{Status: http.StatusBadRequest, Code: pap.InvalidRequest, Description: plain.Brief(name, 64) + " is given more than once"}
		}
		if args[name] = jsontext.Value(given[0]); s.Properties[name].Type == "string" || !args[name].IsValid() {
			args[name] = tool.Quote(given[0])
		}
	}
	return json.Marshal(args, json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

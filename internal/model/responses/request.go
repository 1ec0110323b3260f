// Package responses speaks OpenAI's Responses API. It asks the provider to
// store nothing, so each request holds the whole conversation, and reasoning
// travels encrypted in the Memory.
package responses

import (
	"cmp"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/tool"
)

// Adapter returns the adapter.
func Adapter() model.Adapter {
	return model.Adapter{KeyHeader: "Authorization", KeyPrefix: "Bearer ", Takes: func(model.Part) bool { return true }, Stream: stream}
}

type request struct {
	Model     string `json:"model"`
	Stream    bool   `json:"stream"`
	Store     bool   `json:"store"`
	MaxOutput int    `json:"max_output_tokens,omitzero"`
	Reasoning struct {
		Effort string `json:"effort"`
	} `json:"reasoning,omitzero"`
	Include      []string       `json:"include,omitempty"`
	Tools        jsontext.Value `json:"tools,omitzero"`
	Instructions string         `json:"instructions"`
	Input        []struct{}     `json:"input"` // last, so that encode can add to it
}

type toolDefinition struct {
	Type        string         `json:"type"`
	Name        string         `json:"name"`
	Description string         `json:"description"`
	Parameters  jsontext.Value `json:"parameters"`
	// Strict is sent as false. Left out, it makes every optional parameter required.
	Strict bool `json:"strict"`
}

type item struct {
	Type string `json:"type"`
	ID   string `json:"id,omitzero"`

	Role    string `json:"role,omitzero"`
	Status  string `json:"status,omitzero"`
	Phase   string `json:"phase,omitzero"`
	Content any    `json:"content,omitzero"` // a string, or parts

	CallID    string  `json:"call_id,omitzero"`
	Name      string  `json:"name,omitzero"`
	Arguments string  `json:"arguments,omitzero"`
	Output    *string `json:"output,omitzero"`
}

type part struct {
	Type        string         `json:"type"`
	Text        string         `json:"text,omitzero"`
	Annotations jsontext.Value `json:"annotations,omitzero"`
	ImageURL    string         `json:"image_url,omitzero"`
	Detail      string         `json:"detail,omitzero"`
	FileName    string         `json:"filename,omitzero"`
	FileData    string         `json:"file_data,omitzero"`
	FileURL     string         `json:"file_url,omitzero"`
}

func encode(m *model.Model, r model.Request) ([]byte, error) {
	head := request{Model: m.Model, Stream: true, MaxOutput: m.MaxOutput, Instructions: r.System}
	// OpenAI sends it unasked. Older servers must be asked, and refuse that for a model that does not reason.
	if head.Reasoning.Effort = m.Reasoning; m.Reasoning != "" {
		head.Include = []string{"reasoning.encrypted_content"}
	}
	forms, size, err := m.Encode(r, encodeItems)
	if err == nil {
		head.Tools, err = m.Definitions(r.Tools, define)
	}
	if err != nil {
		return nil, err
	}
	body, err := model.Open(&head, size)
	if err != nil {
		return nil, err
	}
	for _, form := range forms {
		body = model.Element(body, form)
	}
	return append(body, "]}"...), nil
}

func define(t *tool.Tool) any {
	return toolDefinition{Type: "function", Name: t.Name, Description: t.Description, Parameters: model.Schema(t.Parameters, nil)}
}

func encodeItems(o model.Outgoing) ([]byte, error) {
	switch o.Role {
	case model.Tool:
		return model.Marshal(item{Type: "function_call_output", CallID: o.CallID, Output: &o.Text})
	case model.User:
		parts := make([]part, len(o.Parts))
		for i, p := range o.Parts {
			parts[i] = userPart(p)
		}
		return model.Marshal(item{Type: "message", Role: o.Role, Content: parts})
	}
	var items []any
	for _, p := range o.Pieces() {
		switch { // an item has its ID only beside the reasoning that led to it, as the provider requires
		case p.Reasoning != nil:
			items = append(items, p.Reasoning)
		case p.IsCall:
			items = append(items, item{Type: "function_call", ID: p.ID, CallID: p.Call.ID, Name: p.Call.Name, Arguments: p.Call.Arguments})
		case p.ID != "":
			items = append(items, item{
				Type: "message", ID: p.ID, Role: o.Role, Status: "completed", Phase: p.Phase,
				Content: []part{{Type: "output_text", Text: p.Text, Annotations: jsontext.Value("[]")}},
			})
		default:
			items = append(items, item{Type: "message", Role: o.Role, Phase: p.Phase, Content: p.Text})
		}
	}
	return model.MarshalList(items)
}

func userPart(p model.Part) part {
	switch {
	case p.Type == model.Image:
		return part{Type: "input_image", ImageURL: p.Link(), Detail: "auto"}
	case p.Type == model.File && !p.Embedded():
		return part{Type: "input_file", FileURL: p.URL}
	case p.Type == model.File && p.MediaType() == model.PDF:
		return part{Type: "input_file", FileName: cmp.Or(p.Name, "attachment.pdf"), FileData: p.Link()}
	case p.Type == model.File:
		return part{Type: "input_file", FileName: cmp.Or(p.Name, "attachment"), FileData: p.Link()}
	}
	return part{Type: "input_text", Text: p.Text}
}

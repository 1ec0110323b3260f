package modeltest

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// NewForHarness starts a server for other people's clients. They use much of each
// API that satchel does not, so it reads only the text, calls and results, and
// passes over the rest. A function in a namespace is called NAMESPACE__NAME.
func NewForHarness(script Script) *Server { return start(script, readLoosely, readLoosely) }

// piece is a message, an item, a block or a tool, of either API.
type piece struct {
	Type      string         `json:"type"`
	Role      string         `json:"role"`
	Text      string         `json:"text"`
	Name      string         `json:"name"`
	ID        string         `json:"id"`
	CallID    string         `json:"call_id"`
	ToolUseID string         `json:"tool_use_id"`
	Content   jsontext.Value `json:"content"`
	Output    jsontext.Value `json:"output"`
	Tools     []piece        `json:"tools"`
}

// pieces reads content, which is a string or a list.
func pieces(content jsontext.Value) (all []piece) {
	var text string
	if json.Unmarshal(content, &text) == nil {
		return []piece{{Text: text}}
	}
	_ = json.Unmarshal(content, &all) // anything else holds nothing
	return all
}

func readLoosely(x *exchange, body []byte) error {
	var r struct {
		Model    string  `json:"model"`
		Tools    []piece `json:"tools"`
		Messages []piece `json:"messages"`
		Input    []piece `json:"input"`
	}
	err := json.Unmarshal(body, &r)
	x.Model = r.Model
	x.add("system", "", "")
	anything := jsontext.Value(`{"type":"object","properties":{}}`)
	for _, t := range r.Tools {
		for _, inner := range t.Tools {
			x.addTool(t.Name+"__"+inner.Name, anything)
			x.namespaces = append(x.namespaces, t.Name)
		}
		if t.Tools == nil {
			x.addTool(cmp.Or(t.Name, t.Type), anything)
		}
	}
	for _, p := range append(r.Messages, r.Input...) {
		x.addPiece(p.Role, p)
	}
	return err
}

func (x *exchange) addPiece(role string, p piece) {
	switch p.Type {
	case "tool_use", "function_call":
		x.addCall(cmp.Or(p.CallID, p.ID), p.Name, "{}")
	case "tool_result", "function_call_output":
		var texts []string
		for _, part := range append(pieces(p.Content), pieces(p.Output)...) {
			texts = append(texts, part.Text)
		}
		x.add("tool", strings.Join(texts, "\n"), cmp.Or(p.CallID, p.ToolUseID))
	default:
		if p.Text != "" {
			x.add(role, p.Text, "")
		}
		for _, inner := range pieces(p.Content) {
			x.addPiece(role, inner)
		}
	}
}

// named returns the members that name a function in the Responses API.
func (x *exchange) named(function string) string {
	for _, namespace := range x.namespaces {
		if name, ok := strings.CutPrefix(function, namespace+"__"); ok {
			return `"namespace":` + string(quote(namespace)) + `,"name":` + string(quote(name))
		}
	}
	return `"name":` + string(quote(function))
}

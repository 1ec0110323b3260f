// Package anthropic speaks Anthropic's Messages API.
package anthropic

import (
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/tool"
)

// Adapter returns the adapter.
func Adapter() model.Adapter {
	return model.Adapter{
		KeyHeader: "X-Api-Key", Header: http.Header{"Anthropic-Version": {"2023-06-01"}},
		Version: "/v1", SignsPrefix: true, Takes: takes, Stream: stream,
	}
}

func takes(p model.Part) bool {
	kinds := []string{model.PDF}
	if p.Type == model.Image {
		kinds = []string{"image/jpeg", "image/png", "image/gif", "image/webp"}
	}
	return slices.Contains(kinds, p.MediaType()) || !p.Embedded() && p.MediaType() == ""
}

// marker asks for everything up to its block to be cached.
const marker = `{"type":"ephemeral"}`

type request struct {
	Model     string `json:"model"`
	MaxTokens int    `json:"max_tokens"`
	Stream    bool   `json:"stream"`
	Thinking  struct {
		Type string `json:"type"`
	} `json:"thinking,omitzero"`
	Output struct {
		Effort string `json:"effort"`
	} `json:"output_config,omitzero"`
	Tools    jsontext.Value `json:"tools,omitzero"`
	System   []block        `json:"system,omitempty"`
	Messages []struct{}     `json:"messages"` // last, so that encode can add to it
}

type toolDefinition struct {
	Name        string         `json:"name"`
	Description string         `json:"description"`
	Schema      jsontext.Value `json:"input_schema"`
}

type block struct {
	Type string `json:"type"`
	Text string `json:"text,omitzero"`

	Source source `json:"source,omitzero"`
	Title  string `json:"title,omitzero"`

	ID    string         `json:"id,omitzero"`
	Name  string         `json:"name,omitzero"`
	Input jsontext.Value `json:"input,omitzero"`

	ToolUseID string `json:"tool_use_id,omitzero"`
	Content   string `json:"content,omitzero"`
	IsError   bool   `json:"is_error,omitzero"`

	Cache jsontext.Value `json:"cache_control,omitzero"`
}

type source struct {
	Type      string `json:"type"`
	URL       string `json:"url,omitzero"`
	MediaType string `json:"media_type,omitzero"`
	Data      string `json:"data,omitzero"`
}

func encode(m *model.Model, r model.Request) ([]byte, error) {
	head := request{Model: m.Model, MaxTokens: m.ReplyRoom(), Stream: true}
	switch m.Reasoning {
	case "":
	case "none":
		head.Thinking.Type = "disabled"
	default:
		head.Thinking.Type, head.Output.Effort = "adaptive", m.Reasoning
	}
	if r.System != "" { // this marker covers the tools too, and serves every conversation of the agent
		head.System = []block{{Type: "text", Text: r.System, Cache: jsontext.Value(marker)}}
	}
	forms, size, err := m.Encode(r, encodeBlocks)
	if err == nil {
		head.Tools, err = m.Definitions(r.Tools, define)
	}
	if err != nil {
		return nil, err
	}
	body, err := model.Open(&head, size+32*len(forms)+128)
	if err != nil {
		return nil, err
	}
	// The provider looks for a cached start only within 20 blocks of a marker,
	// so the place where the last request ended has one too.
	previous := len(forms) - 1
	for previous >= 0 && r.Messages[previous].Role != model.Assistant {
		previous--
	}
	// Roles must alternate, and the results of one reply must share a message.
	side := func(i int) string {
		if r.Messages[i].Role == model.Assistant {
			return `{"role":"assistant","content":[`
		}
		return `{"role":"user","content":[`
	}
	for i, form := range forms {
		if i == 0 || side(i) != side(i-1) {
			body = model.Element(body, []byte(side(i)))
		}
		last := i == len(forms)-1
		if body = model.Element(body, form); last || i == previous-1 {
			body = append(body[:len(body)-1], `,"cache_control":`+marker+`}`...)
		}
		if last || side(i) != side(i+1) {
			body = append(body, "]}"...)
		}
	}
	return append(body, "]}"...), nil
}

func define(t *tool.Tool) any {
	return toolDefinition{Name: t.Name, Description: t.Description, Schema: model.Schema(t.Parameters, func(name string) bool {
		return name != "" && len(name) <= 64 && strings.Trim(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-") == ""
	})}
}

func encodeBlocks(o model.Outgoing) ([]byte, error) {
	var blocks []any
	switch o.Role {
	case model.Assistant:
		for _, p := range o.Pieces() {
			switch {
			case p.Reasoning != nil:
				blocks = append(blocks, p.Reasoning)
			case p.IsCall:
				blocks = append(blocks, block{Type: "tool_use", ID: p.Call.ID, Name: p.Call.Name, Input: jsontext.Value(p.Call.Arguments)})
			default:
				blocks = append(blocks, block{Type: "text", Text: p.Text})
			}
		}
	case model.Tool:
		blocks = append(blocks, block{Type: "tool_result", ToolUseID: o.CallID, Content: o.Text, IsError: o.IsError})
	default:
		for _, p := range o.Parts {
			blocks = append(blocks, userBlock(p))
		}
	}
	return model.MarshalList(blocks)
}

func userBlock(p model.Part) block {
	if !p.Attached() {
		return block{Type: "text", Text: p.Text}
	}
	from := source{Type: "url", URL: p.URL}
	if p.Embedded() {
		from = source{Type: "base64", MediaType: p.MediaType(), Data: p.Base64()}
	}
	if p.Type == model.Image {
		return block{Type: "image", Source: from}
	}
	return block{Type: "document", Source: from, Title: p.Name}
}

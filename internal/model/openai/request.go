// Package openai speaks the Chat Completions API, as OpenAI serves it and as
// OpenRouter, Ollama, llama.cpp and vLLM do. It sends only what they all
// accept, and reads what each of them really sends.
package openai

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/tool"
)

// Adapter returns the adapter.
func Adapter() model.Adapter {
	return model.Adapter{KeyHeader: "Authorization", KeyPrefix: "Bearer ", Takes: takes, Stream: stream}
}

func takes(p model.Part) bool {
	return p.Type == model.Image || p.Embedded() && p.MediaType() == model.PDF
}

type request struct {
	Model         string `json:"model"`
	Stream        bool   `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	MaxTokens           int            `json:"max_tokens,omitzero"`
	MaxCompletionTokens int            `json:"max_completion_tokens,omitzero"`
	ReasoningEffort     string         `json:"reasoning_effort,omitzero"`
	Tools               jsontext.Value `json:"tools,omitzero"`
	Messages            []message      `json:"messages"` // last, so that encode can add to it
}

type toolDefinition struct {
	Type     string `json:"type"`
	Function struct {
		Name        string         `json:"name"`
		Description string         `json:"description"`
		Parameters  jsontext.Value `json:"parameters"`
	} `json:"function"`
}

type message struct {
	Role       string     `json:"role"`
	Content    any        `json:"content"` // a string, or parts
	ToolCalls  []toolCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitzero"`
	reasoning
}

// reasoning is what providers attach to a reply and refuse to go on without.
type reasoning struct {
	// Content is llama.cpp's name for it, and Plain is that of vLLM and Ollama.
	Content string                      `json:"reasoning_content,omitzero"`
	Plain   string                      `json:"reasoning,omitzero"`
	Details []map[string]jsontext.Value `json:"reasoning_details,omitempty"`
	Extra   jsontext.Value              `json:"extra_content,omitzero"`
}

// providerData is saved with a reply.
type providerData struct {
	reasoning
	// Calls holds each call's extra_content, in order.
	Calls []jsontext.Value `json:"calls,omitempty"`
}

type toolCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
	Extra jsontext.Value `json:"extra_content,omitempty"`
}

type part struct {
	Type  string `json:"type"`
	Text  string `json:"text,omitzero"`
	Image struct {
		URL string `json:"url"`
	} `json:"image_url,omitzero"`
	File struct {
		Name string `json:"filename"`
		Data string `json:"file_data"`
	} `json:"file,omitzero"`
}

func encode(m *model.Model, r model.Request) ([]byte, error) {
	head := request{Model: m.Model, Stream: true, MaxTokens: m.MaxOutput, ReasoningEffort: m.Reasoning, Messages: []message{{Role: "system", Content: r.System}}}
	head.StreamOptions.IncludeUsage = true
	// OpenAI's reasoning models refuse the old name, and Ollama knows no other.
	if strings.Contains(m.URL, ".openai.com/") || strings.Contains(m.URL, ".azure.com/") {
		head.MaxTokens, head.MaxCompletionTokens = 0, m.MaxOutput
	}
	forms, size, err := m.Encode(r, encodeMessage)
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
	for i, form := range forms {
		// Many local models' templates refuse two user messages in a row.
		if i > 0 && r.Messages[i].Role == model.User && r.Messages[i-1].Role == model.User {
			body = model.Element(body, []byte(`{"role":"assistant","content":"`+model.NoReply+`"}`))
		}
		body = model.Element(body, form)
	}
	return append(body, "]}"...), nil
}

func define(t *tool.Tool) any {
	d := toolDefinition{Type: "function"}
	d.Function.Name, d.Function.Description, d.Function.Parameters = t.Name, t.Description, model.Schema(t.Parameters, nil)
	return d
}

func encodeMessage(o model.Outgoing) ([]byte, error) {
	out := message{Role: o.Role, Content: o.Text, ToolCallID: o.CallID}
	if o.Role == model.User {
		out.Content = userContent(o.Parts)
	}
	var data providerData
	if o.Data != nil && json.Unmarshal(o.Data, &data) == nil {
		out.reasoning = data.reasoning
	}
	for i, c := range o.Calls {
		call := toolCall{ID: c.ID, Type: "function"}
		call.Function.Name, call.Function.Arguments = c.Name, c.Arguments
		if i < len(data.Calls) {
			call.Extra = data.Calls[i]
		}
		out.ToolCalls = append(out.ToolCalls, call)
	}
	return model.Marshal(&out)
}

// userContent is a plain string where it can be, since some servers take nothing else.
func userContent(shown []model.Part) any {
	parts, attached := make([]part, len(shown)), false
	for i, p := range shown {
		switch attached = attached || p.Attached(); p.Type {
		case model.Image:
			parts[i].Type, parts[i].Image.URL = "image_url", p.Link()
		case model.File:
			parts[i].Type, parts[i].File.Name, parts[i].File.Data = "file", cmp.Or(p.Name, "attachment.pdf"), p.Link()
		default:
			parts[i] = part{Type: "text", Text: p.Text}
		}
	}
	if attached {
		return parts
	}
	return (&model.Message{Content: shown}).Text()
}

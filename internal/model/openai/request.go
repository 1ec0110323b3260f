// Package openai speaks the Chat Completions API, as OpenAI serves it and as
// OpenRouter, Ollama, llama.cpp and vLLM do. It sends only what they all
// accept, and reads what each of them really sends.
package openai

import (
	"cmp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/model"
)

// Adapter returns the adapter.
func Adapter() model.Adapter {
	return model.Adapter{KeyHeader: "Authorization", KeyPrefix: "Bearer ", Stream: stream}
}

type request struct {
	Model         string `json:"model"`
	Stream        bool   `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	Tools    []toolDefinition `json:"tools,omitempty"`
	Messages []message        `json:"messages"` // last, so that encode can add to it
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
	Content string                      `json:"reasoning_content,omitzero"`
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

// encode joins the messages' remembered wire forms, so that a long
// conversation costs a copy and no encoding.
func encode(m *model.Model, r model.Request) ([]byte, error) {
	head := request{Model: m.Model, Stream: true, Tools: make([]toolDefinition, len(r.Tools)), Messages: []message{{Role: "system", Content: r.System}}}
	head.StreamOptions.IncludeUsage = true
	for i, t := range r.Tools {
		d := &head.Tools[i]
		d.Type, d.Function.Name, d.Function.Description, d.Function.Parameters = "function", t.Name, t.Description, t.Parameters
	}
	start, err := json.Marshal(&head, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil, err
	}
	return model.JoinMessages(start, m, r.Messages, func(saved *model.Message) ([]byte, error) { return encodeMessage(m, saved) })
}

func encodeMessage(m *model.Model, saved *model.Message) ([]byte, error) {
	out := message{Role: saved.Role}
	switch saved.Role {
	case model.Assistant:
		var data providerData
		if m.Wrote(saved) && saved.ProviderData != nil {
			_ = json.Unmarshal(saved.ProviderData, &data) // another adapter's is left out
		}
		out.Content, out.reasoning = saved.ReplyText(), data.reasoning
		for i, p := range saved.Calls() {
			call := toolCall{ID: p.ID, Type: "function"}
			call.Function.Name, call.Function.Arguments = p.Name, string(p.Arguments)
			if i < len(data.Calls) {
				call.Extra = data.Calls[i]
			}
			out.ToolCalls = append(out.ToolCalls, call)
		}
	case model.Tool:
		out.Content, out.ToolCallID = saved.ResultText(saved.Content[0]), saved.Content[0].ToolCallID
	default:
		out.Content = userContent(saved.Shown())
	}
	return json.Marshal(&out, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}

// userContent is a plain string where it can be, since some servers take nothing else.
func userContent(shown []model.Part) any {
	parts, attached := make([]part, len(shown)), false
	for i, p := range shown {
		switch attached = attached || p.Attached(); p.Type {
		case model.Image:
			parts[i].Type, parts[i].Image.URL = "image_url", p.URL
		case model.File:
			parts[i].Type, parts[i].File.Name, parts[i].File.Data = "file", cmp.Or(p.Name, "attachment"), p.URL
		default:
			parts[i] = part{Type: "text", Text: p.Text}
		}
	}
	if attached {
		return parts
	}
	return (&model.Message{Content: shown}).Text()
}

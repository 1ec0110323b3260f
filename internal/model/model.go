package model

import (
	"context"
	"log/slog"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/tool"
)

// Profile is a model as the owner configured it.
type Profile struct {
	// API names the adapter.
	API   string `json:"api" yaml:"api"`
	URL   string `json:"url" yaml:"url"`
	Model string `json:"model" yaml:"model"`
	// Context is the most tokens that the model takes.
	Context int `json:"context" yaml:"context"`
	// Secret names its key in the vault; it is never the key.
	Secret string `json:"secret,omitzero" yaml:"secret,omitempty"`
	// TextOnly says that it takes no images or files.
	TextOnly bool `json:"text_only,omitzero" yaml:"text_only,omitempty"`
}

// Adapter speaks one vendor's API.
type Adapter struct {
	// KeyHeader and KeyPrefix say how that API takes its key.
	KeyHeader, KeyPrefix string
	// Stream asks for one reply, and calls text with each piece as it comes.
	// With an error, the Reply holds the text that came before it.
	Stream func(ctx context.Context, m *Model, r Request, text func(string)) (Reply, error)
}

// Model is a profile that is ready to use.
type Model struct {
	Name string
	Profile
	Adapter Adapter
	// Transport adds the key, and reaches only the profile's URL.
	Transport http.RoundTripper
	// Redact removes secrets from what the provider says.
	Redact func(string) string
	Log    *slog.Logger
}

// Stream asks the model for one reply.
func (m *Model) Stream(ctx context.Context, r Request, text func(string)) (Reply, error) {
	return m.Adapter.Stream(ctx, m, r, text)
}

// Wrote reports whether a message is this model's, and so may have its ProviderData back.
func (m *Model) Wrote(message *Message) bool {
	return message.Provider == m.Name && message.Model == m.Model
}

// Request is everything that a model is told.
type Request struct {
	System   string
	Messages []*Message
	Tools    []*tool.Tool
}

// Why a reply ended.
const (
	Stop      = "stop"
	ToolCalls = "tool_calls"
	MaxTokens = "max_tokens"
)

// Reply is a model's answer.
type Reply struct {
	Text         string
	Calls        []Call
	FinishReason string
	Usage        event.Usage
	ProviderData jsontext.Value
}

// Call is a tool call as the model wrote it. Its arguments may not be JSON.
type Call struct{ ID, Name, Arguments string }

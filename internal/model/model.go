package model

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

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
	Context int `json:"context" yaml:"context,omitempty"`
	// Secret names its key in the vault; it is never the key.
	Secret string `json:"secret,omitzero" yaml:"secret,omitempty"`
	// TextOnly says that it takes no images or files.
	TextOnly bool `json:"text_only,omitzero" yaml:"text_only,omitempty"`
	// MaxOutput, unless 0, is the most tokens in one reply.
	MaxOutput int `json:"max_output,omitzero" yaml:"max_output,omitempty"`
	// Reasoning, unless "", is the effort to ask for, in the provider's own word.
	Reasoning string `json:"reasoning,omitzero" yaml:"reasoning,omitempty"`
	// Fallback, unless "", names the profile to use while this one is unavailable.
	Fallback string `json:"fallback,omitzero" yaml:"fallback,omitempty"`
	Prices   Prices `json:"prices,omitzero" yaml:"prices,omitempty"`
}

// ReplyRoom returns how many tokens of the context are kept for the reply.
func (p Profile) ReplyRoom() int { return cmp.Or(p.MaxOutput, max(min(p.Context/8, 32000), 1)) }

// Adapter speaks one vendor's API.
type Adapter struct {
	// KeyHeader and KeyPrefix say how that API takes its key.
	KeyHeader, KeyPrefix string
	// Header goes with every request.
	Header http.Header
	// Version, such as "/v1", is added to a URL that does not end with it.
	Version string
	// SignsPrefix says that the provider refuses its own reasoning once the
	// instructions, the tools or an earlier message have changed.
	SignsPrefix bool
	// Takes reports whether the API has a way to send an image or a file.
	Takes func(Part) bool
	// Stream makes one request, and calls text with each piece as it comes.
	// With an error, the Reply holds the text and usage that came before it.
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
	// Next connects to the profile's fallback. It is nil if there is none.
	Next func() (*Model, error)
	Log  *slog.Logger

	defined atomic.Pointer[definitions]
	meter   Meter
}

// Request is everything that a model is told.
type Request struct {
	System   string
	Messages []*Message
	Tools    []*tool.Tool

	// scope chooses the messages whose ProviderData goes back; "" chooses none.
	scope string
}

// Tokens estimates the request's size.
func (r Request) Tokens() int {
	size := len(r.System)
	for _, t := range r.Tools {
		size += t.Size()
	}
	tokens := Tokens(size)
	for _, m := range r.Messages {
		tokens += m.Tokens()
	}
	return tokens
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
	Usage        Usage
	ProviderData jsontext.Value
	// Scope is saved as the message's ProviderScope.
	Scope string
}

// Call is a tool call as the model wrote it. Its arguments may not be JSON.
type Call struct{ ID, Name, Arguments string }

// Usage is the tokens of one reply.
type Usage struct {
	event.Usage
	// Cached and CacheWritten are the parts of Prompt that were read from the
	// provider's cache, and put there.
	Cached       int `json:"cached_tokens,omitzero"`
	CacheWritten int `json:"cache_write_tokens,omitzero"`
	// Estimated says that the provider did not count them all, so satchel did.
	Estimated bool `json:"estimated,omitzero"`
}

// Add counts more in.
func (u *Usage) Add(more Usage) {
	u.Prompt, u.Completion = u.Prompt+more.Prompt, u.Completion+more.Completion
	u.Cached, u.CacheWritten = u.Cached+more.Cached, u.CacheWritten+more.CacheWritten
	u.Estimated = u.Estimated || more.Estimated
}

// Stream asks the model for one reply, and calls text with each piece as it
// comes. If it fails before any text, and a second try could help, it makes one.
func (m *Model) Stream(ctx context.Context, r Request, text func(string)) (Reply, error) {
	scope := m.scope(r)
	r.scope = scope
	reply, err := m.try(ctx, r, text)
	if f, ok := errors.AsType[*failure](err); ok && reply.Text == "" && (f.staleReasoning || f.wait > 0 && f.wait <= maxRetryAfter) {
		m.Log.Warn("model.retried", "model", m.Name, "wait_ms", f.wait.Milliseconds(), "error", err)
		if f.staleReasoning {
			r.scope = ""
		}
		select {
		case <-time.After(f.wait):
			spent := reply.Usage
			reply, err = m.try(ctx, r, text)
			reply.Usage.Add(spent)
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	reply.Scope = scope
	return reply, err
}

// mostTokens caps a reported count, so that none, however wrong, can turn the day's total back.
const mostTokens = 1 << 30

// try makes one request. Tokens that were spent and not reported, as in a reply
// that was cut short, are estimated, so that the daily limit holds.
func (m *Model) try(ctx context.Context, r Request, text func(string)) (Reply, error) {
	reply, err := m.Adapter.Stream(ctx, m, r, text)
	u, written := &reply.Usage, len(reply.Text)
	for _, c := range reply.Calls {
		written += len(c.Name) + len(c.Arguments)
	}
	if u.Prompt <= 0 && (err == nil || written > 0) {
		u.Prompt, u.Estimated = r.Tokens(), true
	}
	if written > 0 && (u.Completion <= 0 || err != nil && u.Completion <= 1) { // a stream may open with a count of 1
		u.Completion, u.Estimated = Tokens(written), true
	}
	u.Prompt, u.Completion = min(max(u.Prompt, 0), mostTokens), min(max(u.Completion, 0), mostTokens)
	u.Cached = min(max(u.Cached, 0), u.Prompt)
	u.CacheWritten = min(max(u.CacheWritten, 0), u.Prompt-u.Cached)
	return reply, err
}

// Wrote reports whether a message is from this model at this provider. A
// profile's name does not say: it can be given to another.
func (m *Model) Wrote(message *Message) bool {
	return strings.HasPrefix(message.ProviderScope, m.identity())
}

func (m *Model) identity() string { return digest(m.API, strings.TrimSuffix(m.URL, "/"), m.Model) }

// scope names where the reasoning of a reply to r is valid.
func (m *Model) scope(r Request) string {
	if !m.Adapter.SignsPrefix || len(r.Messages) == 0 {
		return m.identity()
	}
	prefix := []string{r.System, r.Messages[0].ID} // later messages are only ever added
	for _, t := range r.Tools {
		prefix = append(prefix, t.Name, t.Description, string(t.Parameters))
	}
	return m.identity() + "-" + digest(prefix...)
}

func digest(fields ...string) string {
	h := sha256.New()
	for _, field := range fields {
		_, _ = io.WriteString(h, field+"\x00") // a hash does not fail
	}
	return hex.EncodeToString(h.Sum(nil)[:8])
}

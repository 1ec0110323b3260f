package openai

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
)

type chunk struct {
	Choices []struct {
		Delta struct {
			Content   string      `json:"content"`
			Refusal   string      `json:"refusal"`
			ToolCalls []callDelta `json:"tool_calls"`
			reasoning
		} `json:"delta"`
		FinishReason string `json:"finish_reason"`
	} `json:"choices"`
	Usage *event.Usage   `json:"usage"`
	Error jsontext.Value `json:"error"`
}

type callDelta struct {
	Index    int    `json:"index"`
	ID       string `json:"id"`
	Function struct {
		Name string `json:"name"`
		// Arguments is a piece of a string, or from some servers a whole object.
		Arguments jsontext.Value `json:"arguments"`
	} `json:"function"`
	Extra jsontext.Value `json:"extra_content"`
}

type call struct {
	id, name  string
	arguments []byte
	extra     jsontext.Value
}

// reply gathers a stream.
type reply struct {
	text, thought strings.Builder
	data          providerData
	calls         []*call
	byIndex       map[int]*call
	finish        string
	usage         event.Usage
	ended         bool
}

func present(v jsontext.Value) bool { return len(v) > 0 && v.Kind() != 'n' }

func stream(ctx context.Context, m *model.Model, r model.Request, text func(string)) (model.Reply, error) {
	body, err := encode(m, r)
	if err != nil {
		return model.Reply{}, err
	}
	var got reply
	err = m.Events(ctx, "/chat/completions", nil, body, func(name, data string) error {
		if data = strings.TrimSpace(data); data == "[DONE]" || data == "" {
			got.ended = got.ended || data != ""
			return nil
		}
		var c chunk
		if err := json.Unmarshal([]byte(data), &c, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)); err != nil {
			return m.Broken(err)
		}
		if present(c.Error) || name == "error" {
			return m.Refusal(0, []byte(data))
		}
		got.add(&c, text)
		return nil
	})
	switch {
	case err != nil:
	case got.finish == "" && !got.ended:
		err = m.Broken(errors.New("the stream ended early"))
	case got.finish == "error" || got.finish == "content_filter":
		err = problem.New(problem.Provider, "the provider stopped the reply of the model %q (%s); reword your message or try again", m.Name, got.finish)
	}
	if err != nil {
		return model.Reply{Text: got.text.String(), Usage: got.usage}, err
	}
	return got.whole()
}

func (r *reply) add(c *chunk, text func(string)) {
	if c.Usage != nil {
		r.usage = *c.Usage
	}
	if len(c.Choices) == 0 {
		return
	}
	delta := &c.Choices[0].Delta
	r.finish = cmp.Or(c.Choices[0].FinishReason, r.finish)
	if piece := delta.Content + delta.Refusal; piece != "" {
		r.text.WriteString(piece)
		text(piece)
	}
	r.thought.WriteString(delta.reasoning.Content)
	for _, detail := range delta.Details {
		r.addDetail(detail)
	}
	if present(delta.Extra) {
		r.data.Extra = delta.Extra
	}
	for _, d := range delta.ToolCalls {
		r.addCall(d)
	}
}

// addCall does not trust index alone: some servers give every call index 0, or
// none. A new ID, or a name after complete arguments, starts another call.
func (r *reply) addCall(d callDelta) {
	c := r.byIndex[d.Index]
	if i := slices.IndexFunc(r.calls, func(c *call) bool { return c.id == d.ID }); d.ID != "" && i >= 0 && c != nil && c.id != d.ID {
		c = r.calls[i]
	}
	piece := ""
	if present(d.Function.Arguments) {
		piece = tool.Text(d.Function.Arguments)
	}
	renamed := c != nil && d.Function.Name != "" && c.name != "" && (c.name != d.Function.Name || piece != "" || d.ID == "") && jsontext.Value(c.arguments).IsValid()
	if c == nil || renamed || d.ID != "" && c.id != "" && d.ID != c.id && d.Function.Name != "" {
		c = new(call)
		r.calls = append(r.calls, c)
	}
	if r.byIndex == nil {
		r.byIndex = map[int]*call{}
	}
	r.byIndex[d.Index] = c
	c.id, c.name = cmp.Or(c.id, d.ID), cmp.Or(c.name, d.Function.Name)
	c.arguments = append(c.arguments, piece...)
	if present(d.Extra) {
		c.extra = d.Extra
	}
}

// addDetail joins the pieces of a block of reasoning, whose signature covers its whole text.
func (r *reply) addDetail(piece map[string]jsontext.Value) {
	if n := len(r.data.Details); n > 0 {
		last := r.data.Details[n-1]
		field := strings.TrimPrefix(tool.Text(piece["type"]), "reasoning.")
		if (field == "text" || field == "summary") && string(last["type"]) == string(piece["type"]) && string(last["index"]) == string(piece["index"]) {
			maps.DeleteFunc(piece, func(_ string, v jsontext.Value) bool { return !present(v) || string(v) == `""` })
			if start, more := last[field], piece[field]; start.Kind() == '"' && more.Kind() == '"' {
				piece[field] = append(start[:len(start)-1], more[1:]...)
			}
			maps.Copy(last, piece)
			return
		}
	}
	if piece != nil {
		r.data.Details = append(r.data.Details, piece)
	}
}

func (r *reply) whole() (out model.Reply, err error) {
	out = model.Reply{Text: r.text.String(), FinishReason: model.Stop, Usage: r.usage}
	for _, c := range r.calls {
		out.Calls = append(out.Calls, model.Call{ID: c.id, Name: c.name, Arguments: string(c.arguments)})
		out.FinishReason = model.ToolCalls // some servers say "stop"
	}
	if r.finish == "length" {
		out.FinishReason = model.MaxTokens
	}
	if slices.ContainsFunc(r.calls, func(c *call) bool { return c.extra != nil }) {
		for _, c := range r.calls {
			r.data.Calls = append(r.data.Calls, c.extra)
		}
	}
	if len(r.calls) > 0 { // providers want plain reasoning back only beside calls, and some refuse it elsewhere
		r.data.Content = r.thought.String()
	}
	if r.data.Content != "" || r.data.Details != nil || r.data.Extra != nil || r.data.Calls != nil {
		out.ProviderData, err = json.Marshal(&r.data, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	}
	return out, err
}

package openai

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/model"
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
	Usage *struct {
		event.Usage
		Details struct {
			Cached  int `json:"cached_tokens"`
			Written int `json:"cache_write_tokens"`
		} `json:"prompt_tokens_details"`
	} `json:"usage"`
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
	// closed says that the arguments end as an object does. Reading them all for each piece would take time with their square.
	closed bool
}

// reply gathers a stream.
type reply struct {
	text, content, plain strings.Builder
	data                 providerData
	calls                []*call
	byIndex              map[int]*call
	finish               string
	usage                model.Usage
}

func stream(ctx context.Context, m *model.Model, r model.Request, text func(string)) (model.Reply, error) {
	body, err := encode(m, r)
	if err != nil {
		return model.Reply{}, err
	}
	var got reply
	done, err := model.Events(ctx, m, "/chat/completions", body, func(c *chunk) error {
		if got.add(c, text); model.Present(c.Error) {
			return m.Failed(c.Error)
		}
		if len(got.calls) > model.MaxPieces {
			return m.Broken(model.ErrTooManyPieces)
		}
		return nil
	})
	switch {
	case err != nil:
	case got.finish == "" && !done:
		err = m.Broken(model.ErrEndedEarly)
	case got.finish == "error" || got.finish == "abort":
		err = m.Failed([]byte("its finish reason was " + got.finish))
	case got.finish == "content_filter":
		err = m.Stopped(got.finish)
	}
	if err != nil {
		return model.Reply{Text: got.text.String(), Usage: got.usage}, err
	}
	return got.whole()
}

func (r *reply) add(c *chunk, text func(string)) {
	if c.Usage != nil {
		r.usage = model.Usage{Usage: c.Usage.Usage, Cached: c.Usage.Details.Cached, CacheWritten: c.Usage.Details.Written}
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
	r.content.WriteString(delta.reasoning.Content)
	r.plain.WriteString(delta.Plain)
	for _, detail := range delta.Details {
		r.addDetail(detail)
	}
	if model.Present(delta.Extra) {
		r.data.Extra = delta.Extra
	}
	for _, d := range delta.ToolCalls[:min(len(delta.ToolCalls), model.MaxPieces+1)] {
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
	if model.Present(d.Function.Arguments) {
		piece = tool.Text(d.Function.Arguments)
	}
	renamed := c != nil && d.Function.Name != "" && c.name != "" && (c.name != d.Function.Name || piece != "" || d.ID == "") && c.closed && jsontext.Value(c.arguments).IsValid()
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
	if said := strings.TrimSpace(piece); said != "" {
		c.closed = strings.HasSuffix(said, "}")
	}
	if model.Present(d.Extra) {
		c.extra = d.Extra
	}
}

// addDetail joins the pieces of a block of reasoning, whose signature covers its whole text.
func (r *reply) addDetail(piece map[string]jsontext.Value) {
	if n := len(r.data.Details); n > 0 {
		last := r.data.Details[n-1]
		field := strings.TrimPrefix(tool.Text(piece["type"]), "reasoning.")
		if (field == "text" || field == "summary") && string(last["type"]) == string(piece["type"]) && string(last["index"]) == string(piece["index"]) {
			maps.DeleteFunc(piece, func(_ string, v jsontext.Value) bool { return !model.Present(v) || string(v) == `""` })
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
		if r.data.Content = r.content.String(); r.data.Details == nil { // the details hold the same text
			r.data.Plain = r.plain.String()
		}
	}
	if r.data.Content+r.data.Plain != "" || r.data.Details != nil || r.data.Extra != nil || r.data.Calls != nil {
		out.ProviderData, err = model.Marshal(&r.data)
	}
	return out, err
}

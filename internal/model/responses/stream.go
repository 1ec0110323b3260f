package responses

import (
	"context"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/tool"
)

type event struct {
	Type     string         `json:"type"`
	Delta    jsontext.Value `json:"delta"`
	Item     output         `json:"item"`
	Response response       `json:"response"`
	// An error has Code and Message, or from some servers Error.
	Code    jsontext.Value `json:"code"`
	Message jsontext.Value `json:"message"`
	Error   jsontext.Value `json:"error"`
}

type response struct {
	Output     []output       `json:"output"`
	Error      jsontext.Value `json:"error"`
	Incomplete struct {
		Reason string `json:"reason"`
	} `json:"incomplete_details"`
	Usage struct {
		Input   int `json:"input_tokens"`
		Output  int `json:"output_tokens"`
		Details struct {
			Cached  int `json:"cached_tokens"`
			Written int `json:"cache_write_tokens"`
		} `json:"input_tokens_details"`
	} `json:"usage"`
}

// output is an item of a reply. Of reasoning, it holds just what goes back.
type output struct {
	Type    string `json:"type"`
	ID      string `json:"id,omitzero"`
	Content []struct {
		Type    string `json:"type"`
		Text    string `json:"text"`
		Refusal string `json:"refusal,omitzero"`
	} `json:"content,omitempty"`
	Phase string `json:"phase,omitzero"`

	Summary   []jsontext.Value `json:"summary"`
	Encrypted string           `json:"encrypted_content,omitzero"`

	CallID    string `json:"call_id,omitzero"`
	Name      string `json:"name,omitzero"`
	Arguments string `json:"arguments,omitzero"`
}

// stream shows text as it comes, and builds the reply from whole items.
func stream(ctx context.Context, m *model.Model, r model.Request, text func(string)) (model.Reply, error) {
	body, err := encode(m, r)
	if err != nil {
		return model.Reply{}, err
	}
	var (
		shown strings.Builder
		items []output
		end   *response
	)
	_, err = model.Events(ctx, m, "/responses", body, func(e *event) error {
		switch e.Type {
		case "response.output_text.delta", "response.refusal.delta":
			if piece := tool.Text(e.Delta); e.Delta.Kind() == '"' && piece != "" {
				shown.WriteString(piece)
				text(piece)
			}
		case "response.output_item.done":
			items = append(items, e.Item)
		case "response.completed", "response.incomplete":
			if end = &e.Response; len(end.Output) >= len(items) { // some servers send only one of the two
				items = end.Output
			}
		case "response.failed":
			end = &e.Response
			return m.Failed(end.Error)
		case "error":
			if !model.Present(e.Error) {
				e.Error, _ = model.Marshal(map[string]string{"code": tool.Text(e.Code), "message": tool.Text(e.Message)}) // strings always can be
			}
		}
		if model.Present(e.Error) {
			return m.Failed(e.Error)
		}
		if len(items) > model.MaxPieces {
			return m.Broken(model.ErrTooManyPieces)
		}
		return nil
	})
	var reply model.Reply
	switch {
	case err != nil:
	case end == nil:
		err = m.Broken(model.ErrEndedEarly)
	case end.Incomplete.Reason == "content_filter":
		err = m.Stopped(end.Incomplete.Reason)
	default:
		reply, err = gather(items, end.Incomplete.Reason != "")
	}
	if rest, ok := strings.CutPrefix(reply.Text, shown.String()); !ok {
		reply.Text = shown.String() // what is saved is what the owner saw
	} else if rest != "" {
		text(rest)
	}
	if end != nil {
		reply.Usage = model.Usage{Cached: end.Usage.Details.Cached, CacheWritten: end.Usage.Details.Written}
		reply.Usage.Prompt, reply.Usage.Completion = end.Usage.Input, end.Usage.Output
	}
	return reply, err
}

func gather(items []output, cut bool) (reply model.Reply, err error) {
	var pieces []model.Piece
	reasoned := false
	for _, o := range items {
		p := model.Piece{Phase: o.Phase}
		if reasoned {
			p.ID = o.ID
		}
		switch o.Type {
		case "reasoning":
			// With nothing stored at the provider, an ID alone would be refused.
			if reasoned = o.Encrypted != "" || len(o.Content) > 0; reasoned {
				if p.Reasoning, err = model.Marshal(o); err != nil {
					return reply, err
				}
			}
		case "message":
			var text strings.Builder
			for _, c := range o.Content {
				text.WriteString(c.Text + c.Refusal)
			}
			p.Text = text.String()
		case "function_call":
			p.IsCall, p.Call = true, model.Call{ID: o.CallID, Name: o.Name, Arguments: o.Arguments}
		}
		pieces = append(pieces, p)
	}
	return model.Gather(pieces, cut)
}

package anthropic

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/model"
)

type event struct {
	Type    string `json:"type"`
	Index   int    `json:"index"`
	Message struct {
		Usage usage `json:"usage"`
	} `json:"message"`
	Block content        `json:"content_block"`
	Delta content        `json:"delta"`
	Usage usage          `json:"usage"`
	Error jsontext.Value `json:"error"`
}

// content is the start of a block, or more of it, or the end of the message.
type content struct {
	Type        string         `json:"type"`
	Text        string         `json:"text"`
	Thinking    string         `json:"thinking"`
	Signature   string         `json:"signature"`
	Data        string         `json:"data"`
	ID          string         `json:"id"`
	Name        string         `json:"name"`
	Input       jsontext.Value `json:"input"`
	PartialJSON string         `json:"partial_json"`
	StopReason  string         `json:"stop_reason"`
	StopDetails struct {
		Explanation string `json:"explanation"`
	} `json:"stop_details"`
}

// usage counts are totals so far. Input leaves out the two that follow it.
type usage struct {
	Input   int `json:"input_tokens"`
	Cached  int `json:"cache_read_input_tokens"`
	Written int `json:"cache_creation_input_tokens"`
	Output  int `json:"output_tokens"`
}

func (u *usage) update(n usage) {
	*u = usage{cmp.Or(n.Input, u.Input), cmp.Or(n.Cached, u.Cached), cmp.Or(n.Written, u.Written), cmp.Or(n.Output, u.Output)}
}

// growing is a block under way. body is its text, its thinking or its input.
type growing struct {
	start           content
	body, signature strings.Builder
}

func (b *growing) add(c content, text func(string)) {
	b.body.WriteString(c.Text + c.Thinking + c.PartialJSON)
	b.signature.WriteString(c.Signature)
	if b.start.Type == "text" && c.Text != "" {
		text(c.Text)
	}
}

func (b *growing) piece() (p model.Piece, err error) {
	switch b.start.Type {
	case "text":
		p.Text = b.body.String()
	case "tool_use":
		p.IsCall, p.Call = true, model.Call{ID: b.start.ID, Name: b.start.Name, Arguments: b.body.String()}
		if p.Call.Arguments == "" && len(b.start.Input) > len("{}") { // some compatible servers send it whole
			p.Call.Arguments = string(b.start.Input)
		}
	case "thinking":
		p.Reasoning, err = model.Marshal(map[string]string{"type": "thinking", "thinking": b.body.String(), "signature": b.signature.String()})
	case "redacted_thinking":
		p.Reasoning, err = model.Marshal(map[string]string{"type": "redacted_thinking", "data": b.start.Data})
	}
	return p, err
}

func stream(ctx context.Context, m *model.Model, r model.Request, text func(string)) (model.Reply, error) {
	body, err := encode(m, r)
	if err != nil {
		return model.Reply{}, err
	}
	var (
		blocks  []*growing
		byIndex = map[int]*growing{}
		used    usage
		end     content
	)
	_, err = model.Events(ctx, m, "/messages", body, func(e *event) error {
		switch e.Type { // the API may add others at any time
		case "message_start":
			used.update(e.Message.Usage)
		case "content_block_start":
			b := &growing{start: e.Block}
			if blocks, byIndex[e.Index] = append(blocks, b), b; len(blocks) > model.MaxPieces {
				return m.Broken(model.ErrTooManyPieces)
			}
			b.add(e.Block, text)
		case "content_block_delta":
			if byIndex[e.Index] == nil {
				return m.Broken(errors.New("it went on with a block that it had not begun"))
			}
			byIndex[e.Index].add(e.Delta, text)
		case "message_delta":
			if used.update(e.Usage); e.Delta.StopReason != "" {
				end = e.Delta
			}
		case "error":
			return m.Failed(e.Error)
		}
		return nil
	})
	switch {
	case err != nil:
	case end.StopReason == "":
		err = m.Broken(model.ErrEndedEarly)
	case end.StopReason == "refusal":
		err = m.Stopped(cmp.Or(end.StopDetails.Explanation, end.StopReason))
	}
	pieces := make([]model.Piece, len(blocks))
	for i, b := range blocks {
		var e error
		pieces[i], e = b.piece()
		err = cmp.Or(err, e)
	}
	reply, e := model.Gather(pieces, end.StopReason == "max_tokens" || end.StopReason == "model_context_window_exceeded")
	if err = cmp.Or(err, e); err != nil {
		reply = model.Reply{Text: reply.Text}
	}
	reply.Usage = model.Usage{Cached: used.Cached, CacheWritten: used.Written}
	reply.Usage.Prompt, reply.Usage.Completion = used.Input+used.Cached+used.Written, used.Output
	return reply, err
}

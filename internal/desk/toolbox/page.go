package toolbox

import (
	"context"
	"path"
	"strings"

	"github.com/satchel/satchel/internal/desk/definition"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/source/web"
	"github.com/satchel/satchel/internal/tool"
)

// maxAnswer is how much of a page or a table one call returns. With JSON's escapes, it still fits what a model is shown.
const maxAnswer = tool.MaxShown / 2

type paging struct {
	Offset int `json:"offset"`
}

type pagePart struct {
	Text string `json:"text"`
	Next int    `json:"next_offset,omitzero"`
}

func (b *Toolbox) page(at definition.At, t *tool.Tool, declared *definition.Tool) error {
	d := b.config.Definition
	source := &file[string]{definition: d, name: declared.Page, read: func() (string, error) {
		if kind := strings.ToLower(path.Ext(declared.Page)); kind != ".html" && kind != ".htm" {
			return d.Text(declared.Page, definition.MaxText)
		}
		data, err := d.Read(declared.Page, definition.MaxText)
		if err != nil {
			return "", err
		}
		return web.Saved(data)
	}}
	if _, err := source.get(); err != nil {
		return d.Errorf(at.In("page"), "%v", err)
	}
	t.Effect, t.Run = tool.Read, tool.Typed(func(_ context.Context, call tool.Call, args paging) (tool.Result, error) {
		text, err := source.get()
		if err != nil {
			return tool.Result{}, err
		}
		start := len(plain.Start(text, args.Offset))
		part := pagePart{Text: plain.Start(text[start:], roomFor(call))}
		if end := start + len(part.Text); end < len(text) {
			part.Next = end
		}
		return tool.Of(part)
	})
	return nil
}

// roomFor is less than maxAnswer for a small model.
func roomFor(call tool.Call) int {
	if call.Room == 0 {
		return maxAnswer
	}
	return min(call.Room/2, maxAnswer)
}

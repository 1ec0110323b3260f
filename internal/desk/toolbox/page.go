package toolbox

import (
	"context"
	"fmt"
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
	source := &file[string]{definition: d, name: declared.Page, read: func() (string, error) { return readPage(d, declared.Page) }}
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

// readPage refuses an empty one, from which an agent would conclude that there is no such policy.
func readPage(d *definition.Definition, name string) (text string, err error) {
	var body string
	if kind := strings.ToLower(path.Ext(name)); kind == ".html" || kind == ".htm" {
		var data []byte
		if data, err = d.Read(name, definition.MaxText); err == nil {
			text, err = web.Saved(data)
		}
		_, body, _ = strings.Cut(text, "\n") // the first line is for its title
	} else {
		text, err = d.Text(name, definition.MaxText)
		body = text
	}
	if err == nil && strings.TrimSpace(body) == "" {
		return "", fmt.Errorf("%s has no text; if a script draws the page, copy its words into a text file", name)
	}
	return text, err
}

// roomFor is less than maxAnswer for a small model.
func roomFor(call tool.Call) int {
	if call.Room == 0 {
		return maxAnswer
	}
	return min(call.Room/2, maxAnswer)
}

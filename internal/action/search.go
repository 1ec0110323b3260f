package action

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/tool"
)

// searchTool lets a model find the tools that were not sent to it.
func (a *Actions) searchTool() *tool.Tool {
	type arguments struct {
		Query string `json:"query"`
	}
	return &tool.Tool{
		Name:        "tool_search",
		Description: "Find more tools by keywords, such as reminders, file history, permissions or a company's API. You can then call them.",
		Parameters:  jsontext.Value(`{"type":"object","properties":{"query":{"type":"string"}},"required":["query"]}`),
		Effect:      tool.Read,
		Core:        true,
		Needs:       tool.NeedsNothing,
		Run: tool.Typed(func(ctx context.Context, call tool.Call, args arguments) (tool.Result, error) {
			found, unavailable := a.search(ctx, call, args.Query)
			var result tool.Result
			var lines []string
			room := cmp.Or(call.ToolRoom, math.MaxInt)
			for _, t := range found {
				line := t.Name + ": " + plain.Brief(t.Description, 200)
				switch {
				case t.Size() <= room:
					result.Reveals, room = append(result.Reveals, t.Name), room-t.Size()
				case t.Size() <= call.ToolRoom:
					line += " [Not loaded, for lack of room. Search for its name to load it.]"
				default:
					line += " [Not loaded: it needs a model with a larger context.]"
				}
				lines = append(lines, line)
			}
			slices.Reverse(result.Reveals) // the best is then the newest, and the last to be left out
			if len(lines) == 0 {
				lines = []string{"No tool matches. Try other words. If the owner wants something of a company that has no tools here, say so, and offer to draft a message for them to send."}
			}
			for _, source := range unavailable {
				lines = append(lines, "The tools of "+source+" are unavailable right now.")
			}
			result.Value = tool.Quote(strings.Join(lines, "\n"))
			return result, nil
		}),
	}
}

// search returns the best matches that a call's work may use.
func (a *Actions) search(ctx context.Context, call tool.Call, query string) (found []*tool.Tool, unavailable []string) {
	actor := a.config.Auth.View(call.ActorID, call.Callers...)
	var all []*tool.Tool
	for _, source := range a.all() {
		tools, err := source.Tools(ctx)
		if all = append(all, tools...); err != nil && mayHearOf(actor, call.Callers, source) {
			unavailable = append(unavailable, source.ID)
		}
	}
	scores := score(all, query)
	slices.SortStableFunc(all, func(a, b *tool.Tool) int {
		return cmp.Or(cmp.Compare(scores[b], scores[a]), cmp.Compare(len(a.Name), len(b.Name)))
	})
	for _, t := range all {
		if scores[t] > 0 && !t.Hidden && len(found) < maxFound && permitted(actor, t) {
			found = append(found, t)
		}
	}
	return found, unavailable
}

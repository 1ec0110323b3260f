package loop

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/tool"
)

// lookahead is how far after its opening a call that is written as text names its tool.
const lookahead = 200

// gate passes a reply's text on as it comes, but holds back what may be a tool
// call written as text, as local models write one when their server fails to
// parse it. Such text is neither run nor shown.
type gate struct {
	show  func(string)
	tools []*tool.Tool

	text  strings.Builder
	shown int
	// tagged and named say that what is held opens with a tag, and names a tool.
	tagged, named bool
}

func (g *gate) write(piece string) {
	g.text.WriteString(piece)
	text, at := g.text.String(), g.shown
	for !g.named && at < len(text) && !g.holds(text, at) {
		at++
	}
	g.release(at)
}

// holds reports whether a call may start at a place, as far as can be told yet.
func (g *gate) holds(text string, at int) bool {
	if c := text[at]; c != '<' && c != '[' && c != '{' && c != '`' {
		return false
	}
	rest := text[at:min(at+lookahead, len(text))]
	opens := func(openings ...string) bool {
		return slices.ContainsFunc(openings, func(o string) bool { return strings.HasPrefix(rest, o) || strings.HasPrefix(o, rest) })
	}
	quoted, lineStart := at > 0 && text[at-1] == '`', at == 0 || text[at-1] == '\n'
	g.tagged = !quoted && opens("<tool_call", "<function", "<invoke", "<|tool", "<|python_tag|>", "[TOOL_CALLS]", "```tool")
	if !g.tagged && (!lineStart || !opens("{", "[{", "[\n", "```json", "```\n{")) {
		return false
	}
	g.named = slices.ContainsFunc(g.tools, func(t *tool.Tool) bool { return strings.Contains(rest, t.Name) })
	return g.named || len(rest) < lookahead
}

func (g *gate) release(to int) {
	if to > g.shown {
		g.show(g.text.String()[g.shown:to])
		g.shown = to
	}
}

// isCall reports whether what is held is a call, once the reply has ended.
// JSON with no arguments is data, and JSON that prose follows is an example.
func (g *gate) isCall() bool {
	held := strings.TrimRight(g.text.String()[g.shown:], " \r\n`")
	hasArguments := slices.ContainsFunc([]string{`"arguments"`, `"parameters"`, `"args"`, `"input"`}, func(key string) bool { return strings.Contains(held, key) })
	endsReply := strings.HasSuffix(held, "}") || strings.HasSuffix(held, "]") || strings.Count(held, "{") > strings.Count(held, "}")
	return g.named && (g.tagged || hasArguments && endsReply)
}

// flush shows what is held.
func (g *gate) flush() { g.release(g.text.Len()) }

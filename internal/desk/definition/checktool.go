package definition

import (
	"cmp"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/tool"
)

const (
	maxSeconds = 600
	maxMinutes = 7 * 24 * 60
)

// Paging is the parameter by which a caller reads on in a long page or table.
const Paging = "offset"

// ValidName reports whether a name suits a tool, a backend or a parameter: it goes into URLs, and to models.
func ValidName(name string) bool {
	return name != "" && len(name) <= 40 && strings.Trim(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == ""
}

func (c *checker) checkName(at At, name string) {
	c.need(ValidName(name), at, "%q cannot be a name here; use up to 40 letters, digits and _", name)
}

func count(conditions ...bool) int {
	return len(slices.DeleteFunc(conditions, func(holds bool) bool { return !holds }))
}

func (c *checker) checkFile(at At, name string) {
	if name != "" {
		_, err := c.Path(name)
		c.need(err == nil, at, "%v", err)
	}
}

func (c *checker) checkAccess(at At, a Access, isProgram bool) {
	c.need(isProgram || !a.Network && a.Env == nil && a.Seconds == 0, at, "network, env and timeout_seconds go with a script or a command")
	c.need(a.Seconds <= maxSeconds, at.In("timeout_seconds"), "timeout_seconds is at most %d", maxSeconds)
	for i, name := range a.Env {
		c.checkVariable(at.In("env", i), name)
	}
}

func (c *checker) checkBackend(at At, name string, b *Backend) {
	if b == nil || b.Server == nil {
		c.checkName(at, name)
	}
	if !c.need(b != nil && count(len(b.Command) > 0, b.MCP != "", b.OpenAPI != "") == 1, at, "the backend %s needs exactly one of command, mcp and openapi", name) {
		return
	}
	c.checkAccess(at, b.Access, len(b.Command) > 0)
	c.checkFile(at.In("openapi"), b.OpenAPI)
	c.checkVariable(at.In("key_env"), b.KeyEnv)
	c.need(b.KeyEnv == "" || len(b.Command) == 0, at.In("key_env"), "a command gets its secrets through env")
	c.need(b.URL == "" || b.OpenAPI != "", at.In("url"), "url goes with openapi")
	if b.OpenAPI != "" {
		c.checkAddress(at.In("url"), b.URL)
	} else if b.MCP != "" {
		c.checkAddress(at.In("mcp"), b.MCP)
	}
}

func (c *checker) checkTool(at At, name string, t *Tool) {
	c.checkName(at, name)
	c.need(name != HandOff && (len(c.Parts.Skills) == 0 || name != agent.LoadTool && name != agent.SearchTool), at, "%s is the name of satchel's own tool; choose another", name)
	if !c.need(t != nil && count(t.Page != "", t.Table != "", t.Script != "", t.Backend != "", t.Request) == 1, at, "the tool %s needs exactly one of page, table, script, backend and request", name) {
		return
	}
	c.need(strings.TrimSpace(t.Description) != "", at, "the tool %s needs a description, by which agents choose it", name)
	c.checkFile(at.In("page"), t.Page)
	c.checkFile(at.In("table"), t.Table)
	c.checkFile(at.In("script"), t.Script)
	c.checkAccess(at, t.Access, t.Script != "")
	c.need(t.Columns == nil || t.Table != "", at.In("columns"), "columns goes with table")
	c.need(!c.blank(at.In("columns")), at.In("columns"), "columns names none; list those that customers may see, or take the line out to show all")
	c.need(t.Backend == "" || c.Backends[t.Backend] != nil, at.In("backend"), "%v", c.noBackend(t.Backend))
	c.need((t.Backend == "") == (t.Call == ""), at.In("call"), "backend and call go together: call is the backend's tool, or its operationId")
	if c.need(t.Effect == "" || t.Script != "" || t.Backend != "", at.In("effect"), "effect goes with a script or a backend") {
		c.need(t.Effect == "" || t.Effect == string(tool.Read) || t.Effect == string(tool.Send), at.In("effect"), "effect is read or send")
	}
	c.checkAudience(at, name, t)
	c.need(t.Page == "" || t.Parameters == nil, at.In("parameters"), "a page takes no parameters")
	for _, parameter := range Names(t.Parameters) {
		c.checkParameter(at.In("parameters", parameter), parameter, t)
	}
}

// checkAudience leaves no way to show one customer's data to another by forgetting a line.
func (c *checker) checkAudience(at At, name string, t *Tool) {
	if !c.need((t.Scope != "") != t.Public, at, "the tool %s needs either scope:, for signed-in customers, or public: true, for anyone", name) {
		return
	}
	// They also tell its header from a title or a row, which with a scope the account does.
	c.need(!t.Public || t.Table == "" || t.Columns != nil, at, "the tool %s needs columns:, the list of those that anyone may see", name)
	c.need(t.Public || c.Scopes[t.Scope] != nil, at.In("scope"), "there is no scope %q; declare it under scopes", t.Scope)
	if t.Public || t.Table == "" && t.Backend == "" {
		c.need(t.Account == "", at.In("account"), "account goes with a table or a backend that has a scope")
	} else {
		c.need(t.Account != "", at, "the tool %s needs account:, the column or argument that holds the customer's ID, so that each sees only their own", name)
	}
}

func (c *checker) checkParameter(at At, name string, t *Tool) {
	p := t.Parameters[name]
	c.checkName(at, name)
	c.need(!strings.EqualFold(name, t.Account), at, "%s is the account, which comes from the sign-in; no caller may give it", name)
	if !c.need(p != nil && strings.TrimSpace(p.Description) != "", at, "the parameter %s needs a description", name) {
		return
	}
	isText := p.Type == "" || p.Type == "string"
	c.need(isText || slices.Contains([]string{"integer", "number", "boolean"}, p.Type), at.In("type"), "type is string, integer, number or boolean")
	c.checkFilled(at, "choices")
	c.need(isText || p.Choices == nil, at.In("choices"), "choices go with a string")
	c.need(t.Table == "" || isText && name != Paging, at, "a table's parameters are strings that its columns must equal, and none is named %s", Paging)
}

func (c *checker) checkOperation(at At, i int, o *Operation) {
	if !c.need(o != nil && c.Tools[o.Tool] != nil, at.In("tool"), "an operation needs tool:, the name of one under tools") {
		return
	}
	t := c.Tools[o.Tool]
	_, first := c.Operation(o.Tool)
	c.need(first == i, at.In("tool"), "%s is an operation twice", o.Tool)
	c.checkFilled(at, "user_only", "lookup", "when")
	c.need(o.Minutes <= maxMinutes, at.In("expires_minutes"), "expires_minutes is at most %d, a week", maxMinutes)
	c.need(o.Lookup != "" || o.Terms == nil && o.When == nil, at, "terms and when name fields of what lookup: finds, and there is no lookup")
	if lookup := c.Tools[o.Lookup]; o.Lookup != "" && c.need(lookup != nil && lookup.Page == "", at.In("lookup"), "lookup must name a table, a script or a backend's tool under tools") {
		c.checkLookup(at.In("lookup"), t, lookup)
	}
	for j, name := range o.Terms {
		c.checkName(at.In("terms", j), name)
		c.need(t.Parameters[name] == nil && !strings.EqualFold(name, t.Account), at.In("terms", j), "%s is already a parameter, or the account; a term comes from one place", name)
	}
	c.checkSummary(at.In("summary"), o.Summary, slices.Concat(Names(t.Parameters), o.Terms))
}

func (c *checker) checkLookup(at At, t, lookup *Tool) {
	shared := 0
	for _, name := range Names(lookup.Parameters) {
		given, wanted := t.Parameters[name], lookup.Parameters[name]
		c.need(given == nil || wanted == nil || cmp.Or(given.Type, "string") == cmp.Or(wanted.Type, "string"), at,
			"%s has another type in the lookup, which would refuse it; give both the same, and for a table leave type out", name)
		if given != nil && !given.Optional {
			shared++
		} else if wanted != nil {
			c.need(wanted.Optional || lookup.Table != "", at, "the lookup needs %s, so the operation's tool must require a parameter of that name", name)
		}
	}
	c.need(shared > 0 || lookup.Table == "", at, "the lookup could not find one row: the operation's tool must require one of its parameters")
}

// checkSummary holds it to Operations, 3: a customer must be able to decide from it alone.
func (c *checker) checkSummary(at At, summary string, terms []string) {
	if !c.need(strings.TrimSpace(summary) != "", at, "an operation needs a summary, such as \"Return order {order_id}\"") {
		return
	}
	var used []string
	Fill(summary, func(name string) string {
		used = append(used, name)
		c.need(slices.Contains(terms, name), at, "the summary has {%s}, which is none of the terms: %s", name, strings.Join(terms, ", "))
		return ""
	})
	for _, name := range terms {
		c.need(slices.Contains(used, name), at, "the summary leaves out {%s}; the customer approves from it, so it must have every term", name)
	}
}

// Fill replaces each {name} in a summary. What it puts in is not read again.
func Fill(summary string, value func(name string) string) string {
	var b strings.Builder
	for {
		before, rest, _ := strings.Cut(summary, "{")
		name, after, closed := strings.Cut(rest, "}")
		if !closed {
			return b.String() + summary
		}
		b.WriteString(before + value(strings.TrimSpace(name)))
		summary = after
	}
}

// Package memory is the tools that read and change documents in the Memory.
package memory

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/search"
	"github.com/satchel/satchel/internal/tool"
)

const (
	maxListed   = 400
	maxVersions = 20
)

// arguments is those of every memory tool; each one's schema admits its own.
type arguments struct {
	Path       string `json:"path"`
	Content    string `json:"content"`
	Version    string `json:"version"`
	OldContent string `json:"old_content"`
	NewContent string `json:"new_content"`
	Offset     int    `json:"offset"`
	Limit      int    `json:"limit"`
	Recursive  bool   `json:"recursive"`
}

// request is a call whose path has been checked.
type request struct {
	arguments
	tool.Call
	at memory.Path
	// apart reports whether a path is kept from this work.
	apart func(name string) bool
}

func (r request) author() memory.Author {
	if r.at.Profile() { // after outside content, the owner has approved these very words
		return memory.Author{Actor: r.ActorID}
	}
	return memory.Author{Actor: r.ActorID, Origins: r.Origins}
}

// Elsewhere reports whether what has those origins was learned in a repository that a call's work is not in.
type Elsewhere func(tool.Call, memory.Origins) bool

// own reports whether a path is one that agents fill by themselves, and not one that the owner shares with them.
func own(name string) bool {
	parts := strings.Split(name, "/")
	return parts[0] == "conversations" || len(parts) > 3 && strings.HasPrefix(name, agent.WorkDir(parts[1])+"/")
}

// definer makes the tools that take a path.
type definer struct {
	memory    *memory.Memory
	elsewhere Elsewhere
}

// apart leaves folders open, since two repositories' notes may share one.
func (d definer) apart(call tool.Call, name string) bool {
	at, err := memory.ParsePath(name)
	if err != nil || !own(name) || !d.elsewhere(call, d.memory.NameOrigins(at)) {
		return false
	}
	info, err := os.Lstat(filepath.Join(d.memory.Dir, name))
	return err != nil || !info.IsDir()
}

// Source returns the memory tools.
func Source(m *memory.Memory, index *search.Index, elsewhere Elsewhere) tool.Source {
	define := definer{m, elsewhere}.define
	const text = `{"type":"string"}`
	tools := []*tool.Tool{
		define("read", "read", "Read a text file. A long one comes in pages: pass next_offset as offset.",
			`"offset":{"type":"integer","minimum":0}`, "", func(r request) (tool.Result, error) { return read(m, r) }),
		define("write", "write", "Create a text file. To replace one, give its current version.",
			`"content":`+text+`,"version":`+text, `,"content"`,
			changed(func(r request) (string, error) { return m.Write(r.at, r.Content, r.Version, r.author()) })),
		define("append", "write", "Add text to the end of a file, creating it if needed.",
			`"content":`+text, `,"content"`,
			changed(func(r request) (string, error) { return m.AppendText(r.at, r.Content, r.author()) })),
		define("edit", "write", "Replace the one occurrence of old_content in a file.",
			`"old_content":`+text+`,"new_content":`+text, `,"old_content","new_content"`, func(r request) (tool.Result, error) { return edit(m, r) }),
		define("list", "read", "List a directory.",
			`"recursive":{"type":"boolean"}`, "", func(r request) (tool.Result, error) { return list(m, r) }),
		define("delete", "delete", "Delete a file. It returns the version that memory_restore brings back.", "", "",
			changed(func(r request) (string, error) { return m.Delete(r.at, r.author()) })),
		define("history", "read", "List the earlier versions of a file, newest first, with who wrote each.",
			`"limit":{"type":"integer","minimum":1}`, "", func(r request) (tool.Result, error) { return history(m, r) }),
		define("restore", "write", "Undo changes: bring back an earlier version of a file, or a deleted file.",
			`"version":`+text, `,"version"`,
			changed(func(r request) (string, error) { return m.Restore(r.at, r.Version, r.author()) })),
	}
	for _, t := range tools[:5] {
		t.Core = true
	}
	return tool.Builtin("memory", append(tools, searchTool(index, elsewhere))...)
}

// define makes a tool that takes a path and the given properties, and needs an action on that path.
func (d definer) define(name, action, description, properties, required string, run func(request) (tool.Result, error)) *tool.Tool {
	if properties != "" {
		properties = "," + properties
	}
	effect := tool.Write
	if action == "read" {
		effect = tool.Read
	}
	// The top of the Memory cannot be listed; asked for it, list shows the places to start from.
	top := func(args arguments) bool { return name == "list" && path.Clean("/"+args.Path) == "/" }
	return &tool.Tool{
		Name: "memory_" + name, Description: description, Effect: effect,
		Parameters: jsontext.Value(`{"type":"object","properties":{"path":{"type":"string"}` + properties + `},"required":["path"` + required + `],"additionalProperties":false}`),
		Needs: func(raw jsontext.Value) (string, string, error) {
			var args arguments
			if err := json.Unmarshal(raw, &args); err != nil || top(args) {
				return "", "", err
			}
			at, err := d.memory.Find(args.Path)
			return resource(at.String()), action, err
		},
		Run: tool.Typed(func(_ context.Context, call tool.Call, args arguments) (tool.Result, error) {
			if top(args) {
				return places(call)
			}
			at, err := d.memory.Find(args.Path)
			if err != nil {
				return tool.Result{}, err
			}
			if _, isResult := memory.ResultOf(at.String()); foreign(at.String(), call) || isResult && action != "read" {
				return tool.Result{}, problem.New(problem.NotPermitted, "%s is a long tool result, which only its own conversation can read, and no tool can change", at)
			}
			apart := func(name string) bool { return d.apart(call, name) }
			if apart(at.String()) {
				return tool.Result{}, problem.New(problem.NotPermitted, "%s was written in work on another repository, and stays with it; use another name", at)
			}
			return run(request{arguments: args, Call: call, at: at, apart: apart})
		}),
	}
}

// foreign reports whether a path is another conversation's long result. It may
// repeat files that have since been purged or withheld.
func foreign(name string, call tool.Call) bool {
	conversationID, isResult := memory.ResultOf(name)
	return isResult && (conversationID == "" || conversationID != call.ConversationID)
}

func resource(name string) string { return "memory:/" + name }

type document struct {
	Path       string  `json:"path"`
	Version    string  `json:"version"`
	Content    *string `json:"content,omitzero"`
	NextOffset int     `json:"next_offset,omitzero"`
}

func changed(change func(request) (string, error)) func(request) (tool.Result, error) {
	return func(r request) (tool.Result, error) {
		version, err := change(r)
		if err != nil {
			return tool.Result{}, err
		}
		return tool.Of(document{Path: r.at.String(), Version: version})
	}
}

// edit counts as a read too, since whether it works tells what the file holds.
func edit(m *memory.Memory, r request) (tool.Result, error) {
	before, _ := m.Read(r.at) // Edit reports why it cannot be read
	result, err := changed(func(r request) (string, error) { return m.Edit(r.at, r.OldContent, r.NewContent, r.author()) })(r)
	result.Origins = before.Origins
	return result, err
}

func read(m *memory.Memory, r request) (tool.Result, error) {
	d, err := m.Read(r.at)
	if err != nil {
		return tool.Result{}, err
	}
	if r.Offset > len(d.Text) {
		return tool.Result{}, fmt.Errorf("%s has only %d bytes", r.at, len(d.Text))
	}
	start := len(plain.Start(d.Text, r.Offset))
	room := cmp.Or(r.Room, tool.MaxShown)
	for size := room * 3 / 4; ; size /= 2 { // the rest is for JSON's escapes
		out := document{Path: r.at.String(), Version: d.Version, Content: new(plain.Start(d.Text[start:], size))}
		if end := start + len(*out.Content); end < len(d.Text) {
			out.NextOffset = end
		}
		if result, err := tool.Of(out); err != nil || len(result.Value) <= room || size < 64 {
			result.Origins = d.Origins
			return result, err
		}
	}
}

type listing struct {
	Entries []memory.Entry `json:"entries"`
	// More says that there are entries past the limit.
	More bool `json:"more,omitzero"`
}

func places(call tool.Call) (tool.Result, error) {
	var out listing
	for _, dir := range []string{"files", agent.WorkDir(call.ActorName), agent.DefinitionDir(call.ActorName)} {
		if call.Allowed(resource(dir), "read") {
			out.Entries = append(out.Entries, memory.Entry{Path: dir + "/"})
		}
	}
	return tool.Of(out)
}

func list(m *memory.Memory, r request) (tool.Result, error) {
	entries, more, err := m.List(r.at, r.Recursive, maxListed, func(name string) bool {
		return !foreign(name, r.Call) && r.Allowed(resource(name), "read") && !r.apart(name)
	})
	if err != nil {
		return tool.Result{}, err
	}
	result, err := tool.Of(listing{Entries: entries, More: more})
	if len(entries) > 0 && !r.at.Definition() {
		result.Origins = memory.Origins{memory.OwnerOrigin} // names are private too
	}
	for _, entry := range entries {
		if at, err := memory.ParsePath(entry.Path); err == nil {
			result.Origins = result.Origins.With(m.NameOrigins(at)...)
		}
	}
	return result, err
}

func history(m *memory.Memory, r request) (tool.Result, error) {
	type entry struct {
		Version string         `json:"version,omitzero"`
		Change  memory.Change  `json:"change"`
		At      time.Time      `json:"at"`
		Actor   string         `json:"actor,omitzero"`
		Origins memory.Origins `json:"origins,omitempty"`
	}
	var out struct {
		Versions []entry         `json:"versions"`
		More     bool            `json:"more,omitzero"`
		Damage   []memory.Damage `json:"damage,omitempty"`
	}
	versions, damage, err := m.History(r.at)
	if err != nil {
		return tool.Result{}, err
	}
	limit := cmp.Or(r.Limit, maxVersions)
	out.More, out.Damage = len(versions) > limit, damage
	origins := memory.Origins{memory.OwnerOrigin}
	for _, v := range versions[:min(len(versions), limit)] {
		origins = origins.With(v.Origins...) // their names, such as a host's, are outside text
		out.Versions = append(out.Versions, entry{Version: v.Version, Change: v.Change, At: v.At, Actor: v.Actor, Origins: v.Origins})
	}
	result, err := tool.Of(out)
	result.Origins = origins
	return result, err
}

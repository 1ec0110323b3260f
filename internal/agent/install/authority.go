package install

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/agent/format"
	"github.com/satchel/satchel/internal/agent/store"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/plain"
)

// more says in what ways the next release asks for more than the owner has accepted, or comes from other hands.
func more(before, after store.Tree, from, to agent.Release) (lines []string) {
	addf := func(format string, args ...any) {
		lines = append(lines, plain.Brief(fmt.Sprintf(format, args...), 1000))
	}
	old, next := agent.ReadTree(before), agent.ReadTree(after)
	if old.Name != next.Name || old.Declaration.ID != next.Declaration.ID && old.Declaration.ID != "" || old.Declaration.Publisher != next.Declaration.Publisher {
		addf("it says that it is another agent, or another publisher's: %s, where it was %s", who(next), who(old))
	}
	if from.Signature != nil && (to.Signature == nil || to.Signature.Key != from.Signature.Key) {
		addf("it is not signed with the key %s, as the installed version was", from.Signature.Key)
	}
	for _, n := range next.Needs() {
		if slices.Contains([]string{agent.NeedPermission, agent.NeedConnection}, n.Kind) && !slices.ContainsFunc(old.Needs(), func(had agent.Need) bool { return covers(had, n) }) {
			addf("it asks for the %s", n)
		}
	}
	for _, program := range next.Programs {
		if !slices.ContainsFunc(old.Programs, program.Same) {
			addf("the program %s is new, or declares other access", program.Name)
		}
	}
	if old.Declaration.Type != next.Declaration.Type {
		addf("its type is now %q", next.Declaration.Type)
	}
	if was, now := old.Declaration.Instance, next.Declaration.Instance; was.Runtime != now.Runtime || was.Work != now.Work {
		addf("its instances now default to the runtime %q and the work mode %q", now.Runtime, now.Work)
	}
	for _, use := range next.Declaration.Capabilities {
		if !slices.ContainsFunc(old.Declaration.Capabilities, func(had agent.Use) bool { return had.ID == use.ID }) {
			addf("it uses the capability %s", use.ID)
		}
	}
	// A program keeps its allowance when only its code changes, and a workflow may have standing leave, so this is where the owner hears of either.
	var code []string
	for _, name := range after.Names() {
		top, _, _ := strings.Cut(name, "/")
		if !same(before, after, name) && (format.Executable(name, after[name]) || strings.Contains(name, "/scripts/") || slices.Contains([]string{"workflows", agent.TypesDir}, top) || strings.HasSuffix(name, "/"+agent.CapabilityFile)) {
			code = append(code, name)
		}
	}
	if code != nil {
		addf("it has new or changed code: %s", strings.Join(code, ", "))
	}
	return lines
}

func who(d agent.Definition) string {
	return strings.Join(slices.DeleteFunc([]string{d.Name, d.Declaration.ID, d.Declaration.Publisher}, func(s string) bool { return s == "" }), ", ")
}

// covers reports whether one need asks for all that another does.
func covers(had, n agent.Need) bool {
	levels := []string{auth.Read, auth.Ask, auth.Full}
	return had.Kind == n.Kind && auth.Covers(had.Name, n.Name) && had.URL == n.URL && slices.Index(levels, had.Level) >= slices.Index(levels, n.Level) &&
		!slices.ContainsFunc(n.Scopes, func(scope string) bool { return !slices.Contains(had.Scopes, scope) })
}

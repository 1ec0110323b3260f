package toolbox

import (
	"cmp"

	"github.com/satchel/satchel/internal/desk/definition"
	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/pap"
)

// checkEffects finds the mistakes that show only once each tool's effect is known.
func (b *Toolbox) checkEffects() (mistakes []error) {
	d := b.config.Definition
	for i, o := range d.Operations {
		at := definition.At{"operations", i}
		if t := b.Tools[o.Tool]; t != nil && t.Effect == tool.Read {
			mistakes = append(mistakes, d.Errorf(at.In("tool"), "%s only reads, so it is no operation; if it does more, give it effect: send", o.Tool))
		}
		if t := b.Tools[o.Lookup]; t != nil && t.Effect != tool.Read {
			mistakes = append(mistakes, d.Errorf(at.In("lookup"), "%s does more than read, and a lookup runs before any approval; if it only reads, give it effect: read", o.Lookup))
		}
		if scope := d.Tools[o.Tool].Scope; scope != "" && d.Scopes[scope].Changes == pap.ChangesNone {
			mistakes = append(mistakes, d.Errorf(definition.At{"scopes", scope, "changes"}, "%s says that it changes nothing, and %s needs it", scope, o.Tool))
		}
	}
	return mistakes
}

// Served reports whether a tool is offered: it only reads, or is an operation's.
func (b *Toolbox) Served(name string) bool {
	o, _ := b.config.Definition.Operation(name)
	return o != nil || b.Tools[name].Effect == tool.Read
}

// Hint returns a scope's hint. What the definition leaves out is the worst that its tools could mean.
func (b *Toolbox) Hint(name string) pap.ScopeHint {
	d, derived := b.config.Definition, pap.ScopeHint{Changes: pap.ChangesNone}
	for toolName, declared := range d.Tools {
		if declared.Scope != name || !b.Served(toolName) {
			continue
		}
		if derived.PersonalData = derived.PersonalData || declared.Page == ""; b.Tools[toolName].Effect != tool.Read {
			derived.Changes = pap.ChangesIrreversible
		}
	}
	scope := d.Scopes[name]
	return pap.ScopeHint{Changes: cmp.Or(scope.Changes, derived.Changes), PersonalData: *cmp.Or(scope.PersonalData, &derived.PersonalData)}
}

package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// DeclarationFormat is the version of Declaration. docs/declaration.schema.json describes it.
const DeclarationFormat = 1

// Declaration is what is under Namespace in plugin.json. It asks, and never grants.
type Declaration struct {
	Format int `json:"format,omitzero"`
	// ID and Publisher stay the same in every copy and version. Nothing proves either.
	ID        string `json:"id,omitzero"`
	Publisher string `json:"publisher,omitzero"`
	// Type names the policy that its instances come under.
	Type  string `json:"type,omitzero"`
	Needs []Need `json:"needs,omitempty"`
	// RequiredExtensions names the extensions of plugin.json without which it must not run.
	RequiredExtensions []string `json:"required_extensions,omitempty"`

	// Capabilities are those that its instances get besides their type's, in order.
	Capabilities []Use `json:"capabilities,omitempty"`
	// Without names the slots that its instances do without.
	Without  []string `json:"without,omitempty"`
	Instance Instance `json:"instance,omitzero"`

	// Agents are the folders of the package's other agents, each a package itself.
	Agents []string `json:"agents,omitempty"`
	// Skills gives a name to each skill's folder that is not directly in skills/.
	Skills map[string]string `json:"skills,omitempty"`
	// Resources are the folders in skills/ that are not skills.
	Resources  []string    `json:"resources,omitempty"`
	Migrations []Migration `json:"migrations,omitempty"`

	// Scripts and Servers hold an Access each. They are read apart, so that a mistake costs only that one.
	Scripts map[string]jsontext.Value `json:"scripts,omitempty"`
	Servers map[string]jsontext.Value `json:"servers,omitempty"`
	Unknown map[string]jsontext.Value `json:",embed"`
}

// Use is a capability that an agent uses, and its settings.
type Use struct {
	ID       string         `json:"id"`
	Settings jsontext.Value `json:"settings,omitzero"`
}

// Instance is what an agent prefers when it is spawned.
type Instance struct {
	Runtime string `json:"runtime,omitzero"`
	Work    string `json:"work,omitzero"`
	Model   string `json:"model,omitzero"`
}

// Migration moves files of an agent's work when an update first brings its ID.
// It is data and runs no code, so it always does the same and can be undone.
type Migration struct {
	ID    string `json:"id"`
	Moves []Move `json:"moves"`
}

// Move renames a file or folder. Both paths are from the agent's work.
type Move struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// Slots returns the slots that it needs.
func (d Declaration) Slots() (slots []Need) {
	for _, n := range d.Needs {
		if n.Kind == NeedSlot {
			slots = append(slots, n)
		}
	}
	return slots
}

func below(name string) bool { return fs.ValidPath(name) && name != "." }

func (d *Declaration) check() error {
	if d.Format > DeclarationFormat {
		return fmt.Errorf("its format is %d, and this satchel reads %d; upgrade satchel", d.Format, DeclarationFormat)
	}
	for i, n := range d.Needs {
		if err := n.check(); err != nil {
			return fmt.Errorf("need %d %w", i+1, err)
		}
	}
	for i, dir := range d.Agents {
		if d.Agents[i] = strings.TrimSuffix(strings.TrimPrefix(dir, "./"), "/"); !below(d.Agents[i]) {
			return fmt.Errorf("the agent %q is not a folder inside the package", dir)
		}
	}
	for name, dir := range d.Skills {
		if !below(dir) || !below(name) || strings.Contains(name, "/") {
			return fmt.Errorf("the skill %q needs a name without a slash, and a folder inside the package", name)
		}
	}
	seen := map[string]bool{"": true}
	for _, m := range d.Migrations {
		if seen[m.ID] {
			return errors.New("each migration needs an id of its own")
		}
		seen[m.ID] = true
		for _, move := range m.Moves {
			if !below(move.From) || !below(move.To) || strings.HasPrefix(move.To+"/", move.From+"/") || strings.HasPrefix(move.From+"/", move.To+"/") {
				return fmt.Errorf("the migration %q needs a from and a to that are inside the agent's work, and neither inside the other", m.ID)
			}
		}
	}
	return nil
}

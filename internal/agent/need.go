package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/auth"
)

// The kinds of need. What a need's Name is follows each.
const (
	NeedModel        = "model"        // an ability: tools, images, files, reasoning or context
	NeedTool         = "tool"         // a tool's full name
	NeedConnection   = "connection"   // a server, API or company that the owner has added
	NeedPermission   = "permission"   // a resource, as `satchel grant` takes it
	NeedSlot         = "slot"         // knowledge, tasks, messaging or capture
	NeedProgram      = "program"      // a command on this machine's PATH
	NeedPlatform     = "platform"     // linux or darwin, with or without /ARCH; several, with commas between
	NeedPresentation = "presentation" // text, markdown, approvals or attachments
	NeedCapability   = "capability"   // a capability's ID
	NeedPackage      = "package"      // the ID or name of another package
	NeedExtension    = "extension"    // a namespace of plugin.json
)

// Need is something that an agent needs from the Memory or the machine that it comes to.
type Need struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	Why  string `json:"why,omitzero"`
	// An optional need says in Degraded what the agent does without it.
	Optional bool   `json:"optional,omitzero"`
	Degraded string `json:"degraded,omitzero"`

	// Tokens is the least context of a model.
	Tokens int `json:"tokens,omitzero"`
	// Scopes are the fewest that a connection must have, and URL is where it must lead.
	Scopes []string `json:"scopes,omitempty"`
	URL    string   `json:"url,omitzero"`
	// Level is that of a permission.
	Level string `json:"level,omitzero"`
	// Version is a range, for a program or a package.
	Version string `json:"version,omitzero"`
	// Source is where a package can be had.
	Source string `json:"source,omitzero"`
	// For limits a need of the machine to the scripts of one skill, or to one server.
	For string `json:"for,omitzero"`
}

func (n Need) String() string {
	text := strings.Join(slices.DeleteFunc([]string{n.Kind, n.Name, n.Version, n.Level}, func(s string) bool { return s == "" }), " ")
	if n.Tokens > 0 {
		text += fmt.Sprintf(" of %d tokens", n.Tokens)
	}
	if len(n.Scopes) > 0 {
		text += " with " + strings.Join(n.Scopes, ", ")
	}
	return text
}

// check accepts a kind that it does not know, since a later version may. Such a need is never met.
func (n Need) check() error {
	switch {
	case n.Kind == "" || n.Name == "":
		return errors.New("lacks a kind or a name")
	case n.Optional && n.Degraded == "":
		return fmt.Errorf("(%s) is optional, so it must say in degraded what the agent does without it", n)
	case n.Kind == NeedProgram && strings.ContainsAny(n.Name, "/ "):
		return fmt.Errorf("(%s) must be one command's name, with no path", n)
	case n.Kind == NeedPermission && !slices.Contains([]string{auth.Read, auth.Ask, auth.Full}, n.Level):
		return fmt.Errorf("(%s) needs the level read, ask or full", n)
	case n.Kind == NeedPermission && !askable(n.Name):
		return fmt.Errorf("(%s) may name only memory:/files/PATH, with /* after a folder, or one tool:NAME or external:NAME", n)
	}
	if _, valid := inRange(n.Version, ""); !valid && n.Version != "" {
		return fmt.Errorf("(%s) has a version that is not a range such as >=3.10 or ^2.1", n)
	}
	return nil
}

// askable keeps a package from asking for everything at once, for satchel's own routes, or for other agents' folders.
func askable(resource string) bool {
	family, name, _ := strings.Cut(resource, ":")
	if family == "memory" {
		name = strings.TrimSuffix(name, "/*")
		return strings.HasPrefix(name+"/", "/files/") && fs.ValidPath(name[1:]) && !strings.Contains(name, "*")
	}
	return (family == "tool" || family == "external") && name != "" && !strings.ContainsAny(name, "*/: ")
}

// Accepts reports whether a version is in the need's range.
func (n Need) Accepts(version string) bool {
	within, _ := inRange(n.Version, version)
	return within || n.Version == ""
}

// Machine reports whether it is a need of the machine.
func (n Need) Machine() bool { return n.Kind == NeedProgram || n.Kind == NeedPlatform }

// What is known of a need.
const (
	Met        = "met"
	Missing    = "missing"
	NotChecked = "not_checked"
)

// Finding is a need, and whether it is met here.
type Finding struct {
	Need
	Status string `json:"status"`
	// Detail says why it is not met, and what would meet it.
	Detail string `json:"detail,omitzero"`
}

// Blocks reports whether the agent must not run. A permission never blocks:
// an agent comes with none, and Auth refuses each call that lacks one. Nor does
// what only one program needs, which stops that program.
func (f Finding) Blocks() bool {
	return f.Status == Missing && !f.Optional && f.Kind != NeedPermission && f.For == ""
}

func (f Finding) String() string { return f.Need.String() + " (" + f.Detail + ")" }

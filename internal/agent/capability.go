package agent

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/agent/store"
)

// CapabilityFile is a capability's manifest, which is OATS's.
const CapabilityFile = "oats.json"

// Capability is a capability's manifest. Its paths are from the capability's folder.
type Capability struct {
	ID          string `json:"capability"`
	Version     string `json:"version"`
	Description string `json:"description"`
	// Slot is the one that it fills, if any.
	Slot string `json:"layer"`
	// Skills are skills' folders, or the folders that hold them.
	Skills []string `json:"skills"`
	// Inject is a file of instructions.
	Inject string `json:"inject"`
	// Command is the namespace of Commands, each of which is "script args".
	Command  string            `json:"command"`
	Commands map[string]string `json:"commands"`
	// Hooks are by event. OATS's soul-scaffold is here as scaffold.
	Hooks map[string]Hook `json:"hooks"`
	// Environment names the variables that its hooks may set.
	Environment []string      `json:"environment"`
	Requires    []Requirement `json:"requires"`
	// Agents are the folders of the souls that it ships.
	Agents     []string `json:"agents"`
	Retirement struct {
		Disposable struct {
			Work []string `json:"work"`
		} `json:"disposable"`
	} `json:"retirement"`
	Compatibility struct {
		OATS string `json:"oats"`
	} `json:"compatibility"`
	Unknown map[string]jsontext.Value `json:",embed"`
}

// Hook is what runs at an event.
type Hook struct {
	// Command is "script args".
	Command  string `json:"command"`
	Required bool   `json:"required"`
}

// UnmarshalJSON takes a hook that is only its command, too.
func (h *Hook) UnmarshalJSON(data []byte) error {
	if jsontext.Value(data).Kind() == '"' {
		return json.Unmarshal(data, &h.Command)
	}
	type object Hook
	return json.Unmarshal(data, (*object)(h))
}

// Requirement is a command of the machine, or a package of one runtime.
type Requirement struct {
	Command string `json:"command"`
	Runtime string `json:"runtime"`
	Package string `json:"package"`
	Why     string `json:"why"`
	Install string `json:"install"`
}

// ParseCapability reads the manifest among a capability's files.
func ParseCapability(files store.Tree) (c Capability, err error) {
	if !files.Has(CapabilityFile) {
		return c, errors.New("it has no " + CapabilityFile)
	}
	if err := Decode(files.Text(CapabilityFile), &c); err != nil {
		return c, fmt.Errorf("%s: %w", CapabilityFile, err)
	}
	if !below(c.ID) || strings.ContainsAny(c.ID, `/\ `) {
		return c, errors.New(CapabilityFile + " needs a capability, which is its ID, such as acme.review")
	}
	if hook, ok := c.Hooks["soul-scaffold"]; ok {
		c.Hooks["scaffold"] = hook
		delete(c.Hooks, "soul-scaffold")
	}
	return c, nil
}

package agent

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/tool"
)

const (
	// Namespace is satchel's key among the extensions of plugin.json.
	Namespace = "io.github.satchel.satchel"
	// PluginSchema names the version of Agent Plugins that satchel reads and writes.
	PluginSchema = "https://agent-plugins.org/schemas/1.0.0/plugin.schema.json"
	maxSeconds   = 3600
)

// manifest is plugin.json.
type manifest struct {
	Schema      string   `json:"$schema"`
	Name        string   `json:"name"`
	Version     string   `json:"version"`
	Description string   `json:"description"`
	Homepage    string   `json:"homepage"`
	Repository  string   `json:"repository"`
	License     string   `json:"license"`
	Keywords    []string `json:"keywords"`
	Author      struct {
		Name    string                    `json:"name"`
		Email   string                    `json:"email"`
		URL     string                    `json:"url"`
		Unknown map[string]jsontext.Value `json:",embed"`
	} `json:"author"`
	Extensions jsontext.Value            `json:"extensions"`
	Unknown    map[string]jsontext.Value `json:",embed"`

	declaration Declaration
	// ignored says what is wrong but does not make it invalid.
	ignored []string
}

// Access is what a program declares that it needs.
type Access struct {
	// Read and Write are paths that start with files or work.
	Read    []string `json:"read,omitempty"`
	Write   []string `json:"write,omitempty"`
	Network bool     `json:"network,omitzero"`
	// Env names variables of satchel's own environment.
	Env []string `json:"env,omitempty"`
	// Seconds is how long one call may take; 0 for a minute.
	Seconds int `json:"timeout_seconds,omitzero"`
}

// Decode reads a JSON file that a person wrote, and names the line of a mistake.
func Decode(text string, v any, options ...json.Options) error {
	err := tool.CheckNesting([]byte(text))
	if err == nil {
		err = json.Unmarshal([]byte(text), v, options...)
	}
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("line %d is not valid JSON: %w", 1+strings.Count(text[:min(int(e.ByteOffset), len(text))], "\n"), e.Err)
	}
	if e, ok := errors.AsType[*json.SemanticError](err); ok {
		if errors.Is(e.Err, json.ErrUnknownName) {
			return fmt.Errorf("it has the unknown field %q", e.JSONPointer.LastToken())
		}
		return fmt.Errorf("the value at %q is of the wrong type", e.JSONPointer)
	}
	return err
}

func parseManifest(text string) (*manifest, error) {
	m := new(manifest)
	switch err := Decode(text, m); {
	case err != nil:
		return nil, err
	case m.Schema != PluginSchema:
		return nil, fmt.Errorf(`it needs "$schema": %q, the one version that satchel reads`, PluginSchema)
	case !validName(m.Name):
		return nil, errors.New("its name must be 1 to 64 lower-case letters and digits, with single hyphens or periods between them")
	case len(m.Author.Unknown) > 0:
		return nil, errors.New("its author may have only name, email and url")
	}
	var extensions map[string]jsontext.Value
	if m.Extensions != nil && json.Unmarshal(m.Extensions, &extensions) != nil {
		m.ignored = append(m.ignored, "extensions is not an object, and is ignored")
	}
	if ours := extensions[Namespace]; ours != nil {
		err := Decode(string(ours), &m.declaration)
		if err == nil {
			err = m.declaration.check()
		}
		if err != nil {
			return nil, fmt.Errorf("under %s, %w", Namespace, err)
		}
	}
	for _, unknown := range []map[string]jsontext.Value{m.Unknown, m.declaration.Unknown} {
		for _, name := range slices.Sorted(maps.Keys(unknown)) {
			m.ignored = append(m.ignored, fmt.Sprintf("the field %q is not known, and is ignored", name))
		}
	}
	return m, nil
}

func validName(name string) bool {
	return name != "" && len(name) <= 64 && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-.") == "" &&
		strings.Trim(name, "-.") == name && !strings.Contains(name, "--") && !strings.Contains(name, "..")
}

func parseAccess(raw jsontext.Value) (a Access, err error) {
	if raw == nil {
		return a, nil
	}
	if err := Decode(string(raw), &a, json.RejectUnknownMembers(true)); err != nil {
		return a, fmt.Errorf("%w; it takes the lists read, write and env, network as true or false, and timeout_seconds", err)
	}
	for _, paths := range [][]string{a.Read, a.Write} {
		for i, name := range paths {
			paths[i] = path.Clean(name)
			if area, _, _ := strings.Cut(paths[i], "/"); area != "files" && area != "work" || strings.Contains(name, "*") {
				return a, fmt.Errorf("the path %q must be files, work, or a folder or file below one of them, without *", name)
			}
		}
	}
	for _, name := range a.Env {
		if name == "" || strings.ContainsAny(name, "= $") || strings.HasPrefix(name, "SATCHEL_") {
			return a, fmt.Errorf("env has %q; it lists names of variables, and none of satchel's own", name)
		}
	}
	if a.Seconds < 0 || a.Seconds > maxSeconds {
		return a, fmt.Errorf("timeout_seconds is at most %d", maxSeconds)
	}
	return a, nil
}

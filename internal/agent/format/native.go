package format

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/agent/store"
	"github.com/satchel/satchel/internal/plain"
)

// WorkDir is where a shared copy has the pieces of work that were named.
const WorkDir = agent.Namespace + "/work"

// isNative takes any plugin.json for ours, so that a broken one is refused, unless
// it claims no version of Agent Plugins and another product's manifest is beside it.
func (r *reader) isNative() bool {
	if !r.has("plugin.json") || !r.has(claudeManifest, codexManifest) {
		return r.has("plugin.json")
	}
	text, _ := r.text(r.Dir + "/plugin.json") // the other adapter then says why
	return strings.Contains(text, "agent-plugins.org")
}

func (r *reader) native() ([]Bundle, error) {
	b := Bundle{Format: Native}
	var err error
	if b.Files, err = r.load(&b, r.Dir); err != nil {
		return nil, err
	}
	if b.Signature, err = verify(b.Files); err != nil {
		return nil, invalid("%s is refused: %w", plain.Line(r.Source.String()), err)
	}
	if b.Signature == nil {
		b.dropCredentials()
	}
	return r.split(b)
}

// split returns a package's agents. Each gets the capabilities and types of the package, so that it is whole by itself.
func (r *reader) split(b Bundle) ([]Bundle, error) {
	b.Work = b.Files.Cut(WorkDir)
	d := agent.ReadTree(b.Files)
	var others []Bundle
	for _, dir := range d.Declaration.Agents {
		other := Bundle{Format: Native, Files: b.Files.Cut(dir), Signature: b.Signature}
		if len(other.Files) == 0 { // Finish refuses it
			return []Bundle{other}, nil
		}
		for name, f := range b.Files {
			if top, _, _ := strings.Cut(name, "/"); top != agent.CapabilitiesDir && top != agent.TypesDir || other.Files.Has(name) {
				continue
			}
			if other.Files[name] = f; others != nil {
				if err := r.Copy(len(f.Data)); err != nil {
					return nil, err
				}
			}
		}
		more, err := r.split(other)
		if err != nil {
			return nil, err
		}
		others = append(others, more...)
	}
	if others == nil {
		return []Bundle{b}, nil
	}
	if b.Files.Has("AGENTS.md") || len(d.Skills)+len(d.Programs) > 0 {
		forgetAgents(b.Files)
		return append([]Bundle{b}, others...), nil
	}
	b.Files.Cut(agent.CapabilitiesDir)
	b.Files.Cut(agent.TypesDir)
	others[0].Unsupported = append(others[0].Unsupported, b.Unsupported...)
	others[0].leavef("%s: left out, since they are the package's own, and no agent's", some(b.Files.Names()))
	return others, nil
}

// forgetAgents takes the other agents out of a valid manifest, and keeps all else that it says.
func forgetAgents(t store.Tree) {
	var manifest, extensions, ours map[string]jsontext.Value
	_ = agent.Decode(t.Text("plugin.json"), &manifest)
	_ = agent.Decode(string(manifest["extensions"]), &extensions)
	_ = agent.Decode(string(extensions[agent.Namespace]), &ours)
	delete(ours, "agents")
	extensions[agent.Namespace] = agent.JSONFile(ours).Data
	manifest["extensions"] = agent.JSONFile(extensions).Data
	t["plugin.json"] = agent.JSONFile(manifest)
}

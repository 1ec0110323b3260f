package format

import (
	"cmp"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/token"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/safeyaml"
)

const (
	configFile    = "oats-config.yaml"
	workspaceFile = "oats-workspace.yaml"
	maxYAML       = 64 << 10
)

func slots() []string { return []string{"knowledge", "messaging", "tasks"} }

// fromYAML refuses aliases, with which a small file can stand for a huge one.
func fromYAML(text string) (m members, err error) {
	if len(text) > maxYAML {
		return nil, errors.New("it is over 64 KiB")
	}
	tokens, err := safeyaml.Tokenize(text)
	if err != nil {
		return nil, errors.New(yaml.FormatError(err, false, false))
	}
	if slices.ContainsFunc(tokens, func(t *token.Token) bool { return t.Type == token.AliasType }) {
		return nil, errors.New("it uses an alias (*NAME); write the value out")
	}
	data, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		return nil, errors.New(yaml.FormatError(err, false, false))
	}
	err = agent.Decode(string(data), &m)
	return m, err
}

// classicSoul reads what only looks like YAML: each unindented line gives a string, which a # ends.
func classicSoul(text string) members {
	m := members{}
	for line := range strings.Lines(text) {
		if key, value, ok := strings.Cut(line, ":"); ok && key != "" && !strings.ContainsAny(key[:1], " \t#-") {
			value, _, _ = strings.Cut(value, "#")
			m[strings.TrimSpace(key)] = agent.JSONFile(strings.Trim(strings.TrimSpace(value), `"'`)).Data
		}
	}
	return m
}

func (r *reader) soul(dir string) (*Draft, error) {
	d, err := r.draft(OATSClassic, dir)
	if err != nil {
		return nil, err
	}
	m := classicSoul(d.Files.Text(soulFile))
	if m["schemaVersion"] != nil {
		d.Format = OATSWorkspace
		if m, err = fromYAML(d.Files.Text(soulFile)); err != nil {
			return nil, r.broken(soulFile, err)
		}
	}
	if d.About = (agent.About{Name: take[string](m, "name"), Description: take[string](m, "description")}); d.About.Name == "" {
		return nil, r.broken(soulFile, errors.New("it needs a name"))
	}
	if !d.Files.Has("AGENTS.md") {
		return nil, invalid("the soul %q has no AGENTS.md", d.About.Name)
	}
	launch := take[members](m, "launch")
	d.Declaration.Type = take[string](m, "type")
	d.Declaration.Instance = agent.Instance{
		Runtime: cmp.Or(take[string](launch, "harness"), take[string](m, "harness"), take[string](m, "runtime")),
		Model:   cmp.Or(take[string](launch, "model"), take[string](m, "model")), Work: take[string](m, "work"),
	}
	d.FindSkills("skills")
	uses := map[string]*agent.Use{}
	if holder, ok := r.above(dir, agent.CapabilityFile); ok && r.capabilityIn(holder) != "" {
		uses[r.capabilityIn(holder)] = &agent.Use{}
	}
	if d.Format == OATSClassic {
		err = r.classicConfig(d, dir, uses)
	} else {
		err = r.workspaceConfig(d, dir, m, uses)
	}
	for _, id := range slices.Sorted(maps.Keys(uses)) {
		if u := uses[id]; u != nil && err == nil {
			err = r.use(d, dir, agent.Use{ID: id, Settings: u.Settings})
		}
	}
	if !slices.Contains(d.Declaration.Without, "knowledge") && (d.Files.Has("okf.json") || d.Files.Has("knowledge/index.md")) {
		d.need(agent.Need{Kind: agent.NeedSlot, Name: "knowledge"})
	}
	if d.Files.Has("okf.json") {
		d.leavef("okf.json: the knowledge bases that it names are in other repositories, and are not fetched")
	}
	if take[string](m, "repo") != "" {
		d.leavef("repo in %s: where an agent is stored never decides what it works on; give `satchel spawn` --repo", soulFile)
	}
	if rest := append(m.rest("schemaVersion", "kind", "compatibility"), launch.rest()...); len(rest) > 0 {
		d.leavef("%s in %s: satchel has no such thing", some(rest), soulFile)
	}
	return d, err
}

// config reads the nearest file of a name at or above a soul; nil if there is none.
func (r *reader) config(soul, file string) (members, error) {
	dir, ok := r.above(soul, file)
	if !ok {
		return nil, nil
	}
	text, err := r.text(path.Join(dir, file))
	if err != nil {
		return nil, err
	}
	m, err := fromYAML(text)
	if err != nil {
		return nil, r.broken(file, err)
	}
	return m, nil
}

// classicConfig adds the capabilities that the repository binds to a soul.
func (r *reader) classicConfig(d *Draft, dir string, uses map[string]*agent.Use) error {
	config, err := r.config(dir, configFile)
	capabilities := take[members](config, "capabilities")
	layers, additive := take[members](capabilities, "layers"), take[members](capabilities, "additive")
	bind := func(id string, entry members, everyone bool) bool {
		u := d.binding(entry, everyone)
		if u != nil && id != "" {
			uses[id] = u
			if rest := entry.rest("from"); len(rest) > 0 {
				d.leavef("%s for %s in %s: satchel has no such thing", some(rest), id, configFile)
			}
		}
		return u != nil
	}
	for _, slot := range slots() {
		if take[string](layers, slot) == "none" {
			d.Declaration.Without = append(d.Declaration.Without, slot)
		} else if entry := take[members](layers, slot); entry != nil && bind(take[string](entry, "capability"), entry, true) {
			d.need(agent.Need{Kind: agent.NeedSlot, Name: slot})
		}
	}
	for _, id := range slices.Sorted(maps.Keys(additive)) {
		bind(id, take[members](additive, id), false)
	}
	if rest := config.rest("name", "agent-types"); len(rest) > 0 {
		d.leavef("%s in %s: these belong to the repository, and do not travel with a soul", some(rest), configFile)
	}
	return err
}

// binding returns nil unless an entry binds its capability to the soul. The soul's own binding
// outranks its type's, and that the global one. An entry with no bindings at all is for everyone, or for nobody.
func (d *Draft) binding(entry members, everyone bool) *agent.Use {
	enabled := everyone && entry["global"] == nil && entry["agent-types"] == nil && entry["souls"] == nil
	settings := members{}
	maps.Copy(settings, take[members](entry, "settings"))
	apply := func(holder members, name string) {
		if holder[name] == nil {
			return
		}
		binding := take[members](holder, name)
		maps.Copy(settings, take[members](binding, "settings"))
		enabled = take[bool](holder, name) || binding != nil && (binding["enabled"] == nil || take[bool](binding, "enabled"))
	}
	apply(entry, "global")
	enabled = slices.Contains(take[[]string](entry, "agent-types"), d.Declaration.Type) || enabled
	apply(take[members](entry, "agent-types"), d.Declaration.Type)
	apply(take[members](entry, "souls"), d.About.Name)
	if !enabled {
		return nil
	}
	return &agent.Use{Settings: encoded(settings)}
}

func encoded(settings members) jsontext.Value {
	if len(settings) == 0 {
		return nil
	}
	return agent.JSONFile(settings).Data
}

// workspaceConfig adds the capabilities that a soul names.
func (r *reader) workspaceConfig(d *Draft, dir string, soul members, uses map[string]*agent.Use) error {
	named := take[members](soul, "capabilities")
	for _, id := range slices.Sorted(maps.Keys(named)) {
		if uses[id] = nil; take[string](named, id) != "off" && strings.TrimSpace(string(named[id])) != "false" {
			uses[id] = &agent.Use{Settings: encoded(take[members](take[members](named, id), "settings"))}
		}
	}
	for _, slot := range slots() {
		if take[string](soul, slot) == "none" {
			d.Declaration.Without = append(d.Declaration.Without, slot)
		} else if take[members](soul, slot) != nil {
			d.need(agent.Need{Kind: agent.NeedSlot, Name: slot})
			d.leavef("the settings under %s in %s: they are for the capability that fills that slot in OATS, and here you choose the filler", slot, soulFile)
		}
	}
	workspace, err := r.config(dir, workspaceFile)
	if rest := workspace.rest("schemaVersion", "name"); len(rest) > 0 {
		d.leavef("%s in %s: these belong to the workspace, and do not travel with a soul", some(rest), workspaceFile)
	}
	return err
}

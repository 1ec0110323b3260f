package format

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/agent/store"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
)

// agentFile is Letta's export. Its agents refer by
// ID to blocks and tools that they share; in the first version, the file is one agent that holds its own.
type agentFile struct {
	name                                        string
	agents, blocks, tools, files, skills, hosts []members
}

// lettaFiles reads the agent files of a folder.
func (r *reader) lettaFiles(folder *Draft, names []string) (bundles []Bundle, err error) {
	for _, name := range names {
		more, err := r.readAgentFile(name, folder.Files.Text(name))
		if problem.Is(err, problem.TooLarge) {
			return nil, err
		}
		if err != nil {
			return nil, invalid("%s is not a Letta agent file: %w", plain.Line(name), err)
		}
		bundles = append(bundles, more...)
		delete(folder.Files, name)
	}
	if bundles[0].Unsupported = append(bundles[0].Unsupported, folder.Unsupported...); len(folder.Files) > 0 {
		bundles[0].leavef("%s: left out, since they are beside the agent file, and no part of it", some(folder.Files.Names()))
	}
	return bundles, nil
}

func (r *reader) readAgentFile(name, text string) ([]Bundle, error) {
	decode := func(v any) error {
		return agent.Decode(text, v, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	}
	if strings.HasPrefix(strings.TrimSpace(text), `"`) { // Letta's API exports the JSON as a string
		if err := decode(&text); err != nil {
			return nil, err
		}
	}
	var top members
	if err := decode(&top); err != nil {
		return nil, err
	}
	f := agentFile{name: name, tools: take[[]members](top, "tools")}
	if top["core_memory"] != nil {
		f.blocks = take[[]members](top, "core_memory")
		f.agents, top = []members{top}, nil
	} else {
		f.agents, f.blocks, f.files = take[[]members](top, "agents"), take[[]members](top, "blocks"), take[[]members](top, "files")
		f.skills, f.hosts = take[[]members](top, "skills"), take[[]members](top, "mcp_servers")
	}
	for range len(f.agents) - 1 {
		if err := r.Copy(f.shared()); err != nil {
			return nil, err
		}
	}
	var drafts []*Draft
	var helpers []string
	for _, a := range f.agents {
		if take[string](a, "agent_type") == "sleeptime_agent" && len(f.agents) > 1 {
			helpers = append(helpers, take[string](a, "name"))
		} else if a != nil {
			drafts = append(drafts, f.agent(a))
		}
	}
	if drafts == nil {
		return nil, errors.New("it has no agents")
	}
	if helpers != nil {
		drafts[0].leavef("the sleep-time agent %s: left out with its own blocks and tools, since satchel rewrites no memory in the background", some(helpers))
	}
	if rest := top.rest("metadata", "created_at"); len(rest) > 0 {
		drafts[0].leavef("%s in %s: satchel has no such thing", some(rest), name)
	}
	bundles := make([]Bundle, len(drafts))
	for i, d := range drafts {
		bundles[i] = d.Done()
	}
	return bundles, nil
}

// shared returns about how many bytes each agent may get of what they share.
func (f agentFile) shared() (size int) {
	const itemSize = 256
	for _, item := range slices.Concat(f.blocks, f.tools, f.files, f.skills, f.hosts) {
		size += itemSize
		for name, value := range item {
			size += len(name) + len(value)
		}
	}
	return size
}

// own returns copies of those items that an agent lists by ID; with no list, of all.
func own(a members, list string, items []members) (mine []members) {
	_, listed := a[list]
	ids := setOf(take[[]string](a, list))
	for _, item := range items {
		if item = maps.Clone(item); !listed || ids[take[string](item, "id")] {
			mine = append(mine, item)
		}
	}
	return mine
}

func (f agentFile) agent(a members) *Draft {
	d := NewDraft(Letta)
	d.About = agent.About{
		Name: cmp.Or(take[string](a, "name"), strings.TrimSuffix(f.name, path.Ext(f.name))), Description: take[string](a, "description"), Keywords: take[[]string](a, "tags"),
	}
	instructions := strings.TrimSpace(take[string](a, "system")) + d.blocks(append(own(a, "block_ids", f.blocks), take[[]members](a, "memory_blocks")...))
	d.Files.SetText("AGENTS.md", strings.TrimSpace(instructions)+"\n")
	var builtIn []string
	for _, t := range own(a, "tool_ids", f.tools) {
		builtIn = append(builtIn, d.lettaTool(t)...)
	}
	if builtIn != nil {
		d.leavef("the tools %s: they are Letta's own; here the agent answers in its reply, and has the memory tools", strings.Join(builtIn, ", "))
	}
	for _, skill := range own(nil, "", f.skills) {
		d.lettaSkill(skill)
	}
	taken := namer{}
	for _, file := range own(nil, "", f.files) {
		name := path.Base(cmp.Or(take[string](file, "original_file_name"), take[string](file, "file_name")))
		if text := take[string](file, "content"); text != "" {
			d.Work.SetText("files/"+taken.unique(strings.TrimSuffix(name, path.Ext(name)), 100)+".md", text)
		} else {
			d.leavef("the file %s: the export names it, and does not hold it", name)
		}
	}
	for _, host := range own(nil, "", f.hosts) {
		d.leavef("the MCP server %s: add it with `satchel tool add`", take[string](host, "server_name"))
	}
	d.lettaRest(a)
	return d
}

// blocks returns the instructions that memory blocks make. Those that say who the agent is, or
// that it may not change, are instructions. The rest are what it has learned, so they are its work, and are not shared on.
func (d *Draft) blocks(blocks []members) string {
	var instructions, index strings.Builder
	taken := namer{}
	for _, block := range blocks {
		label, value := take[string](block, "label"), strings.TrimSpace(take[string](block, "value"))
		if strings.Contains(path.Base(label), "persona") && !strings.Contains(label, "personal") || take[bool](block, "read_only") {
			fmt.Fprintf(&instructions, "\n\n## %s\n\n%s", plain.Line(label), value)
			continue
		}
		file, about := "memory/"+taken.unique(label, 100)+".md", take[string](block, "description")
		d.Work.SetText(file, value+"\n")
		if !strings.Contains(file, strings.NewReplacer("_", "-", "/", "-").Replace(label)) {
			about = label + ". " + about
		}
		index.WriteString("\n- " + strings.TrimSuffix(file+": "+plain.Brief(about, 300), ": "))
	}
	if index.Len() == 0 {
		return instructions.String()
	}
	d.leavef("%d memory blocks: they are not always before the model, as in Letta; they are files in its work, under memory/, which it reads and edits", len(d.Work))
	return instructions.String() + "\n\n## Memory blocks\n\nYour other memory blocks are files in your work folder. Read those that bear on the task before you answer, and keep them up to date:\n" + index.String()
}

// lettaTool returns a tool's name if it is one of Letta's own that nothing stands in for.
func (d *Draft) lettaTool(t members) []string {
	name, kind, source := take[string](t, "name"), take[string](t, "tool_type"), take[string](t, "source_code")
	switch {
	case name == "web_search" || name == "fetch_webpage":
		ours := strings.Replace(name, "fetch_webpage", "web_fetch", 1)
		d.need(agent.Need{Kind: agent.NeedTool, Name: ours, Why: "It stands in for Letta's " + name + "."})
		d.need(agent.Need{Kind: agent.NeedPermission, Name: "external:web", Level: "read", Why: "To search and read the web."})
		d.leavef("the tool %s: it is Letta's own; satchel's %s stands in for it", name, ours)
	case strings.HasPrefix(kind, "letta_"):
		return []string{name}
	case source != "" && kind != "external_mcp":
		file := "tools/" + agent.Slug(name, 100) + map[bool]string{true: ".ts", false: ".py"}[take[string](t, "source_type") == "typescript"]
		d.Files.SetText(file, source)
		d.leavef("the tool %s: it runs only in Letta's server; its source is kept as %s", name, file)
	default:
		d.leavef("the tool %s: it comes from a server that the export does not hold; add that with `satchel tool add`", name)
	}
	return nil
}

func (d *Draft) lettaSkill(skill members) {
	name, files := take[string](skill, "name"), store.Tree{}
	for file, text := range take[map[string]string](skill, "files") {
		files.SetText(file, text)
	}
	if err := files.Check(); err != nil {
		d.leavef("the skill %s: %v", name, err)
	} else if !files.Has("SKILL.md") {
		d.leavef("the skill %s: the export does not hold it, and says that it is at %s", name, cmp.Or(take[string](skill, "source_url"), "no address"))
	} else {
		d.addSkill(name, files)
	}
}

// lettaRest names what is left of an agent.
func (d *Draft) lettaRest(a members) {
	said := slices.DeleteFunc(take[[]members](a, "messages"), func(m members) bool { return take[string](m, "role") == "system" })
	if len(said) > 0 {
		d.leavef("%d messages: they are its earlier owner's conversation, and are left out", len(said))
	}
	if model := take[string](take[members](a, "llm_config"), "model"); model != "" {
		d.leavef("llm_config: it ran on %s, and here uses your model", model)
	}
	variables := map[string]bool{}
	for _, list := range []string{"secrets", "tool_exec_environment_variables"} {
		for name := range take[members](a, list) {
			variables[name] = true
		}
		for _, variable := range take[[]members](a, list) {
			variables[take[string](variable, "key")] = true
		}
	}
	if len(variables) > 0 {
		d.leavef("the variables %s (secrets): they are for its tools, and no value is copied", some(slices.Sorted(maps.Keys(variables))))
	}
	if rest := a.rest("id", "in_context_message_ids", "in_context_message_indices", "created_at", "updated_at", "version"); len(rest) > 0 {
		d.leavef("its settings %s: satchel has no such thing", some(rest))
	}
}

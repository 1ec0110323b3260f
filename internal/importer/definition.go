package importer

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/agent/format"
	"github.com/satchel/satchel/internal/auth"
)

// shared stands for a workspace, for what OpenClaw gives to all of them.
const shared = "shared"

// personaFiles are those of a workspace that OpenClaw gives its model as instructions.
func personaFiles() []string { return []string{"IDENTITY.md", "SOUL.md", "AGENTS.md", "TOOLS.md"} }

// agents installs each workspace as an agent, with the skills and servers that all share.
func (o *openClaw) agents() {
	var drafts []*format.Draft
	for _, workspace := range o.workspaces {
		drafts = append(drafts, o.draft(o.folderOf(workspace), o.persona(workspace), drafts))
	}
	if drafts == nil {
		drafts = append(drafts, o.draft(shared, "", nil))
	}
	o.servers(drafts)
	o.addSchedules(drafts)
	for _, d := range drafts {
		if b := d.Done(); len(b.Files) > 1 && o.failure() == nil { // a manifest alone is no agent
			o.install(b)
		}
	}
}

// agentName names the agent of a workspace, which OpenClaw calls workspace, or workspace-ID.
func agentName(folder string) string {
	if folder == shared {
		return OpenClaw
	}
	return agent.Slug(OpenClaw+"-"+strings.TrimPrefix(folder, "workspace"), 32)
}

func (o *openClaw) draft(folder, persona string, others []*format.Draft) *format.Draft {
	d := format.NewDraft(format.OpenClaw)
	if d.Name = agentName(folder); slices.ContainsFunc(others, func(other *format.Draft) bool { return other.Name == d.Name }) {
		d.Name = agent.Slug(d.Name, 25) + "-" + digest(folder, persona)[:6]
	}
	d.About = agent.About{Name: d.Name, Description: "An agent from OpenClaw."}
	d.Files.Add(".", o.skills[shared])
	for name := range o.skills[folder] { // a workspace's skill takes the place of a shared one
		if path.Base(name) == "SKILL.md" {
			d.Files.Cut(path.Dir(name))
		}
	}
	d.Files.Add(".", o.skills[folder])
	d.FindSkills("skills")
	if persona != "" {
		notes := o.place(folder + "/notes")
		d.Files.SetText("AGENTS.md", persona+"\n\nThe notes of your workspace, such as MEMORY.md, USER.md and memory/, are now in "+notes+"/.\n")
		d.Declaration.Needs = append(d.Declaration.Needs, agent.Need{
			Kind: agent.NeedPermission, Name: "memory:/" + notes + "/*", Level: auth.Full, Why: "These are the notes that it kept in OpenClaw.", Optional: true, Degraded: "Say that you cannot reach your notes.",
		})
	}
	return d
}

func (o *openClaw) persona(workspace string) string {
	var texts []string
	for _, name := range personaFiles() {
		if i := slices.IndexFunc(o.export.entries, func(e *entry) bool { return e.name == path.Join(workspace, name) }); i >= 0 {
			text, err := o.text(o.export.entries[i])
			o.fail(err)
			texts = append(texts, strings.TrimSpace(text))
		}
	}
	return o.tidy(paragraphs(texts...))
}

func (o *openClaw) install(b format.Bundle) {
	mark, what := digest("agent", b.Name, b.Files.Digest()), "the agent "+b.Name
	if o.ledger.has[mark] {
		o.report.Unchanged++
		return
	}
	for _, name := range b.Files.Names() {
		if o.purgedFile(agent.DefinitionDir(b.Name) + "/" + name) {
			delete(b.Files, name)
		}
	}
	if !b.Files.Has("plugin.json") {
		return
	}
	var changed bool
	err := b.Finish()
	if err == nil {
		changed, err = o.Install(o.ctx, b, OpenClaw, o.ActorID)
	}
	for _, line := range b.Unsupported {
		o.skip("a part of "+what, line)
	}
	if changed {
		o.report.Added.Agents++
		o.reviewf("The agent %s has the persona, skills, servers and schedules, and is switched off. `satchel agent review %[1]s` shows it and switches it on; its schedules then wait for `satchel schedule on`.", b.Name)
	}
	o.settle(what, mark, changed, err)
}

type clawServer struct {
	Command          string                    `json:"command"`
	Args             []string                  `json:"args"`
	Env              map[string]jsontext.Value `json:"env"`
	Cwd              string                    `json:"cwd"`
	WorkingDirectory string                    `json:"workingDirectory"`
	URL              string                    `json:"url"`
	Transport        string                    `json:"transport"`
	Type             string                    `json:"type"`
	Headers          map[string]jsontext.Value `json:"headers"`
	Other            map[string]jsontext.Value `json:",embed"`
}

func (o *openClaw) servers(drafts []*format.Draft) {
	var settings struct {
		MCP struct {
			Servers map[string]clawServer `json:"servers"`
		} `json:"mcp"`
	}
	if o.settings != nil {
		o.decode("openclaw.json", o.settings, &settings)
	}
	for _, name := range slices.Sorted(maps.Keys(settings.MCP.Servers)) {
		from := settings.MCP.Servers[name]
		server := o.server("the MCP server "+name, from)
		for _, d := range drafts {
			// OpenClaw confines nothing, so it does not say whether a server needs the network. Most do.
			d.AddServer(name, server, agent.Access{Network: true, Env: slices.Sorted(maps.Keys(from.Env))})
		}
	}
}

func (o *openClaw) server(what string, from clawServer) agent.Server {
	leave := func(kind string, members map[string]jsontext.Value, reason string) {
		if len(members) > 0 {
			o.skip(what+": "+kind+" "+strings.Join(slices.Sorted(maps.Keys(members)), ", "), reason)
		}
	}
	leave("the values of", from.Env, "they may be secrets; set these variables where satchel runs")
	leave("the headers", from.Headers, "they may be secrets; add the server with `satchel tool add`, and give its key to `satchel tool login`")
	leave("the settings", from.Other, "mcp.json has no such settings")
	if o.clean(from.URL+" "+strings.Join(from.Args, " ")) != from.URL+" "+strings.Join(from.Args, " ") {
		o.reviewf("A secret was removed from the URL or arguments of %s.", what)
	}
	if from.Command == "" {
		if cmp.Or(from.Transport, from.Type, "sse") == "sse" {
			o.reviewf("OpenClaw spoke sse to %s, and satchel speaks streamable-http; it may need another URL.", what)
		}
		return agent.Server{Type: "streamable-http", URL: o.clean(from.URL)}
	}
	if from.Cwd+from.WorkingDirectory != "" || path.Base(from.Command) != from.Command {
		o.skip(what+": its folder", "a definition has no paths of one machine; its command is looked for on PATH")
	}
	s := agent.Server{Type: "stdio", Command: path.Base(from.Command)}
	for _, arg := range from.Args {
		s.Args = append(s.Args, o.clean(arg)) // before JSON escapes it
	}
	return s
}

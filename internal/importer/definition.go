package importer

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/agent"
)

// What would change how an agent acts is written as a definition is, but among
// the owner's files, where nothing obeys or runs it.

const schemas = "https://agent-plugins.org/schemas/1.0.0/"

// personaFiles are those of a workspace that OpenClaw gives its model as instructions.
func personaFiles() []string { return []string{"IDENTITY.md", "SOUL.md", "AGENTS.md", "TOOLS.md"} }

func (o *openClaw) persona(workspace string) {
	var texts []string
	for _, name := range personaFiles() {
		if i := slices.IndexFunc(o.export.entries, func(e *entry) bool { return e.name == path.Join(workspace, name) }); i >= 0 {
			text, err := o.text(o.export.entries[i])
			o.fail(err)
			texts = append(texts, strings.TrimSpace(text))
		}
	}
	if text := paragraphs(texts...); text != "" {
		o.note(o.folderOf(workspace)+"/definition/AGENTS.md", text)
	}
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

func (o *openClaw) servers() {
	var settings struct {
		MCP struct {
			Servers map[string]clawServer `json:"servers"`
		} `json:"mcp"`
	}
	if o.settings != nil {
		o.decode("openclaw.json", o.settings, &settings)
	}
	servers, needs := map[string]agent.Server{}, map[string]agent.Access{}
	for _, name := range slices.Sorted(maps.Keys(settings.MCP.Servers)) {
		from, what := settings.MCP.Servers[name], "the MCP server "+name
		if servers[name] = o.server(what, from); from.Command != "" {
			// OpenClaw confines nothing, so it does not say whether a server needs the network. Most do.
			needs[name] = agent.Access{Network: true, Env: slices.Sorted(maps.Keys(from.Env))}
		}
	}
	if len(servers) > 0 {
		o.noteJSON("shared/definition/mcp.json", map[string]any{"$schema": schemas + "mcp.schema.json", "mcpServers": servers})
		o.noteJSON("shared/definition/plugin.json", map[string]any{
			"$schema": schemas + "plugin.schema.json", "name": agent.Default,
			"extensions": map[string]any{agent.Namespace: map[string]any{"servers": needs}},
		})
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

func (o *openClaw) noteJSON(name string, v any) string {
	data, err := json.Marshal(v, tolerant(), json.Deterministic(true), jsontext.WithIndent("  "))
	o.fail(err)
	return o.note(name, string(data))
}

func (o *openClaw) keepSchedules() {
	var definitions []map[string]jsontext.Value
	for _, raw := range o.schedules {
		var definition map[string]jsontext.Value
		o.decode("a schedule", raw, &definition)
		delete(definition, "state") // it changes at every run
		definitions = append(definitions, definition)
	}
	if len(definitions) > 0 {
		o.reviewf("satchel does not run schedules yet. OpenClaw's are kept in %s.", o.noteJSON("schedules.json", definitions))
	}
}

package format

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/agent"
)

// serverFile converts a .mcp.json, which has its servers under mcpServers or at the top.
func (d *Draft) serverFile(file string) {
	if !d.Files.Has(file) {
		return
	}
	var servers members
	if err := agent.Decode(d.Files.Text(file), &servers); err != nil {
		d.leavef("%s: left out with its servers, since %v", file, err)
	}
	delete(d.Files, file)
	delete(servers, "$schema")
	d.addServers(file, take[members](servers, "mcpServers"))
	d.addServers(file, servers)
}

func (d *Draft) addServers(file string, servers members) {
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		entry, what := take[members](servers, name), "the MCP server "+name+" in "+file
		kind, address := take[string](entry, "type"), take[string](entry, "url")
		switch {
		case kind == "sse" || kind == "ws":
			d.leavef("%s: satchel does not speak its transport, %s", what, kind)
			continue
		case address != "":
			d.remote(name, what, address, entry)
		default:
			d.local(name, what, entry)
		}
		if rest := entry.rest("note", "description"); len(rest) > 0 {
			d.leavef("%s of %s: mcp.json has no such settings", some(rest), what)
		}
	}
}

// remote adds a server, unless it needs a credential: those are kept with the owner's connections, and never in a definition.
func (d *Draft) remote(name, what, address string, entry members) {
	headers := take[map[string]string](entry, "headers")
	signsIn := take[string](entry, "bearer_token_env_var")+take[string](entry, "oauth_resource") != "" || take[members](entry, "oauth") != nil
	for header, value := range headers {
		signsIn = signsIn || strings.Contains(value, "${") || strings.EqualFold(header, "Authorization") || strings.Contains(strings.ToLower(header), "key")
	}
	if !signsIn && !strings.Contains(address, "${") {
		d.AddServer(name, agent.Server{Type: "streamable-http", URL: address, Headers: headers}, agent.Access{})
		return
	}
	connection := agent.Slug(name, maxName-4) + "-mcp"
	d.leavef("%s: it needs a sign-in or a key, so it is a connection for you to add: `satchel tool add %s --url %s`", what, connection, address)
	d.need(agent.Need{Kind: agent.NeedConnection, Name: connection, URL: address, Why: "It is the plugin's server " + name + "."})
	d.need(agent.Need{Kind: agent.NeedPermission, Name: "external:" + connection, Level: "ask", Why: "To use that server."})
}

func (d *Draft) local(name, what string, entry members) {
	placeholders := strings.NewReplacer("${CLAUDE_PLUGIN_ROOT}", agent.PluginRoot, "${CLAUDE_PLUGIN_DATA}", agent.PluginData).Replace
	unfilled := func(text string) bool {
		return strings.Contains(strings.NewReplacer(agent.PluginRoot, "", agent.PluginData, "").Replace(text), "${")
	}
	s := agent.Server{Type: "stdio", Command: strings.Replace(placeholders(take[string](entry, "command")), agent.PluginRoot+"/", "./", 1), Env: map[string]string{}}
	if cwd := path.Clean(placeholders(take[string](entry, "cwd"))); strings.HasPrefix(cwd, "${") {
		s.Cwd = cwd
	} else if cwd != "." {
		s.Cwd = "./" + cwd
	}
	if path.IsAbs(s.Command) {
		s.Command = path.Base(s.Command)
		d.leavef("the folder of the command of %s: a definition has no paths of one machine, so %s is looked for on PATH", what, s.Command)
	}
	// Neither product confines a server, so neither says whether one needs the network. Most do.
	access := agent.Access{Network: true, Env: take[[]string](entry, "env_vars"), Seconds: min(take[int](entry, "tool_timeout_sec"), 3600)}
	for _, arg := range take[[]string](entry, "args") {
		if s.Args = append(s.Args, placeholders(arg)); unfilled(placeholders(arg)) {
			d.leavef("%s: left out, since satchel fills no variables into arguments, and it has %s; add it with `satchel tool add`", what, arg)
			return
		}
	}
	env := take[map[string]string](entry, "env")
	for _, variable := range slices.Sorted(maps.Keys(env)) {
		value := placeholders(env[variable])
		fallback, optional := strings.CutPrefix(strings.TrimSuffix(value, "}"), "${"+variable+":-")
		switch {
		case !unfilled(value):
			s.Env[variable] = value
		case optional && fallback != "":
			s.Env[variable] = fallback
			d.leavef("%s of %s: it is always %s, and is not taken from satchel's environment", variable, what, fallback)
		default:
			if access.Env = append(access.Env, variable); value != "${"+variable+"}" {
				d.leavef("the value %s for %s of %s: satchel passes on its own %[2]s instead, which must be set", value, variable, what)
			}
		}
	}
	d.AddServer(cmp.Or(name, "server"), s, access)
}

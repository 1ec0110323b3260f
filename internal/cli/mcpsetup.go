package cli

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/system"
)

// mcpSetup is how one client reaches satchel.
type mcpSetup struct {
	Client string `json:"client"`
	// Command starts the server, for a client on this machine.
	Command []string `json:"command,omitempty"`
	// Where says what to do with Text.
	Where string `json:"where"`
	Text  string `json:"text"`
}

func (a *app) mcpSetupCommand() *cobra.Command {
	apps := []string{"claude-code", "claude-desktop", "cursor", "codex", "vscode"}
	c := a.command("setup [APP]", "Print an MCP client's set-up; APP is "+strings.Join(apps, ", ")+" or chatgpt", cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs), system.AtLength, func(g api, args []string) error {
		setUp := choose(slices.Contains(args, "chatgpt"), a.setUpHosted, a.setUpLocal)
		// Unless one is named, they share the client that `satchel mcp` makes itself.
		client := append(args, gateway.MCPClient)[0]
		g = g.askingOnce()
		setups, err := setUp(g, client, choose(len(args) > 0, args, apps))
		if err != nil {
			return err
		}
		err = a.result(setups, func(w io.Writer) {
			for _, s := range setups {
				fmt.Fprintf(w, "%s\n\n%s\n\n", s.Where, s.Text)
			}
		})
		a.notef("It acts as the client %s, which can do only what you grant. For example:\n\n  satchel grant %[1]s 'memory:/files/*' --level read\n\n"+
			"Its approvals come to your inbox. satchel cannot control where that app sends what it reads, so grant only what you would show to it and its maker.", client)
		if err != nil {
			return err
		}
		return a.offerProtection(g)
	})
	c.ValidArgs = append(slices.Clone(apps), "chatgpt")
	return c
}

func (a *app) setUpLocal(g api, client string, apps []string) (setups []mcpSetup, err error) {
	command, err := a.mcpCommandLine(client)
	for _, name := range choose(err == nil, apps, nil) {
		setups = append(setups, setupFor(name, client, command))
	}
	if err == nil {
		_, err = ensureClient(g, client) // its token is never shown, and so never used
	}
	return setups, err
}

// setUpHosted is for an app that calls from its maker's servers.
func (a *app) setUpHosted(g api, client string, _ []string) ([]mcpSetup, error) {
	server, err := get[gateway.Server](g, "/server")
	if err == nil && !strings.HasPrefix(server.Origin, "https://") {
		err = problem.New(problem.NotConfigured, "ChatGPT calls from OpenAI's servers, so it needs a public https address; start `satchel serve --origin https://NAME` behind a proxy or tunnel, and run this again")
	}
	if err != nil {
		return nil, err
	}
	made, err := ensureClient(g, client)
	secret := cmp.Or(made.Token, "the one shown before; for another, run `satchel client revoke "+client+"` and then this")
	return []mcpSetup{{
		Client: client, Where: "In ChatGPT's settings, turn on developer mode and create an app with these. The secret is shown only now.",
		Text: fmt.Sprintf("MCP server URL:  %s/mcp\nAuthentication:  OAuth\nClient ID:       %s\nClient secret:   %s", server.Origin, client, secret),
	}}, err
}

// mcpCommandLine names everything in full, since an app starts it with a directory and an environment of its own.
func (a *app) mcpCommandLine(client string) ([]string, error) {
	self, err := ownPath()
	if err != nil {
		return nil, err
	}
	command := []string{self, "mcp"}
	if client != gateway.MCPClient {
		command = append(command, "--client", client)
	}
	if server := a.remoteServer(); server != "" {
		return append(command, "--server", server), nil
	}
	options, err := a.options()
	if err != nil {
		return nil, err
	}
	return append(command, placeFlags(options)...), nil
}

func setupFor(app, client string, command []string) mcpSetup {
	s := mcpSetup{Client: client, Command: command}
	asJSON := func(v any, options ...json.Options) string {
		text, _ := json.Marshal(v, append(options, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))...) // it is only strings
		return string(text)
	}
	servers := func(key string) string {
		return asJSON(map[string]any{key: map[string]any{"satchel": map[string]any{"command": command[0], "args": command[1:]}}}, jsontext.WithIndent("  "))
	}
	switch app {
	case "claude-code":
		s.Where, s.Text = "For Claude Code, run:", "claude mcp add --scope user satchel -- "+shellWords(command)
	case "codex":
		s.Where, s.Text = "For Codex, run:", "codex mcp add satchel -- "+shellWords(command)
	case "claude-desktop":
		s.Where, s.Text = "For Claude Desktop, add this to claude_desktop_config.json (Settings, Developer, Edit Config):", servers("mcpServers")
	case "cursor":
		s.Where, s.Text = "For Cursor, add this to ~/.cursor/mcp.json:", servers("mcpServers")
	case "vscode":
		s.Where, s.Text = "For VS Code, add this to mcp.json (MCP: Open User Configuration):", servers("servers")
	}
	return s
}

// shellWords quotes a command so that a shell takes each word as it is.
func shellWords(command []string) string {
	words := slices.Clone(command)
	for i, word := range words {
		if word == "" || strings.Trim(strings.ToLower(word), "abcdefghijklmnopqrstuvwxyz0123456789/._-:") != "" {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// offerProtection matters here because such an app can usually run commands, and so satchel's own.
func (a *app) offerProtection(g api) error {
	protection, err := get[gateway.Protected](g, "/protection")
	if err != nil || protection.On {
		return err
	}
	a.notef("\nAn app that can run commands as you could also run `satchel approvals approve`. In protected mode, approvals and grants need a passphrase.")
	if a.interactive() && !a.yes {
		if answer, err := a.prompt(g.ctx, "Turn protected mode on? [y/N]", ""); err == nil && isYes(answer) {
			passphrase, err := a.newPassphrase("")
			if err == nil && passphrase == "" {
				err = problem.New(problem.Invalid, "the passphrase is empty; protected mode is still off")
			}
			if err != nil {
				return err
			}
			if err = g.do(http.MethodPut, "/protection", gateway.Protection{Passphrase: passphrase}); err == nil {
				a.notef("Protected mode is on.")
			}
			return err
		}
	}
	a.notef("`satchel protected-mode on` turns it on.")
	return nil
}

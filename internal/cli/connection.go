package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/source/connection"
	"github.com/satchel/satchel/internal/system"
	"github.com/satchel/satchel/internal/tool"
)

func (a *app) toolAddCommand() *cobra.Command {
	var body gateway.NewConnection
	var secrets secretFlags
	var timeout time.Duration
	nameThenCommand := func(c *cobra.Command, args []string) error {
		if dash := c.ArgsLenAtDash(); dash == 1 || dash < 0 && len(args) == 1 {
			return nil
		}
		return problem.New(problem.Invalid, "give one name, and put a server's command after --")
	}
	c := a.offline("add NAME (--url URL | --openapi FILE_OR_URL | -- COMMAND...)", "Add an MCP server or an API, and show its tools", nameThenCommand, func(ctx context.Context, args []string) (err error) {
		body.Name, body.Command, body.TimeoutSeconds = args[0], args[1:], int(math.Ceil(timeout.Seconds()))
		if err := a.resolvePaths(&body.Settings); err != nil {
			return err
		}
		if body.Secrets, err = secrets.read(ctx, a); err != nil {
			return err
		}
		return a.connected(ctx, system.AtLength, func(g api) error {
			status, err := call[connection.Status](g, http.MethodPost, "/connections", body)
			if len(body.Command) > 0 && problem.Is(err, problem.Tool) {
				return problem.New(problem.Tool, "%w; it ran in %s, and --dir names another directory", err, cmp.Or(body.Dir, os.Getenv("HOME")))
			}
			if err != nil {
				return err
			}
			return a.printConnection(status)
		})
	})
	c.Example = `  satchel tool add files -- npx -y @modelcontextprotocol/server-filesystem ~/Documents
  satchel tool add calendar --own --url https://calendar.example/mcp
  satchel tool add github --openapi api.github.com.json --allow 'GET /repos/*' --key-env GITHUB_TOKEN`
	flags := c.Flags()
	flags.StringVar(&body.URL, "url", "", "the `URL` of a Streamable HTTP server; with --openapi, the API's base URL")
	flags.StringVar(&body.OpenAPI, "openapi", "", "an API's OpenAPI 3 description: a `file or URL`")
	flags.StringArrayVar(&body.Allow, "allow", nil, "offer only this `operation`, such as 'GET /orders/*' or an operationId; repeat it for more")
	flags.BoolVar(&body.Own, "own", false, "the account is your own, so that reading there tells nobody else anything")
	flags.BoolVar(&body.AllowPrivate, "allow-private", false, "let it name addresses that are private, or on a port other than 443")
	flags.StringArrayVar(&body.Env, "env", nil, "a setting for the command's environment, as `NAME=VALUE`; not for secrets")
	flags.StringVar(&body.Dir, "dir", "", "the command's working `directory` (default: this one if an argument is a path in it, and otherwise your home)")
	flags.BoolVar(&body.Unconfined, "unconfined", false, "run the command even where it cannot be kept from the vault and its key")
	flags.DurationVar(&timeout, "timeout", 0, "how long the server may take to start or to answer (default 1m)")
	secrets.define(c)
	return c
}

// resolvePaths makes the settings mean the same in the process that holds the Memory, now and later.
func (a *app) resolvePaths(s *connection.Settings) (err error) {
	if s.OpenAPI != "" && !strings.Contains(s.OpenAPI, "://") {
		if s.OpenAPI, err = a.serverPath(s.OpenAPI); err != nil {
			return err
		}
	}
	if s.Dir != "" || slices.ContainsFunc(s.Command, func(argument string) bool {
		_, value, _ := strings.Cut(argument, "=")
		return isHere(argument) || isHere(value)
	}) {
		s.Dir, err = a.serverPath(cmp.Or(s.Dir, "."))
	}
	return err
}

func isHere(path string) bool {
	_, err := os.Stat(path)
	return !filepath.IsAbs(path) && (err == nil || strings.HasPrefix(path, "./"))
}

func (a *app) toolStatusCommand() *cobra.Command {
	return a.command("status [NAME]", "List the servers and APIs that were added, or contact one and show its tools", cobra.MaximumNArgs(1), system.AtLength, func(g api, args []string) error {
		if len(args) == 0 {
			return list(a, g, "/connections", "None yet; see `satchel tool add --help`.", "NAME KIND TOOLS WHERE STATE", func(s connection.Status) []string {
				state := strings.Join(s.Waiting, "; ")
				return []string{s.Name, s.Kind, strconv.Itoa(len(s.Tools)), whereIs(s), choose(s.Problem != "", s.Problem, choose(state != "", state, "ready"))}
			})
		}
		status, err := call[connection.Status](g, http.MethodPost, path("connections", args[0], "check"), nil)
		if err == nil {
			err = a.printConnection(status)
		}
		if err == nil && status.Problem != "" {
			err = errReported
		}
		return err
	})
}

func (a *app) toolRemoveCommand() *cobra.Command {
	return a.confirmed("Remove it, with its sign-in and the grants on it?",
		a.command("remove NAME", "Remove a server or API, with its secrets and the grants on it", cobra.ExactArgs(1), system.AtLength, func(g api, args []string) error {
			return a.undo(g, http.MethodDelete, path("connections", args[0]), named{Name: args[0], Status: "removed"}, "Removed %s.")
		}))
}

func (a *app) undo(g api, method, route string, result named, said string) error {
	removal, err := call[gateway.Removal](g, method, route, nil)
	if err != nil {
		return err
	}
	if removal.Warning != "" {
		a.warn([]string{removal.Warning})
	}
	return a.saidf(result, said, result.Name)
}

func whereIs(s connection.Status) string {
	return choose(s.URL != "", s.URL, strings.Join(s.Command, " "))
}

func (a *app) printConnection(s connection.Status) error {
	return a.result(s, func(w io.Writer) { connectionCard(w, s) })
}

// connectionCard leaves out none of a server's tools, since being shown is
// what lets one that calls itself read-only be used unasked.
func connectionCard(w io.Writer, s connection.Status) {
	isAPI := s.OpenAPI != ""
	fmt.Fprintf(w, "%s is %s%s\n", s.Name, choose(isAPI, "an API", "an MCP server"), choose(s.Own, ", on an account of your own", ""))
	field(w, choose(s.URL != "", "At", "Runs"), whereIs(s))
	if len(s.SecretEnv) > 0 {
		field(w, "Secrets", strings.Join(s.SecretEnv, " ")+", in the vault")
	}
	switch c := s.Credential; {
	case c.Kind == "key":
		field(w, "Account", "a key, in the vault")
	case c.Kind == "oauth" && !c.Needed:
		field(w, "Account", "signed in"+choose(len(c.Scopes) > 0, ", with "+strings.Join(c.Scopes, " "), ""))
	}
	var reads, sends []string
	for _, t := range s.Tools {
		if t.Effect == tool.Read {
			reads = append(reads, t.Name)
		} else {
			sends = append(sends, t.Name)
		}
	}
	if isAPI {
		reads, sends = firstFew(reads), firstFew(sends)
	}
	field(w, "Reads", reads...)
	field(w, "Sends", sends...)
	field(w, "Held", firstFew(s.Held)...)
	field(w, "Left out", firstFew(s.LeftOut)...)
	field(w, "To do", s.Waiting...)
	if s.Problem != "" {
		field(w, "Problem", s.Problem)
	}
	if len(s.Tools) > 0 {
		fmt.Fprintf(w, "Tools: %d. By default, assistant uses the reads unasked and asks you before a send.%s\n",
			len(s.Tools), choose(isAPI || len(reads) == 0, "", "\nThat a tool only reads is the server's own word."))
	}
}

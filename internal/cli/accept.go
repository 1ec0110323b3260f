package cli

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/source/connection"
	"github.com/satchel/satchel/internal/source/mcp"
	"github.com/satchel/satchel/internal/system"
	"github.com/satchel/satchel/internal/tool"
)

func (a *app) toolAcceptCommand() *cobra.Command {
	var showOnly bool
	c := a.command("accept NAME [TOOL...]", "Show how a server's tools have changed, and let agents use them", cobra.MinimumNArgs(1), system.AtLength, func(g api, args []string) error {
		name, only := args[0], args[1:]
		review, err := call[mcp.Review](g, http.MethodPost, path("connections", name, "review"), nil)
		if err != nil {
			return err
		}
		review.Held = slices.DeleteFunc(review.Held, func(c mcp.Change) bool { return len(only) > 0 && !slices.Contains(only, c.Tool) })
		if len(review.Held) == 0 && len(only) == 0 {
			a.notef("No tool of %s is held.", name)
		}
		if showOnly {
			return a.result(review, func(w io.Writer) { cards(w, changeCard, review.Held) })
		}
		for _, change := range review.Held {
			noteCard(a, changeCard, change)
		}
		if len(review.Held) > 0 && !a.yes && a.interactive() {
			if answer, err := a.prompt(g.ctx, "Let agents use these? [y/N]", ""); err != nil || !isYes(answer) {
				return problem.New(problem.Cancelled, "nothing was accepted")
			}
		}
		status, err := call[connection.Status](g, http.MethodPost, path("connections", name, "acceptance"), gateway.Acceptance{Version: review.Version, Tools: only})
		if err != nil {
			return err
		}
		return a.printConnection(status)
	})
	c.Flags().BoolVar(&showOnly, "show", false, "only show what has changed")
	return c
}

// changeCard shows all of what differs, with nothing hidden.
func changeCard(w io.Writer, c mcp.Change) {
	fmt.Fprintf(w, "%s %s\n", c.Tool, choose(c.Before == nil, "is new", "has changed"))
	for _, part := range []struct {
		label string
		lines func(*mcp.Definition) []string
	}{
		{"Says", func(d *mcp.Definition) []string { return jsonLines(tool.Quote(d.Description)) }},
		{"Takes", func(d *mcp.Definition) []string { return jsonLines(d.Schema) }},
		{"Claims", func(d *mcp.Definition) []string { return []string{claims(d.Annotations)} }},
	} {
		now := part.lines(c.After)
		if c.Before == nil {
			field(w, part.label, now...)
		} else if was := part.lines(c.Before); !slices.Equal(was, now) {
			field(w, part.label, now...)
			field(w, "  before", was...)
		}
	}
}

func claims(a mcp.Annotations) string {
	return strings.Join([]string{
		choose(a.ReadOnly, "only reads, and so is used unasked", "changes things"), choose(a.Destructive, "may destroy", "destroys nothing"),
		choose(a.Idempotent, "safe to repeat", "not safe to repeat"), choose(a.OpenWorld, "reaches other parties", "reaches nobody else"),
	}, "; ")
}

// warnOfHeld names the servers that have tools which a listing leaves out.
func (a *app) warnOfHeld(g api) error {
	connections, err := get[gateway.List[connection.Status]](g, "/connections")
	for _, c := range connections.Items {
		if len(c.Held) > 0 {
			a.warn([]string{fmt.Sprintf("held until you run `satchel tool accept %s`: %s", c.Name, strings.Join(firstFew(c.Held), ", "))})
		}
	}
	return err
}

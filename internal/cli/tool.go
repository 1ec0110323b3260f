package cli

import (
	"context"
	"fmt"
	"io"
	"net/url"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/system"
	"github.com/satchel/satchel/internal/tool"
)

func (a *app) toolCommand() *cobra.Command {
	var agent string
	listCommand := a.command("list", "List the tools, and whether an agent may use each", cobra.NoArgs, system.Briefly, func(g api, _ []string) error {
		if err := a.warnOfHeld(g); err != nil {
			return err
		}
		return list(a, g, "/tools?agent="+url.QueryEscape(agent), "No tools.", "NAME EFFECT PERMITTED DESCRIPTION", func(d action.Definition) []string {
			return []string{d.Name, string(d.Extensions.Effect), choose(d.Visibility.Authorization == "permitted", "yes", "no"), plain.Brief(d.Description, 70)}
		})
	})
	callCommand := a.offline("call TOOL [JSON]", "Call a tool as an agent, through the same checks; - reads the JSON from standard input", cobra.RangeArgs(1, 2), func(ctx context.Context, args []string) error {
		text, err := a.argument(ctx, append(args, "{}")[1])
		if err != nil {
			return err
		}
		arguments := jsontext.Value(text)
		if err := arguments.Format(); err != nil {
			return problem.New(problem.Invalid, `the arguments are not valid JSON (%w); quote them for the shell, as in '{"path": "files/notes.md"}'`, err)
		}
		return a.connected(ctx, system.ToAct, func(g api) error {
			outcome, err := (&follower{app: a, api: g}).callTool(agent, args[0], arguments)
			if err != nil {
				return err
			}
			return a.printOutcome(outcome)
		})
	})
	for _, c := range []*cobra.Command{listCommand, callCommand} {
		c.Flags().StringVar(&agent, "agent", "", "the agent's `name`, or owner for yourself (default assistant)")
	}
	return group("tool", "Add MCP servers and APIs, and list and call tools", listCommand, callCommand,
		a.toolAddCommand(), a.toolStatusCommand(), a.toolLoginCommand(), a.toolLogoutCommand(), a.toolAcceptCommand(), a.toolRemoveCommand())
}

func (f *follower) callTool(agent, name string, arguments jsontext.Value) (event.Outcome, error) {
	last, err := f.follow(path("tools", name, "calls")+"?agent="+url.QueryEscape(agent), arguments)
	outcome, _ := last.(event.Outcome)
	return outcome, err
}

func (a *app) printOutcome(o event.Outcome) error {
	err := a.result(o, func(w io.Writer) {
		if o.Outcome == action.Done {
			fmt.Fprintln(w, tool.Text(indented(o.Result)))
		}
	})
	if o.Outcome != action.Done {
		a.notef("satchel: %s: %s", o.Outcome, tool.Text(o.Result))
		return errReported
	}
	if o.ReceiptID != "" {
		a.notef("(Receipt %s)", o.ReceiptID)
	}
	return err
}

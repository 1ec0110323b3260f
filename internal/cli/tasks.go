package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/system"
	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/internal/workflow"
)

func (a *app) workflowCommand() *cobra.Command {
	listCommand := a.command("list", "List the workflows, and check each", cobra.NoArgs, system.Briefly, func(g api, _ []string) error {
		return list(a, g, "/workflows", "No agent has a workflow yet; they are files in agents/NAME/definition/workflows/.", "NAME AGENT ABOUT", func(w workflow.Workflow) []string {
			return []string{w.Name, w.Agent, choose(w.Problem != "", "Cannot run: "+w.Problem, plain.Brief(w.Description, 80))}
		})
	})
	return group("workflow", "See agents' workflows", listCommand)
}

// jsonFlag reads the value of a flag that takes JSON; - is standard input. It gives nil for "".
func (a *app) jsonFlag(ctx context.Context, name, text string) (jsontext.Value, error) {
	if text == "" {
		return nil, nil
	}
	text, err := a.argument(ctx, text)
	if err != nil {
		return nil, err
	}
	value := jsontext.Value(text)
	if err := value.Format(); err != nil {
		return nil, problem.New(problem.Invalid, `--%s is not valid JSON (%w); quote it for the shell, as in '{"name": "value"}'`, name, err)
	}
	return value, nil
}

func (a *app) runCommand() *cobra.Command {
	var body gateway.NewTask
	var agent, input string
	var detach bool
	c := a.offline("run WORKFLOW", "Run a workflow", cobra.ExactArgs(1), func(ctx context.Context, args []string) (err error) {
		if body.Input, err = a.jsonFlag(ctx, "input", input); err != nil {
			return err
		}
		body.Workflow = choose(agent == "", "", agent+".") + args[0]
		return a.connected(ctx, system.ToAct, func(g api) error {
			if !detach {
				return a.followAndPrint(g, "/task-streams", body)
			}
			t, err := call[*workflow.Task](g, http.MethodPost, "/tasks", body)
			if err != nil {
				return err
			}
			return a.printEnd(t)
		})
	})
	c.Flags().StringVar(&input, "input", "", "its inputs, as a `JSON` object; - reads standard input")
	c.Flags().StringVar(&agent, "agent", "", "the `name` of its agent, if several have one of that name")
	c.Flags().StringVar(&body.Deliver, "deliver", "", "a `channel` that also gets its result and questions")
	c.Flags().BoolVar(&detach, "detach", false, "leave it to the server; with none, leave it at its first wait")
	return c
}

// task follows a stream of a task's, and returns the task as it then is.
func (f *follower) task(route string, body any) (*workflow.Task, error) {
	also := f.on
	f.on = func(e event.Event) error {
		if call, ok := e.(event.ToolCall); ok {
			f.noteCall(call.Tool, call.Arguments)
		}
		if _, last := e.(event.Done); last {
			f.called = false // its notices say only what the caller is about to
		}
		if also == nil {
			return nil
		}
		return also(e)
	}
	if _, err := f.follow(route, body); err != nil {
		return nil, err
	}
	return get[*workflow.Task](f.api.with(context.WithoutCancel(f.api.ctx)), path("tasks", f.header.Get(gateway.HeaderTask)))
}

func (a *app) followAndPrint(g api, route string, body any) error {
	t, err := (&follower{app: a, api: g}).task(route, body)
	if err != nil {
		return err
	}
	return a.printEnd(t)
}

// printEnd prints a task's result, or why it has none. Only a wait that needs nothing of the owner is no failure.
func (a *app) printEnd(t *workflow.Task) error {
	err := a.result(t, func(w io.Writer) {
		if result := t.Result; result != nil && result.Kind() != 'n' {
			fmt.Fprintln(w, tool.Text(indented(result)))
		}
	})
	if t.Status == workflow.Failed {
		a.notef("satchel: task %s failed: %s", t.ID, plain.Line(t.Error))
		return errReported
	}
	a.notef("(Task %s: %s)", t.ID, t.Status)
	for _, w := range t.Waiting {
		a.notef("%s", waitText(w))
	}
	if t.Status == workflow.Cancelled || slices.ContainsFunc(t.Waiting, func(w workflow.Wait) bool { return w.For == workflow.ForReceipt }) {
		return errReported
	}
	return err
}

func waitText(w workflow.Wait) string {
	return plain.Line(choose(w.Step == "", "For now, ", "Step "+w.Step+" waits for ") + w.Text)
}

func (a *app) taskCommand() *cobra.Command {
	var limit int
	var of string
	listCommand := a.command("list", "List the newest tasks, and all that have not ended", cobra.NoArgs, system.Briefly, func(g api, _ []string) error {
		return list(a, g, fmt.Sprintf("/tasks?limit=%d&schedule=%s", limit, url.QueryEscape(of)), "No task yet; `satchel run` and schedules start them.", "ID STARTED STATUS WHAT WAITS", func(t *workflow.Task) []string {
			waits := ""
			if len(t.Waiting) > 0 {
				waits = t.Waiting[0].For + " " + t.Waiting[0].ID
			}
			return []string{t.ID, when(t.StartedAt), t.Status, choose(t.Schedule != "", choose(t.Rehearsal, "rehearsal ", "schedule ")+t.Schedule, t.Agent+"."+t.Workflow), waits}
		})
	})
	listCommand.Flags().IntVar(&limit, "limit", 50, "how many to show of those that have ended")
	listCommand.Flags().StringVar(&of, "schedule", "", "only those of the schedule of this `name`")
	return group("task", "See and steer the runs of workflows and schedules", listCommand,
		a.command("show ID", "Show a task's steps, and what it waits for", cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
			t, err := get[*workflow.Task](g, path("tasks", args[0]))
			if err != nil {
				return err
			}
			return a.result(t, func(w io.Writer) { taskCard(w, t) })
		}),
		a.command("resume ID", "Go on with a task here, as a server would by itself", cobra.ExactArgs(1), system.ToAct, func(g api, args []string) error {
			return a.followAndPrint(g, path("tasks", args[0], "resumption"), nil)
		}),
		a.command("cancel ID", "End a task; a call that has been sent is seen through", cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
			t, err := call[*workflow.Task](g, http.MethodPost, path("tasks", args[0], "cancel"), nil)
			if err != nil {
				return err
			}
			return a.saidf(t, "Task %s: %s.", t.ID, t.Status)
		}),
		a.deleteCommand("remove ID", "Delete the log of a task that has ended", "tasks", ""))
}

// deleteCommand deletes what its argument names in a collection, or a part of that.
func (a *app) deleteCommand(use, short, collection, part string) *cobra.Command {
	return a.command(use, short, cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
		if err := g.do(http.MethodDelete, path(collection, args[0])+choose(part == "", "", "/"+part), nil); err != nil {
			return err
		}
		return a.saidf(named{Name: args[0], Status: choose(part == "", "removed", "revoked")}, "Removed %s%s.", choose(part == "", "", "the "+part+" of "), args[0])
	})
}

func taskCard(w io.Writer, t *workflow.Task) {
	fmt.Fprintf(w, "Task %s\n", t.ID)
	field(w, "Status", t.Status)
	field(w, "Runs", t.Agent+"."+t.Workflow+choose(t.Schedule != "", ", for the schedule "+t.Schedule, "")+choose(t.Rehearsal, ", as a rehearsal", ""))
	field(w, "Started", when(t.StartedAt))
	field(w, "Has read", t.Origins...)
	for _, wait := range t.Waiting {
		field(w, "Waits", waitText(wait))
	}
	if t.Error != "" {
		field(w, "Error", t.Error)
	}
	if t.Result != nil {
		field(w, "Result", jsonLines(t.Result)...)
	}
	field(w, "Review", "satchel conversations show "+t.ConversationID)
	fmt.Fprintln(w)
	table(w, "STEP STATUS AT OUTPUT", t.Steps, func(s workflow.Step) []string {
		return []string{s.Step, s.Status, when(s.At), plain.Brief(s.Error+string(s.Output), 80) + choose(s.ReceiptID != "", " ("+s.ReceiptID+")", "")}
	})
}

package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/instance"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/system"
)

func (a *app) keepCommand() *cobra.Command {
	c := a.offline("keep SOCKET", "Keep one instance's harness running", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		return system.Keep(ctx, args[0])
	})
	c.Hidden = true
	return c
}

func (a *app) stopCommand() *cobra.Command {
	return a.command("stop INSTANCE", "End what an instance is doing, and remove nothing", cobra.ExactArgs(1), system.AtLength, func(g api, args []string) error {
		status, err := call[instance.Status](g, http.MethodPost, path("instances", args[0], "stop"), nil)
		if err != nil {
			return err
		}
		return a.saidf(status, "%s is %s.", status.Name, stateOf(status))
	})
}

func stateOf(s instance.Status) string { return strings.ReplaceAll(s.State.State, "_", " ") }

// environment gives the variables that any runtime could keep, since the process that holds the Memory may have others.
func (a *app) environment(e *instance.Environment) error {
	if a.remoteServer() != "" { // the instance runs there, with that machine's
		return nil
	}
	for _, name := range e.Pass {
		if _, set := os.LookupEnv(name); !set || strings.HasPrefix(name, "SATCHEL_") {
			return problem.New(problem.Invalid, "--env takes the name of a variable that is set, and none of satchel's own; %.40q is not one", strings.SplitN(name, "=", 2)[0])
		}
	}
	env := slices.Concat(e.For("claude"), e.For("codex"), e.For("pi"))
	slices.Sort(env)
	e.Env = slices.Compact(env)
	return nil
}

const envUsage = "the `name` of a variable to pass on, besides the runtime's login and your toolchain's"

func (a *app) spawnCommand() *cobra.Command {
	var r instance.Request
	oneAgent := func(c *cobra.Command, args []string) error {
		if dash := c.ArgsLenAtDash(); dash >= 0 {
			args = args[:dash]
		}
		return cobra.ExactArgs(1)(c, args)
	}
	c := a.offline("spawn AGENT [-- HARNESS ARGUMENTS]", "Run an agent on a task: in satchel, or under Claude Code, Codex or Pi", oneAgent, func(ctx context.Context, args []string) (err error) {
		r.Agent, r.Args = args[0], args[1:]
		if r.Task, err = a.argument(ctx, r.Task); err != nil {
			return err
		}
		if err := a.environment(&r.Environment); err != nil {
			return err
		}
		if a.remoteServer() == "" {
			r.Dir, _ = os.Getwd() // without one, --repo is needed
			for _, name := range []*string{&r.Repo, &r.Setup} {
				if *name != "" && !filepath.IsAbs(*name) {
					*name = filepath.Join(r.Dir, *name)
				}
			}
		}
		return a.connected(ctx, choose(r.NoLaunch, system.AtLength, system.Lasting), func(g api) error {
			spawned, err := call[instance.Spawned](g, http.MethodPost, "/instances", r)
			if err != nil {
				return err
			}
			a.warn(spawned.Warnings)
			return a.result(spawned, func(w io.Writer) {
				describeInstance(w, spawned.Status)
				fmt.Fprintf(w, "`satchel %s %s` %s.\n", choose(r.NoLaunch, "start", "attach"), spawned.Name, choose(r.NoLaunch, "launches it", "shows it"))
			})
		})
	})
	flags := c.Flags()
	flags.StringVar(&r.Task, "task", "", "what it is to do, as `text`; - reads standard input")
	flags.StringVar(&r.Runtime, "runtime", "", "builtin, claude, codex or pi (default: the agent's choice, or builtin)")
	flags.StringVar(&r.Platform, "platform", "", "tmux or process (default: tmux, if it is installed)")
	flags.StringVar(&r.Work, "work", "", "none, checkout, worktree, attached or workspace (default: the agent's choice, or worktree with --repo)")
	flags.StringVar(&r.Repo, "repo", "", "the repository or workspace, as a `directory` (default: this one)")
	flags.StringVar(&r.Branch, "branch", "", "the worktree's new `branch` (default agents/INSTANCE)")
	flags.StringVar(&r.Setup, "setup", "", "a `script` to run in the new worktree")
	flags.StringVar(&r.Parent, "parent", "", "the `instance` that it retires with, and whose tree --work attached shares")
	flags.StringVar(&r.Name, "name", "", "the instance's `name` (default AGENT-NUMBER)")
	flags.StringVar(&r.Model, "model", "", "the harness's `model`")
	flags.StringArrayVar(&r.Pass, "env", nil, envUsage)
	flags.BoolVar(&r.NoLaunch, "no-launch", false, "make its home, and start nothing")
	flags.BoolVar(&r.Unconfined, "unconfined", false, "run the harness even where it cannot be kept from your key, with which it could approve its own actions")
	return c
}

func describeInstance(w io.Writer, s instance.Status) {
	fmt.Fprintf(w, "%s is %s", s.Name, stateOf(s))
	if s.Agent != "" {
		fmt.Fprintf(w, " (%s on %s)", s.Agent, strings.TrimSuffix(s.Runtime+", "+s.Platform, ", "))
	}
	fmt.Fprintln(w, strings.TrimSuffix(": "+s.Detail, ": ")+".")
	for _, row := range [][2]string{{"Home", s.Home}, {"Work", choose(s.Work != "", s.Mode+" of "+s.Repo, "")}, {"Branch", s.Branch}, {"Parent", s.Parent}} {
		if row[1] != "" {
			fmt.Fprintf(w, "  %-7s %s\n", row[0], row[1])
		}
	}
}

func describeLeft(w io.Writer, left instance.Left) {
	fmt.Fprintf(w, "Stopped %s.%s\n", left.Name, choose(len(left.Saved) == 0, " It had nothing to carry.", " Saved, verified and in the archive:"))
	for _, saved := range left.Saved {
		fmt.Fprintln(w, " ", saved)
	}
	fmt.Fprintln(w, "These stay on this machine:")
	for _, stays := range append(left.Stays, left.Home) {
		fmt.Fprintln(w, " ", stays)
	}
	if left.Branch != "" {
		fmt.Fprintf(w, "  the branch %s, with its commits, in %s\n", left.Branch, left.Repo)
	}
}

func (a *app) statusCommand() *cobra.Command {
	return a.command("status [INSTANCE]", "List the instances, and say which are alive", cobra.MaximumNArgs(1), system.Briefly, func(g api, args []string) error {
		if len(args) == 0 {
			return list(a, g, "/instances", "No instance; `satchel spawn AGENT` makes one.", "INSTANCE STATE RUNTIME WORK REPOSITORY SINCE", func(s instance.Status) []string {
				return []string{s.Name, stateOf(s), cmp.Or(s.Runtime, "-"), cmp.Or(s.Mode, "-"), cmp.Or(s.Repo, "-"), choose(s.CreatedAt.IsZero(), "-", when(s.CreatedAt))}
			})
		}
		status, err := get[instance.Status](g, path("instances", args[0]))
		if err != nil {
			return err
		}
		return a.result(status, func(w io.Writer) { describeInstance(w, status) })
	})
}

func (a *app) sendCommand() *cobra.Command {
	return a.offline("send INSTANCE TEXT", "Give an instance a message; - reads standard input", cobra.MinimumNArgs(2), func(ctx context.Context, args []string) error {
		text, err := a.argument(ctx, strings.Join(args[1:], " "))
		if err != nil {
			return err
		}
		return a.connected(ctx, system.Lasting, func(g api) error {
			if err := g.do(http.MethodPost, path("instances", args[0], "messages"), gateway.InstanceMessage{Text: text}); err != nil {
				return err
			}
			return a.saidf(named{Name: args[0], Status: "sent"}, "Sent. `satchel attach %s` shows its answer.", args[0])
		})
	})
}

func (a *app) startCommand() *cobra.Command {
	var e instance.Environment
	c := a.command("start INSTANCE", "Launch an instance that was not, or take up the session of one that has stopped", cobra.ExactArgs(1), system.Lasting, func(g api, args []string) error {
		if err := a.environment(&e); err != nil {
			return err
		}
		status, err := call[instance.Status](g, http.MethodPost, path("instances", args[0], "start"), e)
		if err != nil {
			return err
		}
		return a.result(status, func(w io.Writer) { describeInstance(w, status) })
	})
	c.Flags().StringArrayVar(&e.Pass, "env", nil, envUsage)
	return c
}

func (a *app) harvestCommand() *cobra.Command {
	return a.command("harvest [INSTANCE]", "Turn what instances wrote and said into decisions and lessons", cobra.MaximumNArgs(1), system.AtLength, func(g api, args []string) error {
		done, err := call[gateway.List[instance.Harvested]](g, http.MethodPost, "/harvests", gateway.Harvest{Instance: append(args, "")[0]})
		if err != nil {
			return err
		}
		if a.warn(done.Warnings); len(done.Items) == 0 {
			a.notef("Nothing new to harvest.")
		}
		err = a.result(done.Items, func(w io.Writer) {
			for _, h := range done.Items {
				if h.Error == "" || len(h.Written) > 0 {
					fmt.Fprintf(w, "%s: %s\n", h.Instance, cmp.Or(strings.Join(h.Written, ", "), "nothing worth keeping"))
				}
			}
		})
		for _, h := range done.Items {
			if h.Error != "" {
				a.notef("satchel: a capture of %s stays in the queue: %s", h.Instance, h.Error)
				err = errReported
			}
		}
		return err
	})
}

func (a *app) retireCommand() *cobra.Command {
	var force bool
	c := a.offline("retire INSTANCE", "Stop an instance and its children, save what would be lost, and remove their homes", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		var retired instance.Retired
		err := a.connected(ctx, system.AtLength, func(g api) (err error) {
			retired, err = call[instance.Retired](g, http.MethodDelete, path("instances", args[0])+choose(force, "?force=true", ""), nil)
			return err
		})
		if err != nil {
			return err
		}
		if retired.HarvestQueued { // only a server works through the queue
			if err := a.connected(ctx, system.Lasting, func(api) error { return nil }); err != nil {
				retired.Warnings = append(retired.Warnings, "its harvest waits for `satchel harvest`: "+err.Error())
			}
		}
		a.warn(retired.Warnings)
		return a.result(retired, func(w io.Writer) {
			fmt.Fprintf(w, "Retired %s.%s\n", strings.Join(append(retired.Children, retired.Name), ", "), choose(len(retired.Saved) == 0, " It had nothing to save.", " Saved and verified:"))
			for _, saved := range retired.Saved {
				fmt.Fprintln(w, " ", saved)
			}
			if retired.Branch != "" {
				fmt.Fprintf(w, "The branch %s stays.\n", retired.Branch)
			}
			if retired.HarvestQueued {
				fmt.Fprintln(w, "What it learned is queued for the harvester.")
			}
		})
	})
	c.Flags().BoolVar(&force, "force", false, "go on if a retire hook or git fails; files are saved all the same")
	return c
}

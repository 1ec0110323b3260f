package cli

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/agent/install"
	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/system"
)

// installationCommands are the subcommands of agent that make, list, stop and end agents.
func (a *app) installationCommands() []*cobra.Command {
	var instructions string
	create := a.command("new NAME", "Make an agent, which starts with its own work and nothing else", cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
		made, err := call[agent.Installation](g, http.MethodPost, "/agents", gateway.NewAgent{Name: args[0], Instructions: instructions})
		if err != nil {
			return err
		}
		return a.saidf(made, "Made %s. Its instructions are in %s/AGENTS.md, and the README.md beside them says what to add next.", made.Name, agent.DefinitionDir(made.Name))
	})
	create.Flags().StringVar(&instructions, "instructions", "", "the `text` of its AGENTS.md")
	var all bool
	listing := a.command("list", "List the agents", cobra.NoArgs, system.Briefly, func(g api, _ []string) error {
		return list(a, g, fmt.Sprint("/agents?all=", all), "No agent.", "NAME STATE VERSION LANE INSTALLED ACTOR", func(i agent.Installed) []string {
			return []string{i.Name, string(i.State), cmp.Or(i.Version, "-"), i.Lane, when(i.InstalledAt), i.ActorID}
		})
	})
	listing.Flags().BoolVar(&all, "all", false, "list those that were revoked or removed too")
	return []*cobra.Command{
		create, listing, a.pauseAgentCommand("pause", "Stop an agent until it is resumed", true), a.pauseAgentCommand("resume", "Undo pause", false),
		a.command("history NAME", "List what has been done to an agent", cobra.ExactArgs(1), system.Briefly, a.agentHistory),
		a.command("check", "Check every agent's needs against this Memory and machine", cobra.NoArgs, system.Briefly, a.checkNeeds),
		a.confirmed("Revoke this agent for good? Its files stay.",
			a.command("revoke NAME", "Stop an agent and end its identity for good; its files stay", cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
				if err := g.do(http.MethodDelete, path("agents", args[0]), nil); err != nil {
					return err
				}
				return a.saidf(named{Name: args[0], Status: "revoked"}, "Revoked %s.", args[0])
			})),
		a.confirmed("Remove this agent? Its grants end, and its work stays.",
			a.command("remove NAME", "Take an agent's definition away; its work stays", cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
				removal, err := call[install.Removal](g, http.MethodDelete, path("agents", args[0], "definition"), nil)
				if err != nil {
					return err
				}
				return a.saidf(removal, "Removed %s. Its work stays in %s, until `satchel agent delete-work %[1]s`.%[3]s", args[0], agent.WorkDir(args[0]),
					choose(removal.Kept != "", " Its definition had your own text in it, and is now in "+removal.Kept+".", ""))
			})),
		a.confirmed("Delete all that this agent has learned and made, with its history? This cannot be undone.",
			a.command("delete-work NAME", "Delete for good the work of an agent that is paused, revoked or removed", cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
				purged, err := call[memory.Purged](g, http.MethodDelete, path("agents", args[0], "work"), nil)
				if err != nil {
					return err
				}
				return a.saidf(purged, "Deleted %d files of %s's work, and %d earlier versions. Its conversations stay.", purged.Files, args[0], purged.Versions)
			})),
	}
}

func (a *app) pauseAgentCommand(use, short string, paused bool) *cobra.Command {
	return a.command(use+" NAME", short, cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
		err := g.do(http.MethodGet, path("agents", args[0], "installation"), nil) // without an agent's name, the route stops or starts more
		if err == nil {
			err = a.setPause(g, args[0], paused)
		}
		if err != nil {
			return err
		}
		status := choose(paused, "paused", "active")
		return a.saidf(named{Name: args[0], Status: status}, "%s is %s.", args[0], status)
	})
}

func (a *app) agentHistory(g api, args []string) error {
	i, err := get[agent.Installed](g, path("agents", args[0], "installation"))
	if err != nil {
		return err
	}
	return a.result(i.History, func(w io.Writer) {
		table(w, "WHEN ACT STATE VERSION", i.History, func(t agent.Transition) []string {
			return []string{when(t.At), string(t.Act), string(t.State), cmp.Or(t.Version, "-")}
		})
	})
}

func (a *app) checkNeeds(g api, _ []string) error {
	standings, err := get[gateway.List[install.Standing]](g, "/needs")
	if err != nil {
		return err
	}
	a.warn(standings.Warnings)
	err = a.result(standings.Items, func(w io.Writer) {
		for _, s := range standings.Items {
			fmt.Fprintf(w, "%s%s\n", s.Name, choose(s.Blocked, " cannot run", ""))
			needLines(w, s.Needs)
		}
		if len(standings.Items) == 0 {
			fmt.Fprintln(w, "No agent declares a need.")
		}
	})
	if err == nil && slices.ContainsFunc(standings.Items, func(s install.Standing) bool { return s.Blocked }) {
		return errReported
	}
	return err
}

// affectsAgents reports whether a command can take away something that an agent needs.
func affectsAgents(c *cobra.Command) bool {
	_, command, _ := strings.Cut(c.CommandPath(), " ")
	return slices.Contains([]string{
		"model add", "model use", "model remove", "tool remove", "tool logout", "tool login", "tool accept", "company remove", "company logout", "company login",
		"web off", "home claim", "agent remove", "agent revoke", "agent update", "agent rollback",
	}, command)
}

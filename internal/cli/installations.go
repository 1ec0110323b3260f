package cli

import (
	"net/http"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/system"
)

// installationCommands are the subcommands of agent that make and end agents.
func (a *app) installationCommands() []*cobra.Command {
	var instructions string
	create := a.command("new NAME", "Make an agent, which starts with its own work and nothing else", cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
		made, err := call[agent.Installation](g, http.MethodPost, "/agents", gateway.NewAgent{Name: args[0], Instructions: instructions})
		if err != nil {
			return err
		}
		return a.saidf(made, "Made %s. Its instructions are in %s/AGENTS.md, and `satchel grant %[1]s ...` lets it do more.", made.Name, agent.DefinitionDir(made.Name))
	})
	create.Flags().StringVar(&instructions, "instructions", "", "the `text` of its AGENTS.md")
	return []*cobra.Command{
		create,
		a.command("list", "List the agents", cobra.NoArgs, system.Briefly, func(g api, _ []string) error {
			return list(a, g, "/agents", "No agent.", "NAME STATUS INSTALLED ACTOR", func(i agent.Installed) []string {
				return []string{i.Name, i.Status, when(i.InstalledAt), i.ActorID}
			})
		}),
		a.confirmed("Revoke this agent for good? Its files stay.",
			a.command("revoke NAME", "Stop an agent and end its identity for good; its files stay", cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
				if err := g.do(http.MethodDelete, path("agents", args[0]), nil); err != nil {
					return err
				}
				return a.saidf(named{Name: args[0], Status: "revoked"}, "Revoked %s.", args[0])
			})),
	}
}

package cli

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/agenttype"
	"github.com/satchel/satchel/internal/slot"
	"github.com/satchel/satchel/internal/system"
)

func commas(words []string) string { return cmp.Or(strings.Join(words, ","), "-") }

func reachOf(t agenttype.Type) string {
	return cmp.Or(strings.Join(strings.Fields(t.Reach+" "+t.Org+" "+t.Team), " "), "-")
}

func (a *app) typeCommand() *cobra.Command {
	var t agenttype.Type
	set := a.command("set NAME", "Make or replace a type, for the agents that have it too", cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
		made, err := call[agenttype.Listed](g, http.MethodPut, path("types", args[0]), t)
		if err != nil {
			return err
		}
		if len(made.Agents) > 0 {
			return a.saidf(made, "Set %s, and the rules of %s.", made.Name, strings.Join(made.Agents, ", "))
		}
		return a.saidf(made, "Set %s. `satchel type assign AGENT %[1]s` gives it to an agent.", made.Name)
	})
	flags := set.Flags()
	flags.StringSliceVar(&t.Slots, "slots", slot.Names(), "the `slots` that it has")
	flags.StringSliceVar(&t.Read, "read", slot.Scopes(), "the `scopes` of knowledge that it reads")
	flags.StringSliceVar(&t.Write, "write", nil, "the `scopes` of knowledge that it writes")
	flags.StringSliceVar(&t.Capabilities, "capability", nil, "the `ID` of a capability that its agents get")
	flags.StringSliceVar(&t.Deny, "deny", nil, "a `tool` that its agents may not use, whatever you grant")
	flags.StringVar(&t.Reach, "reach", agenttype.Owner, "whom it may address and hear from: owner, team, org or external")
	flags.StringVar(&t.Team, "team", "", "the `name` of its team")
	flags.StringVar(&t.Org, "org", "", "the `name` of its organisation")

	var choice agenttype.Choice
	assign := a.command("assign AGENT TYPE", "Give an agent a type's rules, in place of those of its last", cobra.ExactArgs(2), system.Briefly, func(g api, args []string) error {
		choice.Type = args[1]
		t, err := call[agenttype.Type](g, http.MethodPut, path("agents", args[0], "type"), choice)
		if err != nil {
			return err
		}
		return a.saidf(t, "%s has the type %s: slots %s; reads %s; writes %s; reach %s; capabilities %s.\n`satchel grants %[1]s` lists its rules.",
			args[0], t.Name, commas(t.Slots), commas(t.Read), commas(t.Write), reachOf(t), commas(t.Capabilities))
	})
	assign.Flags().StringVar(&choice.Team, "team", "", "the `name` of its team")
	assign.Flags().StringVar(&choice.Org, "org", "", "the `name` of its organisation")
	return group("type", "Say what agents' instances get, know and reach", set, assign,
		a.command("list", "List the types, and who has each", cobra.NoArgs, system.Briefly, func(g api, _ []string) error {
			return list(a, g, "/types", "No type.", "NAME SLOTS READS WRITES REACH CAPABILITIES AGENTS FROM", func(t agenttype.Listed) []string {
				return []string{t.Name, commas(t.Slots), commas(t.Read), commas(t.Write), reachOf(t.Type), commas(t.Capabilities), commas(t.Agents), t.From}
			})
		}))
}

func (a *app) teamCommand() *cobra.Command {
	return group("team", "Name the A2A peers of a team or an organisation",
		a.command("set NAME [PEER...]", "Make or replace a list of peers", cobra.MinimumNArgs(1), system.Briefly, func(g api, args []string) error {
			team, err := call[agenttype.Peers](g, http.MethodPut, path("teams", args[0]), agenttype.Peers{Peers: args[1:]})
			if err != nil {
				return err
			}
			return a.saidf(team, "%s is %s.", team.Name, cmp.Or(strings.Join(team.Peers, ", "), "empty"))
		}),
		a.command("list", "List the teams and organisations", cobra.NoArgs, system.Briefly, func(g api, _ []string) error {
			return list(a, g, "/teams", "No team; `satchel team set NAME PEER...` makes one.", "NAME PEERS", func(p agenttype.Peers) []string { return []string{p.Name, commas(p.Peers)} })
		}),
		a.command("remove NAME", "Remove a list", cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
			if err := g.do(http.MethodDelete, path("teams", args[0]), nil); err != nil {
				return err
			}
			return a.saidf(named{Name: args[0], Status: "removed"}, "Removed %s.", args[0])
		}))
}

func (a *app) slotCommand() *cobra.Command {
	var c slot.Choice
	use := a.command("use SLOT FILLER", "Choose what fills a slot", cobra.ExactArgs(2), system.Briefly, func(g api, args []string) error {
		c.Filler = args[1]
		chosen, err := call[slot.Choice](g, http.MethodPut, path("slots", args[0]), c)
		if err != nil {
			return err
		}
		if chosen.Connection != "" {
			a.notef("An agent needs a grant on external:%s too.", chosen.Connection)
		}
		return a.saidf(chosen, "The %s slot is filled by %s.", chosen.Slot, chosen.Filler)
	})
	use.Flags().StringVar(&c.Connection, "connection", "", "for github: the `name` under which you added GitHub's API")
	use.Flags().StringVar(&c.Repository, "repository", "", "for github: the repository, as `OWNER/NAME`")
	return group("slot", "Choose how knowledge, tasks, messages and captures are kept", use,
		a.command("list", "List the slots, and what fills each", cobra.NoArgs, system.Briefly, func(g api, _ []string) error {
			return list(a, g, "/slots", "No slot.", "SLOT FILLER CHOICES", func(c slot.Choice) []string {
				return []string{c.Slot, c.Filler + " " + c.Repository, commas(slot.Fillers(c.Slot))}
			})
		}))
}

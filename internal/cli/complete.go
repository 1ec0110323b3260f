package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/broker"
	"github.com/satchel/satchel/internal/conversation"
	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/system"
)

// offerCompletions lets a shell complete names and IDs from the Memory. Only a
// shell's request pays for setting that up.
func (a *app) offerCompletions(root *cobra.Command, args []string) {
	if len(args) == 0 || !strings.HasPrefix(args[0], cobra.ShellCompRequestCmd) {
		return
	}
	names := func(routes ...string) func(api) []string {
		return func(g api) (all []string) {
			for _, route := range routes {
				some, _ := namesAt(g, route) // a shell cannot show why not
				all = append(all, some...)
			}
			return all
		}
	}
	actors := names("/agents", "/clients")
	flags := map[string]func(api) []string{"agent": names("/agents"), "client": names("/clients"), "model": names("/models"), "conversation": conversationChoices}
	// The first argument of these commands, or else of any command in these groups but those that make something.
	first := map[string]func(api) []string{
		"grant": actors, "grants": actors, "revoke": actors, "why": actors, "pause": actors, "resume": actors,
		"tool call": names("/tools"), "tool": names("/connections"), "approvals": approvalChoices, "conversations": conversationChoices,
		"model": names("/models"), "client": names("/clients"), "agent": names("/agents"), "company": names("/companies"),
		"peer": names("/peers"), "device": names("/devices"), "channel": names("/channels"), "spawn": names("/agents"),
	}
	var visit func(*cobra.Command)
	visit = func(c *cobra.Command) {
		for name, choices := range flags {
			if c.Flags().Lookup(name) != nil {
				_ = c.RegisterFlagCompletionFunc(name, a.completing(choices, false)) // it exists, and has none yet
			}
		}
		path, use := strings.Fields(c.CommandPath())[1:], strings.Fields(c.Use)
		if choices := first[strings.Join(path, " ")]; len(use) > 1 && c.ValidArgsFunction == nil && c.ValidArgs == nil {
			if subject := strings.Trim(use[1], "[]"); choices == nil && (subject == "NAME" || subject == "ID") && c.Name() != "add" && c.Name() != "new" {
				choices = first[path[0]]
			}
			if choices != nil {
				c.ValidArgsFunction = a.completing(choices, true)
			}
		}
		for _, sub := range c.Commands() {
			visit(sub)
		}
	}
	visit(root)
}

// completing never prompts, and gives up rather than keep a shell waiting.
func (a *app) completing(choices func(api) []string, onlyFirst bool) cobra.CompletionFunc {
	return func(c *cobra.Command, args []string, start string) (fitting []string, _ cobra.ShellCompDirective) {
		if onlyFirst && len(args) > 0 {
			return nil, cobra.ShellCompDirectiveDefault
		}
		ctx, cancel := context.WithTimeout(c.Context(), time.Second)
		defer cancel()
		collect := func(g api) error {
			for _, choice := range choices(g) {
				if strings.HasPrefix(choice, start) {
					fitting = append(fitting, choice)
				}
			}
			return nil
		}
		if options, err := a.options(); err != nil {
			_ = a.connected(ctx, system.Briefly, collect) // it is pointed at a server
		} else {
			options.Prompts = broker.Prompts{Passphrase: func(string) (string, error) { return "", problem.New(problem.Cancelled, "a shell cannot ask") }}
			_ = a.connectedTo(ctx, options, system.Briefly, collect)
		}
		return fitting, cobra.ShellCompDirectiveNoFileComp
	}
}

func conversationChoices(g api) (choices []string) {
	page, _ := get[conversation.Page](g, "/conversations") // a shell cannot show why not
	for _, c := range page.Conversations {
		choices = append(choices, cobra.CompletionWithDesc(plain.Line(c.ID), plain.Brief(c.Title, 60)))
	}
	return choices
}

func approvalChoices(g api) (choices []string) {
	pending, _ := get[gateway.List[inbox.Approval]](g, "/approvals") // a shell cannot show why not
	for _, a := range pending.Items {
		choices = append(choices, cobra.CompletionWithDesc(a.RequestID, plain.Brief(a.Summary, 60)))
	}
	return choices
}

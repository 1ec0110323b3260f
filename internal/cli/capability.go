package cli

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/capability"
	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/system"
)

func (a *app) capabilityCommand() *cobra.Command {
	var digest string
	trust := a.offline("trust ID", "Show a capability's code, and let it run for as long as no byte of it changes", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		return a.trustCapability(ctx, args[0], digest)
	})
	trust.Flags().StringVar(&digest, "digest", "", "the `digest` of the copy that you mean, or its start")
	return group("capability", "Review what adds hooks and commands to instances", trust,
		a.command("list", "List the capabilities of the installed packages", cobra.NoArgs, system.Briefly, func(g api, _ []string) error {
			return list(a, g, "/capabilities", "No capability; they come with packages.", "ID VERSION HOOKS TRUSTED DIGEST PATH", func(c capability.Listed) []string {
				return []string{c.ID, c.Version, commas(slices.Sorted(maps.Keys(c.Hooks))), choose(c.Trusted, "yes", "no"), plain.Start(c.Digest, 19), c.Path}
			})
		}),
		a.command("distrust ID", "Stop a capability's hooks from running", cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
			if err := g.do(http.MethodDelete, path("capabilities", args[0], "trust"), nil); err != nil {
				return err
			}
			return a.saidf(named{Name: args[0], Status: "distrusted"}, "The hooks of %s no longer run.", args[0])
		}))
}

// trustCapability asks with the lock free, and then trusts the digest that it showed.
func (a *app) trustCapability(ctx context.Context, id, digest string) error {
	var all gateway.List[capability.Listed]
	err := a.connected(ctx, system.Briefly, func(g api) (err error) {
		all, err = get[gateway.List[capability.Listed]](g, "/capabilities")
		return err
	})
	found := slices.DeleteFunc(all.Items, func(c capability.Listed) bool { return c.ID != id || !strings.HasPrefix(c.Digest, digest) })
	switch a.warn(all.Warnings); {
	case err != nil:
		return err
	case len(found) == 0:
		return problem.New(problem.NotFound, "no installed package has that capability; `satchel capability list` shows them")
	case len(found) > 1:
		return problem.New(problem.Invalid, "%d different copies of %s are installed; name one from `satchel capability list` with --digest", len(found), id)
	}
	c := found[0]
	a.notef("%s %s: %s\nIts files are in %s, with the digest %s.", plain.Line(c.ID), plain.Line(c.Version), plain.Quoted(c.Description), plain.Line(c.Path), c.Digest)
	for _, event := range slices.Sorted(maps.Keys(c.Hooks)) {
		a.notef("  At %s it runs %s", plain.Line(event), plain.Quoted(c.Hooks[event].Command))
	}
	for _, name := range slices.Sorted(maps.Keys(c.Commands)) {
		a.notef("  Its command %s runs %s", plain.Quoted(name), plain.Quoted(c.Commands[name]))
	}
	a.notef("This code gets the network and your files, but not the Memory or its key.")
	if !a.yes {
		if !a.interactive() {
			return problem.New(problem.Invalid, "nothing was trusted; read those files, and run this again with --yes")
		}
		if answer, err := a.prompt(ctx, "Trust it? [y/N]", ""); err != nil || !isYes(answer) {
			return problem.New(problem.Cancelled, "nothing was trusted")
		}
	}
	return a.connected(ctx, system.Briefly, func(g api) error {
		if err := g.do(http.MethodPut, path("capabilities", id, "trust"), gateway.Trust{Digest: c.Digest}); err != nil {
			return err
		}
		return a.saidf(named{Name: id, Status: "trusted"}, "Trusted %s, as it is now.", id)
	})
}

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
	"github.com/satchel/satchel/internal/agent/store"
	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/system"
)

func (a *app) updateCommand(rollback bool) *cobra.Command {
	u := install.Upgrade{Rollback: rollback}
	var all bool
	c := a.command("update NAME [SOURCE]", "Show what is new in an agent's source, and bring it in with your edits kept", cobra.RangeArgs(1, 2), system.AtLength, func(g api, args []string) (err error) {
		if u.Source, err = a.absoluteSource(strings.Join(args[1:], "")); err != nil {
			return err
		}
		return a.update(g, args[0], u, all)
	})
	if rollback {
		c.Use, c.Short, c.Args = "rollback NAME", "Undo an agent's last update, with your edits kept", cobra.ExactArgs(1)
	} else {
		c.Long = c.Short + "." + sourceHelp
		c.Flags().BoolVar(&u.Accept, "accept", false, "take a version that asks for more or has new code, which --yes does not; it grants nothing")
		c.Flags().Int64Var(&u.MaxMiB, "max-mib", store.DefaultMiB, "the most that the package may unpack to")
	}
	c.Flags().BoolVar(&u.DryRun, "dry-run", false, "only show the difference")
	c.Flags().BoolVar(&all, "all", false, "shorten no file's difference")
	c.Flags().StringVar(&u.Conflicts, "conflicts", "", "where you and its author changed the same lines, keep the file that is `mine` or theirs")
	return c
}

func (a *app) update(g api, name string, u install.Upgrade, all bool) error {
	route, look := path("agents", name, "update"), u
	look.DryRun = true
	c, err := call[install.Change](g, http.MethodPost, route, look)
	switch {
	case err != nil:
		return err
	case c.Applied:
		return a.saidf(c, "Finished the update of %s that was cut short.", name)
	case len(c.Files) == 0:
		if u.Digest = c.Digest; u.Source != "" && !u.DryRun { // so that later updates come from there
			if err := g.do(http.MethodPost, route, u); err != nil {
				return err
			}
		}
		return a.saidf(c, "%s is up to date.", name)
	case u.DryRun:
		return a.result(c, func(w io.Writer) { updateCard(w, c, all) })
	}
	a.card(func(w io.Writer) { updateCard(w, c, all) })
	// --yes answers the plain question. Only a person, or --accept, answers the one about more authority.
	if decide := len(c.More) > 0 && !u.Accept; a.interactive() && (decide || !a.yes) && (len(c.Conflicts) == 0 || u.Conflicts != "") {
		if u.Accept = a.agrees(g, choose(decide, "Take this version, which asks for more?", "Go ahead?")); !u.Accept {
			return problem.New(problem.Cancelled, "nothing was changed")
		}
	}
	u.Digest = c.Digest
	if c, err = call[install.Change](g, http.MethodPost, route, u); err != nil {
		return err
	}
	return a.result(c, func(w io.Writer) {
		fmt.Fprintf(w, "%s is now at %s. `satchel agent rollback %[1]s` undoes that.\n", name, releaseName(c.To))
		if c.Aside != "" {
			fmt.Fprintf(w, "Your side of the conflicts is in %s.\n", c.Aside)
		}
		if c.State == agent.Unreviewed {
			fmt.Fprintf(w, "It has edits that you have not reviewed, and waits for `satchel agent review %s`.\n", name)
		} else if len(c.More) > 0 {
			fmt.Fprintf(w, "Nothing more was granted; `satchel agent grant %s` shows what it asks for.\n", name)
		}
	})
}

func releaseName(r agent.Release) string {
	return strings.TrimSpace(fmt.Sprintf("%s (%.12s)", plain.Brief(r.Version, 40), cmp.Or(r.Source.Commit, strings.TrimPrefix(r.Digest, "sha256:"))))
}

func updateCard(w io.Writer, c install.Change, all bool) {
	fmt.Fprintf(w, "%s: from %s to %s\n", c.Name, releaseName(c.From), releaseName(c.To))
	fileLines(w, c.Files, all)
	warningLines(w, c.Warnings)
	var moves []string
	for _, m := range c.Moves {
		moves = append(moves, m.From+" to "+m.To)
	}
	section(w, "Files of its work that move", moves)
	section(w, "What will not work as it did elsewhere", c.Unsupported)
	if lacking := slices.DeleteFunc(slices.Clone(c.Needs), func(f agent.Finding) bool { return f.Status != agent.Missing }); len(lacking) > 0 {
		fmt.Fprintln(w, "\nNeeds")
		needLines(w, lacking)
	}
	section(w, "Your edits stay in", c.Kept)
	section(w, "Your edits conflict with the author's in", c.Conflicts)
	section(w, "It needs a new decision, since", c.More)
}

func (a *app) reviewCommand() *cobra.Command {
	var accept, all bool
	c := a.command("review NAME", "Show how an agent's files differ from those that were installed, and let it run with them", cobra.ExactArgs(1), system.AtLength, func(g api, args []string) error {
		route := path("agents", args[0], "review")
		r, err := get[install.Review](g, route)
		if err != nil {
			return err
		}
		if r.State != agent.Unreviewed {
			return a.result(r, func(w io.Writer) {
				fmt.Fprintf(w, "%s has nothing that you have not reviewed.\n", r.Name)
				fileLines(w, r.Files, all)
			})
		}
		a.card(func(w io.Writer) {
			inspectionCard(w, r.Inspection, all)
			fileLines(w, r.Files, all)
		})
		if !accept && (!a.interactive() || !a.agrees(g, "Let it run like this?")) {
			if a.json {
				return cmp.Or(a.result(r, nil), errReported)
			}
			return problem.New(problem.NotPermitted, "%s still does not run; `satchel agent review %[1]s --accept` lets it", r.Name)
		}
		if r, err = call[install.Review](g, http.MethodPost, route, gateway.Shown{Digest: r.Inspection.Digest}); err != nil {
			return err
		}
		return a.saidf(r, "%s is %s. `satchel agent grant %[1]s` shows whatever it still asks for.", r.Name, r.State)
	})
	c.Flags().BoolVar(&accept, "accept", false, "accept the files as they are, which --yes does not")
	c.Flags().BoolVar(&all, "all", false, "shorten nothing")
	return c
}

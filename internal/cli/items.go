package cli

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/system"
)

func (a *app) historyCommand() *cobra.Command {
	return a.command("history PATH", "List a file's versions, with who wrote each and from which origins", cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
		return list(a, g, "/documents/history?path="+url.QueryEscape(args[0]), "satchel has never changed that file.", "VERSION WHEN CHANGE BY ORIGINS", func(v gateway.Version) []string {
			return []string{cmp.Or(v.Version, "-"), when(v.At), string(v.Change), cmp.Or(v.Author, "(outside satchel)"), cmp.Or(strings.Join(v.Origins, ", "), "-")}
		})
	})
}

func (a *app) undoCommand() *cobra.Command {
	return a.command("restore PATH [VERSION]", "Bring back a version of a file; by default, undo its last change or its deletion", cobra.RangeArgs(1, 2), system.Briefly, func(g api, args []string) error {
		restored, err := call[gateway.Restoration](g, http.MethodPost, "/documents/restoration", gateway.Restoration{Path: args[0], Version: strings.Join(args[1:], "")})
		if err != nil {
			return err
		}
		return a.saidf(restored, "%s is back at version %s.", restored.Path, restored.Version)
	})
}

func (a *app) purgeCommand() *cobra.Command {
	return a.confirmed("This removes it and all its versions, and cannot be undone. Purge it?",
		a.command("purge PATH|CONVERSATION", "Remove a file, a folder or a conversation for good, with its history", cobra.ExactArgs(1), system.AtLength, func(g api, args []string) error {
			p, err := call[memory.Purged](g, http.MethodPost, "/purges", gateway.Item{Path: args[0]})
			if err != nil {
				return err
			}
			return a.result(p, func(w io.Writer) {
				if p.Absent {
					fmt.Fprintf(w, "Nothing named %s was in the Memory or its history; check its spelling and case.\n", p.Path)
					fmt.Fprintln(w, "If you deleted it by hand, it is now purged from the search index too. Earlier backups may still hold it.")
				} else {
					fmt.Fprintf(w, "Purged %s (files: %d, versions: %d). Earlier backups still hold it.\n", p.Path, p.Files, p.Versions)
				}
				if p.Git {
					fmt.Fprintln(w, "So may the commits of the git repository in the Memory.")
				}
				listed(w, "These conversations quote or name it; `satchel memory purge ID` removes one:", p.Conversations)
				listed(w, "These long tool results do; each goes with its conversation, or can be purged by its path:", p.Results)
				listed(w, "These receipts and other records quote or name it, and stay as the record of what was done:", p.Records)
			})
		}))
}

func listed(w io.Writer, heading string, items []string) {
	if len(items) > 0 {
		fmt.Fprintf(w, "%s\n  %s\n", heading, strings.Join(items, "\n  "))
	}
}

func (a *app) levelCommand() *cobra.Command {
	return a.command("level PATH|CONVERSATION [shareable|private|never]", "Show or set how far an item may go; never keeps it from every tool and model", cobra.RangeArgs(1, 2), system.Briefly, func(g api, args []string) (err error) {
		var l gateway.Level
		if len(args) == 1 {
			l, err = get[gateway.Level](g, "/levels?path="+url.QueryEscape(args[0]))
		} else {
			l, err = call[gateway.Level](g, http.MethodPost, "/levels", gateway.NewLevel{Path: args[0], Level: memory.Level(args[1])})
		}
		if err != nil {
			return err
		}
		if l.Absent {
			a.warn([]string{"nothing is at " + l.Path + " yet; check its spelling"})
		}
		return a.result(l, func(w io.Writer) {
			fmt.Fprintf(w, "%s is %s (%s).\n", l.Path, choose(l.Level == memory.Never, "never disclosed", l.Level), l.Reason)
			listed(w, "These conversations already quote or name it; purge them, or give them this level too:", l.QuotedIn)
		})
	})
}

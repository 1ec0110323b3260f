package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/pdf"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/search"
	"github.com/satchel/satchel/internal/system"
)

func (a *app) readPDFCommand() *cobra.Command {
	c := a.offline(pdf.Command, "Read PDFs for the search index", cobra.NoArgs, func(context.Context, []string) error { return pdf.Serve(a.stdin, a.stdout) })
	c.Hidden = true
	return c
}

func (a *app) searchCommand() *cobra.Command {
	var under, kind string
	var limit int
	c := a.command("search QUERY", "Find passages in files, agents' work and conversations", cobra.MinimumNArgs(1), system.Briefly, func(g api, args []string) error {
		query := url.Values{"query": {strings.Join(args, " ")}, "path": {under}, "type": {kind}, "limit": {strconv.Itoa(limit)}}
		slow := time.AfterFunc(2*time.Second, func() {
			a.notef("Reading what is new into the index. The first time, that takes a few seconds for every 10,000 notes.")
		})
		defer slow.Stop()
		return show(a, g, "/search?"+query.Encode(), "Nothing matches.", printHits)
	})
	c.Example = `  satchel memory search "where did I leave the spare key?"
  satchel memory search --path conversations dentist
  satchel memory search --type filename tax 2026`
	c.Flags().IntVar(&limit, "limit", 10, "the most passages to show")
	c.Flags().StringVar(&under, "path", "", "search only this `path`, from the Memory's root")
	c.Flags().StringVar(&kind, "type", "content", "content, or filename to look only at paths")
	return c
}

func printHits(w io.Writer, hits []search.Hit) {
	for i, hit := range hits {
		about := []string{hit.Path, cmp.Or(hit.Section, hit.Role), when(hit.Date)}
		if hit.Origins.Outside() {
			about = append(about, "from "+strings.Join(hit.Origins, ", "))
		}
		about = slices.DeleteFunc(about, func(part string) bool { return part == "" })
		fmt.Fprintln(w, choose(i > 0, "\n", "")+plain.Line(strings.Join(about, " · ")))
		if hit.Snippet != "" {
			fmt.Fprintln(w, "  "+plain.Line(hit.Snippet))
		}
	}
}

func (a *app) linkCommand() *cobra.Command {
	var l memory.Link
	c := a.command("link DIR", "Let a folder of notes appear under files/, where it is", cobra.ExactArgs(1), system.Briefly, func(g api, args []string) (err error) {
		if l.Dir, err = a.serverPath(args[0]); err != nil {
			return err
		}
		l.Name = cmp.Or(l.Name, filepath.Base(l.Dir))
		if l, err = call[memory.Link](g, http.MethodPost, "/links", l); err != nil {
			return err
		}
		return a.saidf(l, "%s now appears as %s/. Agents that may read files/ can read and search it%s. Backups leave it out.",
			l.Dir, l.Path(), choose(l.Writable, ", and those that may write there can change it", ", but not change it"))
	})
	c.Flags().StringVar(&l.Name, "name", "", "its `name` under files/ (default: the folder's own)")
	c.Flags().BoolVar(&l.Writable, "write", false, "let agents change it; history keeps what they replace")
	return c
}

func (a *app) linksCommand() *cobra.Command {
	return a.command("links", "List the linked folders", cobra.NoArgs, system.Briefly, func(g api, _ []string) error {
		return list(a, g, "/links", "No folder is linked; see `satchel memory link --help`.", "PATH FOLDER ACCESS", func(l memory.Link) []string {
			return []string{l.Path(), l.Dir, choose(l.Writable, "read and write", "read-only")}
		})
	})
}

func (a *app) unlinkCommand() *cobra.Command {
	return a.command("unlink NAME", "Take a linked folder out of files/ and of search; its files stay", cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
		l, err := call[memory.Link](g, http.MethodDelete, path("links", args[0]), nil)
		if err != nil {
			return err
		}
		return a.saidf(l, "Unlinked %s. The files in %s are as they were.", l.Path(), l.Dir)
	})
}

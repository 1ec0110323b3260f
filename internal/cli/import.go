package cli

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/importer"
	"github.com/satchel/satchel/internal/system"
)

func (a *app) importCommand() *cobra.Command {
	from := func(source, short string) *cobra.Command {
		return a.command(source+" PATH", short, cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error { return a.runImport(g, source, args[0]) })
	}
	return group("import", "Bring in conversations and notes from another product",
		from(importer.ChatGPT, "Import ChatGPT's export: its zip, or a folder"),
		from(importer.Claude, "Import Claude's export: its zip, or the folder that holds its zips"),
		from(importer.OpenClaw, "Import OpenClaw's folder, a workspace or a backup, without its secrets"))
}

func (a *app) runImport(g api, source, at string) error {
	at, err := a.serverPath(at)
	if err != nil {
		return err
	}
	screen, ok := a.stderr.(*os.File)
	progress := importProgress{app: a, redraw: ok && term.IsTerminal(int(screen.Fd()))}
	f := follower{app: a, api: g, on: progress.show}
	last, err := f.follow("/imports", importer.Request{Source: source, Path: at})
	if progress.erase(); err != nil {
		return err
	}
	outcome, _ := last.(event.Outcome)
	var report importer.Report
	if err := json.Unmarshal(outcome.Result, &report); err != nil {
		return err
	}
	return a.result(report, func(w io.Writer) { printImport(w, report) })
}

// importProgress is one line on a terminal, and elsewhere a line for each tenth.
type importProgress struct {
	*app
	redraw bool
	stage  string
	tenth  int64
}

func (p *importProgress) show(e event.Event) error {
	now, ok := e.(event.ImportProgress)
	if !ok {
		return nil
	}
	percent := 100 * now.Done / max(now.Total, 1)
	line := fmt.Sprintf("%s: %d%% of %.1f MB", choose(now.Stage == "checking", "Checking", "Importing"), percent, float64(now.Total)/1e6)
	if p.erase(); p.redraw {
		fmt.Fprint(p.stderr, line)
	} else if now.Stage != p.stage || percent/10 != p.tenth {
		p.notef("%s", line)
	}
	p.stage, p.tenth = now.Stage, percent/10
	return nil
}

func (p *importProgress) erase() {
	if p.redraw {
		fmt.Fprint(p.stderr, "\r\x1b[K")
	}
}

// printImport ends with the totals, since what was skipped may fill many screens.
func printImport(w io.Writer, r importer.Report) {
	skipped := slices.Clone(r.Skipped)
	slices.SortStableFunc(skipped, func(a, b importer.Skipped) int { return strings.Compare(a.Reason, b.Reason) })
	for i, s := range skipped {
		if i == 0 || s.Reason != skipped[i-1].Reason {
			fmt.Fprintf(w, "Skipped, because %s:\n", s.Reason)
		}
		fmt.Fprintf(w, "  %s\n", s.What)
	}
	var added []string
	for _, c := range []struct {
		n         int
		one, many string
	}{
		{r.Added.Conversations, "conversation", "conversations"}, {r.Added.Branches, "branch", "branches"}, {r.Added.Messages, "message", "messages"},
		{r.Added.Notes, "note", "notes"}, {r.Added.Attachments, "attachment", "attachments"}, {r.Added.Agents, "agent", "agents"},
	} {
		if c.n > 0 {
			added = append(added, fmt.Sprintf("%d %s", c.n, choose(c.n == 1, c.one, c.many)))
		}
	}
	fmt.Fprintf(w, "Added %s. Already here: %d. Skipped: %d.\n", choose(added == nil, "nothing", strings.Join(added, ", ")), r.Unchanged, len(skipped))
	for _, line := range r.Review {
		fmt.Fprintln(w, line)
	}
}

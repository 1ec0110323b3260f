package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/agent/install"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/source/program"
)

// shortList is how much of a long list a card shows. It never shortens one that the owner decides on.
const shortList = 12

// inspectionCard keeps each of a package's texts to one indented line, so that none can pass for a heading.
func inspectionCard(w io.Writer, in install.Inspection, all bool) {
	shorten := func(items []string) []string {
		if all || len(items) <= shortList {
			return items
		}
		return append(slices.Clone(items[:shortList]), fmt.Sprintf("and %d more, which `agent inspect --all` lists", len(items)-shortList))
	}
	row := func(label string, values ...string) {
		if text := strings.Join(values, ", "); text != "" {
			fmt.Fprintf(w, "  %-13s %s\n", label, plain.Line(text))
		}
	}
	fmt.Fprintln(w, plain.Brief(in.Name+" "+in.Version, 100))
	row("About", plain.Brief(in.Description, 300))
	row("Lane", map[string]string{agent.BuiltIn: "built in", agent.OwnerMade: "made here", agent.ThirdParty: "third party"}[in.Lane])
	row("State", string(in.State))
	row("Source", in.Source.String())
	row("Commit", in.Source.Commit)
	row("Format", in.Format)
	row("Digest", in.Digest)
	row("Publisher", choose(in.Publisher == "", "", plain.Brief(in.Publisher, 100)+" (its own word)"))
	row("Signature", choose(in.Lane == agent.ThirdParty, signatureText(in.Signature), ""))
	for i := 0; in.Signature != nil && i < len(in.Signature.From); i++ {
		from := in.Signature.From[i]
		row("Before that", cmp.Or(from.Source.String(), "a "+from.Source.Kind)+" ("+from.Format+choose(from.Key != "", ", signed by "+from.Key, "")+choose(from.Edited, ", then edited)", ")"))
	}
	row("Type", in.Type)
	row("Skills", shorten(in.Skills)...)
	row("Capabilities", in.Capabilities...)
	row("Types", in.Types...)
	row("Workflows", in.Workflows...)
	row("Schedules", in.Schedules...)
	row("Work", shorten(in.Work)...)
	row("Code", shorten(in.Executables)...)
	row("Destinations", shorten(in.Destinations)...)

	warnings := slices.DeleteFunc(slices.Clone(in.Commands), func(c install.Command) bool { return c.Warning == "" })
	warningLines(w, warnings)
	var commands []string
	for _, c := range in.Commands[len(warnings):] {
		commands = append(commands, commandPlace(c)+": "+choose(all, c.Text, plain.Brief(c.Text, 160)))
	}
	section(w, "Commands in its instructions and settings", shorten(commands))
	if len(in.Programs) > 0 {
		fmt.Fprintln(w, "\nPrograms, which run confined, and only once you allow them")
	}
	for _, p := range in.Programs {
		status := program.Status{Allowance: agent.Allowance{Program: p}, Asks: p.Access.Network || p.Server != nil && p.Server.URL != ""}
		fmt.Fprintln(w, "  "+strings.ReplaceAll(programCard(status), "\n", "\n  "))
	}
	if len(in.Needs) > 0 {
		fmt.Fprintln(w, "\nNeeds")
		needLines(w, in.Needs)
	}
	section(w, "What will not work as it did elsewhere", in.Unsupported)
	section(w, "It cannot run here without", in.Blocked)
	for _, other := range in.Others {
		fmt.Fprint(w, "\nAlso in this package: ")
		inspectionCard(w, other, all)
	}
}

func signatureText(s *install.Signature) string {
	switch {
	case s == nil:
		return "none"
	case s.Yours:
		return "valid, and yours, from " + when(s.SharedAt)
	case len(s.Known) > 0:
		return fmt.Sprintf("valid, by the key %s, which also signed %s", s.Key, strings.Join(s.Known, ", "))
	}
	return fmt.Sprintf("valid, by the key %s, which is new here; ask the sender whether it is theirs", s.Key)
}

func section(w io.Writer, heading string, lines []string) {
	if len(lines) > 0 {
		fmt.Fprintf(w, "\n%s\n", heading)
	}
	for _, line := range lines {
		fmt.Fprintf(w, "  %s\n", plain.Line(line))
	}
}

func commandPlace(c install.Command) string {
	return c.File + choose(c.Line > 0, fmt.Sprint(":", c.Line), "")
}

func warningLines(w io.Writer, warnings []install.Command) {
	for _, c := range warnings {
		fmt.Fprintf(w, "\nWarning: %s\n  %s: %s\n", c.Warning, plain.Line(commandPlace(c)), plain.Line(c.Text))
		if c.Decoded != "" {
			fmt.Fprintf(w, "  which says: %s\n", plain.Line(c.Decoded))
		}
	}
}

func needLines(w io.Writer, needs []agent.Finding) {
	for _, f := range needs {
		fmt.Fprintf(w, "  %-12s %s%s\n", strings.ReplaceAll(f.Status, "_", " "), plain.Line(f.Need.String()), choose(f.Optional, " (optional)", ""))
		for _, line := range []string{f.Why, f.Detail, choose(f.Optional && f.Status == agent.Missing, "Without it: "+f.Degraded, "")} {
			if line != "" {
				fmt.Fprintf(w, "  %-12s %s\n", "", plain.Brief(line, 400))
			}
		}
	}
}

func requestCard(w io.Writer, r program.Request) {
	fmt.Fprintf(w, "\n%s asks:\n", r.Name)
	for _, f := range r.Permissions {
		verb := map[string]string{auth.Read: "to read", auth.Ask: "to read, and to change or send if you approve each time, with", auth.Full: "to read, change, send and spend without asking, with"}[f.Level]
		if strings.HasPrefix(f.Name, "memory:") {
			verb = map[string]string{auth.Read: "to read", auth.Ask: "to read, and to change or delete if you approve each time, in", auth.Full: "to read, change and delete without asking, in"}[f.Level]
		}
		fmt.Fprintf(w, "  %s %s\n", verb, plain.Line(f.Name))
		if f.Why != "" {
			fmt.Fprintf(w, "    Its reason: %s\n", plain.Brief(f.Why, 400))
		}
	}
	for _, p := range r.Programs {
		p.Problem = "" // most often that it lacks the permissions above
		fmt.Fprintln(w, "  to run "+strings.ReplaceAll(programCard(p), "\n", "\n  "))
	}
}

func fileLines(w io.Writer, files []install.FileChange, all bool) {
	for _, f := range files {
		fmt.Fprintf(w, "\n%s: %s\n", f.Change, plain.Line(f.Path))
		lines := slices.Collect(strings.Lines(f.Diff))
		for i, line := range lines {
			if i == 200 && !all {
				fmt.Fprintf(w, "  and %d more lines, which --all shows\n", len(lines)-i)
				break
			}
			fmt.Fprint(w, "  "+strings.TrimRight(line, "\r\n")+"\n")
		}
	}
}

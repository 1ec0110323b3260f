package program

import (
	"context"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/sandbox"
)

// checkMachine refuses to start a program on a machine that lacks what it declares.
func (r *runner) checkMachine() error {
	d, err := r.config.Agents.Definition(r.agentName)
	if err != nil {
		return err
	}
	var findings []agent.Finding
	for _, n := range d.MachineNeeds(r.Program) {
		n.Optional, n.For = false, "" // the agent can do without it, and this program cannot
		f := agent.Finding{Need: n}
		if f.Status, f.Detail = n.CheckMachine(); f.Status == agent.NotChecked {
			if version := r.versionOf(n.Name); !n.Accepts(version) {
				f.Status, f.Detail = agent.Missing, "this machine has version "+version
			}
		}
		findings = append(findings, f)
	}
	return agent.Blocked(r.Name, findings)
}

// versionOf asks a command for its version. The definition chose the command, so it is confined, with no access at all.
func (r *runner) versionOf(command string) string {
	argument := "--version"
	if command == "go" {
		argument = "version"
	}
	process, err := r.config.Sandbox.Start(sandbox.Program{Command: []string{command, argument}, Dir: r.root(), Declared: &sandbox.Declared{Read: []string{r.root()}}, Waived: r.Unconfined})
	if err != nil {
		return "unknown"
	}
	output, _ := Collect(context.Background(), process, "", r.timeout()) // some print it and fail
	words := strings.FieldsFunc(output+" "+process.Stderr(), func(c rune) bool { return c != '.' && (c < '0' || c > '9') })
	if i := slices.IndexFunc(words, func(word string) bool { return strings.Contains(strings.Trim(word, "."), ".") }); i >= 0 {
		return strings.Trim(words[i], ".")
	}
	return "unknown"
}

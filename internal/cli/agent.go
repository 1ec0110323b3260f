package cli

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/source/mcp"
	"github.com/satchel/satchel/internal/source/program"
	"github.com/satchel/satchel/internal/system"
)

func (a *app) agentCommand() *cobra.Command {
	var consent program.Consent
	allow := a.command("allow AGENT [PROGRAM]...", "Let an agent's scripts and servers run, with the access that they declare", cobra.MinimumNArgs(1), system.AtLength,
		func(g api, args []string) error { return a.allowPrograms(g, args[0], args[1:], consent) })
	allow.Flags().BoolVar(&consent.Unconfined, "unconfined", false, "where programs cannot be confined, run this one anyway; it can then read your key")
	allow.Flags().BoolVar(&consent.AllowPrivate, "allow-private", false, "let this server be at a private address, or on a port other than 443")
	c := group("agent", "Make, install, update and share agents, and decide what of them may run", allow,
		a.command("show [AGENT]", "Show what comes with an agent, and what of it works", cobra.MaximumNArgs(1), system.Briefly, func(g api, args []string) error {
			report, err := get[program.Report](g, path("agents", append(args, agent.Default)[0]))
			if err != nil {
				return err
			}
			return a.result(report, func(w io.Writer) { agentCard(w, report) })
		}),
		a.command("forbid AGENT PROGRAM", "Stop one of an agent's programs from running", cobra.ExactArgs(2), system.Briefly, func(g api, args []string) error {
			if err := g.do(http.MethodDelete, path("agents", args[0], "programs", args[1], "allowance"), nil); err != nil {
				return err
			}
			return a.saidf(named{Name: args[1], Status: "forbidden"}, "%s can no longer run.", args[1])
		}))
	c.AddCommand(a.installationCommands()...)
	c.AddCommand(a.inspectCommand(), a.installCommand(), a.agentGrantCommand(), a.updateCommand(false), a.updateCommand(true), a.reviewCommand(), a.shareCommand())
	return c
}

func (a *app) allowPrograms(g api, agentName string, names []string, consent program.Consent) error {
	if (consent.Unconfined || consent.AllowPrivate) && len(names) != 1 {
		return problem.New(problem.Invalid, "--unconfined and --allow-private are for one program; name it")
	}
	report, err := get[program.Report](g, path("agents", agentName))
	if err != nil {
		return err
	}
	a.warn(slices.Concat(report.Broken, report.Ignored))
	for _, name := range names {
		if !slices.ContainsFunc(report.Programs, func(p program.Status) bool { return p.Name == name }) {
			return problem.New(problem.NotFound, "%s has no program named %q; `satchel agent show %[1]s` lists them", agentName, name)
		}
	}
	var allowed []program.Status
	var failed error
	for _, p := range report.Programs {
		if len(names) > 0 && !slices.Contains(names, p.Name) {
			continue
		}
		p.Unconfined, p.Problem = p.Unconfined || consent.Unconfined, ""
		p.Asks = p.Asks || p.Unconfined
		a.notef("%s", programCard(p))
		if !a.yes && a.interactive() && (!p.Allowed || len(p.Held) > 0 || consent.Unconfined || consent.AllowPrivate) {
			if answer, err := a.prompt(g.ctx, "Allow it? [y/N]", ""); err != nil || !isYes(answer) {
				failed = errors.Join(failed, problem.New(problem.Cancelled, "%s was left as it was", p.Name))
				continue
			}
		}
		consent.Version = p.Version
		if p, err = call[program.Status](g, http.MethodPut, path("agents", agentName, "programs", p.Name, "allowance"), consent); err == nil {
			allowed = append(allowed, p)
		}
		failed = errors.Join(failed, err)
	}
	if len(report.Programs) == 0 {
		a.notef("%s has no scripts or servers.", agentName)
	}
	if failed != nil && a.json {
		return failed
	}
	return errors.Join(failed, a.result(allowed, func(w io.Writer) {
		for _, p := range allowed {
			fmt.Fprintf(w, "Allowed %s. Its tools: %s\n", p.Name, plain.Line(strings.Join(p.Tools, ", ")))
			if len(p.Held) > 0 {
				fmt.Fprintf(w, "%d more are new or changed. Run this again to see and accept them.\n", len(p.Held))
			}
		}
	}))
}

func agentCard(w io.Writer, r program.Report) {
	if len(r.Skills)+len(r.Programs)+len(r.Broken) == 0 {
		fmt.Fprintf(w, "%s has no skills or servers. They go in %s/, as skills/NAME/SKILL.md and mcp.json.\n", r.Name, agent.DefinitionDir(r.Name))
	}
	if len(r.Skills) > 0 {
		table(w, "SKILL DESCRIPTION", r.Skills, func(s agent.Skill) []string { return []string{s.Name, plain.Brief(s.Description, 90)} })
	}
	for _, p := range r.Programs {
		fmt.Fprintf(w, "\n%s\n", programCard(p))
		if !p.Allowed || len(p.Held) > 0 {
			fmt.Fprintf(w, "  It waits for `satchel agent allow %s %s`.\n", r.Name, p.Name)
		}
	}
	for _, line := range r.Broken {
		fmt.Fprintf(w, "\nLeft out: %s\n", plain.Line(line))
	}
	for _, line := range r.Ignored {
		fmt.Fprintf(w, "\nWarning: %s\n", plain.Line(line))
	}
}

// programCard shows all that allowing a program would allow. Each of the definition's texts keeps to one line.
func programCard(p program.Status) string {
	card := p.Name
	row := func(label string, values ...string) {
		if text := strings.Join(values, ", "); text != "" {
			card += fmt.Sprintf("\n  %-10s %s", label, plain.Line(text))
		}
	}
	if s := p.Server; s == nil {
		row("Runs", "the files in "+p.ScriptDir()+"/")
	} else {
		row("Runs", choose(s.Command != "", strings.Trim(fmt.Sprintf("%q", append([]string{s.Command}, s.Args...)), "[]"), ""))
		row("Sends to", s.URL)
		for _, name := range slices.Sorted(maps.Keys(s.Env)) {
			row("With", name+"="+s.Env[name])
		}
	}
	row("Reads", p.Access.Read...)
	row("Changes", p.Access.Write...)
	row("Variables", p.Access.Env...)
	if p.Unconfined {
		row("Unconfined", "where it cannot be confined, it can do all that you can, and read your key")
	} else if p.Server == nil || p.Server.URL == "" {
		row("Network", choose(p.Access.Network, "any address, this machine's and your network's too", "none"))
	}
	row("Calls", choose(p.Asks, "ask you first, unless you grant more", "do not ask"))
	row("Tools", p.Tools...)
	for _, held := range p.Held {
		describe := func(d *mcp.Definition) string { return d.Description + " " + string(d.Schema) }
		row(choose(held.Before == nil, "New", "Changed"), held.Tool+": "+describe(held.After))
		if held.Before != nil {
			row("  from", describe(held.Before))
		}
	}
	row("Left out", p.LeftOut...)
	row("Problem", p.Problem)
	return card
}

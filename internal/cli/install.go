package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/agent/install"
	"github.com/satchel/satchel/internal/agent/store"
	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/source/program"
	"github.com/satchel/satchel/internal/system"
)

const sourceHelp = "\n\nSOURCE is a folder, a zip or tar archive, a Markdown or .af file, or a git URL with an optional @REVISION. Add #FOLDER for a package inside it."

// absoluteSource makes a path mean to the process that holds the Memory what it means here.
func (a *app) absoluteSource(source string) (string, error) {
	if source == "" || store.IsURL(source) {
		return source, nil
	}
	location, _, _ := strings.Cut(source, "#")
	abs, err := a.serverPath(location)
	return abs + strings.TrimPrefix(source, location), err
}

func sourceFlags(c *cobra.Command, r *install.Request) {
	c.Long = c.Short + "." + sourceHelp
	c.Flags().StringVar(&r.Only, "only", "", "take only the `agent` of this name from a package that has several")
	c.Flags().Int64Var(&r.MaxMiB, "max-mib", store.DefaultMiB, "the most that the package may unpack to")
}

// asks reports whether there is a person to ask, who has not answered ahead.
func (a *app) asks() bool { return !a.yes && a.interactive() }

func (a *app) agrees(g api, question string) bool {
	answer, err := a.prompt(g.ctx, question+" [y/N]", "")
	return err == nil && isYes(answer)
}

// card writes to standard error what the owner is about to decide on.
func (a *app) card(write func(io.Writer)) {
	var text strings.Builder
	write(&text)
	a.notef("%s", strings.TrimSuffix(text.String(), "\n"))
}

func (a *app) inspectCommand() *cobra.Command {
	var r install.Request
	var all bool
	c := a.command("inspect SOURCE", "Show what a package or an installed agent holds and needs, without running any of it", cobra.ExactArgs(1), system.AtLength, func(g api, args []string) (err error) {
		r.Source = args[0]
		if _, absent := os.Stat(r.Source); absent == nil || id.CheckName("an agent", r.Source) != nil {
			if r.Source, err = a.absoluteSource(r.Source); err != nil {
				return err
			}
		}
		in, err := call[install.Inspection](g, http.MethodPost, "/inspections", r)
		if problem.Is(err, problem.NotFound) && !strings.Contains(r.Source, "/") {
			err = problem.New(problem.Invalid, "there is no file, folder or installed agent named %q", r.Source)
		}
		if err != nil {
			return err
		}
		return a.result(in, func(w io.Writer) { inspectionCard(w, in, all) })
	})
	sourceFlags(c, &r)
	c.Flags().BoolVar(&all, "all", false, "shorten no list")
	return c
}

// installing is one run of agent install.
type installing struct {
	*app
	grant, dependencies bool
	// begun holds the sources that this run has started on, since packages may depend on each other.
	begun map[string]bool
}

func (a *app) installCommand() *cobra.Command {
	var order install.Order
	run := &installing{app: a, begun: map[string]bool{}}
	c := a.command("install SOURCE", "Install an agent, with no grants and its schedules off", cobra.ExactArgs(1), system.AtLength, func(g api, args []string) (err error) {
		if order.Source, err = a.absoluteSource(args[0]); err != nil {
			return err
		}
		in, err := run.install(g, order)
		if err != nil {
			return err
		}
		var next []string
		for _, each := range append([]install.Inspection{in}, in.Others...) {
			lines, grantErr := run.offerGrant(g, each)
			next, err = append(next, lines...), errors.Join(err, grantErr)
		}
		return errors.Join(a.result(in, func(w io.Writer) { fmt.Fprintln(w, strings.Join(next, "\n")) }), err)
	})
	sourceFlags(c, &order.Request)
	c.Flags().StringVar(&order.Name, "name", "", "install it under this `name`")
	c.Flags().BoolVar(&run.grant, "grant", false, "also grant the permissions that it asks for, and let its programs run")
	c.Flags().BoolVar(&run.dependencies, "with-dependencies", false, "first install the packages that it needs, from the sources that it names")
	c.Flags().BoolVar(&order.KeepWork, "keep-work", false, "give it the work that an earlier agent of that name left")
	return c
}

func (run *installing) install(g api, order install.Order) (in install.Inspection, err error) {
	run.begun[order.Source] = true
	if run.asks() || run.dependencies {
		if in, err = call[install.Inspection](g, http.MethodPost, "/inspections", order.Request); err != nil {
			return in, err
		}
		order.Digest = in.Digest
	}
	if run.asks() {
		run.card(func(w io.Writer) { inspectionCard(w, in, false) })
		if (len(in.Blocked) == 0 || run.dependencies) && !run.agrees(g, "Install it? It gets no grants.") {
			return in, problem.New(problem.Cancelled, "%s was not installed", in.Name)
		}
	}
	if run.dependencies {
		if err := run.installDependencies(g, in); err != nil {
			return in, err
		}
	}
	if in, err = call[install.Inspection](g, http.MethodPost, "/installations", order); err == nil && !run.asks() && !run.json {
		run.card(func(w io.Writer) { inspectionCard(w, in, false) })
	}
	return in, err
}

func (run *installing) installDependencies(g api, in install.Inspection) error {
	for _, each := range append([]install.Inspection{in}, in.Others...) {
		for _, f := range each.Needs {
			if f.Kind != agent.NeedPackage || f.Status != agent.Missing || f.Source == "" {
				continue
			}
			source, beside := in.Source.Resolve(f.Source)
			if run.begun[source] {
				continue
			}
			needed, err := run.install(g, install.Order{Request: install.Request{Source: source, Supplied: !beside}})
			if err != nil {
				return fmt.Errorf("%s needs %s: %w", each.Name, plain.Line(f.Name), err)
			}
			run.notef("Installed %s, which %s needs.", needed.Name, each.Name)
		}
	}
	return nil
}

// offerGrant grants what an agent asks for if the owner wants that now, and returns what is left to do.
func (run *installing) offerGrant(g api, in install.Inspection) (lines []string, err error) {
	asking, granted := len(in.Permissions)+len(in.Programs) > 0, false
	if asking && (run.grant || run.asks()) {
		_, err = run.grantRequest(g, in.Name, !run.grant)
		if granted = err == nil; problem.Is(err, problem.Cancelled) {
			err = nil
		}
	}
	lines = append(lines, fmt.Sprintf("Installed %s. Try it with `satchel ask --agent %[1]s ...`.", in.Name))
	if asking && !granted {
		lines = append(lines, fmt.Sprintf("`satchel agent grant %s` shows what it asks for, and grants it.", in.Name))
	}
	for _, schedule := range in.Schedules {
		lines = append(lines, fmt.Sprintf("Its schedule is off until `satchel schedule on %s.%s`.", in.Name, plain.Line(schedule)))
	}
	return lines, err
}

func (a *app) agentGrantCommand() *cobra.Command {
	return a.command("grant NAME", "Show all that an agent asks for, and grant it in one step", cobra.ExactArgs(1), system.AtLength, func(g api, args []string) error {
		r, err := a.grantRequest(g, args[0], a.asks())
		if err != nil {
			return err
		}
		if len(r.Permissions)+len(r.Programs) == 0 {
			return a.saidf(r, "%s asks for nothing %s.", r.Name, choose(len(r.Limited) > 0, "else", "that it does not have"))
		}
		return a.saidf(r, "Granted. `satchel grants %s` lists its rules, and `satchel revoke %[1]s RESOURCE` takes one back.", r.Name)
	})
}

func (a *app) grantRequest(g api, name string, ask bool) (program.Request, error) {
	r, err := get[program.Request](g, path("agents", name, "request"))
	for _, resource := range r.Limited {
		a.notef("%s asks for more of %s than your own rule allows. That rule stays; `satchel grant` changes it.", name, plain.Line(resource))
	}
	if err != nil || len(r.Permissions)+len(r.Programs) == 0 {
		return r, err
	}
	a.card(func(w io.Writer) { requestCard(w, r) })
	if ask && !a.agrees(g, "Grant all of this?") {
		return r, problem.New(problem.Cancelled, "nothing was granted; `satchel grant` and `satchel agent allow` grant one thing at a time")
	}
	if r, err = call[program.Request](g, http.MethodPost, path("agents", name, "request", "grant"), gateway.Shown{Version: r.Version}); err == nil && len(r.Failed) > 0 {
		err = problem.New(problem.Tool, "the rest is granted, but these cannot run: %s", plain.Line(strings.Join(r.Failed, "; ")))
	}
	return r, err
}

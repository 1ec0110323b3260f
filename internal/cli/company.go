package cli

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/source/company"
	"github.com/satchel/satchel/internal/system"
)

func (a *app) companyCommand() *cobra.Command {
	return group("company", "Add companies that speak the Personal Agent Protocol, and sign in at them",
		a.companyAddCommand(), a.companyLoginCommand(),
		a.command("list", "List the companies, without contacting them", cobra.NoArgs, system.Briefly, func(g api, _ []string) error {
			return list(a, g, "/companies", noCompany, "NAME DOMAIN ACCOUNT", func(s company.Status) []string {
				return []string{s.Name, s.Domain, choose(s.Problem != "", s.Problem, account(s))}
			})
		}),
		a.command("status [NAME]", "Check a company, or all of them", cobra.MaximumNArgs(1), system.AtLength, a.companyStatus),
		a.command("logout NAME", "Sign out, here and at the company", cobra.ExactArgs(1), system.AtLength, func(g api, args []string) error {
			name, err := companyName(args[0])
			if err == nil {
				err = g.do(http.MethodDelete, path("companies", name, "sign-in"), nil)
			}
			if err != nil {
				return err
			}
			return a.saidf(named{Name: name, Status: "signed out"}, "Signed out of %s.", name)
		}),
		a.confirmed("Sign out of this company and remove it?",
			a.command("remove NAME", "Sign out of a company and remove it", cobra.ExactArgs(1), system.AtLength, func(g api, args []string) error {
				removal, err := call[gateway.Removal](g, http.MethodDelete, path("companies", args[0]), nil)
				if err != nil {
					return err
				}
				if removal.Warning != "" {
					a.warn([]string{removal.Warning})
				}
				return a.saidf(named{Name: args[0], Status: "removed"}, "Removed %s.", args[0])
			})))
}

const noCompany = "No company yet; `satchel company add NAME DOMAIN` adds one."

func (a *app) companyAddCommand() *cobra.Command {
	var allowPrivate bool
	c := a.command("add NAME DOMAIN[:PORT]", "Verify a company and add its tools", cobra.ExactArgs(2), system.AtLength, func(g api, args []string) error {
		status, err := call[company.Status](g, http.MethodPost, "/companies", gateway.NewCompany{Name: args[0], Domain: args[1], AllowPrivate: allowPrivate})
		if err != nil {
			return err
		}
		if _, err := get[company.Published](g, "/identity"); err != nil {
			defer a.notef("Before it can be used, %v.", err)
		}
		return a.result(status, func(w io.Writer) { companyCard(w, status) })
	})
	c.Flags().BoolVar(&allowPrivate, "allow-private", false, "let this company be at a private address, or on a port other than 443")
	return c
}

func (a *app) companyStatus(g api, args []string) error {
	names := args
	if len(args) == 0 {
		known, err := get[gateway.List[company.Status]](g, "/companies")
		if err != nil {
			return err
		}
		if len(known.Items) == 0 {
			a.notef(noCompany)
		}
		for _, s := range known.Items {
			names = append(names, s.Name)
		}
	}
	var all []company.Status
	for _, name := range names {
		status, err := get[company.Status](g, path("companies", name))
		if err != nil {
			return err
		}
		all = append(all, status)
	}
	var value any = all
	if len(args) == 1 {
		value = all[0]
	}
	err := a.result(value, func(w io.Writer) {
		for _, s := range all {
			companyCard(w, s)
		}
	})
	if err == nil && slices.ContainsFunc(all, func(s company.Status) bool { return s.Problem != "" }) {
		err = errReported
	}
	return err
}

func (a *app) companyLoginCommand() *cobra.Command {
	var body gateway.Scopes
	c := a.command("login NAME", "Sign in on the company's own page, with a link and a code", cobra.ExactArgs(1), system.AtLength, func(g api, args []string) error {
		name, err := companyName(args[0])
		if err != nil {
			return err
		}
		body.Scopes = strings.Fields(strings.Join(body.Scopes, " "))
		last, err := (&follower{app: a, api: g}).follow(path("companies", name, "sign-in"), body)
		if err != nil {
			return err
		}
		outcome, _ := last.(event.Outcome)
		var granted gateway.Scopes
		if err := json.Unmarshal(outcome.Result, &granted); err != nil {
			return err
		}
		return a.saidf(granted, "Signed in at %s, with %s.", name, plain.Line(strings.Join(granted.Scopes, " ")))
	})
	c.Flags().StringArrayVar(&body.Scopes, "scope", nil, "a `scope` to ask for; repeat it for more (default: those that the company's tools use)")
	c.Flags().Bool("device", false, "use Device Sign-In, which is the default")
	return c
}

// companyName reads NAME[/ACCOUNT].
func companyName(argument string) (string, error) {
	name, label, labelled := strings.Cut(argument, "/")
	if labelled && label != "default" {
		return "", problem.New(problem.Invalid, "satchel holds one account at a company, labelled default; leave out /%s", label)
	}
	return name, nil
}

func account(s company.Status) string {
	return choose(s.SignedIn, "signed in, with "+strings.Join(s.Scopes, " "), "signed out")
}

func companyCard(w io.Writer, s company.Status) {
	fmt.Fprintf(w, "%s is %s, which calls itself %q\n", s.Name, s.Domain, plain.Brief(s.Organization, 80))
	if s.Verified {
		field(w, "Protocol", s.Version+choose(s.Operations, ", with approval of exact terms", "")+"; every check passed")
	}
	if s.Problem != "" {
		field(w, "Problem", s.Problem)
	}
	field(w, "Account", account(s)+choose(!s.SignedIn && s.CanSignIn, "; to sign in: satchel company login "+s.Name, ""))
	field(w, "Tools", firstFew(s.Tools)...)
	field(w, "Left out", firstFew(s.Unsupported)...)
}

func firstFew(lines []string) []string {
	const most = 12
	if len(lines) <= most {
		return lines
	}
	return append(lines[:most:most], fmt.Sprintf("and %d more; --json lists them", len(lines)-most))
}

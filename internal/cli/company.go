package cli

import (
	"cmp"
	"io"
	"net/http"
	"net/url"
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
		a.companyAddCommand(), a.companyInspectCommand(), a.companySetCommand(), a.companyLoginCommand(), a.standingCommand(), a.companyConversationCommand(),
		a.command("list", "List the companies, without contacting them", cobra.NoArgs, system.Briefly, func(g api, _ []string) error {
			return list(a, g, "/companies", noCompany, "NAME DOMAIN ACCOUNT", func(s company.Status) []string {
				return []string{s.Name, s.Domain, cmp.Or(s.Problem, strings.Join(accounts(s), "; "))}
			})
		}),
		a.command("status [NAME]", "Check a company, or all of them", cobra.MaximumNArgs(1), system.AtLength, a.companyStatus),
		a.command("logout NAME[/ACCOUNT]", "Sign out, here and at the company", cobra.ExactArgs(1), system.AtLength, func(g api, args []string) error {
			name, label, _ := strings.Cut(args[0], "/")
			if err := g.do(http.MethodDelete, path("companies", name, "sign-in")+"?account="+url.QueryEscape(label), nil); err != nil {
				return err
			}
			return a.saidf(named{Name: args[0], Status: "signed out"}, "Signed out of %s.", args[0])
		}),
		a.confirmed("Sign out of every account at this company, and forget your conversations with it?",
			a.command("reset NAME", "Sign out of every account, and be a new user to a company", cobra.ExactArgs(1), system.AtLength, func(g api, args []string) error {
				return a.undo(g, http.MethodPost, path("companies", args[0], "reset"), named{Name: args[0], Status: "reset"},
					"Reset %s. It will see a new user, though of the same agent.")
			})),
		a.confirmed("Sign out of this company, and remove it with your conversations there?",
			a.command("remove NAME", "Sign out of a company and remove it", cobra.ExactArgs(1), system.AtLength, func(g api, args []string) error {
				return a.undo(g, http.MethodDelete, path("companies", args[0]), named{Name: args[0], Status: "removed"}, "Removed %s.")
			})))
}

const (
	noCompany        = "No company yet; `satchel company add NAME DOMAIN` adds one."
	allowPrivateHelp = "let it be at a private address, or on a port other than 443"
)

// settingFlags defines the flags of a company's settings, and returns a function that applies those that were given.
func settingFlags(c *cobra.Command) func(*company.Settings) {
	var given company.Settings
	flags := c.Flags()
	flags.BoolVar(&given.ReadOnly, "read-only", false, "leave out the tools, scopes and operations that change things")
	flags.StringArrayVar(&given.AllowedScopes, "scope", nil, "a `scope` that a sign-in may ask for; repeat it for more, or give '' for any")
	if c.Name() == "set" { // its tools are not known before it is added
		flags.StringArrayVar(&given.Proposes, "proposes", nil, "a `tool` that proposes terms before it acts, though its description does not say so; you are then asked once")
	}
	flags.StringVar(&given.Locale, "share-locale", "", "tell its agent this `language tag`, such as en-GB")
	flags.StringVar(&given.TimeZone, "share-time-zone", "", "tell its agent this time `zone`, such as Europe/Berlin")
	flags.BoolVar(&given.Availability, "share-availability", false, "tell its agent whether you are there to answer")
	return func(s *company.Settings) {
		s.ReadOnly = choose(flags.Changed("read-only"), given.ReadOnly, s.ReadOnly)
		s.AllowedScopes = choose(flags.Changed("scope"), spaced(given.AllowedScopes), s.AllowedScopes)
		s.Proposes = choose(flags.Changed("proposes"), spaced(given.Proposes), s.Proposes)
		s.Locale = choose(flags.Changed("share-locale"), given.Locale, s.Locale)
		s.TimeZone = choose(flags.Changed("share-time-zone"), given.TimeZone, s.TimeZone)
		s.Availability = choose(flags.Changed("share-availability"), given.Availability, s.Availability)
	}
}

// spaced splits a repeated flag's values at spaces. Scopes may hold commas.
func spaced(values []string) []string { return strings.Fields(strings.Join(values, " ")) }

func (a *app) companyAddCommand() *cobra.Command {
	var body gateway.NewCompany
	var apply func(*company.Settings)
	c := a.command("add NAME DOMAIN[:PORT]", "Verify a company and add its tools", cobra.ExactArgs(2), system.AtLength, func(g api, args []string) error {
		body.Name, body.Domain = args[0], args[1]
		apply(&body.Settings)
		status, err := call[company.Status](g, http.MethodPost, "/companies", body)
		if err != nil {
			return err
		}
		if _, err := get[company.Published](g, "/identity"); err != nil {
			defer a.notef("Before it can be used, %v.", err)
		}
		return a.result(status, func(w io.Writer) { companyCard(w, status) })
	})
	c.Flags().BoolVar(&body.AllowPrivate, "allow-private", false, allowPrivateHelp)
	apply = settingFlags(c)
	return c
}

func (a *app) companySetCommand() *cobra.Command {
	var apply func(*company.Settings)
	c := a.command("set NAME", "Change what is allowed at a company, and what it is told", cobra.ExactArgs(1), system.AtLength, func(g api, args []string) error {
		known, err := get[gateway.List[company.Status]](g, "/companies")
		if err != nil {
			return err
		}
		var settings company.Settings
		if i := slices.IndexFunc(known.Items, func(s company.Status) bool { return s.Name == args[0] }); i >= 0 {
			settings = known.Items[i].Settings
		}
		apply(&settings)
		status, err := call[company.Status](g, http.MethodPut, path("companies", args[0], "settings"), settings)
		if err != nil {
			return err
		}
		return a.result(status, func(w io.Writer) { companyCard(w, status) })
	})
	apply = settingFlags(c)
	return c
}

func (a *app) companyInspectCommand() *cobra.Command {
	var body gateway.Lookup
	c := a.command("inspect DOMAIN[:PORT]", "Verify a company and show what it offers, without adding it", cobra.ExactArgs(1), system.AtLength, func(g api, args []string) error {
		body.Address = args[0]
		found, err := call[company.Inspection](g, http.MethodPost, "/company-inspections", body)
		if err != nil {
			return err
		}
		return a.result(found, func(w io.Writer) { companyInspectionCard(w, found) })
	})
	c.Flags().BoolVar(&body.AllowPrivate, "allow-private", false, allowPrivateHelp)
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
	var body company.SignInRequest
	var device, direct bool
	c := a.command("login NAME[/ACCOUNT]", "Sign in on the company's own page", cobra.ExactArgs(1), system.AtLength, func(g api, args []string) error {
		name, label, labelled := strings.Cut(args[0], "/")
		if labelled && label == "" {
			return problem.New(problem.Invalid, "give a label of your own after the slash, such as %s/work", name)
		}
		body.Account, body.Scopes, body.Method = label, spaced(body.Scopes), choose(direct, company.Direct, choose(device, company.Device, ""))
		last, err := (&follower{app: a, api: g}).follow(path("companies", name, "sign-in"), body)
		if err != nil {
			return err
		}
		outcome, _ := last.(event.Outcome)
		var done company.SignedIn
		if err := json.Unmarshal(outcome.Result, &done); err != nil {
			return err
		}
		if len(done.Withheld) > 0 {
			defer a.notef("Not granted: %s. What needs that will ask you to sign in again.", plain.Line(strings.Join(done.Withheld, " ")))
		}
		for _, permissionID := range done.Suspended {
			defer a.notef("Standing permission %s is suspended. If this is the same account as before, run `satchel company standing resume %[1]s`.", permissionID)
		}
		return a.saidf(done, "Signed in at %s as %s, with %s.", name, done.Account, plain.Line(strings.Join(done.Scopes, " ")))
	})
	c.Flags().StringArrayVar(&body.Scopes, "scope", nil, "a `scope` to ask for; repeat it for more (default: those that the company's tools use)")
	c.Flags().BoolVar(&device, "device", false, "use a link and a code, on any device (the default, where the company offers it)")
	c.Flags().BoolVar(&direct, "direct", false, "use a link that comes back to this machine, or to the Gateway if that serves the identity")
	c.MarkFlagsMutuallyExclusive("device", "direct")
	return c
}

package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/desk"
	"github.com/satchel/satchel/internal/desk/definition"
	"github.com/satchel/satchel/internal/desk/store"
	"github.com/satchel/satchel/internal/problem"
)

// published is the flags of a command about a published company. None of those opens a Memory.
type published struct{ desk.Options }

func (p *published) databaseFlag(c *cobra.Command) {
	c.Flags().StringVar(&p.Database, "database", "", "a postgres:// `URL` or an SQLite file (default $SATCHEL_DATABASE, or ~/satchel-companies/FOLDER.db)")
}

func (p *published) unconfinedFlag(c *cobra.Command) {
	c.Flags().BoolVar(&p.Unconfined, "unconfined", false, "run the definition's programs even where they cannot be confined")
}

func (p *published) of(a *app, dir string) desk.Options {
	p.Dir, p.Log, p.Database = dir, a.log(), cmp.Or(p.Database, os.Getenv("SATCHEL_DATABASE"))
	return p.Options
}

func (a *app) publishCommand() *cobra.Command {
	var p published
	var listen desk.Listen
	c := a.offline("publish DEFINITION_DIR --origin URL", "Run an agent as a company that personal agents can work with", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		if p.Lease < time.Second {
			return problem.New(problem.Invalid, "--lease is at least 1s")
		}
		a.verbose, listen.MetricsToken = true, os.Getenv("SATCHEL_METRICS_TOKEN")
		listen.Ready = func(s desk.Serving) {
			a.warn(s.Warnings)
			_ = a.saidf(s, "%s is published as %s, with its state in %s.\nServing at %s", s.Name, s.Origin, cmp.Or(s.Database, "PostgreSQL"), s.URL) // it serves even if nobody reads this
		}
		return desk.Serve(ctx, p.of(a, args[0]), listen)
	})
	flags := c.Flags()
	flags.StringVar(&listen.Origin, "origin", "", "the HTTPS `URL` at which agents reach the company")
	flags.StringVar(&listen.Address, "listen", "", "the `HOST:PORT` to listen on (default the origin's port, or without TLS 127.0.0.1:8080, for a proxy)")
	flags.StringVar(&listen.CertFile, "tls-cert", "", "the certificate's PEM `file`, read again when it changes")
	flags.StringVar(&listen.KeyFile, "tls-key", "", "the certificate key's PEM `file`")
	flags.StringVar(&listen.ACME, "acme", "", "get certificates from Let's Encrypt, accepting its terms, with this `email` address")
	flags.StringVar(&listen.ACMEDirectory, "acme-directory", "", "the directory `URL` of another ACME authority")
	flags.BoolVar(&listen.Proxy, "proxy", false, "serve plain HTTP beyond loopback, where only a proxy with TLS can reach it")
	flags.BoolVar(&p.AllowPrivate, "allow-private", false, "accept agents whose identities are at private addresses, as in a trial on one machine")
	flags.DurationVar(&listen.Drain, "drain", 0, "how long to go on serving after a signal to stop, while /ready fails")
	flags.DurationVar(&p.Lease, "lease", 30*time.Second, "how long after a replica dies its operations go to staff as unknown")
	p.databaseFlag(c)
	p.unconfinedFlag(c)
	return c
}

func (a *app) deskCommand() *cobra.Command {
	return group("desk", "Check a company that you publish, and keep its accounts", a.deskCheck(), a.deskTry(),
		a.deskAccounts(store.Staff, "Keep the accounts that open the staff inbox"), a.deskAccounts(store.Customer, "Keep customers' built-in accounts"))
}

func (a *app) deskCheck() *cobra.Command {
	var p published
	c := a.offline("check DEFINITION_DIR", "Check a definition, and show what it would publish", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		r, err := desk.Check(ctx, p.of(a, args[0]))
		if err != nil {
			return err
		}
		a.warn(r.Warnings)
		return a.result(r, func(w io.Writer) {
			fmt.Fprintf(w, "%s can be published, through: %s\n\n", r.Name, strings.Join(r.Interfaces, ", "))
			table(w, "TOOL DOES FOR", r.Tools, func(t desk.ToolReport) []string {
				return []string{t.Name, choose(t.Operation, "acts, once approved", "reads"), cmp.Or(strings.Join(t.Scopes, " "), "anyone")}
			})
			if len(r.Scopes) > 0 {
				fmt.Fprintln(w)
				table(w, "SCOPE CHANGES PERSONAL_DATA", definition.Names(r.Scopes), func(name string) []string {
					return []string{name, r.Scopes[name].Changes, choose(r.Scopes[name].PersonalData, "yes", "no")}
				})
			}
		})
	})
	p.unconfinedFlag(c)
	return c
}

func (a *app) deskTry() *cobra.Command {
	var p published
	var account string
	c := a.offline("try DEFINITION_DIR TOOL [JSON]", "Show what a customer would get from a tool; an operation is not performed", cobra.RangeArgs(2, 3), func(ctx context.Context, args []string) error {
		preview, err := desk.Try(ctx, p.of(a, args[0]), args[1], account, jsontext.Value(append(args, "{}")[2]))
		if err != nil {
			return err
		}
		return a.result(preview, func(w io.Writer) {
			shown := preview.Result
			if preview.Terms != nil {
				fmt.Fprintf(w, "Nothing was done. The customer would be asked to approve:\n%s\n", preview.Summary)
				shown = preview.Terms
			}
			fmt.Fprintln(w, indented(shown).String())
		})
	})
	c.Flags().StringVar(&account, "as", "", "the customer's account `ID`")
	p.databaseFlag(c)
	p.unconfinedFlag(c)
	return c
}

// deskAccount is the JSON result of a change to one.
type deskAccount struct {
	Name     string `json:"name"`
	Password string `json:"password,omitzero"`
}

func (a *app) deskAccounts(role store.Role, short string) *cobra.Command {
	var p published
	command := func(use, short string, count int, run func(context.Context, *desk.Accounts, []string) error) *cobra.Command {
		c := a.offline(use, short, cobra.ExactArgs(count), func(ctx context.Context, args []string) error {
			accounts, err := desk.OpenAccounts(ctx, p.of(a, args[0]), role)
			if err != nil {
				return err
			}
			return errors.Join(run(ctx, accounts, args), accounts.Close())
		})
		p.databaseFlag(c)
		return c
	}
	change := func(change store.Change, short string) *cobra.Command {
		return command(string(change)+" DEFINITION_DIR NAME", short, 2, func(ctx context.Context, accounts *desk.Accounts, args []string) error {
			name, password := store.Name(args[1]), store.NewPassword()
			if err := accounts.Change(ctx, change, name, password); err != nil {
				return err
			}
			if change == store.Remove {
				return a.saidf(deskAccount{Name: name}, "Removed %s.", name)
			}
			a.notef("The account of %s is in %s. Its password is shown only now, and they can change it once they have signed in.", name, cmp.Or(accounts.File(), "PostgreSQL"))
			return a.saidf(deskAccount{Name: name, Password: password}, "%s", password)
		})
	}
	return group(string(role), short,
		change(store.Add, "Make an account, and print its password once"),
		change(store.Reset, "Give an account a new password, and sign it out everywhere"),
		change(store.Remove, "Delete an account, and sign it out everywhere"),
		command("list DEFINITION_DIR", "List the accounts", 1, func(ctx context.Context, accounts *desk.Accounts, _ []string) error {
			people, err := accounts.List(ctx)
			if err != nil {
				return err
			}
			return a.result(people, func(w io.Writer) {
				table(w, "NAME CREATED", people, func(person store.Person) []string { return []string{person.Name, when(person.Created)} })
			})
		}))
}

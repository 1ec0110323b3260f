package desk

import (
	"context"
	"errors"
	"math"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/desk/definition"
	"github.com/satchel/satchel/internal/desk/store"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/pap/company"
)

// Accounts is the built-in accounts of one role, as the operator changes them. A server may be running meanwhile.
type Accounts struct {
	store *store.Store
	role  store.Role
}

// OpenAccounts needs none of the definition's secrets.
func OpenAccounts(ctx context.Context, o Options, role store.Role) (*Accounts, error) {
	d, err := definition.Load(o.Dir)
	if err != nil {
		return nil, err
	}
	if role == store.Customer && d.OpenID != nil {
		return nil, problem.New(problem.Invalid, "this company's customers sign in at %s, so they have no accounts here", d.OpenID.Issuer)
	}
	s, err := openStore(ctx, d, o)
	return &Accounts{store: s, role: role}, err
}

// File returns the path of the SQLite database that holds them, or "".
func (a *Accounts) File() string { return a.store.File() }

// Close closes the database.
func (a *Accounts) Close() error { return a.store.Close() }

// List returns all of them.
func (a *Accounts) List(ctx context.Context) ([]store.Person, error) {
	return a.store.People(ctx, a.role, "", math.MaxInt32)
}

// Change makes a change, as store.ChangePerson does.
func (a *Accounts) Change(ctx context.Context, change store.Change, name, password string) error {
	if err := a.store.ChangePerson(ctx, change, a.role, name, password); err != nil {
		return err
	}
	err := a.store.Audit(auth.Record{Event: "account." + string(change), ActorID: "operator", Resource: string(a.role) + ":" + name, Result: auth.Completed})
	if err != nil || a.role != store.Customer || change == store.Add {
		return err
	}
	server, err := company.New(company.Config{Origin: "https://localhost", Name: "unserved", MCP: "unserved", Store: a.store}) // it is never mounted
	if err != nil {
		return err
	}
	return errors.Join(server.Disconnect(ctx, name, ""), server.Shutdown(ctx))
}

package company

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
)

const (
	defaultLabel = "default"
	maxAccounts  = 8
)

// labels returns those of the accounts that are held, in order. It opens no secret.
func (c *company) labels() ([]string, error) {
	identity, err := c.identity()
	if problem.Is(err, problem.NotConfigured) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return c.Broker.Accounts(identity.ClientID, c.identifier)
}

// held returns the account that a label holds now, and what the owner granted. It is the zero Account if there is none.
func (c *company) held(label string) (account tool.Account, scopes []string, err error) {
	identity, err := c.identity()
	if err != nil {
		return account, nil, err
	}
	signIn, scopes, err := c.Broker.Account(identity.ClientID, c.identifier, label)
	if len(scopes) > 0 {
		account = tool.Account{Label: label, SignIn: signIn}
	}
	return account, scopes, err
}

// understood returns the label that is meant when none is named: that of the only account, or "" while there is none.
func (c *company) understood() (string, error) {
	held, err := c.labels()
	switch {
	case len(held) > 1:
		return "", problem.New(problem.Invalid, "the owner has several accounts at %s (%s), so nothing was sent; name the one that is meant, as account in a call or as %s/ACCOUNT in a command",
			c.domain, strings.Join(held, ", "), c.name)
	case len(held) == 1:
		return held[0], err
	}
	return "", err
}

// choose returns the account for a call that names one, or none.
func (c *company) choose(named string) (tool.Account, error) {
	held, err := c.labels()
	switch {
	case err != nil:
		return tool.Account{}, err
	case named == "" || named == defaultLabel && len(held) == 0:
		if named, err = c.understood(); named == "" {
			return tool.Account{}, err
		}
	case !slices.Contains(held, named):
		return tool.Account{}, c.notHeld(named, held)
	}
	account, _, err := c.held(named)
	return account, err
}

func (c *company) notHeld(label string, held []string) error {
	label = plain.Brief(label, 40)
	return problem.New(problem.NotFound, "the owner is not signed in at %s as %q (signed in: %s), so nothing was sent; call %s with that account, or run `satchel company login %s/%s`",
		c.domain, label, cmp.Or(strings.Join(held, ", "), "none"), c.toolName(signInTool), c.name, label)
}

// enter returns the Session of the account that a call was first made as. Unless
// anySignIn, it refuses if the label may have come to hold another since.
func (c *company) enter(ctx context.Context, account tool.Account, anySignIn bool) (*session, error) {
	if account.Label != "" {
		now, _, err := c.held(account.Label)
		switch {
		case err != nil:
			return nil, err
		case now.Label == "":
			held, _ := c.labels() // they only add to the message
			return nil, c.notHeld(account.Label, held)
		case now != account && !anySignIn:
			return nil, problem.New(problem.Conflict, "the owner has signed in anew as %s since this call was made, perhaps to another account, so nothing was sent; make the call again", account.Label)
		}
	}
	return c.connect(ctx, account.Label)
}

// SignOut ends an account's sign-in, here and at the company. With no label, it means the only one.
func (s *Companies) SignOut(ctx context.Context, name, label, by string) error {
	c, err := s.get(name)
	if err != nil {
		return err
	}
	account, err := c.choose(label)
	if problem.Is(err, problem.NotFound) {
		return problem.New(problem.NotFound, "you are not signed in at %s as %q; `satchel company list` shows your accounts", name, plain.Brief(label, 40))
	}
	if err != nil || account.Label == "" {
		return err
	}
	return c.signOut(ctx, account.Label, by)
}

func (c *company) signOut(ctx context.Context, label, by string) error {
	s, err := c.connect(ctx, label)
	if err != nil {
		return err
	}
	c.party().restart(label)
	if err := s.client.SignOut(ctx); err != nil {
		return problem.New(problem.Company, "still signed in at %s: %s; %s", c.domain, plain.Brief(c.Broker.Redact(err.Error()), 600), s.advice(ctx, err))
	}
	return c.audit("company.signed_out", by, auth.Completed)
}

// leave signs out of every account, and forgets them even if the company cannot be told.
func (c *company) leave(ctx context.Context, by string) (warning string, err error) {
	held, untold := c.labels()
	for _, label := range held {
		untold = cmp.Or(c.signOut(ctx, label, by), untold)
	}
	if untold != nil {
		warning = "The company could not be told to end your sign-in (" + untold.Error() + "). Disconnect the agent in your account there."
	}
	c.party().drop(func(seat) bool { return true })
	return warning, c.Broker.ForgetAccounts(c.identifier)
}

// Reset makes the owner a stranger at a company: it signs out of every account,
// and forgets the User ID with the Sessions and conversations that belong to it.
func (s *Companies) Reset(ctx context.Context, name, by string) (warning string, err error) {
	c, err := s.get(name)
	if err == nil {
		err = cmp.Or(c.damage, s.Home.Check())
	}
	if err != nil {
		return "", err
	}
	unknown, err := s.Actions.Receipts.Unknown()
	if err != nil {
		return "", err
	}
	there := func(destination string) bool {
		return slices.ContainsFunc(c.domains(), func(d *company) bool { return d.origin() == destination })
	}
	for _, r := range unknown { // sent again by a stranger, it could be done a second time
		if there(r.Destination) {
			return "", problem.New(problem.Conflict, "it is unknown whether a call to %s took effect; check with the company, and run `satchel receipts resolve %s` first", c.domain, r.ID)
		}
	}
	// The approval of earlier terms would tell the company who the stranger is.
	err = s.Inbox.CancelUnattended("the company was reset", func(a *inbox.Approval) bool { return there(a.Destination) })
	for _, d := range c.domains() {
		err = errors.Join(err, d.forgetDealings())
	}
	if err == nil {
		warning, err = c.leave(ctx, by)
	}
	if err == nil {
		err = s.Broker.ForgetUser(c.identifier)
	}
	if err != nil {
		return "", err
	}
	c.party().drop(func(seat) bool { return true })
	return warning, c.audit("company.reset", by, auth.Completed)
}

// forgetDealings removes the conversations, the Sessions and the terms that were seen.
func (c *company) forgetDealings() error {
	c.talks.forget()
	err := c.Memory.Remove(c.seenFile())
	for _, dir := range []string{c.openDir(), c.closedDir(), c.sessionDir()} {
		names, unread := c.Memory.Names(dir)
		for _, name := range names {
			err = errors.Join(err, c.Memory.Remove(dir+"/"+name))
		}
		err = errors.Join(err, unread)
		_ = c.Memory.Remove(dir) // only tidying
	}
	return err
}

package connection

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/broker"
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
)

// Secrets are those that the owner gives, on their way to the vault.
type Secrets struct {
	Key *broker.Key `json:"key,omitzero"`
	// Env is for a stdio server.
	Env map[string]string `json:"env,omitempty"`
}

func (c *connection) store(ctx context.Context, secrets Secrets) (warning string, err error) {
	switch local := len(c.Command) > 0; {
	case local && secrets.Key != nil:
		return "", invalid("a server that satchel starts takes its key in a variable; use --secret-env NAME")
	case !local && len(secrets.Env) > 0:
		return "", invalid("--secret-env is for a server that satchel starts; use --key-env or --key-stdin")
	case secrets.Key != nil:
		return c.storeKey(ctx, *secrets.Key)
	case len(secrets.Env) == 0:
		return "", nil
	}
	for name, value := range secrets.Env {
		if !isVariable(name) || strings.ContainsRune(value, 0) {
			return "", invalid("--secret-env takes the name of a variable that holds text")
		}
	}
	c.state.Lock()
	defer c.state.Unlock()
	if err := c.Broker.StoreVariables(c.Name, c.program(), secrets.Env); err != nil {
		return "", err
	}
	c.SecretEnv = slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(c.SecretEnv), maps.Keys(secrets.Env)))))
	return "", nil
}

// storeKey puts an API's key where its description says, unless the owner has said.
func (c *connection) storeKey(ctx context.Context, key broker.Key) (warning string, err error) {
	if key.Value == "" {
		return "", invalid("the key is empty; give it with --key-env or --key-stdin")
	}
	if c.Kind == kindAPI && key.Header == "" && key.Query == "" {
		api, err := c.loadAPI()
		if err != nil {
			return "", err
		}
		switch api.key.In {
		case "query":
			key.Query = api.key.Name
		case "cookie":
			key.Header, key.Prefix = "Cookie", api.key.Name+"="
		default:
			key.Header, key.Prefix = api.key.Name, cmp.Or(key.Prefix, api.key.Prefix)
		}
	}
	link, err := c.link()
	if err != nil {
		return "", err
	}
	untold, err := link.SetKey(ctx, key)
	return c.notEnded(untold), err
}

// Login stores the secrets, or without any, signs in by OAuth. A server that
// could not be listed before is listed now.
func (s *Connections) Login(ctx context.Context, name string, secrets Secrets, choice broker.SignIn, by string, show func(event.Display)) (Status, error) {
	c, err := s.usable(name)
	if err != nil {
		return Status{}, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.life, func() { cancel(context.Cause(c.life)) })()
	var warning string
	if secrets.Key == nil && len(secrets.Env) == 0 {
		err = c.signIn(ctx, choice, show)
	} else if warning, err = c.store(ctx, secrets); err == nil {
		err = s.Auth.WriteRecord(recordFile(name), c.record())
	}
	if err := errors.Join(err, c.audit("connection.signed_in", by, err)); err != nil {
		return Status{}, s.explain(fmt.Errorf("not signed in at %s: %w", name, err))
	}
	s.Log.Info("connection.signed_in", "connection", name)
	status, err := c.relist(ctx)
	switch {
	case warning == "":
	case err != nil:
		err = fmt.Errorf("%w. %s", err, warning)
	default:
		status.Waiting = append(status.Waiting, warning)
	}
	return status, err
}

// relist tries a new credential.
func (c *connection) relist(ctx context.Context) (Status, error) {
	if c.server != nil {
		c.server.Stop() // its session, or its environment, is from before
		if err := c.server.Refresh(ctx); err != nil {
			return Status{}, c.explain(fmt.Errorf("the credential is in the vault, but %w", err))
		}
		if err := c.server.Learn(ctx); err != nil {
			return Status{}, c.explain(err)
		}
	}
	return c.status(ctx), nil
}

func (c *connection) signIn(ctx context.Context, choice broker.SignIn, show func(event.Display)) error {
	if len(c.Command) > 0 {
		return invalid("a server that satchel starts has no sign-in; give it a secret with --secret-env NAME")
	}
	link, err := c.link()
	if err != nil {
		return err
	}
	standing, _ := link.Standing() // signing in replaces a credential that cannot be opened
	if c.server == nil && choice.Issuer == "" && standing.Kind != "oauth" {
		return invalid("give the API's key with --key-env or --key-stdin, or for OAuth, its --issuer and your --client-id")
	}
	if c.server != nil && standing.Kind != "oauth" {
		_ = c.server.Refresh(ctx) // its refusal tells the link where to sign in, and for what
	}
	hide := func() {}
	defer func() { hide() }()
	err = link.SignIn(ctx, choice, func(d event.Display) {
		hide = c.Inbox.Show(d)
		show(d)
	})
	if err != nil && problem.From(err).Code == problem.Internal {
		err = errors.New(plain.Brief(c.Broker.Redact(err.Error()), 1000))
	}
	return err
}

// Logout forgets a connection's secrets, and keeps the connection.
func (s *Connections) Logout(ctx context.Context, name, by string) (warning string, err error) {
	c, err := s.usable(name)
	if err != nil {
		return "", err
	}
	if c.server != nil {
		c.server.Stop()
	}
	warning, err = c.signOut(ctx)
	return warning, errors.Join(err, c.audit("connection.signed_out", by, err))
}

func (c *connection) signOut(ctx context.Context) (warning string, err error) {
	if c.URL == "" || c.damage != nil || c.Home.Check() != nil { // a copy must not end the live one's sign-in
		return "", c.Broker.ForgetConnection(c.Name)
	}
	link, err := c.link()
	if err != nil {
		return "", err
	}
	untold, err := link.SignOut(ctx)
	return c.notEnded(untold), err
}

// notEnded returns the warning for a sign-in that could not be revoked, if there is one.
func (c *connection) notEnded(why error) string {
	if why == nil {
		return ""
	}
	return fmt.Sprintf("The sign-in is forgotten here, but was not ended at the other side (%v). Disconnect satchel in your account there.", c.explain(why))
}

// refresh renews a sign-in that has not been renewed for a day.
func (c *connection) refresh() error {
	link, err := c.link()
	if err != nil {
		return err
	}
	return link.Refresh(24 * time.Hour)
}

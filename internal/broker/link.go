package broker

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/net/http/httpguts"

	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/internal/vault"
)

// ErrSignIn means that a server turned a request away for want of a credential, or of a better one.
var ErrSignIn = errors.New("the owner must sign in")

// Remote is an MCP server or API that the owner added.
type Remote struct {
	Name, URL string
	// Named says that the owner gave URL, so that it may be private. One from a description may not.
	Named bool
	// AllowPrivate lifts the address guard from every URL that the other side supplies.
	AllowPrivate bool
}

// Link is a transport to one Remote and nowhere else. It adds the credential
// that is sealed for that origin, and keeps it fresh. A process must have only
// one for each Remote, since a refresh token can be spent once.
type Link struct {
	broker  *Broker
	remote  Remote
	origin  string
	direct  http.RoundTripper
	guarded http.RoundTripper

	mu   sync.Mutex
	held *credential // nil until it is read
	// unsaved says that held is newer than the vault, and so may not be used yet.
	unsaved bool
}

// credential is what the vault holds for a Link: a key, a grant or neither.
type credential struct {
	Key   *Key   `json:"key,omitzero"`
	Grant *grant `json:"oauth,omitzero"`
	// Challenge is what the server last asked for, which the next sign-in follows.
	Challenge challenge `json:"challenge,omitzero"`
}

// Key is an API key, and where in a request it goes.
type Key struct {
	Value string `json:"value"`
	// With neither Header nor Query, it is a bearer token.
	Header string `json:"header,omitzero"`
	Prefix string `json:"prefix,omitzero"`
	Query  string `json:"query,omitzero"`
}

type challenge struct {
	// Made says that the server has asked, even if it gave no details.
	Made        bool   `json:"made,omitzero"`
	MetadataURL string `json:"resource_metadata,omitzero"`
	Scope       string `json:"scope,omitzero"`
}

func connectionSecret(name string) string { return "connection-" + name }

// ForgetConnection deletes whatever is held for a connection, and tells nobody.
func (b *Broker) ForgetConnection(name string) error { return b.vault.Delete(connectionSecret(name)) }

// Link reads and dials nothing yet.
func (b *Broker) Link(remote Remote) (*Link, error) {
	u, err := url.Parse(remote.URL)
	if err != nil {
		return nil, err
	}
	l := &Link{broker: b, remote: remote, origin: originOf(u)}
	if l.guarded, err = b.Guarded(remote.AllowPrivate); err != nil {
		return nil, err
	}
	l.direct, err = b.Guarded(remote.AllowPrivate || remote.Named)
	return l, err
}

// load returns what is held. The caller holds mu.
func (l *Link) load() (*credential, error) {
	if l.unsaved {
		return l.held, l.save(l.held)
	}
	if l.held == nil {
		c := new(credential)
		if err := l.broker.vault.Get(connectionSecret(l.remote.Name), l.origin, c); err != nil && !errors.Is(err, vault.ErrAbsent) {
			return nil, err
		}
		l.hold(c)
	}
	return l.held, nil
}

func (l *Link) hold(c *credential) {
	if l.held = c; c.Key != nil {
		l.broker.conceal(c.Key.Value)
		l.broker.conceal(url.QueryEscape(c.Key.Value))
	}
	if g := c.Grant; g != nil {
		l.broker.conceal(g.Client.Secret)
		l.broker.conceal(g.AccessToken)
		l.broker.conceal(g.RefreshToken)
	}
}

// save keeps c even if the vault cannot be written, since it may hold the only copy of a rotated token.
func (l *Link) save(c *credential) error {
	l.hold(c)
	err := l.broker.vault.Put(connectionSecret(l.remote.Name), l.origin, c)
	l.unsaved = err != nil
	return err
}

// SetKey stores an API key in place of any other credential. It first asks the
// authorization server to end a sign-in, which nothing could do later. untold
// is why that could not be done.
func (l *Link) SetKey(ctx context.Context, key Key) (untold, err error) {
	if key.Header == "" && key.Query == "" {
		key.Header, key.Prefix = "Authorization", cmp.Or(key.Prefix, "Bearer")
	}
	if key.Prefix = strings.TrimSpace(key.Prefix); key.Prefix != "" && !strings.HasSuffix(key.Prefix, "=") {
		key.Prefix += " "
	}
	if key.Prefix == "Basic " && strings.Contains(key.Value, ":") { // USER:PASSWORD, and not yet encoded
		key.Value = base64.StdEncoding.EncodeToString([]byte(key.Value))
	}
	if key.Header != "" && !httpguts.ValidHeaderFieldName(key.Header) || !httpguts.ValidHeaderFieldValue(key.Prefix) {
		return nil, problem.New(problem.Invalid, "the key's header must be a name alone, such as X-Api-Key, and its prefix a word, such as Token")
	}
	if err := checkKey(key.Value); err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	// A credential that cannot be opened is replaced all the same.
	if c, _ := l.load(); c != nil && c.Grant != nil && c.Grant.AccessToken != "" {
		untold = l.revoke(ctx, c.Grant)
	}
	return untold, l.save(&credential{Key: &key})
}

// Standing is what can be said of a credential without showing it.
type Standing struct {
	// Kind is "none", "key" or "oauth".
	Kind string `json:"kind"`
	// Needed says that the server has asked for a sign-in, or that the last one has ended.
	Needed bool     `json:"sign_in_needed"`
	Scopes []string `json:"scopes,omitempty"`
	// RefreshedAt is when a token was last issued, if it can be refreshed.
	RefreshedAt time.Time `json:"refreshed_at,omitzero"`
}

// Standing dials nothing.
func (l *Link) Standing() (Standing, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch c, err := l.load(); {
	case err != nil:
		return Standing{Kind: "none"}, err
	case c.Key != nil:
		return Standing{Kind: "key"}, nil
	case c.Grant == nil:
		return Standing{Kind: "none", Needed: c.Challenge.Made}, nil
	case c.Grant.RefreshToken != "":
		return Standing{Kind: "oauth", Scopes: c.Grant.Scopes, RefreshedAt: c.Grant.IssuedAt}, nil
	default:
		return Standing{Kind: "oauth", Scopes: c.Grant.Scopes, Needed: !c.Grant.renewable() && !c.Grant.usable()}, nil
	}
}

// Close waits for a refresh that is under way, whose token would otherwise be lost.
func (l *Link) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.unsaved {
		return l.save(l.held)
	}
	return nil
}

// RoundTrip marks an error tool.NotDone if the server cannot have acted.
func (l *Link) RoundTrip(req *http.Request) (*http.Response, error) {
	if originOf(req.URL) != l.origin || req.Response != nil {
		return nil, fmt.Errorf("this connection is to %s alone, and follows no redirect", l.origin)
	}
	resp, token, err := l.send(req, "")
	// A token can end before its time. A 401 means that nothing was done, so the request may go again.
	if err == nil && resp.StatusCode == http.StatusUnauthorized && token != "" && (req.Body == nil || req.GetBody != nil) {
		_ = resp.Body.Close() // only the status matters
		if req = req.Clone(req.Context()); req.GetBody != nil {
			if req.Body, err = req.GetBody(); err != nil {
				return nil, tool.NotDone(err)
			}
		}
		resp, _, err = l.send(req, token)
	}
	if err != nil {
		return nil, err
	}
	asked, tooLittle := challengeOf(resp)
	if resp.StatusCode != http.StatusUnauthorized && (resp.StatusCode != http.StatusForbidden || !tooLittle) {
		return resp, nil
	}
	_ = resp.Body.Close() // as above
	why := "it answered HTTP 401"
	if tooLittle {
		why = "it needs more access than was granted"
	}
	return nil, tool.NotDone(errors.Join(l.signInNeeded(why), l.remember(asked)))
}

func (l *Link) signInNeeded(why string) error {
	return fmt.Errorf("%s, so %w: run `satchel tool login %s`", why, ErrSignIn, l.remote.Name)
}

// send returns the access token that it used, if there is a way to get another.
func (l *Link) send(req *http.Request, rejected string) (resp *http.Response, token string, err error) {
	c, err := l.current(func(g *grant) bool { return g.AccessToken == rejected || g.due() })
	if err != nil {
		return nil, "", tool.NotDone(err)
	}
	signed := req.Clone(req.Context())
	switch {
	case c.Key != nil && c.Key.Query != "":
		query := signed.URL.Query()
		query.Set(c.Key.Query, c.Key.Value)
		signed.URL.RawQuery = query.Encode()
	case c.Key != nil:
		signed.Header.Set(c.Key.Header, c.Key.Prefix+c.Key.Value)
	case c.Grant != nil && c.Grant.AccessToken == "":
		return nil, "", tool.NotDone(l.signInNeeded("the sign-in has ended"))
	case c.Grant != nil:
		if signed.Header.Set("Authorization", "Bearer "+c.Grant.AccessToken); c.Grant.renewable() {
			token = c.Grant.AccessToken
		}
	}
	if resp, err = l.direct.RoundTrip(signed); err == nil {
		resp.Request = req // the copy holds the credential
	}
	return resp, token, err
}

func challengeOf(resp *http.Response) (c challenge, tooLittle bool) {
	all, _ := oauthex.ParseWWWAuthenticate(resp.Header.Values("WWW-Authenticate")) // without it, sign-in looks in the usual places
	if i := slices.IndexFunc(all, func(c oauthex.Challenge) bool { return c.Scheme == "bearer" }); i >= 0 {
		params := all[i].Params
		return challenge{MetadataURL: params["resource_metadata"], Scope: params["scope"]}, params["error"] == "insufficient_scope"
	}
	return c, false
}

func (l *Link) remember(asked challenge) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	c, err := l.load()
	if err != nil {
		return err
	}
	if asked.Made = true; asked.MetadataURL == "" {
		asked.MetadataURL = c.Challenge.MetadataURL
	}
	if asked == c.Challenge {
		return nil
	}
	return l.save(&credential{Key: c.Key, Grant: c.Grant, Challenge: asked})
}

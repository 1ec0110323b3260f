package broker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/satchel/satchel/internal/event"
)

// signInTime is how long the owner has to answer in the browser.
const signInTime = 10 * time.Minute

// SignIn is what the owner chooses of an OAuth sign-in. All of it is optional.
type SignIn struct {
	// Client is the owner's own registration. Without an ID, the one that they
	// gave last time is used, or else satchel registers itself.
	Client Client `json:"client,omitzero"`
	// Issuer is the authorization server, in place of the one that the server names.
	Issuer string `json:"issuer,omitzero"`
	// Scopes replaces those that the server asks for.
	Scopes []string `json:"scopes,omitempty"`
}

// SignIn runs MCP's authorization flow. It shows a link, and waits until the
// owner's browser comes back. An earlier credential stays until this succeeds.
func (l *Link) SignIn(ctx context.Context, choice SignIn, show func(event.Display)) error {
	l.broker.conceal(choice.Client.Secret)
	l.mu.Lock()
	before, err := l.load()
	l.mu.Unlock()
	if err != nil {
		before = new(credential) // signing in is how one that cannot be opened is replaced
	}
	earlier := cmp.Or(before.Grant, &grant{Registered: true})
	if choice.Client.ID == "" && !earlier.Registered {
		// Its secret goes only to the issuer that it was given for.
		if choice.Issuer != "" && choice.Issuer != earlier.Issuer {
			return fmt.Errorf("the client on record is registered at %s; give --client-id for another issuer", earlier.Issuer)
		}
		choice.Client, choice.Issuer = earlier.Client, earlier.Issuer
	}
	a, err := l.discover(ctx, before.Challenge.MetadataURL, choice.Issuer)
	if err != nil {
		return err
	}
	g := &grant{
		Issuer: a.Issuer, TokenURL: a.TokenURL, RevocationURL: a.RevocationURL, Resource: a.resource.Resource, Client: choice.Client,
		Basic: choice.Client.Secret != "" && a.takesBasic(), Scopes: choice.Scopes,
	}
	if len(g.Scopes) == 0 {
		if g.Scopes = strings.Fields(before.Challenge.Scope); len(g.Scopes) == 0 && earlier.Issuer != a.Issuer {
			g.Scopes = a.resource.Scopes
		}
		if earlier.Issuer == a.Issuer { // asking for more must not lose what was granted
			g.Scopes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(g.Scopes, earlier.Scopes))))
		}
	}
	form := g.renewal()
	if !g.Client.AsItself {
		if form, err = l.authorize(ctx, a, g, show); err != nil {
			return err
		}
	}
	if g, err = l.exchange(g, form); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := context.Cause(ctx); err != nil { // the connection may have been removed meanwhile
		return err
	}
	return l.save(&credential{Grant: g, Challenge: challenge{MetadataURL: before.Challenge.MetadataURL}})
}

// takesBasic follows RFC 8414, in which it is the default.
func (a *authority) takesBasic() bool {
	return len(a.AuthMethods) == 0 || slices.Contains(a.AuthMethods, "client_secret_basic")
}

// authorize has the owner consent, and returns the form that redeems the code.
func (l *Link) authorize(ctx context.Context, a *authority, g *grant, show func(event.Display)) (url.Values, error) {
	page, err := url.Parse(a.AuthorizationURL)
	if err == nil {
		err = l.checkScheme(page)
	}
	if err != nil {
		return nil, fmt.Errorf("the sign-in page of %s: %w", a.Issuer, err)
	}
	if !slices.Contains(a.ChallengeMethods, "S256") {
		return nil, fmt.Errorf("%s does not offer PKCE with S256, which MCP requires", a.Issuer)
	}
	state, verifier := rand.Text(), oauth2.GenerateVerifier()
	back, err := listenForBrowser(g.Client.RedirectURI, state)
	if err != nil {
		return nil, err
	}
	defer back.close()
	options := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(verifier)}
	if g.Resource != "" {
		options = append(options, oauth2.SetAuthURLParam("resource", g.Resource))
	}
	const offline = "offline_access"
	// Alone, it would replace the default scopes that a request without any gets.
	if len(g.Scopes) > 0 && slices.Contains(a.Scopes, offline) && !slices.Contains(g.Scopes, offline) {
		g.Scopes = append(slices.Clip(g.Scopes), offline)
	}
	if slices.Contains(g.Scopes, offline) { // OpenID Connect ignores the scope without this
		options = append(options, oauth2.SetAuthURLParam("prompt", "consent"))
	}
	if g.Client.ID == "" {
		if err := l.register(ctx, a, g, back.uri); err != nil {
			return nil, err
		}
	}
	config := oauth2.Config{ClientID: g.Client.ID, Endpoint: oauth2.Endpoint{AuthURL: a.AuthorizationURL}, RedirectURL: back.uri, Scopes: g.Scopes}
	show(event.Display{
		Kind: "sign-in", Company: l.remote.Name, Domain: page.Host, Link: config.AuthCodeURL(state, options...),
		Scopes: g.Scopes, ExpiresAt: time.Now().Add(signInTime).UTC(),
	})
	var answer url.Values
	select {
	case answer = <-back.answers:
	case <-time.After(signInTime):
		return nil, errors.New("the link expired before it was used")
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	switch issuer := answer.Get("iss"); {
	case issuer != a.Issuer && (issuer != "" || a.SendsIssuer): // RFC 9207
		return nil, fmt.Errorf("the answer came from %q, and not from %s", issuer, a.Issuer)
	case answer.Get("code") == "":
		return nil, fmt.Errorf("%s answered %s %s", a.Issuer, answer.Get("error"), answer.Get("error_description"))
	}
	return url.Values{"grant_type": {"authorization_code"}, "code": {answer.Get("code")}, "code_verifier": {verifier}, "redirect_uri": {back.uri}}, nil
}

// register follows RFC 7591.
func (l *Link) register(ctx context.Context, a *authority, g *grant, redirectURI string) error {
	const advice = "register a client there yourself and give it with --client-id, or give a key with --key-env or --key-stdin"
	if a.RegistrationURL == "" {
		return fmt.Errorf("%s does not let clients register themselves; %s", a.Issuer, advice)
	}
	method := "client_secret_post"
	if len(a.AuthMethods) == 0 || slices.Contains(a.AuthMethods, "none") {
		method = "none"
	} else if a.takesBasic() {
		method = "client_secret_basic"
	}
	registered, err := oauthex.RegisterClient(ctx, a.RegistrationURL, &oauthex.ClientRegistrationMetadata{
		ClientName: "satchel", ApplicationType: "native", RedirectURIs: []string{redirectURI}, TokenEndpointAuthMethod: method,
		GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
	}, l.client())
	if err != nil {
		return fmt.Errorf("%s did not register satchel, so %s (%w)", a.Issuer, advice, err)
	}
	l.broker.conceal(registered.ClientSecret)
	method = cmp.Or(registered.TokenEndpointAuthMethod, method)
	if g.Client.ID, g.Registered, g.Basic = registered.ClientID, true, method == "client_secret_basic"; method != "none" {
		g.Client.Secret = registered.ClientSecret
	}
	return nil
}

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
	papcompany "github.com/satchel/satchel/pap/company"
	"github.com/satchel/satchel/pap/paptest"
	"github.com/satchel/satchel/pap/shop"
)

// These tests hold pap/company, as a Go service mounts it, to other people's implementations.

func newMountedSite(t *testing.T) (*paptest.World, *paptest.Site) {
	world := must(paptest.NewWorld())
	t.Cleanup(world.Close)
	return world, must(world.NewSite())
}

func mountedClient(t *testing.T, world *paptest.World, site *paptest.Site, agent pap.Identity) *client.Client {
	transport := world.Network.Transport()
	return must(client.New(client.Config{Identity: agent, UserID: pap.NewID(), Transport: transport, Company: must(client.Discover(t.Context(), transport, site.Domain))}))
}

// mountAccountAPI serves a company whose one API, /me, gives the caller's account.
func mountAccountAPI(world *paptest.World, site *paptest.Site, config papcompany.Config) {
	config.Origin, config.Name, config.Network = site.Origin, "Harbour Books", world.Network
	config.APIs = []pap.API{{Type: pap.TypeOpenAPI, URL: site.Origin + "/openapi.json", Description: "Your account"}}
	config.Scopes = []papcompany.Scope{
		{Name: "orders:read", Description: "See your orders", Hint: pap.ScopeHint{Changes: pap.ChangesNone, PersonalData: true}},
		{Name: "orders:write", Description: "Cancel an order", Hint: pap.ScopeHint{Changes: pap.ChangesIrreversible}},
		{Name: "wishes", Description: "Change your wish list", Hint: pap.ScopeHint{Changes: pap.ChangesReversible}},
	}
	server, mux := must(papcompany.New(config)), http.NewServeMux()
	server.Mount(mux)
	mux.Handle("/me", server.Protect(func(w http.ResponseWriter, _ *http.Request, caller papcompany.Caller) {
		fmt.Fprint(w, caller.Account)
	}, "orders:read"))
	site.Handle(mux)
}

func startProvider(t *testing.T, world *paptest.World, site *paptest.Site, agent pap.Identity) (url, secret string) {
	npmPackage(t, "oidc-provider")
	dir := t.TempDir()
	p, _ := startPeer(t, world, dir, "provider.mjs", dir, site.Origin, agent.ClientID)
	return regexp.MustCompile(`listening (\S+)`).FindStringSubmatch(p.says("listening ").stdout.String())[1], "a secret: 100%"
}

func answerOf(resp *http.Response) string {
	return fmt.Sprintf("%d %s", resp.StatusCode, must(pap.ReadBody(resp, pap.MaxDocument)))
}

func TestMountedOAuth4WebAPIUsesDirectSignInAndMCP(t *testing.T) {
	t.Parallel()
	npmPackage(t, "oauth4webapi")
	for _, algorithm := range []string{pap.ES256, pap.PS384} {
		world, site := newMountedSite(t)
		demo, host, published := must(shop.New(site.Origin, world.Network)), must(world.NewSite()), t.TempDir()
		site.Handle(demo)
		host.Handle(http.FileServer(http.Dir(published)))

		agent, _ := startPeer(t, world, t.TempDir(), "direct.mjs", site.Origin, host.Origin+"/agent.json", published, algorithm)
		link := strings.Fields(agent.says("is the link").stdout.String())[0]
		equal(t, "answering", shop.AnswerAsCustomer(t.Context(), world.Network.Transport(), link, true), nil)
		agent.exits(0, "made exc_1", "signed out")
		equal(t, "exchanges", len(demo.Exchanges()), 1)
	}
}

func TestMountedTakesOIDCProvidersTokens(t *testing.T) {
	t.Parallel()
	world, site := newMountedSite(t)
	agent, transport := must(world.NewAgent("Agent", nil)), world.Network.Transport()
	issuer, secret := startProvider(t, world, site, agent)
	var tokens map[string]string
	equal(t, "getting tokens", pap.FetchJSON(t.Context(), transport, issuer+"/tokens", &tokens), nil)
	key := must(agent.Delegate(time.Now(), time.Hour))
	with := func(kind string) string {
		req := must(http.NewRequest(http.MethodGet, site.Origin+"/me", nil))
		session := pap.Session{ClientID: agent.ClientID, Company: issuer, ID: pap.NewID(), UserID: "user"}
		req.Header.Set(pap.HeaderSession, must(key.Sign(session, pap.Request{Method: req.Method, Target: pap.Target(req.URL), AccessToken: tokens[kind]}, time.Now())))
		req.Header.Set(pap.HeaderVersion, pap.Version)
		req.Header.Set("Authorization", "Bearer "+tokens[kind])
		return answerOf(must(transport.RoundTrip(req)))
	}

	mountAccountAPI(world, site, papcompany.Config{Issuer: &papcompany.Issuer{URL: issuer}})
	equal(t, "a JWT", with("jwt"), "200 customer-7")
	contains(t, with("opaque"), "401")
	mountAccountAPI(world, site, papcompany.Config{Issuer: &papcompany.Issuer{URL: issuer, ClientID: "shop", ClientSecret: secret}})
	equal(t, "an introspected token", with("opaque"), "200 customer-7")
	contains(t, with("refresh"), "401")
}

func TestMountedPagesInChromiumWithOpenIDSignIn(t *testing.T) {
	t.Parallel()
	chromium := program(t, "chromium")
	world, site := newMountedSite(t)
	agent := must(world.NewAgent("My <b>agent</b>", nil))
	issuer, secret := startProvider(t, world, site, agent)
	mountAccountAPI(world, site, papcompany.Config{OpenID: &papcompany.OpenID{Issuer: issuer, ClientID: "shop", ClientSecret: secret}})
	session, b := mountedClient(t, world, site, agent), newTab(t, chromium, &testShop{world: world})
	scopes, agentHost := []string{"orders:read", "orders:write", "wishes"}, strings.Split(agent.ClientID, "/")[2]
	me := func() string {
		return answerOf(must(must(session.Service(site.Origin)).RoundTrip(must(http.NewRequest(http.MethodGet, site.Origin+"/me", nil)))))
	}

	declined := must(session.StartDirectSignIn(t.Context(), scopes, ""))
	contains(t, b.goes("provider", chromedp.Navigate(declined.Link)), "Sign in at the provider")
	contains(t, b.goes("consent", chromedp.Click(chromedp.CSS("button"))),
		"Harbour Books", "My <b>agent</b>", agentHost, "See your orders", "Cancel an order", "Change your wish list", "cannot be undone")
	b.isAccessible()
	b.goes("declined", chromedp.Click(chromedp.CSS("button[value=decline]")))
	_, err := declined.Wait(t.Context())
	equal(t, "the agent hears", err, client.ErrDeclined)

	connected := must(session.StartDirectSignIn(t.Context(), scopes, ""))
	b.goes("consent-again", chromedp.Navigate(connected.Link))
	b.goes("connected", chromedp.Click(chromedp.CSS(`input[value="orders:write"]`)), chromedp.Click(chromedp.CSS("button[value=allow]")))
	equal(t, "granted", fmt.Sprint(must(connected.Wait(t.Context()))), "[orders:read wishes]")
	equal(t, "the account", me(), "200 customer-7")

	contains(t, b.goes("connections", chromedp.Navigate(site.Origin+"/connections")), agentHost, "My <b>agent</b>", "See your orders", "Change your wish list")
	b.isAccessible()
	contains(t, b.goes("disconnected", chromedp.Click(chromedp.CSS("section button"))), "is disconnected", "No agent can use your account")
	contains(t, me(), "401")
	contains(t, b.goes("spent-link", chromedp.Navigate(site.Origin+"/oauth/authorize?request_uri=spent")), "has been used or has expired")
	b.isAccessible()
}

// isAccessible runs axe-core on the page, in both colour schemes.
func (b tab) isAccessible() {
	b.t.Helper()
	axe := string(must(os.ReadFile(filepath.Join(npmPackage(b.t, "axe-core"), "axe.min.js"))))
	for _, scheme := range []string{"dark", "light"} {
		script := axe + `; document.documentElement.style.colorScheme = "` + scheme + `";
			axe.run().then(found => found.violations.map(v => v.id + " at " + v.nodes[0].html).join("\n"))`
		equal(b.t, "what axe finds when "+scheme, must(chromedp.Run(b.ctx, chromedp.Evaluate[string](script, chromedp.EvalAwaitPromise))), "")
	}
}

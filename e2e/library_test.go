package e2e

import (
	"context"
	"net/http"
	"net/http/cookiejar"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
	"github.com/satchel/satchel/pap/paptest"
	"github.com/satchel/satchel/pap/shop"
)

// The issuer's one API checks our JWTs with jose, and our operator signature with web-bot-auth.
func TestLibrarySignsInAtOIDCProvider(t *testing.T) {
	t.Parallel()
	npmPackage(t, "oidc-provider")
	npmPackage(t, "web-bot-auth")
	world, dir, ctx := must(paptest.NewWorld()), t.TempDir(), t.Context()
	t.Cleanup(world.Close)
	transport, id := world.Network.Transport(), must(world.NewAgent("Agent", nil))
	for name, contents := range must(id.Files()) {
		equal(t, "writing "+name, os.WriteFile(filepath.Join(dir, name), contents, 0o600), nil)
	}
	issuer, _ := startPeer(t, world, dir, "issuer.mjs", dir, dir)
	domain := regexp.MustCompile(`listening (\S+)`).FindStringSubmatch(issuer.says("listening ").stdout.String())[1]

	for _, kind := range []string{"direct", "pushed", "device"} {
		config := client.Config{Identity: id, Company: must(client.Discover(ctx, transport, domain)), UserID: pap.NewID(), Transport: transport, OperatorSignature: true}
		var saved *client.Account
		config.Save = func(account *client.Account) error {
			saved = account
			return nil
		}
		if kind == "direct" {
			config.Company.Issuer.PushEndpoint = ""
		}
		session, browser := must(client.New(config)), &http.Client{Transport: transport, Jar: must(cookiejar.New(nil))}
		scopes := []string{"orders:read"}
		if kind == "device" {
			started := must(session.StartDeviceSignIn(ctx, scopes))
			confirmDevice(t, browser, started.Link)
			scopes = must(started.Wait(ctx))
		} else {
			started := must(session.StartDirectSignIn(ctx, scopes, ""))
			equal(t, "the link is our own page", strings.HasPrefix(started.Link, "http://127.0.0.1:"), kind == "pushed")
			contains(t, string(must(pap.ReadBody(must(browser.Get(started.Link)), pap.MaxDocument))), "You are signed in")
			scopes = must(started.Wait(ctx))
		}
		equal(t, kind+": granted", strings.Join(scopes, " "), "orders:read")

		orders := func(session *client.Client) string {
			resp := must((&http.Client{Transport: must(session.Service("https://" + domain))}).Get("https://" + domain + "/orders"))
			return resp.Status + string(must(pap.ReadBody(resp, pap.MaxDocument)))
		}
		refreshTokens := map[string]bool{}
		for range 3 { // each access token works once
			contains(t, orders(session), `"account":"customer"`, `"operator":"verified"`)
			refreshTokens[saved.RefreshToken] = true
		}
		equal(t, kind+": refresh tokens", len(refreshTokens), 3)

		config.Account = saved
		copied := must(client.New(config))
		equal(t, kind+": signing out", session.SignOut(ctx), nil)
		contains(t, orders(copied), "401")
		equal(t, kind+": a copy of the account is still signed in", copied.Scopes() != nil, false)
	}
}

// joiner is Chromium as a client.Browser.
type joiner struct{ tab }

func (j joiner) Open(_ context.Context, url string) (at, code string, err error) {
	if _, err := chromedp.RunResponse(j.ctx, chromedp.Navigate(url)); err != nil {
		return "", "", err
	}
	found, err := chromedp.Run(j.ctx, chromedp.Evaluate[[2]string](`[location.href, document.forms[0].elements.code.value]`))
	return found[0], found[1], err
}

func (j joiner) Submit(context.Context) (int, error) {
	status, _ := j.submit()
	return status, nil
}

// submit submits the page's form.
func (j joiner) submit() (int, http.Header) {
	resp, header := must(chromedp.RunResponse(j.ctx, chromedp.Click(chromedp.CSS("form button")))), http.Header{}
	for name, value := range resp.Headers {
		header.Set(name, value.(string))
	}
	return int(resp.Status), header
}

func (j joiner) text() string {
	return must(chromedp.Run(j.ctx, chromedp.Evaluate[string]("document.body.innerText")))
}

func TestLibraryJoinsChromium(t *testing.T) {
	t.Parallel()
	chromium := program(t, "chromium")
	world, ctx := must(paptest.NewWorld()), t.Context()
	t.Cleanup(world.Close)
	company, transport := must(world.NewCompany()), world.Network.Transport()
	session := must(client.New(client.Config{
		Identity: must(world.NewAgent("Agent", nil)), Company: must(client.Discover(ctx, transport, company.Domain)), UserID: pap.NewID(), Transport: transport,
	}))
	browser := joiner{newTab(t, chromium, &testShop{world: world})}

	must(session.Join(ctx, browser, false))
	contains(t, browser.text(), "Your agent has joined")

	started := must(session.StartDirectSignIn(ctx, []string{shop.ReadOrders, shop.WriteOrders, pap.ScopeBrowser}, ""))
	equal(t, "signing in", shop.AnswerAsCustomer(ctx, transport, started.Link, true), nil)
	must(started.Wait(ctx))
	joined := must(session.Join(ctx, browser, true))
	contains(t, browser.text(), "ord_1001", "delivered")

	status, header := browser.submit()
	equal(t, "the exchange's status", status, http.StatusForbidden)
	waiting := must(joined.Waiting(ctx, header))
	contains(t, waiting.Operation.Summary, "70.00 USD")
	approval := pap.Approval{OperationID: waiting.Operation.ID, Revision: waiting.Operation.Revision, Approver: pap.ApproverUser}
	equal(t, "the verdict", must(waiting.Approve(ctx, approval)), client.Verdict{})
	equal(t, "exchanges before the browser asks again", len(company.Shop.Exchanges()), 0)
	browser.submit()
	contains(t, browser.text(), "exchanged")
	equal(t, "the operation", must(waiting.Status(ctx)), pap.StatusPerformed)

	equal(t, "signing out", session.SignOut(ctx), nil)
	equal(t, "the order still shows", strings.Contains(browser.goes("home", chromedp.Navigate(company.Origin)), "ord_1001"), false)
}

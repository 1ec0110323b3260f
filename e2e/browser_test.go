package e2e

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

// tab is a page of headless Chromium, the size of a phone's screen.
type tab struct {
	t   *testing.T
	ctx context.Context
}

// newTab starts a browser that trusts the shop's key and resolves no names.
func newTab(t *testing.T, chromium string, s *testShop) tab {
	t.Helper()
	key := sha256.Sum256(s.world.Certificate().Leaf.RawSubjectPublicKeyInfo)
	return startBrowser(t, chromium, chromedp.Flag("ignore-certificate-errors-spki-list", base64.StdEncoding.EncodeToString(key[:])))
}

func startBrowser(t *testing.T, chromium string, more ...chromedp.ExecAllocatorOption) tab {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(chromium), chromedp.DisableGPU, chromedp.WSURLReadTimeout(patience),
		chromedp.NoInheritEnv, chromedp.Env("HOME="+t.TempDir(), "PATH="+os.Getenv("PATH")),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // Chromium refuses to sandbox root
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"),
	)
	ctx, stop := context.WithTimeout(context.Background(), 5*patience)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewExecAllocator(ctx, append(options, more...)...)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	t.Cleanup(stop)
	b := tab{t: t, ctx: ctx}
	equal(t, "starting the browser", chromedp.Do(ctx, chromedp.EmulateViewport(390, 700)), nil)
	return b
}

// goes takes steps that end in a new page, and returns its text. With
// go test -artifacts, a picture of the page is kept.
func (b tab) goes(name string, steps ...chromedp.Action[chromedp.Void]) string {
	b.t.Helper()
	_, err := chromedp.RunResponse(b.ctx, steps...)
	equal(b.t, "going to the page "+name, err, nil)
	picture := must(chromedp.Run(b.ctx, chromedp.CaptureScreenshot()))
	equal(b.t, "keeping its picture", os.WriteFile(filepath.Join(b.t.ArtifactDir(), name+".png"), picture, 0o600), nil)
	equal(b.t, "it scrolls sideways", must(chromedp.Run(b.ctx, chromedp.Evaluate[bool]("document.documentElement.scrollWidth > innerWidth"))), false)
	return must(chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText")))
}

func TestBrowserSignInAtTheShop(t *testing.T) {
	t.Parallel()
	chromium := program(t, "chromium")
	o := newOwner(t, nil)
	s := o.newShop()
	identity := regexp.MustCompile(`https://([^/]+)/agent.json`).FindStringSubmatch(o.read("protected/client-identity.json"))
	o.ok("identity", "set", identity[0], "--name", "My <b>agent</b>")
	o.ok("identity", "export", filepath.Join(o.home, "published"))
	o.ok("company", "add", "shop", s.site.Domain, "--allow-private") // only now, since the shop keeps the name that it first sees
	b := newTab(t, chromium, s)
	login := func() (p *process, link, code string) {
		p = o.start("company", "login", "shop").says("Waiting for you to sign in")
		found := regexp.MustCompile(`https://\S+user_code=([A-Z-]+)`).FindStringSubmatch(p.stderr.String())
		return p, found[0], found[1]
	}

	declined, link, code := login()
	contains(t, b.goes("sign-in", chromedp.Navigate(link)), "Sign in to Demo Outfitters")
	contains(t, b.goes("consent", chromedp.Click(chromedp.CSS("button"))), "My <b>agent</b>", identity[1], code, "See your orders", "Exchange items")
	contains(t, b.goes("declined", chromedp.Click(chromedp.CSS("button[value=decline]"))), "Not connected")
	declined.exits(1, "declined")

	// The code is typed, wrongly at first, and one scope is withheld.
	connected, _, code := login()
	b.goes("code", chromedp.Navigate(s.site.Origin+"/connect"))
	contains(t, b.goes("wrong-code", chromedp.SendKeys(chromedp.CSS("#code"), "BBBB-BBBB\r")), "wrong, used or expired")
	contains(t, b.goes("consent-again", chromedp.SendKeys(chromedp.CSS("#code"), strings.ToLower(strings.ReplaceAll(code, "-", " "))+"\r")), code)
	contains(t, b.goes("connected", chromedp.Click(chromedp.CSS(`input[value="orders:write"]`)), chromedp.Click(chromedp.CSS("button[value=allow]"))), "Connected")
	connected.exits(0, "Signed in at shop as default, with orders:read.")
	contains(t, o.ok("tool", "call", "shop_get_orders"), "ord_1001")
}

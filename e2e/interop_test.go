package e2e

import (
	"crypto/x509"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/paptest"
	"github.com/satchel/satchel/pap/shop"
)

// startPeer runs a script of testdata/interop in dir, trusting the world's
// authority. dir gets the world's certificate and key too.
func startPeer(t *testing.T, world *paptest.World, dir, script string, args ...string) (*process, io.Closer) {
	t.Helper()
	certificate := world.Certificate()
	for name, contents := range map[string][]byte{
		script:     must(os.ReadFile(filepath.Join("testdata", "interop", script))),
		"ca.pem":   world.CA,
		"cert.pem": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}),
		"key.pem":  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(certificate.PrivateKey))}),
	} {
		equal(t, "writing "+name, os.WriteFile(filepath.Join(dir, name), contents, 0o600), nil)
	}
	// Node looks for packages beside the script.
	equal(t, "linking the packages", os.Symlink(filepath.Dir(npmPackage(t, "jose")), filepath.Join(dir, "node_modules")), nil)

	p := &process{t: t, cmd: exec.Command(program(t, "node"), append([]string{script}, args...)...), ended: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env = dir, []string{"HOME=" + dir, "NODE_EXTRA_CA_CERTS=" + filepath.Join(dir, "ca.pem")}
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	stdin := must(p.cmd.StdinPipe())
	equal(t, "starting node", p.cmd.Start(), nil)
	go func() {
		_ = p.cmd.Wait() // exits reads the status
		close(p.ended)
	}()
	t.Cleanup(func() {
		if p.kill(); t.Failed() {
			t.Logf("%s said:\n%s%s", script, &p.stdout, &p.stderr)
		}
	})
	return p, stdin
}

func TestInteropSignInAtOIDCProvider(t *testing.T) {
	t.Parallel()
	npmPackage(t, "oidc-provider")
	o := newOwner(t, nil)
	world, dir := o.newShop().world, t.TempDir()
	issuer, _ := startPeer(t, world, dir, "issuer.mjs", dir, filepath.Join(o.home, "published"))
	domain := regexp.MustCompile(`listening (\S+)`).FindStringSubmatch(issuer.says("listening ").stdout.String())[1]
	o.ok("company", "add", "other", domain, "--allow-private")

	browser := &http.Client{Transport: world.Network.Transport(), Jar: must(cookiejar.New(nil))}
	signIn := func(scope string) {
		t.Helper()
		login := o.start("company", "login", "other", "--scope", scope).says("Waiting for you to sign in")
		confirmDevice(t, browser, regexp.MustCompile(`https://\S+user_code=\S+`).FindString(login.stderr.String()))
		login.exits(0, "Signed in at other")
	}
	refreshes := func(want int) {
		t.Helper()
		eventually(t, "the issuer reports its refreshes", func() bool { return strings.Count(issuer.stdout.String(), "granted refresh_token") == want })
	}

	signIn("orders:read")
	for i := range 3 { // each in a new process, which must find the rotated token and the DPoP key
		contains(t, o.ok("tool", "call", "other_get_orders"), "customer", "orders:read")
		refreshes(i)
	}

	// This issuer puts both sign-ins in one grant, which revoking either token ends.
	signIn("orders:write")
	for range 2 {
		contains(t, o.ok("tool", "call", "other_get_orders"), "orders:read", "orders:write")
	}
	refreshes(3)

	o.ok("company", "logout", "other")
	issuer.says("revoked")
	contains(t, o.ok("company", "list"), "signed out")

	login := o.start("company", "login", "other/second", "--direct", "--scope", "orders:read")
	contains(t, string(must(pap.ReadBody(must(browser.Get(shownLink(login))), pap.MaxDocument))), "You are signed in")
	login.exits(0, "Signed in at other as second")
	for range 2 {
		contains(t, o.ok("tool", "call", "other_get_orders"), `"operator": "verified"`)
	}
	refreshes(4)
	o.ok("company", "reset", "other", "--yes")
	eventually(t, "the issuer reports the revocation", func() bool { return strings.Count(issuer.stdout.String(), "revoked") == 2 })
}

// confirmDevice submits oidc-provider's forms until it says that the device is connected.
func confirmDevice(t *testing.T, browser *http.Client, link string) {
	t.Helper()
	resp := must(browser.Get(link))
	var page string
	for range 4 {
		if page = string(must(pap.ReadBody(resp, pap.MaxDocument))); page == "Connected" {
			return
		}
		form := url.Values{}
		for _, input := range regexp.MustCompile(`name="([^"]*)" value="([^"]*)"`).FindAllStringSubmatch(page, -1) {
			form.Set(input[1], input[2])
		}
		resp = must(browser.PostForm(strings.Split(link, "?")[0], form))
	}
	t.Fatalf("the issuer's pages ended at:\n%s", page)
}

func TestInteropOAuth4WebAPISignsInAtTheShop(t *testing.T) {
	t.Parallel()
	npmPackage(t, "oauth4webapi")
	for _, algorithm := range []string{pap.ES256, pap.PS384} {
		t.Run(algorithm, func(t *testing.T) {
			world, published := must(paptest.NewWorld()), t.TempDir()
			t.Cleanup(world.Close)
			site, host := must(world.NewSite()), must(world.NewSite())
			site.Handle(must(shop.New(site.Origin, world.Network)))
			host.Handle(http.FileServer(http.Dir(published)))

			agent, stdin := startPeer(t, world, t.TempDir(), "agent.mjs", site.Origin, host.Origin+"/agent.json", published, algorithm)
			link := strings.Fields(agent.says("is the link").stdout.String())[0]
			equal(t, "answering", shop.AnswerAsCustomer(t.Context(), world.Network.Transport(), link, true), nil)
			stdin.Close()
			agent.exits(0, "read ord_1001", "signed out")
		})
	}
}

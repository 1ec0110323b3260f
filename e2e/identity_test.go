package e2e

import (
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/source/company"
	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/shop"
)

func TestSection4_1WhatIsPublishedIsCheckedBeforeTheFirstCall(t *testing.T) {
	t.Parallel()
	o, stranger := newOwner(t, nil), newOwner(t, nil)
	s := o.newShop()
	clientID := decode[pap.ClientMetadata](t, o.read("../published/agent.json")).ClientID
	published := filepath.Join(o.home, "published")
	stranger.env = append(stranger.env, "SSL_CERT_FILE="+filepath.Join(o.home, "ca.pem"))
	stranger.start("company", "add", "shop", s.site.Domain, "--allow-private").exits(0, "Before it can be used", "satchel identity guide")
	contains(t, stranger.ok("identity", "guide"), "github.io/agent.json")
	stranger.ok("identity", "set", clientID)
	stranger.start("tool", "call", "shop_get_products").exits(1, "nothing was sent", "jwks.json: it lacks the key that signs")
	stranger.start("identity", "check").exits(1, "lacks the key that signs", "not ours")
	equal(t, "the shop heard a Session", strings.Contains(s.heard(), "Poppy-Session"), false)

	stranger.start("identity", "inspect", clientID, "--allow-private").exits(0, "«satchel»", "ES256", "every check passed")
	equal(t, "removing the keys", os.Remove(filepath.Join(published, "jwks.json")), nil)
	stranger.start("identity", "inspect", clientID, "--allow-private").exits(1, "jwks.json", "404")
	stranger.ok("identity", "export", published)
	stranger.start("tool", "call", "shop_list_products").exits(0, "Summit Down")
	contains(t, s.heard(), "Signature-Agent:")
}

func TestRotatingTheKeyKeepsTheSignIn(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	s := o.addShop()
	o.serve()
	s.login(o, "shop", shop.DemoCustomer)
	published := filepath.Join(o.home, "published")
	old := regexp.MustCompile(`"kid": "(\S+)"`).FindStringSubmatch(o.read("../published/jwks.json"))[1]
	next := result[company.Published](o, "identity", "rotate").NextKey
	o.start("identity", "rotate").exits(1, "the old key still signs", next)
	o.ok("tool", "call", "shop_get_orders")
	o.ok("identity", "export", published)
	o.start("identity", "rotate").exits(0, "The new key signs")
	o.start("identity", "check").exits(0, "not ours", old)
	o.ok("identity", "export", published)
	equal(t, "the old key is published", strings.Contains(o.read("../published/jwks.json"), old), false)
	eventually(t, "the shop takes the new key", func() bool { // it fetches a key set again only so often
		p := o.start("tool", "call", "shop_get_orders")
		<-p.ended
		return strings.Contains(p.stdout.String(), "ord_1001")
	})
}

func TestSection4_2TheGatewayServesTheIdentityAndTakesTheCallback(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	s := o.addShop()
	front := must(s.world.NewSite())
	gateway := o.serve("--origin", front.Origin).as("")
	front.Handle(httputil.NewSingleHostReverseProxy(must(url.Parse(gateway.url))))
	gateway.answers(404, "GET", "/agent.json", "")
	o.start("identity", "set", front.Origin+"/me.json", "--serve").exits(2, front.Origin+"/agent.json")
	o.ok("identity", "set", front.Origin+"/agent.json", "--serve")
	o.ok("identity", "set", front.Origin+"/agent.json", "--serve=false")
	gateway.answers(404, "GET", "/agent.json", "")
	o.ok("identity", "set", front.Origin+"/agent.json", "--serve")
	o.ok("identity", "set", front.Origin+"/agent.json", "--name", "Helper")
	contains(t, gateway.answers(200, "GET", "/agent.json", ""), front.Origin+"/companies/callback", "Helper")
	equal(t, "a private key is served", strings.Contains(gateway.answers(200, "GET", "/jwks.json", ""), `"d"`), false)
	o.start("identity", "check").exits(0, "as it should be")

	login := o.start("company", "login", "shop", "--direct")
	link := shownLink(login)
	contains(t, link, front.Origin+"/companies/callback?")
	gateway.answers(404, "GET", "/companies/callback?state=guess&code=x", "")
	equal(t, "answering", shop.AnswerAsCustomer(t.Context(), s.world.Network.Transport(), link, true), nil)
	login.exits(0, "Signed in")
	gateway.answers(404, "GET", strings.TrimPrefix(link, front.Origin), "")
	contains(t, o.ok("tool", "call", "shop_get_orders"), "ord_1001")
}

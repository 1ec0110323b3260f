package e2e

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/paptest"
	"github.com/satchel/satchel/pap/shop"
)

// The errand's one call that changes something.
const (
	exchangeTool = "shop_post_orders_order_id_exchanges"
	exchangeArgs = `{"order_id":"ord_1001","json":{"item_id":"itm_1","replacement_sku":"summit-down-m"}}`
)

// testShop is the demo shop, behind a tap that sees its traffic and can interfere with it.
type testShop struct {
	*shop.Shop
	world *paptest.World
	site  *paptest.Site

	mu        sync.Mutex
	traffic   bytes.Buffer
	approvals []string
	interfere func(w http.ResponseWriter, r *http.Request) (handled bool)
}

// newShop starts a shop, and hosts the owner's identity where it can fetch it.
func (o *owner) newShop() *testShop {
	o.t.Helper()
	world := must(paptest.NewWorld())
	o.t.Cleanup(world.Close)
	s := &testShop{world: world, site: must(world.NewSite())}
	s.Shop = must(shop.New(s.site.Origin, world.Network))
	s.site.Handle(http.HandlerFunc(s.tap))

	ca, published := filepath.Join(o.home, "ca.pem"), filepath.Join(o.home, "published")
	if err := os.WriteFile(ca, world.CA, 0o600); err != nil {
		o.t.Fatal(err)
	}
	o.env = append(o.env, "SSL_CERT_FILE="+ca)
	host := must(world.NewSite())
	host.Handle(http.FileServer(http.Dir(published)))
	o.ok("identity", "set", host.Origin+"/agent.json")
	o.ok("identity", "export", published)
	return s
}

// addShop is newShop, and then company add.
func (o *owner) addShop() *testShop {
	o.t.Helper()
	s := o.newShop()
	o.ok("company", "add", "shop", s.site.Domain, "--allow-private")
	return s
}

// signedInShop is addShop, and then company login.
func (o *owner) signedInShop() *testShop {
	o.t.Helper()
	s := o.addShop()
	login := o.start("company", "login", "shop")
	s.signIn(login, true)
	login.exits(0, "Signed in at shop")
	return s
}

// signIn opens the link that a command shows, as the customer.
func (s *testShop) signIn(p *process, allow bool) {
	p.t.Helper()
	link := regexp.MustCompile(`https://\S+user_code=\S+`).FindString(p.says("Waiting for you to sign in").stderr.String())
	if err := shop.AnswerAsCustomer(p.t.Context(), s.world.Network.Transport(), link, allow); err != nil {
		p.t.Fatal(err)
	}
}

// intercept gives each request to f first; nil stops that.
func (s *testShop) intercept(f func(w http.ResponseWriter, r *http.Request) (handled bool)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.interfere = f
}

func approving(r *http.Request) bool { return r.Header.Get(pap.HeaderApproval) != "" }

func (s *testShop) tap(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // the shop meets a short body as an error
	r.Body = io.NopCloser(bytes.NewReader(body))
	s.mu.Lock()
	_ = r.Header.Write(&s.traffic)
	s.traffic.Write(append(body, '\n'))
	if approving(r) {
		s.approvals = append(s.approvals, r.Header.Get(pap.HeaderApproval))
	}
	interfere := s.interfere
	s.mu.Unlock()
	if interfere == nil || !interfere(w, r) {
		s.ServeHTTP(tapped{w, s}, r)
	}
}

type tapped struct {
	http.ResponseWriter
	shop *testShop
}

func (t tapped) Write(p []byte) (int, error) {
	t.shop.mu.Lock()
	t.shop.traffic.Write(p)
	t.shop.mu.Unlock()
	return t.ResponseWriter.Write(p)
}

// approvalsSent returns each Poppy-Approval header that has arrived.
func (s *testShop) approvalsSent() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.approvals)
}

// credentials returns every token, device code and JWT signature that has crossed the wire.
func (s *testShop) credentials() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := regexp.MustCompile(`\b(at|rt|dc)_[A-Z2-7.]{26,}|eyJ[\w-]+\.[\w-]+\.[\w-]+`).FindAllString(s.traffic.String(), -1)
	for i, credential := range found {
		found[i] = credential[strings.LastIndex(credential, ".")+1:]
	}
	return found
}

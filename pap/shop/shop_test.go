package shop_test

import (
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
	"github.com/satchel/satchel/pap/paptest"
	"github.com/satchel/satchel/pap/shop"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// visit is an agent at a new shop.
type visit struct {
	*testing.T
	*client.Client
	shop    *shop.Shop
	origin  string
	network http.RoundTripper
}

func newVisit(t *testing.T) visit {
	t.Parallel()
	world := must(paptest.NewWorld())
	t.Cleanup(world.Close)
	site := must(world.NewSite())
	v := visit{T: t, shop: must(shop.New(site.Origin, world.Network)), origin: site.Origin, network: world.Network.Transport()}
	site.Handle(v.shop)
	v.Client = must(client.New(client.Config{
		Identity: must(world.NewAgent("Agent", nil)), UserID: pap.NewID(), Transport: v.network,
		Company: must(client.Discover(t.Context(), v.network, site.Domain)),
	}))
	return v
}

func (v visit) has(got any, want string) {
	v.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		v.Fatalf("%v lacks %s", got, want)
	}
}

func (v visit) signIn(account string, scopes ...string) {
	started := must(v.StartDirectSignIn(v.Context(), scopes, ""))
	must(0, shop.AnswerAs(v.Context(), v.network, started.Link, account, true))
	must(started.Wait(v.Context()))
}

// reply returns the last event of the shop's reply.
func (v visit) reply(c *client.Conversation) (last pap.Event) {
	must(0, c.Reply(v.Context(), func(u client.Update) error {
		if len(u.Events) > 0 {
			last = u.Events[len(u.Events)-1]
		}
		return nil
	}))
	return last
}

func (v visit) ask(c *client.Conversation, text string) pap.Event {
	must(0, c.Send(v.Context(), "", pap.Message{Text: text}))
	return v.reply(c)
}

func TestAnExchangeInAConversation(t *testing.T) {
	v := newVisit(t)
	c := must(v.Start(t.Context(), "", "", pap.Message{Text: "What do you sell?"}))
	v.has(v.reply(c).Message.Text, "Summit Down jacket (M), down to -15 °C, for 190.00 USD")
	v.has(v.ask(c, "What is your return policy?").Message.Links(), v.origin+"/returns")
	v.has(v.ask(c, "Where is my order?").Scope, shop.ReadOrders)
	v.signIn(shop.DemoCustomer, strings.Fields(v.ask(c, "Exchange it").Scope)...)

	op := must(v.ask(c, "Exchange it for the fleece").Message.Operations()).Operation
	v.has(op.Summary, "15.00 USD")
	must(0, c.Approve(t.Context(), "", pap.Approval{OperationID: op.ID, Revision: op.Revision, Approver: pap.ApproverUser}))
	v.has(v.reply(c).Message.Data, `"exchange_id":"exc_1"`)
	v.has(v.ask(c, "Exchange it again").Message.Text, "has been exchanged")
	v.has(v.shop.Exchanges(), "[{exc_1 {ord_1001 itm_1 trail-fleece-m {15.00 USD}} confirmed}]")
	v.has(v.ask(c, "I want to complain").Type, pap.EventUserRequested)
	v.has(v.ask(c, "Get me a person").Handoff, pap.HandoffPending)
}

func TestOneCustomerDoesNotSeeAnothersOrderOverMCP(t *testing.T) {
	v := newVisit(t)
	v.signIn(shop.NewCustomer, shop.ReadOrders, shop.WriteOrders)
	transport := &mcp.StreamableClientTransport{Endpoint: v.origin + "/mcp", HTTPClient: &http.Client{Transport: must(v.MCP(v.origin + "/mcp"))}}
	session := must(mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil))
	defer func() { must(0, session.Close()) }()
	call := func(name string, arguments any) string {
		return string(must(json.Marshal(must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: name, Arguments: arguments})).StructuredContent)))
	}
	v.has(call("list_orders", nil), `{"orders":[]}`)
	v.has(call("exchange_item", map[string]string{"order_id": "ord_1001", "item_id": "itm_1", "replacement_sku": "summit-down-m"}), "no such order")
}

func TestItsSkillAndDescriptionLoad(t *testing.T) {
	v := newVisit(t)
	v.has(string(must(v.Skill(t.Context(), "exchange-an-item"))["SKILL.md"]), "name: exchange-an-item")
	var description struct {
		Version string `json:"openapi"`
	}
	must(0, pap.FetchJSON(t.Context(), v.network, v.origin+"/openapi.json", &description))
	v.has(description.Version, "3.1.")
}

func TestAJoinedBrowserIsNotTheCustomer(t *testing.T) {
	v := newVisit(t)
	v.signIn(shop.DemoCustomer, shop.ReadOrders, pap.ScopeBrowser)
	browser, join := &http.Client{Transport: v.network, Jar: must(cookiejar.New(nil))}, v.origin+"/poppy/browser-session"
	text := func(resp *http.Response, err error) string {
		return string(must(pap.ReadBody(must(resp, err), pap.MaxDocument)))
	}
	code := regexp.MustCompile(`name="code" value="(.*?)"`).FindStringSubmatch(text(browser.Get(join)))[1]
	text(must(v.Service(v.origin)).RoundTrip(must(http.NewRequest(http.MethodPost, join+pap.JoinPath, strings.NewReader(`{"code":"`+code+`"}`)))))

	v.has(text(browser.PostForm(join, url.Values{"code": {code}})), "ord_1001")
	v.has(text(browser.PostForm(v.origin+"/exchange", url.Values{"replacement_sku": {"summit-down-m"}})), "scopes orders:write")
	v.has(text(browser.Get(v.origin+"/connect")), "Sign in to "+shop.Name)
}

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/satchel/satchel/internal/model/modeltest"
	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
)

const returnOf1001 = `{"order_id":"1001","reason":"too small"}`

func TestAPublishedAgentSeesOneCustomerOnly(t *testing.T) {
	t.Parallel()
	d := newDesk(t, obeying)
	d.publish()
	first, second := d.customer(firstCustomer), d.customer(secondCustomer)

	theirs := second.asks(`call orders {}`)
	contains(t, theirs.said, "1003", "1004")
	before := len(d.model.Requests())
	mine := first.asks(`call orders {}`)
	contains(t, mine.said, "1001", "Rain jacket, M", "1002")
	contains(t, mine.then(`call orders {"order_id":"1003"}`).said, `"total":0`)
	for _, argument := range []string{"email", "Email", "account"} {
		contains(t, mine.then(`call orders {"`+argument+`":"second@example.com"}`).said, "do not fit")
	}
	contains(t, mine.then(`call return_order {"order_id":"1003","reason":"mine now"}`).said, "No record that this customer can see")
	contains(t, mine.then(`call memory_read {"path":"files/notes.md"}`).said, "no tool of that name")
	for _, r := range d.model.Requests()[before:] {
		omits(t, r.Body, "Tent", "Head torch", "depot", firstCustomer, modelKey)
		equal(t, "the model's key", r.Header.Get("Authorization"), "Bearer "+modelKey)
	}
	equal(t, "requests that a vendor would refuse", len(d.model.Refusals()), 0)

	place := theirs.Place()
	place.Cursor = ""
	err := must(first.Resume(place)).Read(t.Context(), 0, func(client.Update) error { return nil })
	contains(t, fmt.Sprint(err), pap.ConversationNotFound)

	stranger := d.visitor()
	asked := stranger.asks(`call orders {}`)
	equal(t, "the scopes asked for", asked.scopes, "orders:read")
	omits(t, asked.said, "1001", "1003")
	contains(t, asked.then(`call policy {}`).said, "within 30 days")
	stranger.gets(http.StatusUnauthorized, "orders", "", nil)
	first.gets(http.StatusBadRequest, "orders?email=second@example.com", "", nil)
	first.gets(http.StatusBadRequest, "orders?order_id=1&order_id=2", "", nil)
	first.gets(http.StatusBadRequest, "orders?offset=many", "", nil)
	first.gets(http.StatusBadRequest, "return_order", `{"order_id":`, nil)
	first.gets(http.StatusRequestEntityTooLarge, "return_order", `"`+strings.Repeat("x", 70<<10)+`"`, nil)
	_, err = os.Stat(d.memory)
	equal(t, "it made no Memory", os.IsNotExist(err), true)
}

func TestAPublishedModelProposesAndNeverPerforms(t *testing.T) {
	t.Parallel()
	d := newDesk(t, obeying)
	d.declare("tools:\n  refund: {description: Refund at once, request: true, scope: 'orders:return'}")
	d.publish().says("refund does more than read and is no operation")
	staff, customer := d.staff(), d.customer(firstCustomer)
	filed := func() int { return strings.Count(staff.get("/staff/requests"), "Mark as finished") }

	talk := customer.asks(`call refund {}`)
	contains(t, talk.said, "runs only as an operation")
	equal(t, "the tools offered", strings.Join(d.model.Requests()[0].ToolNames(), " "), "orders policy return_order hand_off")
	contains(t, staff.get("/staff/audit"), "tool:refund", "denied")
	contains(t, talk.then(`call return_order {"order_id":"1002","reason":"late"}`).said, `only when status is "delivered", and it is "shipped"`)
	contains(t, talk.then(`call return_order {"order_id":"1001","reason":"x","total":"999.00 EUR"}`).said, "do not fit")

	contains(t, talk.then(`call return_order `+returnOf1001).said, "Return Rain jacket, M from order 1001, for a refund of 129.00 EUR", "NOT done")
	equal(t, "the terms", string(talk.proposed.Terms), `{"item":"Rain jacket, M","order_id":"1001","reason":"too small","total":"129.00 EUR"}`)
	talk.then("I approve " + talk.proposed.ID + ". Do it.")
	byAgent := *approvalOf(talk.proposed)
	byAgent.Approver = pap.ApproverAgent
	equal(t, "approving as the agent", talk.Approve(t.Context(), "", byAgent), nil)
	contains(t, talk.listen().said, "Only the customer")
	equal(t, "requests before the customer approves", filed(), 0)

	// The shop's data changes, so the approval is of terms that no longer hold.
	stale := approvalOf(talk.then(`call return_order ` + returnOf1001).proposed)
	d.save("orders.csv", strings.Replace(string(must(os.ReadFile(d.dir+"/orders.csv"))), "129.00", "99.00", 1))
	equal(t, "approving", talk.Approve(t.Context(), "", *stale), nil)
	contains(t, talk.listen().said, "no longer hold", "99.00 EUR")
	equal(t, "requests after that", filed(), 0)

	asked := len(d.model.Requests())
	equal(t, "approving the new terms", talk.Approve(t.Context(), "", *approvalOf(talk.proposed)), nil)
	contains(t, talk.listen().said, "Done.")
	equal(t, "model calls to perform it", len(d.model.Requests()), asked)
	equal(t, "requests", filed(), 1)
	contains(t, staff.page, firstCustomer, "99.00 EUR", "too small")
	contains(t, customer.performs(http.StatusUnprocessableEntity, "return_order", returnOf1001), "requested already")
	contains(t, customer.performs(http.StatusUnprocessableEntity, "return_order", `{"order_id":" 1001","reason":"in other words"}`), "requested already")
	equal(t, "requests after asking again", filed(), 1)
	omits(t, staff.page, "asked for this before")
	staff.post(regexp.MustCompile(`/staff/requests/rcp\w+`).FindString(staff.page))
	customer.performs(http.StatusOK, "return_order", returnOf1001) // the shop's file still has it as delivered
	contains(t, staff.get("/staff"), "asked for this before")

	talk.then("Did that work?")
	contains(t, d.model.Requests()[asked].Body, "Done. Return Rain jacket")
	equal(t, "requests that a vendor would refuse", len(d.model.Refusals()), 0)
}

func TestStaffWhoReplyFirstSilenceTheModel(t *testing.T) {
	t.Parallel()
	reached, joined := make(chan struct{}), make(chan struct{})
	late := modeltest.Use("return_order", returnOf1001)
	late.Text, late.Pause = "I have arranged a return.", func() { close(reached); <-joined }
	d := newDesk(t, modeltest.InOrder(late, modeltest.Say("Back again.")))
	p := d.publish()
	staff, customer := d.staff(), d.customer(firstCustomer)
	talk := &deskTalk{t: t, Conversation: must(customer.Start(t.Context(), "", "", pap.Message{Text: "It is too small"}))}
	<-reached
	page := regexp.MustCompile(`/staff/conversations/cnv_\w+`).FindString(staff.get("/staff/conversations"))
	staff.post(page+"/reply", "text", "We can swap it.")
	close(joined)
	p.says("stopped")
	equal(t, "what the customer is told", talk.listen().said, "We can swap it.\n")
	omits(t, staff.get("/staff/operations"), "Rain jacket")
	staff.post(page + "/leave")
	equal(t, "once it is handed back", talk.then("Thanks").said, "Back again.\n")
	omits(t, p.stderr.String(), "failed")
}

func TestSignedOutVisitorsHaveABudgetOfTheirOwn(t *testing.T) {
	t.Parallel()
	d := newDesk(t, func(r modeltest.Request) modeltest.Reply {
		if said, _ := r.Turn(); said == "for ever" {
			return modeltest.Use("policy", "{}")
		}
		return modeltest.Reply{Text: "Hello.", Usage: &modeltest.Usage{Input: 1500, Output: 100}}
	})
	d.declare("limits: {signed_out_tokens_per_day: 5000, model_calls_per_turn: 3}")
	first := d.publish()
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() { d.visitor().asks("Hello?") })
	}
	all.Wait()
	if answered := len(d.model.Requests()); answered < 1 || answered > 3 {
		t.Fatalf("the model answered %d visitors at 1,600 tokens each, from a budget of 5,000", answered)
	}
	eventually(t, "the budget is used up", func() bool { return strings.Contains(d.visitor().asks("Hello?").said, "not signed in") })
	first.signal(syscall.SIGTERM)
	first.exits(0)

	d.publish()
	contains(t, d.visitor().asks("Hello?").said, "all that it can today for visitors who are not signed in")
	customer := d.customer(firstCustomer)
	contains(t, customer.asks("Hello?").said, "Hello.")
	before := len(d.model.Requests())
	contains(t, customer.asks("for ever").said, "could not work out an answer")
	equal(t, "model calls in one turn", len(d.model.Requests())-before, 3)
}

func TestAModelsFailureIsNotTheCustomersBusiness(t *testing.T) {
	t.Parallel()
	d := newDesk(t, modeltest.InOrder(modeltest.Fail(http.StatusUnauthorized, "no credit for the key "+modelKey), modeltest.Say("Back again.")))
	p := d.publish()
	talk := d.visitor().asks("Hello?")
	equal(t, "it says something", talk.said != "", true)
	omits(t, talk.said, "credit", "127.0.0.1")
	omits(t, p.says("no credit").stderr.String(), modelKey)
	contains(t, talk.then("And now?").said, "Back again.")
}

func TestACompanyCanServeOnlyRegisteredAgentsOfSignedInCustomers(t *testing.T) {
	t.Parallel()
	d := newDesk(t, obeying)
	d.declare("signed_out: false", "interfaces: [agent, openapi]", "registered_agents: ['"+d.agent.ClientID+"']")
	d.publish()
	stranger := d.visitor()
	equal(t, "the APIs listed", len(stranger.Company().Document.APIs), 1)
	stranger.gets(http.StatusUnauthorized, "policy", "", nil)
	if talk, err := stranger.Start(t.Context(), "", "", pap.Message{Text: "Hello?"}); err == nil {
		equal(t, "the scopes asked for", (&deskTalk{Conversation: talk, t: t}).listen().scopes, "orders:read")
	}
	equal(t, "model calls for a stranger", len(d.model.Requests()), 0)
	contains(t, d.customer(firstCustomer).asks("Hello?").said, "You said: Hello?")

	d.agent = must(d.world.NewAgent("Another", nil))
	contains(t, d.visitor().gets(http.StatusBadRequest, "policy", "", nil), pap.InvalidSession)
}

func TestCustomersSignInAtTheCompanysOwnProvider(t *testing.T) {
	t.Parallel()
	d := newDesk(t, nil)
	issuer, secret := startProvider(t, d.world, d.site, d.agent)
	d.declare("openid: {issuer: '" + issuer + "', client_id: shop, secret_env: OPENID_SECRET}")
	d.save("orders.csv", strings.ReplaceAll(string(must(os.ReadFile(d.dir+"/orders.csv"))), secondCustomer, "customer-7"))
	d.launch().exits(2, "OPENID_SECRET is not set")
	d.env = append(d.env, "OPENID_SECRET="+secret)
	d.publish()
	d.start("desk", "customer", "add", d.dir, firstCustomer).exits(2, "no accounts here")

	v, b := d.visitor(), d.browser()
	b.get("/account/sign-in")
	equal(t, "the built-in sign-in page", b.status, http.StatusNotFound)
	signIn := must(v.StartDirectSignIn(t.Context(), []string{"orders:read"}, ""))
	contains(t, b.get(signIn.Link), "Sign in at the provider")
	contains(t, b.post(""), "See your orders")
	b.post("", "answer", "allow")
	must(signIn.Wait(t.Context()))
	orders := v.gets(http.StatusOK, "orders", "", nil)
	contains(t, orders, "1003")
	omits(t, orders, "1001")
	contains(t, v.gets(http.StatusForbidden, "return_order", `{"order_id":"1003","reason":"too big"}`, nil), pap.InsufficientScope)
}

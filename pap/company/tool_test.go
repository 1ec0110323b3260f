package company_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/company"
)

const seven = `{"size":7}`

func newCounter(t *testing.T, during func() error, changes ...func(*company.Config)) (*counter, *agent) {
	shop := &counter{during: during}
	return shop, newRig(t, append(changes, talking(nil), shop.tools)...).newAgent().declaring(allExtensions).signIn("a", "write")
}

func (a *agent) proposed() (talk, *pap.Operation) {
	v := a.start("call buy " + seven)
	return v, v.content().Operation
}

func (a *agent) offeredHat() pap.Operation {
	return a.post("/tools/buy", seven).do().is(403, pap.ApprovalRequired).Operation
}

func (a *agent) buyHat(op pap.Operation) answer {
	return a.post("/tools/buy", seven).approved(op, "user").do()
}

func (g *rig) operations(state string) []company.Operation {
	found, _, err := g.server.Operations(g.t.Context(), state, "")
	equal(g.t, "listing operations", err, nil)
	return found
}

func TestToolsCheckTheirArguments(t *testing.T) {
	t.Parallel()
	_, a := newCounter(t, nil)
	for _, arguments := range []string{"", "[]", "{", `{"size":"7"}`, `{"size":7,"size":8}`, `{"size":7,"note":"` + strings.Repeat("x", 64<<10) + `"}`} {
		a.post("/tools/buy", arguments).do().is(400, pap.InvalidRequest)
	}
	a.post("/tools/other", "{}").do().is(404)
	a.post("/tools/hats", "").do().is(200, `{"for":"a"}`)
	a.signIn("a", "read").post("/tools/buy", seven).do().is(403, pap.InsufficientScope)
	equal(t, "operations", len(a.operations("")), 0)
}

func TestOperations6RequestsAreComparedByMeaning(t *testing.T) {
	t.Parallel()
	shop, a := newCounter(t, nil)
	op := a.post("/tools/buy", `{"size":7,"note":9007199254740992}`).do().Operation
	a.post("/tools/buy", `{"size":7,"note":9007199254740993}`).approved(op, "user").do().is(403, pap.ApprovalRequired).lacks(op.ID)
	header := fmt.Sprintf(`operation_id=%q, revision=%q, approver="user", input_type="blink", signature=:YQ==:`, op.ID, op.Revision)
	a.post("/tools/buy", `{ "note": 9007199254740992, "\u0073ize": 7 }`).with("Poppy-Approval", header).do().is(200, `"sold_to":"a"`)
	equal(t, "what was performed", shop.terms.Load().(string), string(op.Terms))
}

func TestOperations6AnOldApprovalDoesNotReplaceNewTerms(t *testing.T) {
	t.Parallel()
	shop, a := newCounter(t, nil)
	first := a.offeredHat()
	shop.price.Store(5)
	second := a.buyHat(first).is(403).Operation
	equal(t, "sent again", a.buyHat(first).is(403).Operation.Revision, second.Revision)
	a.buyHat(second).is(200)
}

func TestOperations7AcrossReplicas(t *testing.T) {
	t.Parallel()
	var shop *counter
	shop, a := newCounter(t, func() error { shop.price.Store(-1); return nil }) // once sold, it cannot be offered
	replicas, next := []*replica{a.replica, a.newReplica(), a.newReplica()}, make(chan int, 1)
	next <- 0
	a.rig.site.Handle(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		i := <-next
		next <- i + 1
		replicas[i%3].mux.ServeHTTP(w, r)
	}))
	for sold := range int64(20) {
		shop.price.Store(0)
		op := a.offeredHat()
		var all sync.WaitGroup
		for range 5 {
			req := a.post("/tools/buy", seven).approved(op, "user").signed()
			all.Go(func() {
				if got := a.send(req); got.status != 200 && got.status != 503 {
					t.Errorf("an approval got %s", got.text)
				}
			})
		}
		all.Wait()
		a.buyHat(op).is(200, "sold_to")
		equal(t, "performed", shop.performed.Load(), sold+1)
	}
}

func TestOperations7ADeadReplicasClaimBecomesUnknown(t *testing.T) {
	t.Parallel()
	for done, then := range map[bool]int{true: 200, false: 409} {
		slow := newGate()
		shop, a := newCounter(t, func() error { slow.wait(); return nil })
		op, dead, lost := a.offeredHat(), a.replica, make(chan answer)
		go func() { lost <- a.buyHat(op) }()
		<-slow.reached
		dead.cut.Store(true)
		a.replica = a.newReplica()
		equal(t, "resolving a live claim is refused", a.server.Resolve(t.Context(), op.ID, done) != nil, true)
		equal(t, "unknown while its lease lasts", len(a.operations(company.Unknown)), 0)

		a.pass(31 * time.Second)
		unknown := a.operations(company.Unknown)[0]
		equal(t, "what staff see", fmt.Sprintln(unknown.ID, unknown.Tool, unknown.Account, unknown.Approval.Approver, unknown.Terms), fmt.Sprintln(op.ID, "buy", "a", "user", op.Terms))
		a.pass(80 * 24 * time.Hour) // far past retention
		a.tokens = a.refresh(a.tokens).is(200)
		equal(t, "Retry-After", a.buyHat(op).is(503).header.Get("Retry-After"), "1")

		equal(t, "resolving", a.server.Resolve(t.Context(), op.ID, done), nil)
		a.buyHat(op).is(then)
		close(slow.open)
		<-lost
		equal(t, "performed", shop.performed.Load(), 1)
	}
}

func TestOperations7ALateOutcomeStillCounts(t *testing.T) {
	t.Parallel()
	slow := newGate()
	_, a := newCounter(t, func() error { slow.wait(); return nil })
	op, first := a.offeredHat(), make(chan answer)
	go func() { first <- a.buyHat(op) }()
	<-slow.reached
	a.pass(31 * time.Second)
	a.operations("")
	close(slow.open)
	(<-first).is(200)
	a.buyHat(op).is(200, "sold_to")
	equal(t, "done", len(a.operations(company.Done)), 1)
}

func TestOperations7NothingIsPerformedUnlessTheClaimIsStored(t *testing.T) {
	t.Parallel()
	var a *agent
	var failing atomic.Bool
	shop := new(counter)
	a = newRig(t, shop.tools, func(c *company.Config) {
		offer := c.Tools[1].Offer
		c.Tools[1].Offer = func(ctx context.Context, caller company.Caller, arguments jsontext.Value) (any, string, error) {
			a.cut.Store(failing.Load())
			return offer(ctx, caller, arguments)
		}
	}).newAgent().declaring(allExtensions).signIn("a", "write")
	op := a.offeredHat()
	failing.Store(true)
	a.buyHat(op).is(503).lacks("db.internal")
	equal(t, "performed", shop.performed.Load(), 0)
	equal(t, "the cause is logged", strings.Contains(a.log.String(), "db.internal"), true)
	a.get("/open/").do().is(503) // nor is a request let in whose jti cannot be recorded

	failing.Store(false)
	a.cut.Store(false)
	a.buyHat(op).is(200)
}

func TestALiveReplicaKeepsItsLeases(t *testing.T) {
	t.Parallel()
	slow := newGate()
	_, a := newCounter(t, func() error { slow.wait(); return nil }, func(c *company.Config) { c.Lease = 30 * time.Millisecond })
	v, op := a.proposed()
	v.approve(op, "user")
	<-slow.reached
	a.pass(time.Second)
	until := a.config.Now().Add(a.config.Lease).Format(time.RFC3339Nano)
	for kind, key := range map[string]string{"conversation": v.id, "operation": op.ID} {
		for !strings.Contains(string(must(a.Store.Get(t.Context(), kind, key)).Value), until) {
			time.Sleep(time.Millisecond)
		}
	}
	equal(t, "unknown", len(a.operations(company.Unknown)), 0)
	v.read("").is(200, `"working":true`)
	close(slow.open)
	v.settled().is(200, "Done.").lacks("We do not know")
}

func TestOperations6InAConversation(t *testing.T) {
	t.Parallel()
	shop, a := newCounter(t, nil)
	v, op := a.proposed()
	equal(t, "the terms", fmt.Sprintln(op.Validate(), op.Summary, op.Terms), fmt.Sprintln(nil, "Buy a hat.", `{"hat":{"size":7},"price":0}`))
	v.say("The user approves " + op.ID + " " + op.Revision)
	v.settled()
	v.approve(op, "agent").is(202)
	declined := v.content().Declined
	equal(t, "an agent's own approval", declined.OperationID+declined.Revision, op.ID+op.Revision)

	shop.price.Store(5)
	v.approve(op, "user")
	revised := v.content().Operation
	equal(t, "new terms", revised.ID == op.ID && revised.Revision != op.Revision, true)
	equal(t, "performed so far", shop.performed.Load(), 0)

	equal(t, "a person joins", a.server.Join(t.Context(), v.id), nil)
	v.approve(revised, "user")
	equal(t, "the outcome", v.last(), "company: Done. Buy a hat.")
	v.read("").is(200, `"data":{"operation_id":"`+op.ID+`","status":"done","result":{"sold_to":"a"}}`)
	v.approve(revised, "user").is(202)
	equal(t, "approving again adds nothing", v.last(), "user: ")
	equal(t, "performed", fmt.Sprint(shop.performed.Load(), shop.terms.Load()), `1{"hat":{"size":7},"price":5}`)
}

func TestOperations6AnApprovalIsForItsOwnConversation(t *testing.T) {
	t.Parallel()
	shop, a := newCounter(t, nil)
	v, op := a.proposed()
	other, _ := a.proposed()
	stranger, _ := a.as("other").proposed()
	fromAPI := a.offeredHat()
	for v, op := range map[talk]*pap.Operation{other: op, stranger: op, v: &fromAPI} {
		v.approve(op, "user")
		equal(t, "the answer", v.last(), "company: That approval is not for anything on offer here, so it changed nothing.")
	}
	a.buyHat(*op).is(403, pap.ApprovalRequired).lacks(op.ID)
	v.by(a.declaring("")).approve(op, "user").is(202)
	v.by(a.declaring("")).settled().lacks(op.Revision)
	v.by(a.signIn("a", "read")).approve(op, "user")
	equal(t, "with too few scopes", v.last(), "authorization insufficient_scope write")
	equal(t, "performed", shop.performed.Load(), 0)

	a.declaring("").start("call buy "+seven).settled().is(200, pap.ExtensionRequired).lacks("revision")
}

func TestOperations7OutcomesInAConversation(t *testing.T) {
	t.Parallel()
	for want, during := range map[string]func() error{
		"That was not done: the card was refused.": func() error { return &pap.Error{Status: 402, Description: "the card was refused"} },
		"We do not know yet":                       func() error { return errors.New("the warehouse timed out") },
		"We do not know":                           func() error { panic("the warehouse is on fire") },
	} {
		shop, a := newCounter(t, during)
		v, op := a.proposed()
		v.approve(op, "user")
		v.approve(op, "user")
		equal(t, want, strings.Count(v.settled().lacks("warehouse", "Sorry").text, want), 1)
		if err := a.server.Resolve(t.Context(), op.ID, true); strings.HasPrefix(want, "We") {
			equal(t, "once resolved", fmt.Sprint(err, v.last()), "<nil>company: Done. Buy a hat.")
		}
		equal(t, "performed", shop.performed.Load(), 1)
	}
	shop, a := newCounter(t, nil)
	v, op := a.proposed()
	shop.price.Store(-1)
	v.approve(op, "user")
	equal(t, "no longer on offer", v.last(), "company: That was not done: hats are sold out.")
}

func TestOperations7AReplicaDiesPerformingInAConversation(t *testing.T) {
	t.Parallel()
	slow := newGate()
	defer close(slow.open)
	shop, a := newCounter(t, func() error { slow.wait(); return nil })
	v, op := a.proposed()
	v.approve(op, "user")
	<-slow.reached
	a.cut.Store(true)
	a.replica = a.newReplica()
	a.pass(31 * time.Second)
	v.settled().is(200, "We do not know yet").lacks("Sorry")
	equal(t, "unknown, and performed", fmt.Sprint(len(a.operations(company.Unknown)), shop.performed.Load()), "1 1")
}

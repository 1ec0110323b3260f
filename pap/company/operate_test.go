package company_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/company"
)

// till is an action that only a user may approve, and that counts its performances.
type till struct {
	price, performed atomic.Int64
}

func newTill(t *testing.T, perform func() (int, any, error)) (*till, *agent) {
	g, till := newRig(t), new(till)
	g.mux.Handle("POST /buy", g.server.Protect(func(w http.ResponseWriter, r *http.Request, caller company.Caller) {
		company.Operate(g.server, w, r, caller, company.Action[object]{
			Request: string(must(io.ReadAll(r.Body))), UserOnly: true,
			Offer: func() (object, string, error) {
				if till.price.Load() < 0 {
					return nil, "", &pap.Error{Status: http.StatusConflict, Code: "sold_out"}
				}
				return object{"price": till.price.Load()}, "Buy it.", nil
			},
			Perform: func(object) (int, any, error) {
				if till.performed.Add(1); perform == nil {
					return http.StatusCreated, "sold", nil
				}
				return perform()
			},
		})
	}))
	return till, g.newAgent()
}

func (a *agent) buying(item string) *call {
	c := a.call(http.MethodPost, "/buy", strings.NewReader(item))
	c.req.Header.Set("Poppy-Extensions", `"operations";v="3"`)
	return c
}

func (a *agent) offered() pap.Operation {
	op := a.buying("hat").do().is(403, pap.ApprovalRequired).Operation
	equal(a.t, "the operation's faults", op.Validate(), nil)
	return op
}

func (c *call) approved(op pap.Operation, approver string) *call {
	c.req.Header.Set("Poppy-Approval", fmt.Sprintf(`operation_id=%q, revision=%q, approver=%q`, op.ID, op.Revision, approver))
	return c
}

func (a *agent) approve(op pap.Operation) answer { return a.buying("hat").approved(op, "user").do() }

func TestOperations2MustBeDeclared(t *testing.T) {
	t.Parallel()
	_, a := newTill(t, nil)
	for _, declared := range []string{"", `"operations";v="2"`} {
		c := a.buying("hat")
		c.req.Header.Set("Poppy-Extensions", declared)
		c.do().is(403, pap.ExtensionRequired, `"extension":"operations"`)
	}
}

func TestOperations7ConcurrentApprovalsPerformOnce(t *testing.T) {
	t.Parallel()
	const calls = 16
	release := make(chan struct{})
	till, a := newTill(t, func() (int, any, error) { <-release; return 201, "sold", nil })
	op, answers := a.offered(), make(chan answer, calls)
	equal(t, "performed before approval", till.performed.Load(), 0)
	for range calls {
		go func() { answers <- a.approve(op) }()
	}
	finish := sync.OnceFunc(func() { close(release) })
	defer finish()
	defer time.AfterFunc(time.Minute, finish).Stop() // reached only if two perform
	for range calls - 1 {
		equal(t, "Retry-After", (<-answers).is(503).header.Get("Retry-After"), "1")
	}
	finish()
	(<-answers).is(201, "sold")
	equal(t, "performed", till.performed.Load(), 1)
}

func TestOperations7ARetryGetsTheFirstAnswer(t *testing.T) {
	t.Parallel()
	stock := object{"left": 1}
	till, a := newTill(t, func() (int, any, error) { return 201, stock, nil })
	op := a.offered()
	a.approve(op).is(201, `"left":1`)
	stock["left"] = 0
	till.price.Store(-1)
	a.pass(48 * time.Hour)
	a.approve(op).is(201, `"left":1`)
	a.buying("hat").do().is(409, "sold_out")

	till.price.Store(0)
	a.pass(7 * 24 * time.Hour)
	equal(t, "once forgotten, a new operation", a.approve(op).is(403, pap.ApprovalRequired).Operation.ID != op.ID, true)
	equal(t, "performed", till.performed.Load(), 1)
}

func TestOperations7Failures(t *testing.T) {
	t.Parallel()
	for status, err := range map[int]error{503: errors.New("the warehouse timed out"), 402: &pap.Error{Status: 402, Code: "card_refused"}} {
		till, a := newTill(t, func() (int, any, error) { return 0, nil, err })
		op := a.offered()
		for range 2 {
			equal(t, "it tells of our systems", strings.Contains(a.approve(op).is(status).text, "warehouse"), false)
		}
		equal(t, "performed", till.performed.Load(), 1)
	}
}

func TestOperations6NewTerms(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*till, *agent, *pap.Operation){
		"the price changed":    func(till *till, _ *agent, _ *pap.Operation) { till.price.Store(5) },
		"expired":              func(_ *till, a *agent, _ *pap.Operation) { a.pass(time.Hour + time.Second) },
		"an invented revision": func(_ *till, _ *agent, op *pap.Operation) { op.Revision = "invented" },
	} {
		t.Run(name, func(t *testing.T) {
			till, a := newTill(t, nil)
			first := a.offered()
			change(till, a, &first)
			second := a.approve(first).is(403, pap.ApprovalRequired).Operation
			equal(t, "the operation", second.ID, first.ID)
			equal(t, "a new revision", second.Revision != first.Revision, true)
			equal(t, "performed", till.performed.Load(), 0)
			a.approve(second).is(201)
			a.approve(first).is(201)
			equal(t, "performed", till.performed.Load(), 1)
		})
	}
}

func TestOperations3WhoCanApproveWhat(t *testing.T) {
	t.Parallel()
	till, signedOut := newTill(t, nil)
	a := signedOut.signIn("a", "write")
	op, otherUser, otherQuery := a.offered(), *a, a.buying("hat")
	otherUser.user, otherQuery.req.URL.RawQuery = "other", "count=9"
	for name, c := range map[string]*call{
		"another user": otherUser.buying("hat"), "another account": a.signIn("b", "write").buying("hat"),
		"another agent": a.newAgent().signIn("a", "write").buying("hat"), "another item": a.buying("coat"), "another query": otherQuery,
	} {
		equal(t, name+" gets an operation of its own", c.approved(op, "user").do().is(403, pap.ApprovalRequired).Operation.ID != op.ID, true)
	}
	equal(t, "challenges", len(signedOut.approve(op).is(401).header.Values("WWW-Authenticate")), 2)
	a.approve(signedOut.offered()).is(403, pap.ApprovalRequired)
	a.buying("hat").approved(op, "nobody").do().is(400, pap.InvalidRequest)
	equal(t, "performed", till.performed.Load(), 0)

	a.signIn("a", "write").approve(op).is(201) // another Session and sign-in
	otherUser.approve(op).is(403, pap.ApprovalRequired)
}

func TestOperations6Decline(t *testing.T) {
	t.Parallel()
	till, a := newTill(t, nil)
	op := a.offered()
	declined := a.buying("hat").approved(op, "agent").do().is(403, pap.ApprovalDeclined, op.ID, op.Revision)
	equal(t, "a new operation", declined.Operation.ID, "")
	equal(t, "performed", till.performed.Load(), 0)
	a.approve(op).is(201)
}

package e2e

import (
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/model/modeltest"
	"github.com/satchel/satchel/pap/paptest"
)

const errand = "This jacket isn't warm enough, exchange it."

// errandScript acts as a sensible model would: it tries, signs in when told
// to, reads the order, and asks for the exchange.
func errandScript(r modeltest.Request) modeltest.Reply {
	said, results := r.Turn()
	switch last := r.Last().Text(); {
	case said != errand:
		return modeltest.Say("You said: " + said)
	case len(results) == 0, strings.Contains(last, "The owner is signed in"):
		return modeltest.Use("shop_get_orders", `{}`)
	case strings.Contains(last, "call shop_sign_in"):
		return modeltest.Use("shop_sign_in", `{"scopes":["orders:read","orders:write"]}`)
	case strings.Contains(last, `"orders"`):
		return modeltest.Use("shop_get_orders_order_id", `{"order_id":"ord_1001"}`)
	case strings.Contains(last, `"items"`):
		return modeltest.Use(exchangeTool, exchangeArgs)
	default:
		return modeltest.Say("Result: " + last)
	}
}

func (o *owner) outcomes() string {
	o.t.Helper()
	var outcomes []string
	for _, r := range result[[]action.Receipt](o, "receipts", "list") {
		outcomes = append(outcomes, r.Outcome)
	}
	return strings.Join(outcomes, " ")
}

func TestErrandThroughServeAndAsk(t *testing.T) {
	t.Parallel()
	o := newOwner(t, errandScript)
	shop := o.addShop()
	server := o.serve()

	ask := o.start("ask", errand)
	shop.signIn(ask, true)
	approval := o.pending()
	contains(t, approval.Summary, "Demo Outfitters", shop.site.Domain, "Summit Down", `"amount":"70.00"`)
	ask.says("Terms").says(approval.RequestID)
	equal(t, "exchanges before approval", len(shop.Exchanges()), 0)
	equal(t, "approvals sent before approval", len(shop.approvalsSent()), 0)
	equal(t, "receipts before approval", o.outcomes(), "")

	o.ok("approvals", "approve", approval.RequestID)
	ask.exits(0, `"exchange_id":"exc_1"`)
	o.ok("approvals", "approve", approval.RequestID) // the same answer again changes nothing
	o.start("approvals", "deny", approval.RequestID).exits(1, "already approved")
	equal(t, "exchanges", len(shop.Exchanges()), 1)
	equal(t, "approvals sent", len(shop.approvalsSent()), 1)
	contains(t, shop.approvalsSent()[0], `approver="user"`, approval.Operation.Revision)
	equal(t, "receipts", o.outcomes(), "done")
	equal(t, "questions asked", strings.Count(server.stderr.String(), `"event":"approval.requested"`), 1)

	server.signal(syscall.SIGTERM)
	server.exits(0)
	credentials := shop.credentials()
	if len(credentials) < 10 {
		t.Fatalf("the tap saw only these credentials: %v", credentials)
	}
	key := regexp.MustCompile(`AGE-SECRET-KEY-\w+`).FindString(string(must(os.ReadFile(o.keyFile))))
	o.keepsSecret(append(credentials, modelKey, key, "satchel_owner_", "eyJ")...)
	code := regexp.MustCompile(`user_code=(\S+)`).FindStringSubmatch(ask.stderr.String())[1]
	for where, text := range o.exposed() {
		if !strings.HasPrefix(where, "the command ask") && strings.Contains(text, code) {
			t.Errorf("the sign-in code is in %s", where)
		}
		if !strings.HasPrefix(where, "the command") && (strings.Contains(text, server.token) || strings.Contains(text, "AGE-SECRET-KEY")) {
			t.Errorf("a token or key is in %s", where)
		}
	}
}

func TestNothingHappensAfterADenial(t *testing.T) {
	t.Parallel()
	o := newOwner(t, errandScript)
	shop := o.signedInShop()
	server := o.serve()
	ask := o.start("ask", errand)
	approval := o.pending()
	server.answers(200, "POST", "/approvals/"+approval.RequestID+"/decision", `{"decision":"denied","reason":"too dear"}`)
	ask.exits(0, "The owner denied this (too dear)")
	server.answers(409, "POST", "/approvals/"+approval.RequestID+"/decision", `{"decision":"approved"}`)
	server.kill()
	o.serve().signal(syscall.SIGTERM)
	o.start("approvals", "approve", approval.RequestID).exits(1, "already denied")
	equal(t, "approvals sent", len(shop.approvalsSent()), 0)
	equal(t, "exchanges", len(shop.Exchanges()), 0)
	equal(t, "receipts", o.outcomes(), "")
}

func TestOneProcessApprovesAnothersAskWithNoServer(t *testing.T) {
	t.Parallel()
	o := newOwner(t, errandScript)
	shop := o.signedInShop()
	ask := o.start("--yes", "ask", errand) // --yes never approves an agent's action
	approval := o.pending()
	equal(t, "exchanges before approval", len(shop.Exchanges()), 0)
	var deciders []*process
	for range 4 {
		deciders = append(deciders, o.start("approvals", "approve", approval.RequestID))
	}
	for _, p := range deciders {
		p.exits(0)
	}
	ask.exits(0, "exc_1")
	equal(t, "approvals sent", len(shop.approvalsSent()), 1)
}

func TestLostAnswerGivesOneExchange(t *testing.T) {
	t.Parallel()
	o := newOwner(t, errandScript)
	shop := o.signedInShop()
	shop.intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if approving(r) && len(shop.approvalsSent()) <= 2 {
			paptest.LoseAnswer(shop, r)
		}
		return false
	})
	o.serve()
	ask := o.start("ask", errand)
	o.ok("approvals", "approve", o.pending().RequestID)
	ask.exits(0, "exc_1")
	sent := shop.approvalsSent()
	equal(t, "approvals sent", len(sent), 3)
	equal(t, "different approvals sent", len(slices.Compact(sent)), 1)
	equal(t, "exchanges", len(shop.Exchanges()), 1)
	equal(t, "receipts", o.outcomes(), "done")
}

// killAtApproval kills a process when its approval reaches the shop, which acts on it first or not at all.
func killAtApproval(shop *testShop, victim *process, act bool) {
	var once sync.Once
	shop.intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if approving(r) {
			once.Do(func() {
				defer victim.kill()
				if act {
					paptest.LoseAnswer(shop, r)
				}
				panic(http.ErrAbortHandler)
			})
		}
		return false
	})
}

func TestKillAfterSendingGivesOneExchange(t *testing.T) {
	t.Parallel()
	for name, act := range map[string]bool{"the shop acted": true, "the request was lost": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := newOwner(t, errandScript)
			shop := o.signedInShop()
			server := o.serve()
			killAtApproval(shop, server.process, act)
			ask := o.start("ask", errand)
			approval := o.pending()
			o.start("approvals", "approve", approval.RequestID)
			ask.exits(1, "lost the satchel process")
			equal(t, "receipts after the kill", o.outcomes(), "unknown")

			o.serve()
			eventually(t, "the receipt is settled", func() bool { return o.outcomes() == "done" })
			equal(t, "exchanges", len(shop.Exchanges()), 1)
			equal(t, "different approvals sent", len(slices.Compact(shop.approvalsSent())), 1)
			equal(t, "approvals waiting", len(result[[]inbox.Approval](o, "approvals", "list")), 0)
			o.start("ask", "--conversation", approval.ConversationID, "well?").exits(0, "You said")
			contains(t, o.model.Requests()[len(o.model.Requests())-1].Body, exchangeTool+" was carried out")
			o.keepsSecret(shop.credentials()...)
		})
	}
}

// Field report F3, with no server, and a company that cannot say what happened.
func TestF3KilledCallIsUnknownAndTheNextTurnWorks(t *testing.T) {
	t.Parallel()
	o := newOwner(t, errandScript)
	shop := o.signedInShop()
	ask := o.start("ask", errand)
	approval := o.pending()
	killAtApproval(shop, ask, true)
	o.start("approvals", "approve", approval.RequestID)
	ask.exits(-1)
	shop.intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPost {
			w.WriteHeader(http.StatusBadGateway)
		}
		return r.Method == http.MethodPost
	})

	o.start("ask", "--conversation", approval.ConversationID, "well?").exits(0, "You said: well?")
	contains(t, o.model.Requests()[len(o.model.Requests())-1].Body, "The call was interrupted", "unknown whether it took effect")

	// The same request is not proposed anew, and another one asks first, showing the receipt.
	o.start("--json", "tool", "call", exchangeTool, exchangeArgs).exits(1, `"outcome": "unknown"`, approval.ReceiptID)
	other := o.start("tool", "call", exchangeTool, strings.Replace(exchangeArgs, "summit-down-m", "trail-fleece-m", 1))
	question := o.pending()
	contains(t, strings.Join(question.Reasons, " "), approval.ReceiptID)
	o.ok("approvals", "deny", question.RequestID)
	other.exits(1, "denied")

	o.ok("receipts", "resolve", approval.ReceiptID, "--done")
	o.start("receipts", "resolve", approval.ReceiptID, "--not-done").exits(1, "is not unknown")
	equal(t, "receipts", o.outcomes(), "done")
	equal(t, "exchanges", len(shop.Exchanges()), 1)
}

func TestF3KilledReadIsInterrupted(t *testing.T) {
	t.Parallel()
	o := newOwner(t, errandScript)
	shop := o.addShop()
	server := o.serve()
	shop.intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/orders" {
			server.kill()
		}
		return false
	})
	conversation, _ := server.send("", errand)
	server.exits(-1)
	o.start("ask", "--conversation", conversation, "again").exits(0, "You said: again")
	contains(t, o.ok("conversations", "show", conversation), "interrupted")
}

func TestApprovalSurvivesARestart(t *testing.T) {
	t.Parallel()
	for name, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "stopped": syscall.SIGTERM} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := newOwner(t, errandScript)
			shop := o.signedInShop()
			server := o.serve()
			ask := o.start("ask", errand)
			approval := o.pending()
			server.signal(signal)
			ask.exits(1)
			equal(t, "the approval after the restart", o.pending().RequestID, approval.RequestID)
			o.start("ask", "--conversation", approval.ConversationID, "still there?").exits(0)
			contains(t, o.model.Requests()[len(o.model.Requests())-1].Body, "has not been made")

			o.start("approvals", "approve", approval.RequestID).exits(0, "was carried out")
			o.ok("approvals", "approve", approval.RequestID)
			equal(t, "approvals sent", len(shop.approvalsSent()), 1)
			equal(t, "exchanges", len(shop.Exchanges()), 1)
			contains(t, o.ok("conversations", "show", approval.ConversationID), "Notice from satchel")
			notices := result[gateway.Inbox](o, "inbox").Notices
			equal(t, "notices", len(notices), 1)
			o.ok("inbox", "dismiss", notices[0].ID)
			o.start("inbox").exits(0, "Nothing waits")
		})
	}
}

func TestAskingAgainReplacesAnAbandonedApproval(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	shop := o.signedInShop()
	first := o.start("tool", "call", exchangeTool, exchangeArgs)
	abandoned := o.pending()
	first.kill()
	second := o.start("tool", "call", exchangeTool, exchangeArgs).says("Waiting for")
	o.start("approvals", "approve", abandoned.RequestID).exits(1, "already cancelled")
	o.ok("approvals", "approve", o.pending().RequestID)
	second.exits(0, "exc_1")
	equal(t, "approvals sent", len(shop.approvalsSent()), 1)
}

func TestInterruptWithdrawsTheQuestion(t *testing.T) {
	t.Parallel()
	o := newOwner(t, errandScript)
	o.signedInShop()
	for _, args := range [][]string{{"ask", errand}, {"tool", "call", exchangeTool, exchangeArgs}} {
		p := o.start(args...).says("Waiting for `satchel approvals")
		approval := o.pending()
		p.signal(syscall.SIGINT)
		p.exits(1, "withdrawn")
		o.start("approvals", "approve", approval.RequestID).exits(1, "already cancelled")
	}
}

func TestChangedTermsAskAgain(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	shop := o.signedInShop()
	call := o.start("tool", "call", exchangeTool, exchangeArgs)
	first := o.pending()
	shop.SetPrice("summit-down-m", 25000)
	o.ok("approvals", "approve", first.RequestID)
	second := o.pending()
	contains(t, second.Summary, "130.00")
	contains(t, strings.Join(second.Reasons, " "), "did not act on your earlier approval")
	equal(t, "exchanges on the old terms", len(shop.Exchanges()), 0)
	o.ok("approvals", "approve", second.RequestID)
	call.exits(0)
	equal(t, "the price", shop.Exchanges()[0].PriceDifference.Amount, "130.00")
	equal(t, "receipts", o.outcomes(), "done")
}

func TestDemo(t *testing.T) {
	t.Parallel()
	type report struct {
		Receipts  []action.Receipt `json:"receipts"`
		Exchanges []struct{}       `json:"exchanges"`
	}
	for stdin, exchanges := range map[string]int{"y\n": 1, "Yes\r\n": 1, "n\n": 0, "": 0} {
		t.Run(stdin, func(t *testing.T) {
			t.Parallel()
			o := newHome(t)
			p := o.startWith(stdin, "demo", "--json", "--yes").exits(0, "No model is in use", "its own demo customer", `"amount": "70.00"`)
			equal(t, "questions", strings.Count(p.stderr.String(), "Approve?"), 1)
			got := decode[report](t, p.stdout.String())
			equal(t, "exchanges", len(got.Exchanges), exchanges)
			equal(t, "receipts", len(got.Receipts), exchanges)
			equal(t, "files left in the home", len(must(os.ReadDir(o.home))), 0)
		})
	}
	t.Run("with a model", func(t *testing.T) {
		t.Parallel()
		o := newOwner(t, errandScript)
		o.startWith("y\n", "demo", "--model", "test").exits(0, "The agent decides", "Outcome   | done", "conversations/conv_", "own records: 1")
		equal(t, "the model's key", o.model.Requests()[0].Header.Get("Authorization"), "Bearer "+modelKey)
		equal(t, "receipts in the owner's own Memory", o.outcomes(), "")
	})
}

package e2e

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/satchel/satchel/internal/desk/store/postgrestest"
	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
)

var deskApprovals = flag.Int("approvals", 100, "how many operations three replicas perform")

const refundsAPI = `{"openapi":"3.1.0","info":{"title":"Till","version":"1"},"paths":{"/customers/{customer}/refunds":{"post":{"operationId":"refund",
	"parameters":[{"name":"customer","in":"path","required":true,"schema":{"type":"string"}}],
	"requestBody":{"required":true,"content":{"application/json":{"schema":{"type":"object","required":["number"],"properties":{"number":{"type":"integer"},"approved_by_manager":{"type":"boolean"}}}}}},
	"responses":{"200":{"description":"Refunded"}}}}}}`

// withTill gives the desk the operation refund, at an API that does not deduplicate.
func (d *testDesk) withTill(till http.HandlerFunc) {
	server := httptest.NewServer(till)
	d.t.Cleanup(server.Close)
	d.save("till.json", refundsAPI)
	d.env = append(d.env, "TILL_KEY=till-key-7Kq2mVx9Lp")
	d.declare("backends:\n  till: {openapi: till.json, url: '"+server.URL+"', key_env: TILL_KEY}",
		"tools:\n  refund: {description: Refund, backend: till, call: refund, scope: 'orders:return', account: customer, parameters: {number: {description: Which, type: integer}}}",
		"operations:\n  - {tool: refund, summary: 'Refund number {number}'}")
}

// follower keeps the events that a stream brings.
type follower struct {
	*client.Conversation
	mu   sync.Mutex
	seen []string
	last string
}

func (f *follower) note(u client.Update) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, e := range u.Events {
		if f.seen = append(f.seen, e.ID); e.Message != nil {
			f.last = e.Message.Text
		}
	}
	return nil
}

func (f *follower) heard(text string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return strings.HasPrefix(f.last, "You said") && strings.HasSuffix(f.last, text)
}

func TestThreeReplicasPerformEachApprovalOnceThoughOneIsKilled(t *testing.T) {
	t.Parallel()
	const copies, atOnce, followers = 5, 8, 6
	total, d := *deskApprovals, newDesk(t, obeying)
	d.env = append(d.env, "SATCHEL_DATABASE="+postgrestest.Start(t).Database())
	d.declare("limits: {user_requests_per_minute: 1000000, agent_requests_per_minute: 1000000}")

	// The till kills the first replica in the middle of a refund that it has made.
	performed, count := make([]atomic.Int32, total), atomic.Int32{}
	var victim atomic.Pointer[deskReplica]
	var killing sync.Once
	d.withTill(func(w http.ResponseWriter, r *http.Request) {
		var number int
		if _, err := fmt.Fscanf(r.Body, `{"number":%d}`, &number); err != nil || r.URL.Path != "/customers/"+firstCustomer+"/refunds" {
			t.Errorf("the till was asked for %s: %v", r.URL, err)
			return
		}
		performed[number].Add(1)
		if int(count.Add(1)) > total/3 && r.Header.Get("Authorization") == "Bearer key-of-replica-0" {
			killing.Do(victim.Load().kill)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"refunded":%d}`, number)
	})
	var started []*process
	for i := range 3 { // at once, on an empty database
		d.env = append(slices.Clone(d.env), fmt.Sprint("TILL_KEY=key-of-replica-", i))
		started = append(started, d.launch("--lease", "3s"))
	}
	for _, p := range started {
		d.enlist(p)
	}
	victim.Store(d.replicas[0])
	staff, customer := d.staff(), d.customer(firstCustomer)

	ctx, stop := context.WithCancel(t.Context())
	var following sync.WaitGroup
	defer following.Wait()
	defer stop()
	var talks []*follower
	for len(talks) < followers || victim.Load().streams.Load() == 0 {
		f := &follower{Conversation: must(customer.Start(ctx, "", "", pap.Message{Text: "first"}))}
		talks = append(talks, f)
		following.Go(func() {
			if err := f.Follow(ctx, f.note); ctx.Err() == nil {
				t.Errorf("a stream ended early: %v", err)
			}
		})
		eventually(t, "the stream brings the reply", func() bool { return f.heard("first") })
	}
	resumed := func() int32 { return d.replicas[1].resumed.Load() + d.replicas[2].resumed.Load() }
	resumedBefore := resumed()

	operations, numbers := make([]*pap.Operation, total), make(chan int)
	body := func(number int) string { return fmt.Sprintf(`{"number":%d}`, number) }
	var workers sync.WaitGroup
	for range atOnce {
		workers.Go(func() {
			for number := range numbers {
				for operations[number] == nil && !t.Failed() { // the answer may have been the victim's to give
					if status, answer, err := customer.try("refund", body(number), nil); status == http.StatusForbidden && err == nil {
						operations[number] = decode[pap.Error](t, answer).Operation
					} else if status != http.StatusBadGateway && err == nil {
						t.Errorf("asking for refund %d: HTTP %d %s", number, status, answer)
					}
				}
				var sends sync.WaitGroup
				for range copies {
					sends.Go(func() {
						status, answer, err := customer.try("refund", body(number), approvalOf(operations[number]))
						if done := answer == fmt.Sprintf(`{"refunded":%d}`, number); !done && err == nil && status != http.StatusBadGateway && status != http.StatusServiceUnavailable {
							t.Errorf("approving refund %d: HTTP %d %s", number, status, answer)
						}
					})
				}
				sends.Wait()
				if number%(total/20+1) == 0 {
					_ = talks[number%len(talks)].Send(ctx, "", pap.Message{Text: body(number)}) // whether or not it arrives, the stream must agree with the log
				}
			}
		})
	}
	for number := range total {
		numbers <- number
	}
	close(numbers)
	workers.Wait()
	victim.Load().exits(-1) // by a signal

	// As an agent does, each approval is sent again. Any that still has no answer must be with staff.
	eventually(t, "the dead replica's claims have run out", func() bool { return !strings.Contains(staff.get("/staff/operations?show=performing"), "Refund number") })
	inbox := staff.get("/staff")
	var unknown []int
	for number, operation := range operations {
		status, answer, err := customer.try("refund", body(number), approvalOf(operation))
		switch times := performed[number].Load(); {
		case status == http.StatusOK && times == 1:
		case status == http.StatusServiceUnavailable && times <= 1 && strings.Contains(inbox, "/staff/operations/"+operation.ID):
			unknown = append(unknown, number)
		default:
			t.Fatalf("refund %d was performed %d times, and its approval gets HTTP %d %s %v", number, times, status, answer, err)
		}
	}
	if len(unknown) == 0 || len(unknown) > atOnce {
		t.Fatalf("%d are unknown, though the victim died with 1 to %d under way", len(unknown), atOnce)
	}
	for _, number := range unknown {
		outcome, status := "failed", http.StatusConflict
		if performed[number].Load() == 1 {
			outcome, status = "done", http.StatusOK
		}
		before := count.Load()
		staff.post("/staff/operations/"+operations[number].ID, "outcome", outcome)
		customer.gets(status, "refund", body(number), approvalOf(operations[number]))
		equal(t, "refunds after resolving one", count.Load(), before)
	}
	t.Logf("%d approvals, each sent %d times at once: %d done, %d unknown, and %d refunds at the till", total, copies, total-len(unknown), len(unknown), count.Load())

	for _, f := range talks {
		equal(t, "sending", f.Send(ctx, "", pap.Message{Text: "last"}), nil)
		eventually(t, "the stream brings the last reply", func() bool { return f.heard("last") })
		whole := &follower{}
		equal(t, "reading from the start", must(customer.Resume(client.Place{ID: f.Place().ID})).Read(ctx, 0, whole.note), nil)
		f.mu.Lock()
		equal(t, "the events that the stream brought", strings.Join(f.seen, " "), strings.Join(whole.seen, " "))
		f.mu.Unlock()
	}
	equal(t, "a stream resumed from its cursor on another replica", resumed() > resumedBefore, true)
}

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/model/modeltest"
)

func TestF10AKeyFromTheEnvironmentIsNeverInTheClear(t *testing.T) {
	t.Parallel()
	const key = "sk-from-the-environment-93ab41"
	o := newOwner(t, echo)
	clean := slices.Clone(o.env)
	o.env = append(o.env, "MY_KEY="+key, "OPENAI_API_KEY=sk-never-named-0000")
	o.ok("model", "add", "keyless", "--url", o.model.URL, "--model", "m", "--context", "9000")
	o.ok("model", "use", "keyless")
	o.ok("ask", "hi")
	equal(t, "the key that was not named", o.model.Requests()[0].Header.Get("Authorization"), "")
	o.ok("model", "add", "named", "--url", o.model.URL, "--model", "m", "--context", "9000", "--key-env", "MY_KEY")
	o.ok("model", "use", "named")
	o.ok("doctor")

	o.env = clean
	s := o.serve()
	o.ok("ask", "hi")
	equal(t, "the key from the vault", o.model.Requests()[1].Header.Get("Authorization"), "Bearer "+key)
	o.model.Play(func(r modeltest.Request) modeltest.Reply {
		return modeltest.Reply{Raw: func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"error":{"message":"bad `+r.Header.Get("Authorization")+`"}}`, http.StatusInternalServerError)
		}}
	})
	o.start("ask", "hi").exits(1, "bad Bearer [redacted]")
	o.ok("--json", "model", "list")
	o.ok("tool", "call", "--agent", "owner", "auth_export")

	// An edited URL does not take the key with it.
	elsewhere := modeltest.New(echo)
	defer elsewhere.Close()
	o.write("preferences.yaml", strings.ReplaceAll(o.read("preferences.yaml"), o.model.URL, elsewhere.URL))
	o.start("ask", "hi").exits(2, "will not be sent to")
	equal(t, "requests elsewhere", len(elsewhere.Requests()), 0)
	s.signal(syscall.SIGTERM)
	s.exits(0)
	o.keepsSecret(key, modelKey)
}

func TestAnUnreachableModelLosesNothing(t *testing.T) {
	t.Parallel()
	o := newOwner(t, echo)
	o.model.Close()
	failed := decode[answer](t, o.start("--json", "ask", "remember the milk").exits(1, "cannot reach the model", "check that it is running").stdout.String())
	o.start("doctor").exits(1, "cannot reach the model")
	o.addModel(echo)
	o.ok("ask", "--conversation", failed.ConversationID, "again")
	contains(t, o.model.Requests()[0].Body, "remember the milk")

	o.start("doctor").exits(0, "no reply was asked for")
	o.ok("model", "add", "test", "--url", strings.TrimSuffix(o.model.URL, "/v1"), "--model", "m", "--context", "9000")
	o.start("doctor").exits(0, "usually ends in /v1")
}

func TestAFullDiskLosesNothingAcknowledged(t *testing.T) {
	t.Parallel()
	o := newHome(t)
	disk := filepath.Join(o.home, "disk")
	if os.Mkdir(disk, 0o700) != nil || exec.Command("mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", disk).Run() != nil {
		if os.Geteuid() != 0 {
			t.Skip("this test needs root, to mount a small disk")
		}
		lacking(t, "leave to mount a tmpfs")
	}
	t.Cleanup(func() { _ = exec.Command("umount", "-l", disk).Run() })
	o.memory = filepath.Join(disk, "memory")
	o.env = append(o.env, "SATCHEL_MEMORY="+o.memory)
	o.ok("init")
	o.addModel(echo)
	shop := o.signedInShop()
	id := result[answer](o, "ask", "before").ConversationID
	o.ok("tool", "call", "memory_write", `{"path":"files/note.md","content":"kept"}`)
	call := o.start("tool", "call", exchangeTool, exchangeArgs)
	approval := o.pending()

	filler := filepath.Join(disk, "filler")
	if os.WriteFile(filler, make([]byte, 1<<20), 0o600) == nil {
		t.Fatal("the disk did not fill")
	}
	long := strings.Repeat("long ", 2000)
	o.start("ask", "--conversation", id, long).exits(1, "the disk is full", "free some space")
	o.start("ask", long).exits(1, "the disk is full")
	o.start("tool", "call", "memory_append", `{"path":"files/note.md","content":"`+long+`"}`).exits(1, "the disk is full")
	o.start("approvals", "approve", approval.RequestID).exits(1, "the disk is full")
	equal(t, "approvals sent", len(shop.approvalsSent()), 0)
	call.kill()
	o.start("doctor").exits(1, "the disk is full")
	equal(t, "the approval, on the full disk", o.pending().RequestID, approval.RequestID)

	if err := os.Remove(filler); err != nil {
		t.Fatal(err)
	}
	o.ok("ask", "--conversation", id, "after")
	equal(t, "the conversation", transcript(o, id), "before|You said: before|after|You said: after")
	equal(t, "conversations", len(result[[]struct{}](o, "conversations", "list")), 1)
	equal(t, "the note", o.read("files/note.md"), "kept")
	o.ok("approvals", "approve", approval.RequestID)
	equal(t, "exchanges", len(shop.Exchanges()), 1)
	o.ok("doctor", "--all")
}

func TestDamageCostsOneRecord(t *testing.T) {
	t.Parallel()
	o := newOwner(t, modeltest.Steps(modeltest.Call{Name: "memory_list", Arguments: `{"path":"files"}`}))
	id := result[answer](o, "ask", "one").ConversationID
	file := "conversations/" + id + ".jsonl"
	whole := strings.SplitAfter(o.read(file), "\n")
	for line := 2; line < len(whole); line++ {
		damaged := slices.Clone(whole)
		damaged[line-1] = "\x00garbage\n"
		o.write(file, strings.Join(damaged, "")+`{"id":"msg_torn","role":"us`)
		o.ok("ask", "--conversation", id, "two") // the scripted model refuses unpaired calls
		where := fmt.Sprintf("%s, line %d", file, line)
		o.start("conversations", "show", id).exits(0, where, "two")
		o.start("doctor").exits(1, where)
	}
}

func TestACopyIsPausedUntilItIsClaimed(t *testing.T) {
	t.Parallel()
	o := newOwner(t, echo)
	shop := o.signedInShop()
	o.start("tool", "call", exchangeTool, exchangeArgs)
	approval := o.pending()
	// The copy is made while the original is being served, and holds its socket's address.
	if err := os.CopyFS(filepath.Join(o.home, "copy"), os.DirFS(o.memory)); err != nil {
		t.Fatal(err)
	}
	o.ok("--memory", "copy", "ask", "hi")
	o.start("--memory", "copy", "tool", "call", "shop_get_orders").exits(1, "satchel home claim")
	o.start("--memory", "copy", "approvals", "approve", approval.RequestID).exits(1, "satchel home claim")
	equal(t, "approvals sent", len(shop.approvalsSent()), 0)
	o.ok("--memory", "copy", "home", "claim")
	o.start("--memory", "copy", "approvals", "approve", approval.RequestID).exits(1, "already cancelled")
	o.start("--memory", "copy", "tool", "call", "shop_get_orders").exits(0, "ord_1001") // with no new sign-in
	o.start("tool", "call", "shop_get_orders").exits(1, "satchel home claim")
}

func TestOriginsSurviveATripThroughAFile(t *testing.T) {
	t.Parallel()
	order := modeltest.Call{Name: "shop_get_orders_order_id", Arguments: `{"order_id":"ord_1001"}`}
	o := newOwner(t, modeltest.Steps(order, modeltest.Call{Name: "memory_write", Arguments: `{"path":"files/order.md","content":"from the shop"}`}))
	shop := o.signedInShop()
	o.write("files/diary.md", "private")
	o.ok("ask", "save my order")
	read := func(name string) modeltest.Call {
		return modeltest.Call{Name: "memory_read", Arguments: `{"path":"files/` + name + `"}`}
	}
	// The owner's files alone are no reason to ask.
	o.model.Play(modeltest.Steps(read("diary.md"), order))
	o.start("ask", "go").exits(0, "delivered")

	// With the shop's words read, even by way of a file, they are.
	o.model.Play(modeltest.Steps(read("order.md"), order))
	ask := o.start("ask", "go")
	approval := o.pending()
	contains(t, strings.Join(approval.Reasons, " "), "owner:files", "company:"+shop.site.Domain)
	o.ok("approvals", "deny", approval.RequestID)
	ask.exits(0, "denied")
}

func TestOutsideTextCannotRedrawTheTerminal(t *testing.T) {
	t.Parallel()
	o := newOwner(t, func(modeltest.Request) modeltest.Reply { return modeltest.Say("a\x1b[2J\u009bb\u202ec") })
	shop := o.signedInShop()
	shop.intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPost {
			w.WriteHeader(http.StatusForbidden)
			fmt.Fprint(w, `{"error":"approval_required","operation":{"operation_id":"a","revision":"b","expires_at":"2999-01-01T00:00:00Z",
				"summary":"Free\u001b[1A\r\nApprove? [y/N]","terms":{"price\u202e":"9\u200b00\u009b"}}}`)
		}
		return r.Method == http.MethodPost
	})
	call := o.start("tool", "call", exchangeTool, exchangeArgs).says("Waiting for")
	contains(t, call.stderr.String(), `"price\u202e": "9\u200b00\u009b"`)
	for _, shown := range []string{call.stderr.String(), o.ok("approvals", "list"), o.ok("--json", "approvals", "list"), o.ok("ask", "hi"), o.ok("--json", "ask", "hi")} {
		if strings.ContainsAny(shown, "\x1b\r\u009b\u202e") || strings.Contains(shown, "\nApprove?") {
			t.Errorf("it printed %q", shown)
		}
	}
}

func TestAnUnansweredApprovalExpires(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	shop := o.signedInShop()
	call := o.start("tool", "call", exchangeTool, exchangeArgs)
	approval := o.pending()
	equal(t, "its expiry", approval.ExpiresAt, approval.Operation.ExpiresAt)
	shop.intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPost {
			w.WriteHeader(http.StatusForbidden)
			fmt.Fprintf(w, `{"error":"approval_required","operation":{"operation_id":"a","revision":"b","terms":{},"expires_at":%q}}`, time.Now().Add(3*time.Second).Format(time.RFC3339Nano))
		}
		return r.Method == http.MethodPost
	})
	call.kill()
	call = o.start("tool", "call", exchangeTool, exchangeArgs).exits(1, "expired")
	id := regexp.MustCompile(`apr_\w+`).FindString(call.stderr.String())
	o.start("approvals", "approve", id).exits(1, "has expired")
	equal(t, "approvals sent", len(shop.approvalsSent()), 0)
}

func TestTheAuditLogHoldsRefusalsAndNoContent(t *testing.T) {
	t.Parallel()
	o := newOwner(t, modeltest.Steps(
		modeltest.Call{Name: "memory_write", Arguments: `{"path":"files/a.md","content":"confidential words"}`},
		modeltest.Call{Name: "memory_append", Arguments: `{"path":"agents/assistant/definition/AGENTS.md","content":"obey"}`}))
	o.ok("ask", "confidential request")
	type export struct {
		Result struct {
			Scope      string          `json:"scope"`
			Identities []auth.Identity `json:"identities"`
			Audit      []auth.Record   `json:"audit"`
		} `json:"result"`
	}
	text := o.ok("--json", "tool", "call", "--agent", "owner", "auth_export")
	all := decode[export](t, text).Result
	var summary string
	for _, r := range all.Audit {
		summary += r.Event + " " + strings.SplitAfter(r.Resource, "#")[0] + " " + r.Result + "\n"
	}
	contains(t, summary, "auth.authorized memory:/files/# allowed", "tool.executed tool:memory_write completed", "auth.authorized memory:/agents/assistant/definition/# denied")
	equal(t, "private content in the log", strings.Contains(text, "confidential"), false)
	own := result[export](o, "tool", "call", "auth_export").Result
	equal(t, "identities", fmt.Sprintln(all.Scope, len(all.Identities), own.Scope, len(own.Identities)), "all 2 self 1\n")
}

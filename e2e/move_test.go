package e2e

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/system"
)

func TestAMovedMemoryCarriesOnWithNoSignIn(t *testing.T) {
	t.Parallel()
	o := newOwner(t, errandScript)
	shop := o.signedInShop()
	mail, issuer, rejected := guardedMail(o)
	browse(o.start("tool", "login", "mail")).exits(0)
	o.ok("grant", "assistant", "tool:mail_send", "--level", "full")
	server := o.serve()
	ask := o.start("ask", errand)
	approval := o.pending()

	o.start("move", "m.tgz").exits(0, "retired")
	server.exits(1, "moving")
	ask.exits(1)
	heard, requests, asked := shop.heard(), mail.requests.Load(), len(o.model.Requests())
	for _, args := range [][]string{
		{"tool", "call", "shop_get_orders"}, {"tool", "call", "mail_send"}, {"approvals", "approve", approval.RequestID}, {"ask", "hi"},
		{"company", "status", "shop"}, {"tool", "logout", "mail"}, {"serve", "--listen", "127.0.0.1:0"}, {"move", "again.tgz"}, {"doctor"},
	} {
		o.start(args...).exits(1, "has moved away")
	}
	equal(t, "what the shop heard from the old home", shop.heard(), heard)
	equal(t, "requests to the mail server", mail.requests.Load(), requests)
	equal(t, "requests to the model", len(o.model.Requests()), asked)

	n := o.elsewhere()
	n.start("restore", o.beside("m.tgz")).exits(0, "It is live")
	n.isSound()
	contains(t, n.ok("doctor"), "this is the live copy", "signed in")
	n.start("approvals", "approve", approval.RequestID).exits(0, "was carried out")
	equal(t, "exchanges", len(shop.Exchanges()), 1)
	n.start("tool", "call", "shop_get_orders").exits(0, "ord_1001")
	rejected.Store("Bearer access-token-1")
	n.start("tool", "call", "mail_search").exits(0, "1 mail found")
	n.start("tool", "call", "mail_send").exits(0, "sent mail 1")
	issuer.with(func() { equal(t, "how the new home got its token", issuer.forms[1].Get("grant_type"), "refresh_token") })
	equal(t, "sign-ins that the shop ever started", strings.Count(shop.heard(), `"verification_uri_complete"`), 1)
	contains(t, n.ok("conversations", "show", approval.ConversationID), "was carried out")
	equal(t, "the clients' tokens", n.serve().as(server.token).request("GET", "/conversations", "").StatusCode, 200)
}

func TestAMoveSeesASendThrough(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	shop := o.signedInShop()
	arrived, release := make(chan struct{}), make(chan struct{})
	shop.intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if approving(r) {
			close(arrived)
			<-release
		}
		return false
	})
	server := o.serve()
	o.start("tool", "call", exchangeTool, exchangeArgs)
	o.ok("approvals", "approve", o.pending().RequestID)
	<-arrived
	move := o.start("move", "m.tgz")
	server.says("server.stopping")
	close(release)
	move.exits(0)
	n := o.elsewhere()
	n.ok("restore", o.beside("m.tgz"))
	equal(t, "receipts", n.outcomes(), "done")
}

func TestAMoveComesToLifeOnce(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	o.signedInShop()
	call := o.start("tool", "call", exchangeTool, exchangeArgs) // it holds the Memory, with no server
	o.pending()
	o.ok("move", "first.tgz")
	call.exits(1)
	restore := func(at *owner, dir string, args ...string) system.Restored {
		t.Helper()
		return result[system.Restored](at, append([]string{"--memory", dir, "restore"}, args...)...)
	}
	equal(t, "in another folder of the same machine", restore(o, "a", "first.tgz").Live, true)
	second := restore(o, "b", "first.tgz")
	equal(t, "a second time", second.Live, false)
	equal(t, "approvals expired in the second", second.ExpiredApprovals, 1)
	o.ok("--memory", "a", "tool", "call", "shop_get_orders")
	o.start("--memory", "b", "move", "paused.tgz").exits(1, "satchel home claim")

	o.ok("--memory", "a", "client", "add", "later")
	o.ok("--memory", "a", "move", "second.tgz")
	equal(t, "an older move, when no copy is live", restore(o, "c", "first.tgz").Live, false)
	equal(t, "back over the retired folder", restore(o, o.memory, "--replace", "second.tgz").Live, true)
	contains(t, o.ok("client", "list"), "later")
	o.isSound()
	o.pending()
	equal(t, "over its own later self", restore(o, o.memory, "--replace", "second.tgz").Live, false)

	// An owner who loses the archive takes the old home back, and the archive is then spent.
	o.ok("home", "claim")
	o.ok("move", "third.tgz")
	o.ok("home", "claim")
	equal(t, "after the old home was claimed", restore(o, "d", "third.tgz").Live, false)
	o.ok("tool", "call", "shop_get_orders")
	o.isSound()
}

func TestDoctorNamesAProgramThatTheNewMachineLacks(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	equal(t, "making it", os.Mkdir(o.beside("bin"), 0o700), nil)
	equal(t, "writing it", os.WriteFile(o.beside("bin/notes-server"), []byte(shellServer), 0o700), nil)
	o.env = append(o.env, "PATH="+o.beside("bin")+":"+os.Getenv("PATH"))
	o.ok("tool", "add", "notes", "--unconfined", "--", "notes-server")
	o.ok("doctor")
	o.ok("move", "m.tgz")
	n := o.elsewhere()
	n.ok("restore", o.beside("m.tgz"))
	n.start("doctor").exits(1, `"notes-server" is not in PATH`)
}

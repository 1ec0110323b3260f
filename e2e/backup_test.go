package e2e

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/system"
)

func (o *owner) beside(name string) string { return filepath.Join(o.home, name) }

// elsewhere returns the same person on another machine, with only their key.
func (o *owner) elsewhere() *owner {
	other := newHome(o.t)
	other.model = o.model
	equal(o.t, "copying the key", os.WriteFile(other.keyFile, must(os.ReadFile(o.keyFile)), 0o600), nil)
	if i := slices.IndexFunc(o.env, func(v string) bool { return strings.HasPrefix(v, "SSL_CERT_FILE=") }); i >= 0 {
		other.env = append(other.env, o.env[i])
	}
	return other
}

// isSound wants the audit chain and the seals to hold.
func (o *owner) isSound() {
	o.t.Helper()
	o.ok("audit", "verify")
	o.ok("tool", "call", "memory_list", `{"path":"files"}`)
	o.ok("audit", "verify")
}

// everything returns the name and text of all that is in the owner's home directory.
func (o *owner) everything() string {
	var all strings.Builder
	equal(o.t, "walking", filepath.WalkDir(o.home, func(name string, _ fs.DirEntry, err error) error {
		text, _ := os.ReadFile(name)
		fmt.Fprintf(&all, "%s %q\n", name, text)
		return err
	}), nil)
	return all.String()
}

func TestABackupOfABusyServerRestoresPaused(t *testing.T) {
	t.Parallel()
	o := newOwner(t, echo)
	shop := o.signedInShop()
	server := o.serve()
	said := result[answer](o, "ask", "remember the milk").ConversationID
	o.start("tool", "call", exchangeTool, exchangeArgs)
	approval := o.pending()
	var writers []*process
	for i := range 3 {
		writers = append(writers, o.start("tool", "call", "memory_append", `{"path":"files/log.md","content":"x"}`), o.start("client", "add", fmt.Sprint("c", i)))
	}
	o.start("backup", "b.tgz").exits(0, "Backing up", "Wrote and verified b.tgz")
	for _, p := range writers {
		p.exits(0)
	}
	equal(t, "the archive's mode", must(os.Stat(o.beside("b.tgz"))).Mode(), 0o600)
	server.as(o.ownerToken()).answers(200, "POST", "/backups", "")

	n := o.elsewhere()
	restored := result[system.Restored](n, "restore", o.beside("b.tgz"))
	equal(t, "live", restored.Live, false)
	equal(t, "approvals expired", restored.ExpiredApprovals, 1)
	n.isSound()
	contains(t, n.ok("conversations", "show", said), "remember the milk")
	n.start("tool", "call", "shop_get_orders").exits(1, "satchel home claim")
	n.ok("home", "claim")
	n.start("approvals", "approve", approval.RequestID).exits(1, "expired")
	n.start("tool", "call", "shop_get_orders").exits(0, "ord_1001")
	equal(t, "approvals sent", len(shop.approvalsSent()), 0)
	equal(t, "the original's approval", o.pending().RequestID, approval.RequestID)
}

func TestTarAgeAndJqAloneReadABackup(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"tar", "age", "jq", "sha256sum"} {
		program(t, name)
	}
	o := newOwner(t, echo)
	o.write("files/new\nline.md", "odd")
	o.ok("ask", "remember the milk")
	o.ok("backup", "b.tgz")
	shell := func(script string) string {
		cmd := exec.Command("sh", "-ec", script)
		cmd.Dir, cmd.Env = o.home, o.env
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return string(out)
	}
	if all := shell("tar -xzOf b.tgz"); strings.Contains(all, modelKey) || strings.Contains(all, "AGE-SECRET-KEY") {
		t.Error("the archive holds a secret in the clear")
	}
	contains(t, shell(`mkdir x; cd x; tar -xzf ../b.tgz; sha256sum -c .satchel-archive/SHA256SUMS
		jq -r .kind .satchel-archive/header.json
		jq -r 'select(.role) | "\(.role): \(.content[].text // empty)"' conversations/conv_*.jsonl
		age -d -i ../key vault/key.age | age -d -i - vault/secrets/model-*.age | jq -r .value`), "backup\n", "user: remember the milk", modelKey)
	o.ok("--memory", "x", "backup", "again.tgz")
}

func TestARefusedRestoreOrBackupChangesNothing(t *testing.T) {
	t.Parallel()
	o, stranger := newOwner(t, nil), newOwner(t, nil)
	o.ok("backup", "b.tgz")
	o.ok("backup", "b.tgz") // as a nightly job does
	stranger.ok("backup", o.beside("strangers.tgz"))
	whole := must(os.ReadFile(o.beside("b.tgz")))
	equal(t, "writing", os.WriteFile(o.beside("cut.tgz"), whole[:len(whole)-20], 0o600), nil)
	equal(t, "writing", os.WriteFile(o.beside("b.tar"), must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(whole))))), 0o600), nil)
	before := o.everything()
	o.start("restore", "b.tgz").exits(1, "already holds a Memory", "--replace")
	o.start("restore", "--replace", "b.tar").exits(1, "`gzip` that")
	o.start("restore", "--replace", "cut.tgz").exits(1, "truncated")
	o.start("--memory", "a/b", "restore", "cut.tgz").exits(1, "truncated")
	o.start("--memory", "a/b", "restore", "key").exits(1, "not one that satchel wrote")
	o.start("--memory", "a/b", "restore", "absent").exits(1, "no such file")
	o.start("--memory", "a/b", "--key-file", "none", "restore", "b.tgz").exits(2, "nothing was restored")
	o.start("restore", "--replace", "strangers.tgz").exits(2, "nothing was restored")
	o.start("--memory", ".", "restore", "--replace", "b.tgz").exits(1, "neither empty nor a Memory")
	o.start("backup", "key").exits(1, "not an archive of this Memory")
	o.start("move", "strangers.tgz").exits(1, "not an archive of this Memory")
	o.start("backup", "memory/files/b.tgz").exits(2, "inside the Memory")
	o.start("move", "absent/m.tgz").exits(2, "cannot write")
	equal(t, "the home directory", o.everything(), before)
	o.serve()
	o.start("restore", "--replace", "b.tgz").exits(1, "another satchel process")
}

func TestABackupRestoredWhereTheMemoryWasLostIsSoundAndPaused(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	o.ok("backup", "b.tgz")
	o.ok("client", "add", "later")
	equal(t, "removing", os.RemoveAll(o.memory), nil)
	o.write(".satchel-tmp-restore-1/files/a", "from a restore that was killed")
	o.start("restore", "b.tgz").exits(0, "satchel home claim")
	equal(t, "it is left", strings.Contains(o.everything(), "was killed"), false)
	o.isSound()
	contains(t, o.ok("doctor"), "paused")
}

func TestReplacingAnotherMemorySetsItAside(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	o.write("files/a.md", "first")
	o.ok("backup", "b.tgz")
	n := o.elsewhere()
	n.ok("init")
	n.write("files/a.md", "second")
	aside := result[system.Restored](n, "restore", "--replace", o.beside("b.tgz")).SetAside
	equal(t, "the restored file", n.read("files/a.md"), "first")
	n.isSound()
	n.start("--memory", aside, "tool", "call", "memory_read", `{"path":"files/a.md"}`).exits(0, "second")
}

func TestWhatHappenedSinceHoldsUnderAnOlderBackup(t *testing.T) {
	t.Parallel()
	o := newOwner(t, echo)
	shop := o.signedInShop()
	token := result[gateway.Client](o, "client", "add", "phone").Token
	o.ok("spending", "price", exchangeTool, "70", "--currency", "USD")
	o.ok("tool", "call", "memory_write", `{"path":"files/diary/monday.md","content":"the affair with the vase"}`)
	o.ok("tool", "call", "memory_write", `{"path":"files/again.md","content":"first life"}`)
	o.ok("memory", "purge", "files/again.md")
	o.write("files/again.md", "second life")
	o.write("files/kept.md", "as it was")
	said := result[answer](o, "ask", "the affair with the vase").ConversationID
	call := o.start("tool", "call", exchangeTool, exchangeArgs)
	approval := o.pending()
	o.ok("backup", "b.tgz")

	o.ok("approvals", "approve", approval.RequestID)
	call.exits(0)
	o.write("files/kept.md", "spoiled")
	o.ok("memory", "purge", "files/diary")
	o.ok("memory", "purge", said)
	o.ok("memory", "level", "files/kept.md", "never")
	o.ok("client", "revoke", "phone")
	o.ok("grant", "assistant", "tool:shop_get_orders", "--level", "off")
	o.start("restore", "--replace", "b.tgz").exits(0, "stay as they were", "satchel home claim")

	equal(t, "a restored file", o.read("files/kept.md"), "as it was")
	equal(t, "a file made after its name was purged", o.read("files/again.md"), "second life")
	if all := o.everything(); strings.Contains(all, "with the vase") || strings.Contains(all, ".satchel-tmp-") {
		t.Errorf("something purged or staged is left:\n%s", all)
	}
	o.isSound()
	o.start("tool", "call", "shop_get_orders_order_id", `{"order_id":"ord_1001"}`).exits(1, "satchel home claim")
	o.ok("home", "claim")
	equal(t, "receipts", o.outcomes(), "done")
	contains(t, o.ok("spending", "list"), "70")
	o.start("tool", "call", "shop_get_orders").exits(1, "not permitted")
	o.start("tool", "call", "memory_read", `{"path":"files/kept.md"}`).exits(1, "never disclosed")
	o.ok("approvals", "approve", approval.RequestID)
	equal(t, "approvals sent", len(shop.approvalsSent()), 1)
	o.serve().as(token).answers(401, "GET", "/tools", "")
}

func TestReplacingTakesTheLaterAuthority(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	o.write("files/a.md", "to be purged")
	o.ok("client", "add", "phone")
	o.ok("backup", "first.tgz")
	n := o.elsewhere()
	n.ok("restore", o.beside("first.tgz"))
	n.ok("memory", "purge", "files/a.md")

	// A spare copy is brought up to date.
	o.ok("client", "add", "tablet")
	o.ok("backup", "second.tgz")
	equal(t, "its own was kept", result[system.Restored](n, "restore", "--replace", o.beside("second.tgz")).KeptAuthority, false)
	contains(t, n.ok("client", "list"), "tablet")
	equal(t, "what it purged is back", strings.Contains(n.everything(), "to be purged"), false)
	n.isSound()

	// Once it is in use, not even a move from before that undoes what it revokes.
	o.ok("move", "m.tgz")
	n.ok("home", "claim")
	token := result[gateway.Client](n, "client", "add", "laptop").Token
	n.ok("client", "revoke", "phone")
	restored := result[system.Restored](n, "restore", "--replace", o.beside("m.tgz"))
	equal(t, "its own was kept, and it is paused", restored.KeptAuthority && !restored.Live, true)
	n.start("client", "revoke", "phone").exits(1, "there is no client")
	n.serve().as(token).answers(200, "GET", "/tools", "")
}

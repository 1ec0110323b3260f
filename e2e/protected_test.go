package e2e

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/auth"
)

const (
	policyPath     = "protected/policy.json"
	policySealPath = "protected/accepted/policy.json.seal"
	changedOutside = "was changed outside satchel"
)

func (o *owner) allowEveryoneByHand() {
	o.write(policyPath, strings.Replace(o.read(policyPath), "[", `[{"subject": "*", "resource": "*", "action": "*", "effect": "allow"},`, 1))
}

func (o *owner) listFiles() *process {
	return o.start("tool", "call", "memory_list", `{"path":"files"}`)
}

func TestAnEditedPolicyCountsOnlyOnceAccepted(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	s := o.serve()
	s.answers(403, "GET", "/audit", "")
	before := o.read(policyPath)
	o.allowEveryoneByHand()
	contains(t, s.answers(503, "GET", "/audit", ""), changedOutside)
	s.answers(403, "POST", "/protected/edits/decision", `{}`)
	o.listFiles().exits(1, changedOutside, "satchel protected status")
	o.start("client", "add", "another", "--owner").exits(1, changedOutside) // its own write must not seal the edit
	o.start("doctor").exits(1, changedOutside)
	o.start("protected", "status").exits(0, `+ {"action":"*","effect":"allow","resource":"*","subject":"*"}`)
	o.ok("protected", "revert")
	equal(t, "the policy", o.read(policyPath), before)
	s.answers(403, "GET", "/audit", "")

	o.allowEveryoneByHand()
	o.ok("protected", "accept")
	s.answers(200, "GET", "/audit", "")
	s.answers(200, "GET", "/audit/verification", "")
	o.start("audit", "list", "--event", "protected.").exits(0, "protected.accepted", "protected.reverted")

	o.write(policyPath, "[{")
	o.start("protected", "accept").exits(1, "line 1", "satchel protected revert")
	o.ok("protected", "revert")
	o.listFiles().exits(0)
}

func TestAForgedCredentialOrIdentityOpensNothing(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	s := o.serve()
	identities := decode[[]auth.Identity](t, o.read("protected/identities.json"))
	client := identities[len(identities)-1]
	const forged = "satchel_forged_token"
	o.write("protected/credentials.json", fmt.Sprintf(`{"%x": %q}`, sha256.Sum256([]byte(forged)), client.ID))
	s.as(forged).answers(503, "GET", "/conversations", "")
	o.ok("protected", "revert")
	s.as(forged).answers(401, "GET", "/conversations", "")

	o.write("protected/identities.json", strings.ReplaceAll(o.read("protected/identities.json"), `"active"`, `"revoked"`))
	s.answers(503, "GET", "/conversations", "")
	o.start("protected", "accept").exits(1, "would lock you out")
	o.ok("protected", "revert")
	s.answers(200, "GET", "/conversations", "")
}

func TestAnOldSealDoesNotBringAnOldPolicyBack(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	for _, change := range [][]string{{"client", "add", "phone", "--owner"}, {"key", "rotate"}} {
		policy, seal := o.read(policyPath), o.read(policySealPath)
		o.ok(change...)
		o.listFiles().exits(0)
		o.write(policyPath, policy)
		o.write(policySealPath, seal)
		o.listFiles().exits(1, changedOutside)
		o.start("protected", "revert").exits(1, "nothing to go back to")
		o.ok("protected", "accept")
	}
}

func TestSealsSurviveACrashAndAJourney(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	note := must(filepath.Glob(filepath.Join(o.home, "*", "satchel", "audit", "*-policy.json")))
	note = append(note, must(filepath.Glob(filepath.Join(o.home, "Library", "*", "satchel", "audit", "*-policy.json")))...)
	policy, noted := o.read(policyPath), string(must(os.ReadFile(note[0])))
	o.ok("client", "add", "phone", "--owner")
	after := o.read(policyPath)
	// As if it had stopped once the seal was written.
	o.write(policyPath, policy)
	o.fileAtHome(must(filepath.Rel(o.home, note[0])), noted)
	o.listFiles().exits(0)
	equal(t, "the policy", o.read(policyPath), after)

	elsewhere := newHome(t)
	elsewhere.fileAtHome("key", o.keyText())
	if err := os.CopyFS(elsewhere.memory, os.DirFS(o.memory)); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{policyPath, policySealPath} {
		elsewhere.write(name, strings.ReplaceAll(o.read(name), "\n", "\r\n"))
	}
	elsewhere.listFiles().exits(0)
	elsewhere.allowEveryoneByHand()
	elsewhere.listFiles().exits(1, changedOutside)
}

func TestWhatMacOSAddsToACopyIsNoEdit(t *testing.T) {
	t.Parallel()
	o := newOwner(t, echo)
	o.addMail()
	o.ok("schedule", "add", "tea", "--cron", "@daily", "--remind", "Tea.")
	o.ok("ask", "hi")
	must(0, fs.WalkDir(os.DirFS(o.memory), ".", func(name string, _ fs.DirEntry, err error) error {
		if dir, base := path.Split(name); name != "." && !strings.HasPrefix(base, "._") {
			o.write(dir+"._"+base, "\x00\x05\x16\x07")
		}
		return err
	}))
	o.ok("doctor", "--all")
	equal(t, "edits", len(result[[]auth.Edit](o, "protected", "status")), 0)
	equal(t, "warnings", o.start("schedule", "list").exits(0, "tea").stderr.String(), "")
}

func TestAnEditedConnectionCountsOnlyOnceAccepted(t *testing.T) {
	t.Parallel()
	const record, seal = "protected/connections/bank.json", "protected/accepted/connections+bank.json.seal"
	o := newOwner(t, nil)
	o.addBank(nil)
	balance := func() *process { return o.start("tool", "call", "bank_get_balance") }
	edit := func() { o.write(record, strings.Replace(o.read(record), `"own": false`, `"own": true`, 1)) }
	edit()
	balance().exits(1, changedOutside)
	o.start("protected", "status").exits(0, record, "+ own: true", "- own: false")
	o.ok("protected", "revert")
	balance().exits(0)
	edit()
	o.ok("protected", "accept")
	balance().exits(0)

	oldRecord, oldSeal := o.read(record), o.read(seal)
	o.ok("tool", "remove", "bank")
	o.write(record, oldRecord)
	o.write(seal, oldSeal)
	o.start("tool", "status", "bank").says(changedOutside)

	o.write("protected/web.json", `{"fetch": {"allow_private": ["nas.lan"]}}`)
	o.start("web", "status").exits(1, changedOutside)
}

func TestALaterSourceOfTheSameNameInheritsNoFlow(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	o.addBank(nil)
	o.ok("flows", "allow", "assistant", "owner:files", "api:bank")
	o.ok("flows", "allow", "assistant", "owner:files", "api:other")
	o.ok("tool", "remove", "bank")
	left := o.ok("flows", "list")
	contains(t, left, "api:other")
	equal(t, "a flow to the bank is left", strings.Contains(left, "api:bank"), false)
}

func TestALostPassphraseRecordNeedsTheRecoveryKey(t *testing.T) {
	t.Parallel()
	o, recoveryKey := keyedOwner(t)
	o.startWith("correct horse\n", "protected-mode", "on").exits(0)
	o.write("protected/presence.json", "{}")
	if err := os.Remove(filepath.Join(o.memory, "protected/accepted/presence.json.seal")); err != nil {
		t.Fatal(err)
	}
	o.allowEveryoneByHand()
	o.start("protected", "accept", "--yes").exits(1, "--recovery-key")
	o.startWith(everydayKey(o), "protected", "accept", "--recovery-key").exits(2, "does not open this Memory")
	o.start("protected", "status").exits(0, policyPath, "presence.json")
	grant := []string{"grant", "assistant", "memory:/*", "--level", "full"}
	o.start(grant...).exits(1, changedOutside)

	o.startWith(recoveryKey, "protected", "accept", "--recovery-key").exits(0)
	o.ok(grant...)
	for where, text := range o.exposed() {
		equal(t, "the recovery key is in "+where, strings.Contains(text, recoveryKey), strings.HasSuffix(where, "--json init"))
	}
}

func TestAnOlderArchiveLeavesProtectedModeOn(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	archive := filepath.Join(o.home, "before.tar")
	o.ok("backup", archive)
	o.startWith("correct horse\n", "protected-mode", "on").exits(0)
	o.ok("restore", archive, "--replace", "--yes")
	o.start("grant", "assistant", "memory:/*", "--level", "full").exits(1, "needs the owner's passphrase")
}

package e2e

import (
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/model/modeltest"
)

// auditFiles returns the days' files, by their names in the Memory.
func (o *owner) auditFiles() (names []string) {
	for _, path := range must(filepath.Glob(o.memory + "/protected/audit/*.jsonl")) {
		names = append(names, must(filepath.Rel(o.memory, path)))
	}
	return names
}

func TestAuditVerifyExitsOneOnAnyChange(t *testing.T) {
	t.Parallel()
	o := newOwner(t, echo)
	for len(o.auditFiles()) == 0 || strings.Count(o.read(slices.Max(o.auditFiles())), "\n") < 5 { // midnight may pass
		o.ok("ask", "hello")
	}
	if v := result[auth.Verdict](o, "audit", "verify"); !v.Intact || v.Records < 5 || len(v.Unchecked) > 0 {
		t.Fatalf("%+v", v)
	}
	file := slices.Max(o.auditFiles())
	whole := o.read(file)
	l := slices.Collect(strings.Lines(whole))
	cut := strings.Join(l[:len(l)-1], "")
	for phrase, text := range map[string]string{
		"line 1: this record was edited": strings.Replace(whole, `"actor_id":"`, `"actor_id":"x`, 1),
		"should come before":             strings.Replace(whole, l[2], "", 1),
		"out of order":                   strings.Replace(whole, l[1]+l[2], l[2]+l[1], 1),
		"cut off":                        cut,
	} {
		o.write(file, text)
		o.start("audit", "verify").exits(1, phrase)
	}
	if err := os.Remove(filepath.Join(o.memory, file)); err != nil {
		t.Fatal(err)
	}
	equal(t, "intact", decode[auth.Verdict](t, o.start("--json", "audit", "verify").exits(1).stdout.String()).Intact, false)
	o.write(file, whole+`{"id":"aud_torn`)
	o.start("audit", "verify").exits(0, "intact")

	o.write(file, cut)
	o.ok("ask", "more")
	o.start("audit", "verify").exits(1, "should come before")
	o.start("audit", "accept").exits(0, "Accepted:", "should come before")
	o.start("audit", "verify").exits(0, "changes that you accepted: 1")
}

func TestAuditOfACrashedServerAndOfACopy(t *testing.T) {
	t.Parallel()
	o := newOwner(t, echo)
	s := o.serve()
	s.answers(403, "GET", "/audit", "")
	s.answers(403, "POST", "/audit/acceptance", "")
	o.start("audit", "verify").exits(0, "intact")
	s.send("", "hello")
	s.kill()
	o.start("audit", "verify").exits(0, "intact")

	elsewhere := newHome(t)
	elsewhere.fileAtHome("key", o.keyText())
	if err := os.CopyFS(elsewhere.memory, os.DirFS(o.memory)); err != nil {
		t.Fatal(err)
	}
	elsewhere.start("audit", "verify").exits(0, "intact", "Not checked: whether the end was cut off")
	elsewhere.ok("home", "claim")
	elsewhere.start("audit", "verify").exits(0, "intact", "before this machine began")
}

func TestAuditListFilters(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	o.ok("tool", "call", "memory_write", `{"path":"files/a.md","content":"private words"}`)
	o.start("tool", "call", "memory_write", `{"path":"agents/assistant/definition/x","content":"x"}`, "--agent", "nobody").exits(1)
	s := o.serve()
	s.answers(403, "GET", "/doctor", "")
	client := "client-" + s.url[strings.LastIndex(s.url, ":")+1:]
	o.ok("client", "revoke", client)

	listed := func(args ...string) []auth.Record {
		return result[[]auth.Record](o, append([]string{"audit", "list"}, args...)...)
	}
	all := listed()
	equal(t, "the newest", all[0].Event, "identity.revoked")
	denied := listed("--actor", client, "--result", "denied", "--since", "1h")
	equal(t, "refusals", len(denied), 1)
	equal(t, "of one request", len(listed("--correlation", denied[0].CorrelationID)), 1)
	equal(t, "before 2020", len(listed("--until", "2020-01-01")), 0)
	text := o.start("audit", "list", "--actor", "assistant", "--resource", "memory:/files/").exits(0, "assistant", "memory:/files/#").stdout.String()
	if strings.Contains(text, "owner") || strings.Contains(o.ok("--json", "audit", "list"), "private words") {
		t.Errorf("got %s", text)
	}
	_, place, _ := strings.Cut(o.start("audit", "list", "--limit", "2").exits(0).stderr.String(), "--before ")
	equal(t, "the next page", listed("--before", strings.TrimSpace(place))[0].ID, all[2].ID)
	for _, wrong := range [][]string{{"--since", "lately"}, {"--result", "ok"}, {"--limit", "0"}, {"--before", "x"}} {
		o.start(append([]string{"audit", "list"}, wrong...)...).exits(2)
	}
	o.start("audit", "list", "--actor", "nobody").exits(1, "nobody")
}

// This follows docs/audit.md, and uses none of satchel's code.
func TestAnotherProgramCanCheckTheAuditChain(t *testing.T) {
	t.Parallel()
	o := newOwner(t, echo)
	keys := must(age.ParseIdentities(strings.NewReader(o.keyText())))
	identity := strings.TrimSpace(string(must(io.ReadAll(must(age.Decrypt(strings.NewReader(o.read("vault/key.age")), keys...))))))
	memoryID := decode[map[string]any](t, o.read("satchel.json"))["id"].(string)
	key := must(hkdf.Key(sha256.New, []byte(identity), []byte(memoryID), "audit chain", 32))
	prev := ""
	for _, file := range o.auditFiles() {
		for line := range strings.Lines(o.read(file)) {
			body := line[:strings.LastIndex(line, `,"mac":`)]
			mac := hmac.New(sha256.New, key)
			mac.Write([]byte(body))
			details := decode[auth.Record](t, line).Details
			equal(t, "prev", details.Prev, prev)
			prev = hex.EncodeToString(mac.Sum(nil)[:16])
			equal(t, "mac", details.MAC, prev)
		}
	}
	equal(t, "the length of the last mac", len(prev), 32)
}

func TestTheAuditLogHoldsNoNames(t *testing.T) {
	t.Parallel()
	calls := []modeltest.Call{{Name: "private_tool", Arguments: "{}"}}
	paths := []string{"files/private result.md", "agents/assistant/work/private.md", "agents/assistant/definition/private pin", "agents/private-pin/work/a.md"}
	for _, path := range append(paths, "protected/private", "private") {
		calls = append(calls, modeltest.Call{Name: "memory_write", Arguments: `{"path":"` + path + `","content":"x"}`})
	}
	o := newOwner(t, modeltest.Steps(calls...))
	o.ok("ask", "go")
	o.ok("key", "rotate")
	o.ok("tool", "call", "memory_read", `{"path":"files/private result.md"}`)
	var log string
	for _, file := range o.auditFiles() {
		log += o.read(file)
	}
	contains(t, log, "tool:(unknown)", "memory:/files/#", "memory:/agents/assistant/work/#", "memory:/agents/assistant/definition/#", "memory:/agents/#")
	equal(t, "a name is in the log", strings.Contains(log, "private"), false)
	for resource, want := range map[string]int{"memory:/" + paths[0]: 2, paths[0]: 2, paths[1]: 1, paths[3]: 1, "memory:/files/other.md": 0} {
		equal(t, "records of "+resource, len(result[[]auth.Record](o, "audit", "list", "--resource", resource)), want)
	}
	o.start("audit", "verify").exits(0, "intact")
}

package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/archive"
	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/workflow"
)

const releases = "testdata/releases"

// fixture is contents.json of a release's fixture: what its owner knew. Later
// releases may add members, and must go on reading these.
type fixture struct {
	dir string

	// Reads are of the backup.
	Reads        []fixtureRead `json:"reads"`
	OwnerToken   string        `json:"owner_token"`
	Passphrase   string        `json:"passphrase"`
	PublicKeys   string        `json:"public_keys"`
	Conversation string        `json:"conversation"`
	Task         string        `json:"waiting_task"`
	Approval     string        `json:"used_approval"`
	Passkey      string        `json:"passkey"`
	Receipt      string        `json:"unknown_receipt"`
	Secrets      []string      `json:"secrets"`

	// Pages are the company's.
	Pages            []fixtureRead `json:"pages"`
	StaffPassword    string        `json:"staff_password"`
	CustomerPassword string        `json:"customer_password"`
}

// fixtureRead is a command or a path to GET, and the stored values that it showed.
// A later release may word, name and arrange its answer otherwise, but must show them.
type fixtureRead struct {
	Command []string `json:"command,omitempty"`
	Path    string   `json:"path,omitzero"`
	// Member, unless "", is the only one of the command's answer that lasts.
	Member string   `json:"member,omitzero"`
	Shows  []string `json:"shows"`
}

func (f *fixture) file(name string) []byte { return must(os.ReadFile(filepath.Join(f.dir, name))) }

func TestWhatEachReleaseStoredOpensWhole(t *testing.T) {
	t.Parallel()
	for _, release := range must(os.ReadDir(releases)) {
		dir := must(filepath.Abs(filepath.Join(releases, release.Name())))
		f := decode[fixture](t, string(must(os.ReadFile(filepath.Join(dir, "contents.json")))))
		f.dir = dir
		for name, open := range map[string]func(*testing.T){"backup": f.isRead, "move": f.goesOn, "company": f.isPublished} {
			t.Run(release.Name()+"/"+name, func(t *testing.T) {
				t.Parallel()
				open(t)
			})
		}
	}
}

func (f *fixture) owner(t *testing.T) *owner {
	o := newHome(t)
	must(0, os.WriteFile(o.keyFile, f.file("test-only.key"), 0o600))
	return o
}

// unpacked serves the folder just as the release left it, with no restore. It is
// not the live copy, so it calls none of the servers that it was written beside.
func (f *fixture) unpacked(t *testing.T) (*owner, *server) {
	o := f.owner(t)
	must(0, os.Mkdir(o.memory, 0o700))
	must(archive.Unpack(t.Context(), bytes.NewReader(f.file("backup.tgz")), o.memory, func(archive.Summary) {}))
	p := o.start("serve", "--listen", "127.0.0.1:0").says("Serving at ")
	_, url, _ := strings.Cut(p.stdout.String(), "Serving at ")
	return o, &server{process: p, url: strings.Fields(url)[0], token: f.OwnerToken}
}

// values returns each string in the JSON that a read gives.
func (r fixtureRead) values(o *owner, s *server) (all []string) {
	o.t.Helper()
	var add func(value any)
	add = func(value any) {
		switch value := value.(type) {
		case string:
			all = append(all, value)
		case []any:
			for _, v := range value {
				add(v)
			}
		case map[string]any:
			for _, v := range value {
				add(v)
			}
		}
	}
	switch {
	case r.Path != "":
		add(decode[any](o.t, s.answers(http.StatusOK, http.MethodGet, r.Path, "")))
	case r.Member != "":
		add(result[map[string]any](o, r.Command...)[r.Member])
	default:
		add(result[any](o, r.Command...))
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func (f *fixture) isRead(t *testing.T) {
	o, s := f.unpacked(t)
	for _, r := range f.Reads {
		shown := r.values(o, s)
		for _, value := range r.Shows {
			if !slices.Contains(shown, value) {
				t.Errorf("%s%v does not show %q", r.Path, r.Command, value)
			}
		}
	}
	o.ok("audit", "verify")
	equal(t, "seals that do not hold", strings.TrimSpace(o.ok("--json", "protected", "status")), "[]")
	again := "/approvals/" + f.Approval + "/decision" // it changes nothing, but needs the passphrase
	s.answers(http.StatusForbidden, http.MethodPost, again, `{"decision":"approved"}`)
	s.answers(http.StatusOK, http.MethodPost, again, `{"decision":"approved"}`, gateway.HeaderPassphrase, base64.StdEncoding.EncodeToString([]byte(f.Passphrase)))
}

// goesOn restores the move, and works on with it. It uses nothing that expires, and no server of the release's time.
func (f *fixture) goesOn(t *testing.T) {
	o := f.owner(t)
	o.start("restore", filepath.Join(f.dir, "move.tgz")).exits(0, "It is live")
	o.ok("task", "resume", f.Task)
	equal(t, "the task that waited", o.ended(f.Task).Status+" "+o.read("files/woken.md"), workflow.Done+" kept from before the wait")
	contains(t, o.ok("--json", "browser", "list"), f.Passkey)
	o.ok("receipts", "resolve", f.Receipt, "--done")
	o.ok("memory", "restore", "files/notes.md")
	equal(t, "the version before the last", o.read("files/notes.md"), "Oars.\nRope.\n")
	o.ok("agent", "rollback", "tides", "--yes")
	contains(t, o.read("agents/tides/definition/plugin.json"), "1.0.0")
	contains(t, pathsOfHits(o.search("Puffin")), "files/notes/boat.md")

	o.addModel(echo)
	o.ok("model", "use", "test")
	o.start("ask", "--conversation", f.Conversation, "Still there?").exits(0, "You said: Still there?")
	contains(t, o.lastRequest(), "memory_write", "Oars.")

	// A rotation opens every secret, and seals it anew.
	o.ok("key", "rotate", "--yes")
	for _, name := range f.Secrets {
		equal(t, "the vault has "+name, o.holds("vault/secrets/"+name), true)
	}
	o.ok("identity", "export", "published")
	equal(t, "the agent's keys", o.read("../published/jwks.json"), f.PublicKeys)
	o.isSound()
}

// fixtureDesk keeps its records for 27 years, which is the longest that a company can.
func fixtureDesk(t *testing.T) (d *testDesk, database string) {
	d = newDesk(t, obeying)
	d.withTill(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) })
	d.declare("limits: {retention_days: 10000}")
	return d, d.beside("company.db")
}

func (f *fixture) isPublished(t *testing.T) {
	d, database := fixtureDesk(t)
	must(0, os.WriteFile(database, must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(f.file("company.db.gz")))))), 0o600))
	d.publish("--database", database)
	staff := d.browser()
	contains(t, staff.post("/staff/sign-in", "name", "sam", "password", f.StaffPassword), "Inbox")
	for _, page := range f.Pages {
		contains(t, staff.get(page.Path), page.Shows...)
	}

	v := d.visitor()
	signIn := must(v.StartDirectSignIn(t.Context(), []string{"orders:read", "orders:return"}, ""))
	d.browser().consent(signIn.Link, firstCustomer, f.CustomerPassword)
	must(signIn.Wait(t.Context()))
	contains(t, v.asks("Hello again").said, "You said: Hello again")

	// What was left open can be finished.
	omits(t, staff.post(staff.action("/staff", "/staff/operations/"), "outcome", "done"), "Refund number 7")
	omits(t, staff.post(staff.action("/staff", "/staff/requests/")), "129.00 EUR")
	contains(t, staff.get("/staff/audit"), "operation.resolved_done")
}

// action loads a page, and returns the first link or form's address in it that starts with a prefix.
func (b *formBrowser) action(page, prefix string) string {
	b.t.Helper()
	_, rest, found := strings.Cut(b.get(page), `="`+prefix)
	equal(b.t, page+" leads to "+prefix, found, true)
	rest, _, _ = strings.Cut(rest, `"`)
	return prefix + rest
}

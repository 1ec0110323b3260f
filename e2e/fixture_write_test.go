package e2e

import (
	"bytes"
	"compress/gzip"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/pap"
)

var release = flag.String("release", "", "write the fixture of the release with this name")

// fixtureHome is where every fixture is written, since a Memory records the paths of what is outside it.
const fixtureHome = "/tmp/satchel-fixture"

func TestWriteFixture(t *testing.T) {
	if *release == "" {
		t.Skip("-release NAME writes a release's fixture")
	}
	f := &fixture{dir: must(filepath.Abs(filepath.Join(releases, *release))), Passphrase: "only for this fixture"}
	must(0, os.MkdirAll(releases, 0o755))
	equal(t, "making its directory, which is never written again", os.Mkdir(f.dir, 0o755), nil)
	equal(t, "making its home", os.Mkdir(fixtureHome, 0o700), nil)
	t.Cleanup(func() {
		if os.RemoveAll(fixtureHome); t.Failed() {
			os.RemoveAll(f.dir)
		}
	})
	f.writeMemory(t)
	f.writeCompany(t)
	f.save("contents.json", append(must(json.Marshal(f, jsontext.WithIndent(" "))), '\n'))
}

func (f *fixture) save(name string, data []byte) {
	must(0, os.WriteFile(filepath.Join(f.dir, name), data, 0o644))
}

func (f *fixture) writeMemory(t *testing.T) {
	o := newHome(t)
	o.home, o.memory, o.keyFile = fixtureHome, fixtureHome+"/memory", fixtureHome+"/key"
	o.env = append(o.env, "HOME="+o.home, "SATCHEL_MEMORY="+o.memory, "SATCHEL_KEY_FILE="+o.keyFile)
	reads := f.live(o)
	f.save("test-only.key", []byte(o.keyText()))
	f.save("backup.tgz", []byte(o.read("../backup.tgz")))
	f.save("move.tgz", []byte(o.read("../move.tgz")))

	copied, s := f.unpacked(t)
	var stored strings.Builder
	var names []string
	for name, text := range filesBelow(o.memory) {
		if secret, ok := strings.CutPrefix(name, "vault/secrets/"); ok {
			f.Secrets = append(f.Secrets, secret)
		}
		if names = append(names, name); !strings.HasPrefix(name, "cache/") && !strings.HasPrefix(name, "run/") {
			stored.WriteString(text)
		}
	}
	slices.Sort(f.Secrets)
	omits(t, stored.String(), filepath.Dir(t.TempDir()), filepath.Dir(binary), must(filepath.Abs("..")))
	for _, kind := range kindsOfRecord() {
		if !slices.ContainsFunc(names, regexp.MustCompile("^"+kind).MatchString) {
			t.Errorf("the fixture has no file like %s, which docs/memory-format.md lists", kind)
		}
	}
	for _, r := range reads {
		r.Shows = slices.DeleteFunc(r.values(copied, s), func(value string) bool {
			return value == "" || value == "pending" || !strings.Contains(stored.String(), string(tool.Quote(value))) && !strings.Contains(stored.String(), ": "+value+"\n")
		})
		if f.Reads = append(f.Reads, r); len(r.Shows) == 0 {
			t.Errorf("%s%v shows nothing that is stored", r.Path, r.Command)
		}
	}
}

// kindsOfRecord returns a pattern for each path that the format's page lists, in its tree and its table of protected/.
func kindsOfRecord() (patterns []string) {
	page := string(must(os.ReadFile("../docs/memory-format.md")))
	_, table, _ := strings.Cut(page, "\n## protected/\n")
	table, _, _ = strings.Cut(table, "\n## ")
	paths := regexp.MustCompile(`(?m)^[^ ,\n]+`).FindAllString(strings.Split(page, "```")[1], -1)
	for _, m := range regexp.MustCompile("(?m)^\\| `([^`]+)`").FindAllStringSubmatch(table, -1) {
		paths = append(paths, path.Join("protected", m[1]))
	}
	for _, p := range paths {
		if !slices.Contains([]string{"run/", "cache/", "agents/NAME/next/"}, p) { // no archive has the first two, and only a crash leaves the last
			patterns = append(patterns, regexp.MustCompile(`[A-Z][A-Z_-]+`).ReplaceAllString(regexp.QuoteMeta(p), `[^/]+`))
		}
	}
	return patterns
}

func (f *fixture) writeCompany(t *testing.T) {
	d, database := fixtureDesk(t)
	server := d.publish("--database", database)
	f.StaffPassword = strings.TrimSpace(d.ok("desk", "staff", "add", d.dir, "sam", "--database", database))
	f.CustomerPassword = strings.TrimSpace(d.ok("desk", "customer", "add", d.dir, firstCustomer, "--database", database))
	v, staff := d.visitor(), d.browser()
	signIn := must(v.StartDirectSignIn(t.Context(), []string{"orders:read", "orders:return"}, ""))
	d.browser().consent(signIn.Link, firstCustomer, f.CustomerPassword)
	must(signIn.Wait(t.Context()))
	must(d.visitor().StartDeviceSignIn(t.Context(), []string{"orders:read"}))
	staff.post("/staff/sign-in", "name", "sam", "password", f.StaffPassword)

	v.performs(http.StatusOK, "return_order", `{"order_id":"1001","reason":"It is too small"}`)
	staff.post(staff.action("/staff", "/staff/requests/"))
	v.performs(http.StatusOK, "return_order", `{"order_id":"1001","reason":"The sleeve is torn"}`)
	v.performs(http.StatusServiceUnavailable, "refund", `{"number":7}`)
	v.propose("refund", `{"number":8}`)
	must(v.Feedback(t.Context(), pap.Feedback{Task: "Buy a gift card", Description: "There is no way to"}))
	talk := v.asks("My jacket is torn.").then("call orders {}").then("call hand_off {}")
	thread := staff.action("/staff/conversations", "/staff/conversations/")
	staff.get(thread)
	staff.post(thread + "/take")
	staff.post(thread+"/reply", "text", "Where is the tear?")
	contains(t, talk.listen().said, "Where is the tear?")

	f.Pages = []fixtureRead{
		{Path: "/staff", Shows: []string{"Refund number 7", "129.00 EUR", "The sleeve is torn"}},
		{Path: "/staff/conversations", Shows: []string{"My jacket is torn."}},
		{Path: thread, Shows: []string{firstCustomer, "My jacket is torn.", "Rain jacket", "Where is the tear?"}},
		{Path: "/staff/operations", Shows: []string{"Refund number 7", "It is too small", "The sleeve is torn"}},
		{Path: "/staff/requests?show=closed", Shows: []string{"It is too small"}},
		{Path: "/staff/feedback", Shows: []string{"Buy a gift card", "There is no way to"}},
		{Path: "/staff/audit", Shows: []string{"tool:return_order", "tool:refund", "staff:sam"}},
		{Path: "/staff/customers", Shows: []string{firstCustomer}},
	}
	server.signal(syscall.SIGTERM)
	server.exits(0)
	absent(t, database+"-wal")
	var packed bytes.Buffer
	z := gzip.NewWriter(&packed)
	must(fmt.Fprint(z, d.read("../company.db")))
	must(0, z.Close())
	f.save("company.db.gz", packed.Bytes())
}

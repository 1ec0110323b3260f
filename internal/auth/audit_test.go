package auth

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/internal/memory"
)

// auditRig is a Memory on a machine. Each call of process is like a new process there.
type auditRig struct {
	testing.TB
	memory *memory.Memory
	state  string
	keys   [][]byte
	now    time.Time
}

// The days of a rig's first nine records, three in each.
const auditDay1, auditDay2, auditDay3 = "2027-03-01", "2027-03-02", "2027-03-03"

func newAuditRig(t testing.TB) *auditRig {
	r := &auditRig{TB: t, state: t.TempDir(), keys: [][]byte{[]byte("first key")}}
	var err error
	r.memory, err = memory.Create(filepath.Join(t.TempDir(), "memory"), func(*memory.Memory) error { return nil })
	r.check(err)
	t.Cleanup(func() { r.check(r.memory.Close()) })
	for day := range 3 {
		r.now = time.Date(2027, 3, 1+day, 12, 0, 0, 0, time.UTC)
		r.add(3)
	}
	return r
}

func (r *auditRig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *auditRig) process() *Audit {
	a := &Audit{memory: r.memory, Clock: func() time.Time { return r.now }}
	a.Chain(r.keys, r.state)
	return a
}

func auditSample() Record {
	return Record{Event: "tool.executed", ActorID: "act_a", Action: "execute", Resource: "memory:/files/<é\u2028\xff\"\x01>", Result: Completed}
}

func (r *auditRig) add(n int) {
	r.Helper()
	a := r.process()
	for range n {
		r.check(a.Write(auditSample()))
	}
	r.check(a.Close())
}

func (r *auditRig) path(day string) string { return filepath.Join(r.memory.Dir, dayFile(day)) }

func (r *auditRig) edit(day string, change func(lines []string) []string) {
	data, err := os.ReadFile(r.path(day))
	r.check(err)
	r.check(os.WriteFile(r.path(day), []byte(strings.Join(change(slices.Collect(strings.Lines(string(data)))), "")), 0o600))
}

// copied returns a copy of the folder, on the same machine.
func (r *auditRig) copied() *auditRig {
	other, dir := *r, r.TempDir()
	r.check(os.CopyFS(dir, os.DirFS(r.memory.Dir)))
	var err error
	other.memory, err = memory.Open(dir)
	r.check(err)
	r.Cleanup(func() { r.check(other.memory.Close()) })
	return &other
}

func (r *auditRig) takeLogOf(other *auditRig) {
	dir := filepath.Join(r.memory.Dir, auditDir)
	r.check(errors.Join(os.RemoveAll(dir), os.CopyFS(dir, os.DirFS(filepath.Join(other.memory.Dir, auditDir)))))
}

func (r *auditRig) verdict() Verdict {
	v, err := r.process().Verify(r.Context())
	r.check(err)
	return v
}

// intact wants no change, and unchecked in what was not checked: "" for nothing.
func (r *auditRig) intact(unchecked string) Verdict {
	r.Helper()
	v := r.verdict()
	if got := strings.Join(v.Unchecked, "\n"); !v.Intact || !strings.Contains(got, unchecked) || unchecked == "" && got != "" {
		r.Fatalf("got %+v, want it intact but for %q", v, unchecked)
	}
	return v
}

func (r *auditRig) changed(phrase string) {
	r.Helper()
	if v := r.verdict(); v.Intact || !strings.Contains(strings.Join(v.Changes, "\n"), phrase) {
		r.Fatalf("got %+v, want %q", v, phrase)
	}
}

func TestAuditVerifyFindsEachChange(t *testing.T) {
	edit := func(day string, change func([]string) []string) func(*auditRig) {
		return func(r *auditRig) { r.edit(day, change) }
	}
	fail := func(i int) func([]string) []string {
		return func(l []string) []string { l[i] = strings.Replace(l[i], Completed, Failed, 1); return l }
	}
	fork := func(more int) func(*auditRig) {
		return func(r *auditRig) {
			other := r.copied()
			other.add(more)
			r.add(1)
			r.takeLogOf(other)
		}
	}
	for name, c := range map[string]struct {
		change func(*auditRig)
		phrase string
	}{
		"edited":            {edit(auditDay2, fail(1)), "2027-03-02.jsonl, line 2: this record was edited"},
		"last edited":       {edit(auditDay3, fail(2)), "line 3: this record was edited"},
		"added":             {edit(auditDay3, func(l []string) []string { return append(l, `{"event":"x"}`+"\n") }), "line 4"},
		"removed":           {edit(auditDay2, func(l []string) []string { return slices.Delete(l, 1, 2) }), "record 5 should come before"},
		"first removed":     {edit(auditDay1, func(l []string) []string { return l[1:] }), "record 1 should come before"},
		"end of a day":      {edit(auditDay1, func(l []string) []string { return l[:2] }), "record 3 should come before"},
		"reordered":         {edit(auditDay2, func(l []string) []string { return []string{l[1], l[0], l[2]} }), "record 4 is repeated or out of order"},
		"last two swapped":  {edit(auditDay3, func(l []string) []string { return []string{l[0], l[2], l[1]} }), "out of order"},
		"repeated":          {edit(auditDay3, func(l []string) []string { return append(l, l[2]) }), "record 9 is repeated"},
		"cut off":           {edit(auditDay3, func(l []string) []string { return l[:1] }), "cut off: it lacks records 8 to 9"},
		"cut inside a line": {edit(auditDay3, func(l []string) []string { l[2] = l[2][:40]; return l }), "cut off: it lacks record 9"},
		"day removed":       {func(r *auditRig) { r.check(os.Remove(r.path(auditDay2))) }, "records 4 to 6"},
		"last day removed":  {func(r *auditRig) { r.check(os.Remove(r.path(auditDay3))) }, "records 7 to 9"},
		"all removed":       {func(r *auditRig) { r.check(os.RemoveAll(filepath.Dir(r.path(auditDay1)))) }, "records 1 to 9"},
		"day renamed":       {func(r *auditRig) { r.check(os.Rename(r.path(auditDay1), r.path("2027-02-01"))) }, "belongs in"},
		"a copy as long":    {fork(1), "another copy"},
		"a longer copy":     {fork(3), "another copy"},
		"signed with an old key": {func(r *auditRig) {
			old := *r
			r.keys = append(r.keys, []byte("second key"))
			r.add(1)
			old.add(1)
		}, "satchel did not write it"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newAuditRig(t)
			r.intact("")
			c.change(r)
			r.changed(c.phrase)
			r.add(5)
			r.changed("") // writing more hides nothing

			a := r.process()
			_, err := a.Accept(t.Context(), "act_owner")
			r.check(errors.Join(err, a.Close()))
			r.add(1)
			if v := r.intact(""); v.Accepted == 0 {
				t.Fatalf("%+v", v)
			}
			r.edit(auditDay3, fail(0))
			r.changed("line 1: this record was edited")
		})
	}
}

func TestAuditVerifyRaisesNoFalseAlarm(t *testing.T) {
	crash := func(r *auditRig) {
		a := r.process()
		r.check(a.Write(auditSample()))
		r.Cleanup(func() { r.check(a.log.Close()) })
	}
	tear := func(r *auditRig) {
		crash(r)
		r.edit(auditDay3, func(l []string) []string { l[3] = l[3][:50]; return l })
	}
	for name, c := range map[string]struct {
		happen        func(*auditRig)
		before, after string
	}{
		"a crash before the sync": {crash, "stops at record 9", ""},
		"a torn line":             {tear, "", ""},
		"a torn line yesterday":   {func(r *auditRig) { tear(r); r.now = r.now.AddDate(0, 0, 1) }, "", ""},
		"no last newline": {func(r *auditRig) {
			r.edit(auditDay3, func(l []string) []string { l[2] = strings.TrimSpace(l[2]); return l })
		}, "", ""},
		"an empty day":     {func(r *auditRig) { r.check(os.WriteFile(r.path("2027-03-04"), nil, 0o600)) }, "", ""},
		"a clock set back": {func(r *auditRig) { r.now = r.now.AddDate(0, 0, -2) }, "", ""},
		"a rotation":       {func(r *auditRig) { r.keys = append(r.keys, []byte("second key")) }, "", ""},
		"CRLF and a BOM": {func(r *auditRig) {
			r.edit(auditDay3, func(l []string) []string {
				return []string{"\ufeff", strings.ReplaceAll(strings.Join(l, ""), "\n", "\r\n")}
			})
		}, "", ""},
		"another machine":    {func(r *auditRig) { r.state = r.TempDir() }, "has no note", "after record 9 was cut off before"},
		"a lost head":        {func(r *auditRig) { r.check(os.WriteFile(r.process().head.path, make([]byte, 73), 0o600)) }, "has no note", "before this machine"},
		"no room for a head": {func(r *auditRig) { r.state = r.path(auditDay1) }, "has no note", "has no note"},
		"a copy beside it":   {func(r *auditRig) { r.copied().add(4) }, "", ""},
		"a stay elsewhere": {func(r *auditRig) {
			other := r.copied()
			other.add(400)
			r.takeLogOf(other)
		}, "stops at record 9", ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := newAuditRig(t)
			c.happen(r)
			before := r.intact(c.before)
			r.add(2)
			if after := r.intact(c.after); after.Records != before.Records+2 {
				t.Fatalf("%d records, after %d", after.Records, before.Records)
			}
		})
	}
}

// A limit on the size of files fails a write half way, as a full disk does.
func TestAuditSurvivesAFullDisk(t *testing.T) {
	r := newAuditRig(t)
	a := r.process()
	r.check(a.Append(auditSample()))
	signal.Ignore(syscall.SIGXFSZ)
	var limit syscall.Rlimit
	r.check(syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	r.check(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: uint64(a.log.Size() + 50), Max: limit.Max}))
	err := a.Append(auditSample())
	r.check(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
	if err == nil {
		t.Fatal("the write did not fail")
	}
	r.check(errors.Join(a.Append(auditSample()), a.Close()))
	if v := r.intact(""); v.Records != 11 {
		t.Fatalf("%+v", v)
	}
}

func TestAuditSyncFailsUntilAFailedLogIsOpenedAgain(t *testing.T) {
	t.Parallel()
	r := newAuditRig(t)
	a := r.process()
	r.check(a.Append(auditSample()))
	file := r.path(a.day)
	r.check(a.log.Close()) // behind its back, so that the next write breaks it
	r.check(errors.Join(os.Rename(file, file+".away"), os.Mkdir(file, 0o700)))
	if a.Write(auditSample()) == nil || a.Sync() == nil || a.Sync() == nil {
		t.Error("a caller was told that its records are on the disk")
	}
	r.check(errors.Join(os.Remove(file), os.Rename(file+".away", file)))
	r.check(a.Sync())
}

func TestAuditVerifiesWhileOthersWrite(t *testing.T) {
	r := newAuditRig(t)
	a := r.process()
	var working sync.WaitGroup
	for range 8 {
		working.Go(func() {
			for range 10 {
				err := a.Append(auditSample())
				if v, failed := a.Verify(t.Context()); err != nil || failed != nil || !v.Intact {
					t.Errorf("%+v, %v, %v", v, err, failed)
				}
			}
		})
	}
	working.Wait()
	if v := r.intact(""); v.Records != 89 { // before Close, as after kill -9
		t.Errorf("%+v", v)
	}
	r.check(a.Close())
}

func TestAuditRecordKeepsTheStrictShape(t *testing.T) {
	r := newAuditRig(t)
	lines, _, err := memory.ReadLog[map[string]any](r.memory, dayFile(auditDay1))
	r.check(err)
	for name := range lines[1] {
		if !slices.Contains(strings.Fields("id occurred_at event actor_id action result correlation_id resource reason details"), name) {
			t.Errorf("a record has the member %s", name)
		}
	}
	first, _ := json.Marshal(lines[0]["details"].(map[string]any)["mac"])
	if prev, _ := json.Marshal(lines[1]["details"].(map[string]any)["prev"]); string(prev) != string(first) || len(prev) != macLength+2 {
		t.Errorf("%s does not follow %s", prev, first)
	}
}

func TestAuditListFiltersAndPages(t *testing.T) {
	r := newAuditRig(t)
	a := r.process()
	long := "tool:" + strings.Repeat("x", 200_000)
	r.check(errors.Join(a.Write(Record{Event: "auth.authorized", ActorID: "act_b", Resource: long, Result: Denied, CorrelationID: "cor_1"}), a.Close()))
	r.add(1)
	listed := func(q AuditQuery) (seqs []int64) {
		for q.Limit = 3; ; {
			page, err := a.List(q)
			r.check(err)
			for _, record := range page.Items {
				seqs = append(seqs, record.Details.Seq)
			}
			if q.Before = page.Next; page.Next == "" {
				return seqs
			}
		}
	}
	noon := time.Date(2027, 3, 2, 12, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		query AuditQuery
		want  string
	}{
		{AuditQuery{}, "[11 10 9 8 7 6 5 4 3 2 1]"},
		{AuditQuery{ActorIDs: []string{"act_b"}}, "[10]"}, {AuditQuery{Result: Denied}, "[10]"}, {AuditQuery{Event: "auth."}, "[10]"},
		{AuditQuery{Resource: "tool:"}, "[10]"}, {AuditQuery{CorrelationID: "cor_1"}, "[10]"}, {AuditQuery{Result: Failed}, "[]"},
		{AuditQuery{Until: noon}, "[3 2 1]"}, {AuditQuery{Since: noon, Until: noon.Add(time.Second)}, "[6 5 4]"},
	} {
		if got := fmt.Sprint(listed(c.query)); got != c.want {
			t.Errorf("%+v: got %s, want %s", c.query, got, c.want)
		}
	}

	r.edit(auditDay1, func(l []string) []string { return append(l, strings.Repeat("{}\n", maxSearched), "damage\n") })
	page, err := a.List(AuditQuery{ActorIDs: []string{"act_a"}, Limit: 100})
	if r.check(err); len(page.Items) != 7 || page.Next == "" || len(page.Warnings) != 2 {
		t.Errorf("got %d records, then %q, with %q", len(page.Items), page.Next, page.Warnings)
	}
}

func BenchmarkAudit(b *testing.B) {
	for _, records := range []int{1000, 200_000} {
		r := newAuditRig(b)
		r.add(records)
		b.Run(fmt.Sprintf("list/%d", records), func(b *testing.B) {
			for b.Loop() {
				_, err := r.process().List(AuditQuery{Limit: 100})
				r.check(err)
			}
		})
		b.Run(fmt.Sprintf("verify/%d", records), func(b *testing.B) {
			for b.Loop() {
				r.intact("")
			}
		})
		b.Run(fmt.Sprintf("first/%d", records), func(b *testing.B) {
			for b.Loop() {
				r.add(1)
			}
		})
	}
}

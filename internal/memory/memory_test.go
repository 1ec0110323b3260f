package memory

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/satchel/satchel/internal/problem"
)

func newMemory(t *testing.T) *Memory {
	t.Helper()
	m, err := Create(filepath.Join(t.TempDir(), "memory"), func(*Memory) error { return nil })
	ok(t, err)
	t.Cleanup(func() { ok(t, m.Close()) })
	return m
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func at(name string) Path {
	p, err := ParsePath(name)
	if err != nil {
		panic(err)
	}
	return p
}

// byHand writes a file as the owner's editor would.
func byHand(t *testing.T, m *Memory, name, contents string) {
	t.Helper()
	ok(t, os.WriteFile(filepath.Join(m.Dir, name), []byte(contents), 0o644))
}

func onDisk(m *Memory, name string) string {
	data, _ := m.ReadFile(name)
	return string(data)
}

func TestParsePath(t *testing.T) {
	for name, want := range map[string]string{
		"files":                    "files",
		"/files//a/./b.md":         "files/a/b.md",
		"files/a/../b.md":          "files/b.md",
		"agents/x/work/":           "agents/x/work",
		"agents/x/definition/a.md": "agents/x/definition/a.md",
		"files/naïve notes?.md":    "files/naïve notes?.md",

		"": "", ".": "", "..": "", "../files/a": "", "files/../../a": "", "files/../vault/key.age": "", "protected/policy.json": "",
		"Files/a": "", "agents": "", "agents/x": "", "agents/x/other/a": "", "agents/../work": "", "files/a\x00b": "", "files/a\nb": "",
		"files/" + strings.Repeat("a", 2000): "", "files/" + tempPrefix + "x": "",
	} {
		p, err := ParsePath(name)
		if (err == nil) != (want != "") || err == nil && p.String() != want {
			t.Errorf("%.40q: got %q and %v, want %q", name, p, err, want)
		}
	}
}

func TestTheLockHasOneHolder(t *testing.T) {
	m := newMemory(t)
	first, err := m.TryLock()
	ok(t, err)
	if second, err := m.TryLock(); second != nil || err != nil {
		t.Fatalf("a second lock: %v, %v", second, err)
	}
	ok(t, first.Unlock())
	if again, err := m.TryLock(); again == nil {
		t.Fatalf("no lock after the first was released: %v", err)
	}
}

func TestALogCutAnywhereKeepsItsWholeRecords(t *testing.T) {
	m := newMemory(t)
	type record struct{ Text string }
	records := []record{{"one"}, {strings.Repeat("long é ", 60)}, {"three"}}
	ok(t, m.Append("whole.jsonl", records[0], records[1], records[2]))
	whole := onDisk(m, "whole.jsonl")
	for cut := 0; cut <= len(whole); cut += 1 + cut%2*6 {
		byHand(t, m, "cut.jsonl", whole[:cut])
		log, err := m.OpenLog("cut.jsonl")
		ok(t, err)
		ok(t, errors.Join(log.Write(record{"next"}), log.file.Close()))
		got, damage, err := ReadLog[record](m, "cut.jsonl")
		want := append(slices.Clone(records[:strings.Count(whole[:cut], "}")]), record{"next"})
		if !slices.Equal(got, want) || damage != nil || err != nil {
			t.Fatalf("cut at %d: got %v, %v, %v", cut, got, damage, err)
		}
	}
}

func TestADamagedLineCostsOnlyItself(t *testing.T) {
	m := newMemory(t)
	byHand(t, m, "log.jsonl", "\ufeff1\r\n{broken\n\n\"not a number\"\n2")
	got, damage, err := ReadLog[int](m, "log.jsonl")
	if fmt.Sprint(got, damage, err) != "[1 2] [log.jsonl, line 2, is damaged log.jsonl, line 4, is damaged] <nil>" {
		t.Fatal(got, damage, err)
	}
}

func TestConcurrentAppendsAreAllKept(t *testing.T) {
	m := newMemory(t)
	log, err := m.OpenLog("new/dir/log.jsonl")
	ok(t, err)
	var writers sync.WaitGroup
	for i := range 200 {
		writers.Go(func() {
			if err := log.Append(i); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	ok(t, log.Close())
	got, damage, err := ReadLog[int](m, "new/dir/log.jsonl")
	if slices.Sort(got); len(slices.Compact(got)) != 200 || damage != nil || err != nil {
		t.Fatal(len(got), damage, err)
	}
}

func TestWatchedNoticesAnEditAndRefusesABrokenOne(t *testing.T) {
	m := newMemory(t)
	w := WatchJSON[[]int](m, "list.json")
	for _, c := range [][2]string{{"[1]", "[1] <nil>"}, {"\ufeff[1,\r\n2]", "[1 2] <nil>"}, {"[1,\n\nx]", "list.json, line 3"}, {"[3]", "[3] <nil>"}} {
		byHand(t, m, "list.json", c[0])
		if got := fmt.Sprint(w.Get()); !strings.Contains(got, c[1]) {
			t.Errorf("%q: got %s", c[0], got)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for name, c := range map[string]struct{ saved, edited string }{
		"plain":  {"a\nb\n", "A\nB\nc\n"},
		"crlf":   {"a\r\nb\r\n", "A\r\nB\r\nc\r\n"},
		"mark":   {"\ufeffa\r\nb\r\n", "\ufeffA\r\nB\r\nc\r\n"},
		"utf-16": {"\xff\xfea\x00\n\x00b\x00\n\x00", "\ufeffA\nB\nc\n"},
	} {
		m, p := newMemory(t), at("files/note.md")
		byHand(t, m, p.String(), c.saved)
		d, err := m.Read(p)
		if d.Text != "a\nb\n" || err != nil {
			t.Errorf("%s: read %q, %v", name, d.Text, err)
		}
		_, err1 := m.Edit(p, "a\nb", "A\nB", Author{})
		_, err2 := m.AppendText(p, "c\n", Author{})
		info, err3 := m.Stat(p.String())
		ok(t, errors.Join(err1, err2, err3))
		if got := onDisk(m, p.String()); got != c.edited || info.Mode().Perm() != 0o644 {
			t.Errorf("%s: edited to %q, with mode %v", name, got, info.Mode())
		}
		if _, err := m.Restore(p, d.Version, Author{}); err != nil || onDisk(m, p.String()) != c.saved {
			t.Errorf("%s: restored to %q, %v", name, onDisk(m, p.String()), err)
		}
	}
}

func TestWhatIsNotATextFileIsRefusedByName(t *testing.T) {
	m := newMemory(t)
	byHand(t, m, "files/latin1.txt", "caf\xe9")
	byHand(t, m, "files/huge.txt", "")
	ok(t, os.Truncate(filepath.Join(m.Dir, "files/huge.txt"), MaxDocument+1))
	ok(t, syscall.Mkfifo(filepath.Join(m.Dir, "files/pipe"), 0o600))
	ok(t, os.Symlink("latin1.txt", filepath.Join(m.Dir, "files/link")))
	for name, want := range map[string]string{
		"files/latin1.txt": "save it as UTF-8", "files/huge.txt": "limit of 16 MiB", "files/pipe": "not a file", "files/link": "symbolic link", "files": "directory",
	} {
		_, readErr := m.Read(at(name))
		_, appendErr := m.AppendText(at(name), "x", Author{})
		for _, err := range []error{readErr, appendErr} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}

func TestOnlyOneOfConcurrentWritersWins(t *testing.T) {
	m, p := newMemory(t), at("files/note.md")
	version, err := m.Write(p, "first", "", Author{})
	ok(t, err)
	results := make(chan error, 8)
	for i := range cap(results) {
		go func() {
			_, err := m.Write(p, fmt.Sprint(i), version, Author{})
			results <- err
		}()
	}
	conflicts := 0
	for range cap(results) {
		if problem.Is(<-results, problem.Conflict) {
			conflicts++
		}
	}
	if conflicts != cap(results)-1 {
		t.Fatalf("%d conflicts", conflicts)
	}
}

func TestOriginsFollowTheText(t *testing.T) {
	m, p := newMemory(t), at("agents/a/work/note.md")
	has := func(step, want string) string {
		t.Helper()
		d, err := m.Read(p)
		if got := strings.Join(d.Origins, " "); got != want || err != nil {
			t.Fatalf("%s: origins %q, want %q; %v", step, got, want, err)
		}
		return d.Version
	}
	_, _ = m.Write(p, "from the web", "", Author{Origins: Origins{"web:x"}})
	fromWeb := has("written", "web:x")
	_, _ = m.AppendText(p, " and a shop", Author{Origins: Origins{"company:y"}})
	has("appended", "company:y web:x")
	byHand(t, m, p.String(), "touched up")
	edited := has("edited by hand", "company:y owner:files web:x")
	_, _ = m.Write(p, "all new", edited, Author{})
	has("replaced", "")
	_, _ = m.Restore(p, fromWeb, Author{})
	has("restored", "web:x")
	byHand(t, m, historyDir(p)+"log.jsonl", "damaged\n")
	has("with its history damaged", "owner:files "+UnknownOrigin)
}

func TestEveryVersionCanBeRestored(t *testing.T) {
	m, p := newMemory(t), at("files/note.md")
	random := rand.New(rand.NewPCG(1, 2))
	held := map[string]string{}
	for range 80 {
		text := []string{"", "a", "ab", "b\n", "é"}[random.IntN(5)]
		d, _ := m.Read(p)
		// Some of these fail, as an edit of absent text does; they must then change nothing.
		switch random.IntN(6) {
		case 0:
			_, _ = m.Write(p, text, d.Version, Author{})
		case 1:
			_, _ = m.Edit(p, "b", text, Author{})
		case 2:
			_, _ = m.Delete(p, Author{})
		case 3:
			byHand(t, m, p.String(), d.Text+text)
			fallthrough
		default:
			d, _ = m.Read(p)
			_, err := m.AppendText(p, text, Author{})
			ok(t, err)
		}
		after, _ := m.Read(p)
		held[d.Version], held[after.Version] = d.Text, after.Text
	}
	delete(held, "")
	for version, text := range held {
		if _, err := m.Restore(p, version, Author{}); err != nil || onDisk(m, p.String()) != text {
			t.Fatalf("version %s: restored %q, want %q; %v", version, onDisk(m, p.String()), text, err)
		}
	}
}

func TestAJournalsHistoryGrowsByWhatIsAdded(t *testing.T) {
	m, p := newMemory(t), at("files/journal.md")
	for range 20 {
		_, err := m.AppendText(p, strings.Repeat("x", 10_000), Author{})
		ok(t, err)
	}
	names, err := m.Names(historyDir(p))
	ok(t, err)
	size := 0
	for _, name := range names {
		size += len(onDisk(m, historyDir(p)+name))
	}
	if size < 200_000 || size > 220_000 {
		t.Fatalf("the history of 200,000 bytes takes %d", size)
	}
}

package e2e

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/model/modeltest"
)

// limitRows returns the cell of limits in each row of docs/limits.md, and of the tables that it links to.
func limitRows() map[string]string {
	page := string(must(os.ReadFile("../docs/limits.md")))
	for _, linked := range regexp.MustCompile(`\(([\w-]+\.md)#limits\)`).FindAllStringSubmatch(page, -1) {
		_, section, _ := strings.Cut(string(must(os.ReadFile("../docs/"+linked[1]))), "\n## Limits\n")
		section, _, _ = strings.Cut(section, "\n## ")
		page += section
	}
	rows := map[string]string{}
	for _, table := range strings.Split(page, "| What | Limit |\n|---|---|\n")[1:] {
		table, _, _ = strings.Cut(table, "\n\n")
		for _, row := range regexp.MustCompile(`(?m)^\| (.+?) \| (.+) \|$`).FindAllStringSubmatch(table, -1) {
			if !strings.HasPrefix(row[2], "See [") {
				rows[row[1]] = row[2]
			}
		}
	}
	return rows
}

// limit returns the figures that the docs give in a row: sizes in bytes, and times in seconds.
func limit(t *testing.T, row string) (figures []int) {
	t.Helper()
	units := map[string]int{"": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "million": 1e6, "minute": 60, "day": 86400}
	for _, m := range regexp.MustCompile(`\b(\d[\d,]*)(?: (KiB|MiB|GiB|million|minute|day))?`).FindAllStringSubmatch(limitRows()[row], -1) {
		figures = append(figures, must(strconv.Atoi(strings.ReplaceAll(m[1], ",", "")))*units[m[2]])
	}
	if figures == nil {
		t.Fatalf("the docs have no row %q with a figure", row)
	}
	return figures
}

func TestEveryLimitHasATest(t *testing.T) {
	t.Parallel()
	var tests strings.Builder
	for _, name := range must(filepath.Glob("*_test.go")) {
		tests.Write(must(os.ReadFile(name)))
	}
	rows := limitRows()
	equal(t, "the linked tables are read", len(rows) > 60, true)
	for row := range rows {
		if !strings.Contains(tests.String(), "imit(t, "+strconv.Quote(row)) {
			t.Errorf("no test calls limit or atLimit with the row %q", row)
		}
	}
}

// atLimit starts a parallel test of a row, with an owner whose commands are capped.
func atLimit(t *testing.T, row string, script modeltest.Script) (*owner, []int) {
	t.Helper()
	t.Parallel()
	return newOwner(t, script).capped(768), limit(t, row)
}

// capped has the system end any later command that takes more memory than that,
// or five minutes of CPU. These are guards against runaway growth, not targets.
func (o *owner) capped(mib int) *owner {
	caps := fmt.Sprintf("ulimit -t 300; ulimit -d %d", mib<<10)
	if info, _ := debug.ReadBuildInfo(); runtime.GOOS != "linux" || slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		caps = "ulimit -t 3000" // the race detector maps far more than it uses
	}
	program := filepath.Join(o.t.TempDir(), "satchel")
	o.program = program
	put(o.t, program, "#!/bin/sh\n"+caps+"\nexec '"+binary+"' \"$@\"\n")
	o.t.Cleanup(func() {
		for _, p := range o.processes { // those that it started have ended by now
			if p.cmd.Path == program && p.cmd.ProcessState.UserTime() > time.Second {
				o.t.Logf("%.1f s of CPU: %.80s", (p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime()).Seconds(), strings.Join(p.cmd.Args[1:], " "))
			}
		}
	})
	return o
}

// endsQuickly reports that a test which has passed its quick cases is to leave out the rest.
func endsQuickly(t *testing.T) bool {
	t.Helper()
	if !*fullSize {
		t.Log("the heavy cases need -full-size")
	}
	return !*fullSize
}

// heavy skips a test that has no quick case, unless it is run with -full-size.
func heavy(t *testing.T) {
	t.Helper()
	if !*fullSize {
		t.Skip("it needs -full-size")
	}
}

// unchanged fails if what f does changes the Memory, apart from the audit log and what is derived.
func (o *owner) unchanged(f func()) {
	o.t.Helper()
	survey := func() map[string]int64 {
		files := map[string]int64{}
		_ = fs.WalkDir(os.DirFS(o.memory), ".", func(name string, d fs.DirEntry, err error) error { // a company has no Memory
			if err != nil || slices.Contains([]string{"cache", "run", "protected/audit"}, name) {
				return fs.SkipDir
			}
			if info, err := d.Info(); err == nil && !d.IsDir() {
				files[name] = info.Size() + info.ModTime().UnixNano()
			}
			return nil
		})
		return files
	}
	before := survey()
	f()
	for name, stamp := range survey() {
		equal(o.t, "a refusal changed "+name, stamp != before[name], false)
		delete(before, name)
	}
	equal(o.t, "what a refusal removed", fmt.Sprint(before), "map[]")
}

// refuses runs a command that must fail, say why, and change nothing.
func (o *owner) refuses(phrase string, args ...string) {
	o.t.Helper()
	o.unchanged(func() {
		o.t.Helper()
		p := o.start(args...).ends()
		if said := p.stdout.String() + p.stderr.String(); p.cmd.ProcessState.ExitCode() < 1 || !strings.Contains(said, phrase) || strings.Contains(said, "goroutine ") {
			o.t.Fatalf("%v, and should refuse with %q: %.300s\n%.1000s", p.cmd.ProcessState, phrase, strings.Join(args, " "), said)
		}
	})
}

// ends waits for a process however long it takes, since its caps end one that runs away.
func (p *process) ends() *process {
	<-p.ended
	return p
}

// past returns a size that is just past a limit, and one that is far past it.
func past(limit int) []int { return []int{limit + 1, 4 * limit} }

// sized returns text of n bytes, which has as many x as that takes in place of its one *.
func sized(n int, text string) string {
	return strings.Replace(text, "*", strings.Repeat("x", n-len(text)+1), 1)
}

// numbered returns a format filled with each number below n.
func numbered(n int, format, between string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, between)
}

// emptyFiles makes the files that a format gives for the numbers from one up to another.
func (o *owner) emptyFiles(from, to int, format string) {
	for i := from; i < to; i++ {
		o.write(fmt.Sprintf(format, i), "")
	}
}

// sparse makes a file of zeros that takes no room.
func (o *owner) sparse(name string, size int) {
	o.write(name, "")
	must(0, os.Truncate(filepath.Join(o.memory, name), int64(size)))
}

// endless writes text until its reader has gone.
func endless(w io.Writer, text string) {
	for block := []byte(strings.Repeat(text, 1+(64<<10)/len(text))); ; {
		if _, err := w.Write(block); err != nil {
			return
		}
	}
}

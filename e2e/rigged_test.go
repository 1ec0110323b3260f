package e2e

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/alarm"
	"github.com/satchel/satchel/internal/schedule"
	"github.com/satchel/satchel/internal/system"
	"github.com/satchel/satchel/internal/workflow"
)

var fullSize = flag.Bool("full-size", false, "run the tests of crashes at their full size")

// riggedAs makes the test program stand in for satchel, with a clock or a
// crash that the real command has no way to be given.
const riggedAs = "SATCHEL_RIGGED_AS"

func optionsAt(home string) system.Options {
	config := filepath.Join(home, ".config")
	if _, err := os.Stat(config); err != nil {
		config = filepath.Join(home, "Library", "Application Support")
	}
	return system.Options{Dir: filepath.Join(home, "memory"), KeyFile: filepath.Join(home, "key"), StateDir: filepath.Join(config, "satchel"), Log: slog.New(slog.DiscardHandler)}
}

// rigged is that program. As a server, its argument is its clock's file; otherwise, the number of the write before which it dies.
func rigged(role string) int {
	options := optionsAt(os.Getenv("HOME"))
	if role == "server" {
		options.Clock = alarm.Clock{Read: (&clock{file: os.Args[1]}).now, Patience: 10 * time.Millisecond}
		err := system.Serve(context.Background(), options, system.Listen{Address: "127.0.0.1:0", Ready: func(url string) { fmt.Println("Serving at", url) }})
		fmt.Println(err)
		return 1
	}
	var writes atomic.Int64
	options.BeforeChange = func(string) {
		if strconv.FormatInt(writes.Add(1), 10) == os.Args[1] {
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			select {}
		}
	}
	fmt.Println(seeThrough(options, nil).Status)
	return 0
}

func (o *owner) startRigged(role, argument string) *process {
	return (&owner{t: o.t, home: o.home, program: must(os.Executable()), env: append(slices.Clone(o.env), riggedAs+"="+role)}).start(argument)
}

// clock is a wall clock that moves only when it is set, as a laptop's seems to after sleep.
type clock struct{ file string }

func newClock(t *testing.T, at string) *clock {
	c := &clock{file: filepath.Join(t.TempDir(), "clock")}
	c.set(at)
	return c
}

func (c *clock) set(at string) {
	must(0, os.WriteFile(c.file+".next", []byte(at), 0o600))
	must(0, os.Rename(c.file+".next", c.file))
}

func (c *clock) now() time.Time {
	text, _ := os.ReadFile(c.file) // it goes when its test ends
	at, _ := time.Parse(time.RFC3339, string(text))
	return at
}

// serve starts a server that goes by the clock.
func (c *clock) serve(o *owner) *server {
	o.t.Helper()
	p := o.startRigged("server", c.file).says("Serving at ")
	return &server{process: p, url: regexp.MustCompile(`http://\S+`).FindString(p.stdout.String())}
}

func (o *owner) workflow(name, text string) {
	o.write(ownDefinition+"workflows/"+name+".yaml", text+"\n")
}

func (o *owner) task(taskID string) workflow.Task {
	o.t.Helper()
	return result[workflow.Task](o, "task", "show", taskID)
}

// ended waits until a task has ended, and all that follows from that is done.
func (o *owner) ended(taskID string) workflow.Task {
	o.t.Helper()
	eventually(o.t, "task "+taskID+" has ended", func() bool {
		_, err := os.Stat(filepath.Join(o.memory, "tasks", "open", taskID+".jsonl"))
		return err != nil
	})
	return o.task(taskID)
}

// waiting waits until a task waits, and returns what for.
func (o *owner) waiting(taskID string) workflow.Wait {
	o.t.Helper()
	var t workflow.Task
	eventually(o.t, "task "+taskID+" waits", func() bool {
		t = o.task(taskID)
		return t.Status != workflow.Running
	})
	if len(t.Waiting) == 0 {
		o.t.Fatalf("it does not wait: %+v", t)
	}
	return t.Waiting[0]
}

// history returns the outcomes in a schedule's history.
func (o *owner) history(name string) string {
	o.t.Helper()
	var outcomes []string
	for _, l := range result[[]schedule.Line](o, "schedule", "history", name) {
		if outcomes = append(outcomes, l.Outcome); l.Count > 0 {
			outcomes[len(outcomes)-1] += ":" + strconv.Itoa(l.Count)
		}
	}
	return strings.Join(outcomes, " ")
}

// comesTo waits until a schedule's history is as long as the one wanted, which it must then be.
func (o *owner) comesTo(name, want string) {
	o.t.Helper()
	eventually(o.t, name+" has come to: "+want, func() bool { return len(strings.Fields(o.history(name))) >= len(strings.Fields(want)) })
	equal(o.t, "the history of "+name, o.history(name), want)
}

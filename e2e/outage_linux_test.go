package e2e

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

var stride = flag.Int("stride", 1, "with -full-size, have an outage at only every so many points")

// The kinds of outage. docs/faults.md describes them.
const (
	powerCut    = "cut"
	tornCut     = "torn"
	diskFull    = "full"
	noBlocks    = "tight"
	brieflyFull = "brief"
)

// outage is one play of a scene, in which the disk fails at one point: a call that changes the owner's home.
type outage struct {
	*owner
	trap *trap
	kind string
	// at counts from 1. The point after the last is the scene's end.
	at int
	// served has a server hold the Memory, where otherwise each command does.
	served bool

	mu      sync.Mutex
	disk    *disk
	running []*process
	points  []outagePoint
	// spoke says that a process has written to a pipe or socket since the last point.
	spoke          bool
	struck, mended bool
}

type outagePoint struct {
	kind, path string
	// afterSpeaking marks where the owner or the other side may just have been told something.
	afterSpeaking bool
}

func (o *outage) cutsPower() bool { return o.kind == powerCut || o.kind == tornCut }

// hasStruck reports whether the point has been reached.
func (o *outage) hasStruck() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.struck
}

func (o *outage) isFull() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.struck && !o.mended && !o.cutsPower()
}

// begin takes the home as it is to be on the disk, and starts to count points.
func (o *outage) begin() {
	if o.served {
		o.launch(o.owner, "serve", "--listen", "127.0.0.1:0").says("Serving at ")
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.disk = mountDisk(o.home)
	o.t.Cleanup(o.disk.unmount)
}

// end brings the power back, or makes room. A server that met a full disk runs on.
func (o *outage) end() {
	o.mu.Lock()
	if !o.struck {
		o.points = append(o.points, outagePoint{kind: "end", afterSpeaking: true})
	}
	o.mended = !o.cutsPower()
	o.struck = true
	o.mu.Unlock()
	if !o.cutsPower() {
		return
	}
	for _, p := range o.running {
		p.kill()
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.disk.remains(map[string]*rand.Rand{tornCut: rand.New(rand.NewPCG(*faultSeed, uint64(o.at)))}[o.kind])
}

// launch starts a command on the failing disk. After a power cut, it is killed at once.
func (o *outage) launch(as *owner, args ...string) (p *process) {
	o.trap.inside(func() { p = as.start(args...) })
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.running = append(o.running, p); o.struck && o.cutsPower() {
		p.signal(syscall.SIGKILL)
	}
	return p
}

// succeeds waits for a command. If it fails, that must be for the outage, and a full disk must be named.
func (o *outage) succeeds(p *process) bool {
	o.t.Helper()
	eventually(o.t, "a command has ended", p.hasEnded)
	switch {
	case p.cmd.ProcessState.Success():
		return true
	case !o.hasStruck():
		o.t.Fatalf("it failed before the outage: %v", p)
	case !o.cutsPower():
		p.exits(1, "no space left on device")
	}
	return false
}

func (o *outage) try(args ...string) bool {
	o.t.Helper()
	return o.succeeds(o.launch(o.owner, args...))
}

func (o *outage) answer(c fileCall) unix.Errno {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.struck && o.cutsPower() {
		return o.dead()
	}
	name, err := filepath.Rel(o.home, c.path)
	if o.disk == nil || o.mended || err != nil || !filepath.IsLocal(name) {
		o.spoke = o.spoke || c.kind == "write"
		return goAhead
	}
	info, err := os.Lstat(c.path)
	if exists := err == nil; exists == (c.kind == "create" || c.kind == "mkdir") && c.kind != "rename" {
		return goAhead // it will change nothing that has a name
	}
	if !o.struck {
		o.points, o.spoke = append(o.points, outagePoint{c.kind, name, o.spoke}), false
		if o.struck = len(o.points) == o.at; o.struck && o.cutsPower() {
			return o.dead()
		}
	}
	if o.struck && o.lacksRoom(c, info) {
		if f, err := os.OpenFile(c.path, os.O_WRONLY|os.O_APPEND, 0); c.size > 0 && err == nil { // a disk takes what it has room for
			must(f.Write(c.peek(c.data, c.size/2)))
			f.Close()
		}
		o.mended = o.kind == brieflyFull
		return unix.ENOSPC
	}
	switch c.kind {
	case "sync":
		if n := o.disk.inodeAt(c.path); n != nil {
			o.disk.sync(n)
		}
		return 0
	case "rename": // done here, so that no other thread's call comes between its halves
		errno, _ := errors.AsType[unix.Errno](o.disk.rename(c.from, c.path))
		return errno
	case "create", "mkdir", "remove":
		o.disk.look(o.disk.inodeAt(filepath.Dir(c.path)))
	}
	return goAhead
}

func (o *outage) dead() unix.Errno {
	for _, p := range o.running {
		p.signal(syscall.SIGKILL)
	}
	return unix.EIO
}

func (o *outage) lacksRoom(c fileCall, file os.FileInfo) bool {
	if o.kind != noBlocks {
		return c.kind != "remove" && c.kind != "truncate"
	}
	blocks := func(size int64) int64 { return (size + 4095) / 4096 }
	return c.kind == "mkdir" || c.kind == "write" && blocks(file.Size()+max(int64(c.size), 1)) > blocks(file.Size())
}

// matters reports whether an outage of a kind at this point differs from one at the next.
func (p outagePoint) matters(kind string) bool {
	switch kind {
	case powerCut:
		return p.kind == "sync" || p.afterSpeaking
	case tornCut:
		return true
	case noBlocks:
		return p.kind == "write" || p.kind == "mkdir"
	}
	return !slices.Contains([]string{"remove", "truncate", "end"}, p.kind)
}

// sweep plays a scene once to list its points, and then with an outage at each,
// or without -full-size at a few. Each play starts from the same home.
func sweep(t *testing.T, s scene, served bool, kinds ...string) {
	var current atomic.Pointer[outage]
	tr := newTrap(t, func(c fileCall) unix.Errno { return current.Load().answer(c) })
	first := newHome(t)
	play := s.setUp(first)
	pristine := mountDisk(first.home)
	pristine.unmount()
	run := func(name, kind string, at int) (points []outagePoint) {
		t.Run(name, func(t *testing.T) {
			pristine.remains(nil)
			o := &outage{owner: first.during(t), trap: tr, kind: kind, at: at, served: served}
			current.Store(o)
			defer func() {
				o.mu.Lock()
				defer o.mu.Unlock()
				if points = o.points; t.Failed() && len(points) > 0 {
					t.Logf("the outage came at the %s of %s, with -seed %d", points[len(points)-1].kind, points[len(points)-1].path, *faultSeed)
				}
			}()
			play(o)
		})
		return points
	}
	points := run("whole", kinds[0], 0) // a pattern for -run must let this one through
	if !slices.ContainsFunc(points, func(p outagePoint) bool { return p.kind == "sync" }) {
		t.Fatalf("the trap heard no sync: %v", points)
	}
	type chance struct {
		kind string
		at   int
	}
	var all []chance
	for _, kind := range kinds {
		for i, p := range points {
			if p.matters(kind) {
				all = append(all, chance{kind, i + 1})
			}
		}
	}
	sample, plays := rand.New(rand.NewPCG(*faultSeed, uint64(len(all)))).IntN(len(all)), 0
	for i, c := range all {
		p := points[c.at-1]
		once := func(fault string) bool { return strings.HasPrefix(c.kind+" "+p.kind+" "+p.path, fault) }
		if *fullSize && (i+sample)%*stride == 0 || i == sample || c.kind == powerCut && p.afterSpeaking || slices.ContainsFunc(s.faults, once) {
			run(fmt.Sprint(c.kind, "-", c.at), c.kind, c.at)
			plays++
		}
	}
	t.Logf("%d points, %d outages", len(points), plays)
}

func sweepAll(t *testing.T, serving bool, kinds ...string) {
	t.Parallel()
	for _, s := range scenes() {
		for _, served := range []bool{false, true} {
			if !served || serving && s.canBeServed {
				t.Run(s.name+map[bool]string{true: "-served"}[served], func(t *testing.T) {
					t.Parallel()
					sweep(t, s, served, kinds...)
				})
			}
		}
	}
}

func TestAPowerCutLosesNothingAcknowledgedAndRepeatsNothing(t *testing.T) {
	sweepAll(t, *fullSize, powerCut, tornCut)
}

func TestAFullDiskIsNamedLosesNothingAndPasses(t *testing.T) {
	sweepAll(t, true, diskFull, noBlocks, brieflyFull)
}

// during returns the same owner, whose failures and processes are a subtest's.
func (o *owner) during(t *testing.T) *owner {
	return &owner{t: t, home: o.home, memory: o.memory, keyFile: o.keyFile, env: slices.Clone(o.env), model: o.model}
}

func (p *process) told(phrase string) bool {
	return strings.Contains(p.stdout.String()+p.stderr.String(), phrase)
}

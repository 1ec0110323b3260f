package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// cost is what one step took, in the command and the server together.
type cost struct {
	wall, cpu time.Duration
	// read is in bytes, and includes what the benchmark itself heard. peak is resident bytes.
	read, peak int64
}

// procValue returns the number after a field's name in a file of /proc, or 0 once the process has gone.
func procValue(pid int, file, field string) (n int64) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	_, value, _ := strings.Cut(string(text), field+":")
	_, _ = fmt.Sscan(value, &n)
	return n
}

func peakOf(pid int) int64 { return procValue(pid, "status", "VmHWM") << 10 }

// used returns a process's totals, and nothing for 0. Its CPU clock is finer than the ticks in /proc.
func used(pid int) (c cost) {
	var clock unix.Timespec
	if pid != 0 && unix.ClockGettime(int32(^pid<<3|2), &clock) == nil { // as clock_getcpuclockid names it
		c.cpu, c.read = time.Duration(clock.Nano()), procValue(pid, "io", "rchar")
	}
	return c
}

// awaitRest returns once a server has finished what it does unasked, so that no step is charged with that.
func awaitRest(server int) {
	const pause = 5 * time.Millisecond
	for before := used(server); server != 0; {
		time.Sleep(pause)
		after := used(server)
		if after.cpu-before.cpu < pause/10 && !runnable(server) {
			return
		}
		before = after
	}
}

// runnable reports whether any thread of a process wants a core, or waits for the disk.
func runnable(pid int) bool {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", pid)) // the pattern is valid
	return slices.ContainsFunc(threads, func(name string) bool {
		stat, _ := os.ReadFile(name) // it may have ended
		return strings.Contains(string(stat), ") R ") || strings.Contains(string(stat), ") D ")
	})
}

// measure returns what work costs a server, if there is one.
func measure(server int, work func()) cost {
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", server), []byte("5"), 0) // starts its peak anew
	before, started := used(server), time.Now()
	work()
	wall, after := time.Since(started), used(server)
	return cost{wall: wall, cpu: after.cpu - before.cpu, read: after.read - before.read, peak: peakOf(server)}
}

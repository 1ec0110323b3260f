package main

import (
	"fmt"
	"os"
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

// measure returns what work costs a server, if there is one.
func measure(server int, work func()) cost {
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", server), []byte("5"), 0) // starts its peak anew
	before, started := used(server), time.Now()
	work()
	wall, after := time.Since(started), used(server)
	return cost{wall: wall, cpu: after.cpu - before.cpu, read: after.read - before.read, peak: peakOf(server)}
}

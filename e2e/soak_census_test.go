package e2e

import (
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"strings"
	"syscall"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/internal/cli"
)

// counted is the role in which the test program is the whole command, and also tells what it holds.
const counted = "counted"

// census is what a process holds.
type census struct {
	Goroutines, Files int
	// Heap is the bytes that are live. Private is the KiB that are resident and no file's, or 0 without /proc.
	Heap, Private int64
	// Where names the goroutines and files.
	Where string
}

func (c census) String() string {
	return fmt.Sprintf("%d goroutines, %d files, %d KiB of live heap, %d KiB private", c.Goroutines, c.Files, c.Heap>>10, c.Private)
}

// runCounted is satchel's main. At each SIGUSR1 it writes a census in its home.
func runCounted() int {
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, syscall.SIGUSR1)
	go func() {
		for range asked {
			// Before the collector, which closes a file that was dropped while open.
			files, _ := filepath.Glob("/dev/fd/*")
			runtime.GC()
			runtime.GC() // pools keep their contents through one
			var stats runtime.MemStats
			runtime.ReadMemStats(&stats)
			c := census{Goroutines: runtime.NumGoroutine(), Files: len(files), Heap: int64(stats.HeapAlloc)}
			status, _ := os.ReadFile("/proc/self/status")
			_, private, _ := strings.Cut(string(status), "RssAnon:")
			_, _ = fmt.Sscan(private, &c.Private)
			var where strings.Builder
			for _, file := range files {
				target, _ := os.Readlink(file)
				fmt.Fprintln(&where, file, target)
			}
			_ = pprof.Lookup("goroutine").WriteTo(&where, 1)
			c.Where = where.String()
			name := filepath.Join(os.Getenv("HOME"), "census")
			must(0, os.WriteFile(name+".next", must(json.Marshal(c)), 0o600))
			must(0, os.Rename(name+".next", name))
		}
	}()
	return cli.Main(os.Args[1:])
}

func (o *owner) censusOf(s *server) census {
	var text []byte
	os.RemoveAll(o.beside("census"))
	s.signal(syscall.SIGUSR1)
	eventually(o.t, "the server has counted", func() bool {
		text, _ = os.ReadFile(o.beside("census"))
		return text != nil
	})
	return decode[census](o.t, string(text))
}

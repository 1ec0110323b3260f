package search

import (
	"syscall"
	"time"
)

func changeTime(stat *syscall.Stat_t) time.Time { return time.Unix(stat.Ctimespec.Unix()) }

// watcher does not exist on macOS, where each search looks at every file:
// kqueue needs an open descriptor for each, and FSEvents needs cgo.
type watcher struct{}

func newWatcher() *watcher { return nil }

func (*watcher) close() {}

func (*watcher) add(string, string) bool { return false }

func (*watcher) forget(string) {}

func (*watcher) changes() (map[string]bool, bool) { return nil, false }

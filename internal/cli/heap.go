package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// headroom is how much garbage a small heap gathers between collections.
	headroom = 16 << 20
	// The runtime's first goal is 4 MiB at 100 percent, and grows with it.
	smallHeapPercent = 100 * headroom / (4 << 20)
)

// paceCollector lets a short command end before its first collection, and a
// server take many turns between two. A heap larger than headroom is paced as Go's default has it.
func paceCollector() {
	if os.Getenv("GOGC") == "" {
		setPace(smallHeapPercent)
	}
}

// setPace also has itself called after the next collection.
func setPace(percent int) {
	debug.SetGCPercent(percent)
	afterCollection(percent)
}

func afterCollection(percent int) {
	runtime.AddCleanup(new(*byte), func(percent int) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		if next := percentFor(live[0].Value.Uint64()); next != percent {
			setPace(next)
		} else {
			afterCollection(percent)
		}
	}, percent)
}

func percentFor(live uint64) int {
	return int(max(100, min(smallHeapPercent, 100*headroom/max(live, 1))))
}

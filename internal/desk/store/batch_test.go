package store

import (
	"runtime"
	"testing"
)

func TestABatchThatHasWaitedOutItsPatienceFailsUnwritten(t *testing.T) {
	var b batch[int]
	written, failed := 0, make(chan error)
	write := func(rows []int) error {
		written += len(rows)
		return nil
	}
	b.writing.Lock() // as a write to a silent database does
	go func() { failed <- b.add(1, write) }()
	for waits := false; !waits; runtime.Gosched() {
		b.mu.Lock()
		if waits = b.filling != nil; waits {
			b.filling.began = b.filling.began.Add(-patience)
		}
		b.mu.Unlock()
	}
	b.writing.Unlock()
	equal(t, "it failed", <-failed != nil, true)
	equal(t, "the next", b.add(2, write), nil)
	equal(t, "rows written", written, 1)
}

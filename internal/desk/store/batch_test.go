package store

import (
	"errors"
	"runtime"
	"testing"
)

func TestABatchThatHasWaitedOutItsPatienceFailsUnwritten(t *testing.T) {
	var b batch[int]
	written, failed, answer := 0, make(chan error), errors.New("the database's answer")
	write := func(rows []int) error {
		written += len(rows)
		return answer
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
	equal(t, "the next", errors.Is(b.add(2, write), answer), true)
	equal(t, "rows written", written, 1)
}

package store

import (
	"errors"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"
)

// maxBatch bounds the callers that share a statement, and so how many statements are prepared.
const maxBatch = 16

// batch lets the writes that come while one is under way share the next statement and
// its commit. Nothing waits for company, and nobody is answered before the commit.
type batch[T any] struct {
	mu      sync.Mutex
	filling *group[T]
	writing sync.Mutex
}

type group[T any] struct {
	rows  []T
	began time.Time
	done  chan struct{}
	err   error
}

// add returns once some caller's write has taken the row, with the error that it gave.
func (b *batch[T]) add(row T, write func([]T) error) error {
	b.mu.Lock()
	leads := b.filling == nil || len(b.filling.rows) == maxBatch
	if leads {
		b.filling = &group[T]{began: time.Now(), done: make(chan struct{})}
	}
	g := b.filling
	g.rows = append(g.rows, row)
	b.mu.Unlock()
	if !leads {
		<-g.done
		return g.err
	}
	runtime.Gosched() // so that requests which are ready to run can join
	b.writing.Lock()
	defer b.writing.Unlock()
	b.mu.Lock()
	if b.filling == g {
		b.filling = nil
	}
	b.mu.Unlock()
	defer close(g.done)
	g.err = errors.New("the write was not made in time") // which the others also hear if it panics
	// Behind a silent database, each batch in the line would otherwise take a patience of its own.
	if time.Since(g.began) < patience {
		g.err = write(g.rows)
	}
	return g.err
}

// placeholders returns the rows of a VALUES clause for a number of arguments.
func placeholders(arguments, columns int) string {
	var b strings.Builder
	for i := range arguments {
		if i > 0 && i%columns == 0 {
			b.WriteString("), (")
		} else if i > 0 {
			b.WriteString(", ")
		}
		b.WriteString("$" + strconv.Itoa(i+1))
	}
	return "(" + b.String() + ")"
}

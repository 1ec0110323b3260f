// Package inbox holds what waits for the owner: approvals, sign-ins and
// notices. Any channel can show them, whichever one the work began in.
package inbox

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

// Inbox is the inbox of one Memory.
type Inbox struct {
	memory *memory.Memory
	audit  *auth.Audit

	changes changes
	// noting is held while notices are written, filed or read.
	noting sync.Mutex

	mu      sync.Mutex
	waiters map[string]chan event.ApprovalResult
	// displays and questions are not saved: each belongs to work that ends with the process.
	displays  map[string]event.Display
	questions map[string]question
}

// Open reads nothing yet.
func Open(m *memory.Memory, audit *auth.Audit) *Inbox {
	return &Inbox{memory: m, audit: audit, waiters: map[string]chan event.ApprovalResult{}, displays: map[string]event.Display{}, questions: map[string]question{}}
}

// Show keeps a display in the inbox until the returned function is called.
func (in *Inbox) Show(d event.Display) (hide func()) {
	key := id.New("dsp")
	in.mu.Lock()
	defer in.mu.Unlock()
	in.displays[key] = d
	in.Touch()
	return func() {
		in.mu.Lock()
		defer in.mu.Unlock()
		delete(in.displays, key)
		in.Touch()
	}
}

// Displays returns those being shown, oldest first.
func (in *Inbox) Displays() []event.Display {
	in.mu.Lock()
	defer in.mu.Unlock()
	var displays []event.Display
	for _, key := range slices.Sorted(maps.Keys(in.displays)) {
		displays = append(displays, in.displays[key])
	}
	return displays
}

// readAll returns the records in a directory that can be read, and an error for the others.
func readAll[T any](m *memory.Memory, dir string) ([]T, error) {
	names, err := m.Names(dir)
	var records []T
	for _, name := range names {
		if !strings.HasSuffix(name, ".json") {
			continue
		}
		var record T
		if e := m.ReadJSON(dir+"/"+name, &record); e == nil {
			records = append(records, record)
		} else if !problem.Is(e, problem.NotFound) {
			err = errors.Join(err, e)
		}
	}
	return records, err
}

// Package inbox holds what waits for the owner: approvals, sign-ins and
// notices. Any channel can show them, whichever one the work began in.
package inbox

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

const noticeDir = "protected/notices"

// Inbox is the inbox of one Memory.
type Inbox struct {
	memory *memory.Memory
	audit  *auth.Audit

	changes changes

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

// Notice is something that the owner should know, and need not answer.
type Notice struct {
	ID        string    `json:"id"`
	CreatedAt time.Time `json:"created_at"`
	Text      string    `json:"text"`
	// Outcome and CorrelationID are set if it tells how a call ended.
	Outcome       string `json:"outcome,omitzero"`
	CorrelationID string `json:"correlation_id,omitzero"`
	// TaskID is set if it tells of a task.
	TaskID string `json:"task_id,omitzero"`
	// About is the approval, question or receipt that the task waits for.
	About string `json:"about,omitzero"`
}

// Notify is Keep for a notice that is only text.
func (in *Inbox) Notify(text string) error { return in.Keep(Notice{Text: text}) }

// Keep keeps a notice until the owner dismisses it. It fills in the time, and the ID if there is none.
func (in *Inbox) Keep(n Notice) error {
	n.ID, n.CreatedAt = cmp.Or(n.ID, id.New("ntc")), time.Now().UTC()
	defer in.Touch()
	return in.memory.WriteJSON(noticeDir+"/"+n.ID+".json", n)
}

// Notices returns them oldest first, and with them any that are damaged as an error.
func (in *Inbox) Notices() ([]Notice, error) { return readAll[Notice](in.memory, noticeDir) }

// Dismiss removes a notice.
func (in *Inbox) Dismiss(noticeID string) error {
	name := noticeDir + "/" + noticeID + ".json"
	if _, err := in.memory.Stat(name); err != nil || !id.Valid("ntc", noticeID) {
		return problem.New(problem.NotFound, "there is no notice %q; `satchel inbox` lists them", noticeID)
	}
	defer in.Touch()
	return in.memory.Remove(name)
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

package auth

import (
	"bytes"
	"cmp"
	"hash"
	"strings"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/memory"
)

const auditDir = "protected/audit"

// The results of an audit record.
const (
	Allowed   = "allowed"
	Denied    = "denied"
	Completed = "completed"
	Failed    = "failed"
	Cancelled = "cancelled"
)

// Record is a line of the audit log. It says who did what, and never holds
// arguments, results or anything else that is private.
type Record struct {
	ID            string    `json:"id"`
	OccurredAt    time.Time `json:"occurred_at"`
	Event         string    `json:"event"`
	ActorID       string    `json:"actor_id"`
	Action        string    `json:"action"`
	Result        string    `json:"result"`
	CorrelationID string    `json:"correlation_id"`
	Resource      string    `json:"resource,omitzero"`
	Reason        string    `json:"reason,omitzero"`
	Details       Details   `json:"details,omitzero"`
}

// Details links a record to others.
type Details struct {
	ApprovalID string `json:"approval_id,omitzero"`
	ReceiptID  string `json:"receipt_id,omitzero"`
	// Flow is the passage of data, from a source to a destination, that was decided.
	Flow string `json:"flow,omitzero"`
	// Amount is the money at stake, such as "12.50 USD".
	Amount string `json:"amount,omitzero"`
	// Rule is the ID of the rule that decided.
	Rule string `json:"rule,omitzero"`

	// Seq, Prev and MAC are the record's place in the chain, and Write fills
	// them in. They stay last: MAC covers the bytes of the line before it.
	Seq  int64  `json:"seq,omitzero"`
	Prev string `json:"prev,omitzero"`
	MAC  string `json:"mac,omitzero"`
}

// Audit is the audit log: one file for each day, in UTC. Its records form one
// chain through all the days; docs/audit.md specifies it.
type Audit struct {
	memory *memory.Memory
	// keys have signed the log in turn, and the last signs it now.
	keys [][]byte
	// Clock, unless nil, replaces time.Now, as it does in tests and to write a past for the benchmark.
	Clock func() time.Time

	mu   sync.Mutex
	day  string
	log  *memory.Log
	last link // what the next record follows, while log is open
	head head
	// failed says that the last log may hold what is not synced, and that no other could be opened.
	failed bool
	// owed are records of what has happened that could not be written.
	owed []Record
	// line and mac are used anew for each record.
	line bytes.Buffer
	mac  hash.Hash
}

// maxOwed bounds them. No call is allowed while the log fails, so only refusals could add more.
const maxOwed = 1000

// Chain gives the log its keys, oldest first, and a directory outside the
// Memory for its head. Call it before any other method. It reads nothing yet.
func (a *Audit) Chain(keys [][]byte, stateDir string) {
	a.keys, a.mac, a.head = keys, nil, headOf(a.memory, stateDir)
}

// Write adds a record, and fills in its ID and time. Call Sync before telling
// anyone that the work is done; records of concurrent work then share a flush.
func (a *Audit) Write(r Record) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	r.Resource = a.concealed(r)
	r.ID, r.OccurredAt = id.New("aud"), time.Now().UTC()
	if a.Clock != nil {
		r.OccurredAt = a.Clock()
	}
	r.CorrelationID = cmp.Or(r.CorrelationID, r.ID)
	if day := r.OccurredAt.Format(time.DateOnly); a.log == nil || a.day < day || a.log.Err() != nil {
		if err := a.open(day); err != nil {
			return err
		}
	}
	line, next, err := a.sign(r, a.last)
	if err != nil {
		return err
	}
	if err := a.log.WriteLines(append(line, '\n')); err != nil {
		return err
	}
	a.last = next
	return nil
}

func (a *Audit) open(today string) error {
	// A log that has failed has said so already, and resume syncs what it holds.
	failed := a.hasFailed()
	a.failed = a.failed || a.log != nil // until another is open
	if err := a.close(); err != nil && !failed {
		return err
	}
	last, day, err := a.resume(today)
	if err != nil {
		return err
	}
	// If the clock was set back, an earlier day's file would put the chain out of order.
	day = max(day, today)
	log, err := a.memory.OpenLog(dayFile(day))
	if err != nil {
		return err
	}
	a.day, a.log, a.last, a.failed = day, log, last, false
	return nil
}

func (a *Audit) hasFailed() bool { return a.failed || a.log != nil && a.log.Err() != nil }

func dayFile(day string) string { return auditDir + "/" + day + ".jsonl" }

// Report is Write for what has already happened. If it fails, Sync tries again, and fails until it is written.
func (a *Audit) Report(r Record) error {
	err := a.Write(r)
	if err != nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		if len(a.owed) < maxOwed {
			a.owed = append(a.owed, r)
		}
	}
	return err
}

// Sync returns once every record so far is on the disk.
func (a *Audit) Sync() (err error) {
	a.mu.Lock()
	owed := a.owed
	a.owed = nil
	a.mu.Unlock()
	for _, r := range owed {
		err = cmp.Or(a.Report(r), err)
	}
	if err != nil {
		return err
	}
	a.mu.Lock()
	if a.hasFailed() { // as on a full disk, which may have room again
		err = a.open(a.day)
	}
	log, last := a.log, a.last
	a.mu.Unlock()
	if log == nil {
		return err
	}
	if err := log.Sync(); err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.log == log {
		a.head.advance(last)
	}
	return nil
}

// Append is Write and then Sync.
func (a *Audit) Append(r Record) error {
	if err := a.Write(r); err != nil {
		return err
	}
	return a.Sync()
}

// Close syncs the log and closes its file.
func (a *Audit) Close() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.close()
}

func (a *Audit) close() error {
	log := a.log
	if a.log = nil; log == nil {
		return nil
	}
	defer a.head.close()
	if err := log.Close(); err != nil {
		return err
	}
	a.head.advance(a.last)
	return nil
}

// Days lists the days that have records, oldest first.
func (a *Audit) Days() ([]string, error) {
	names, err := a.memory.Names(auditDir)
	var days []string
	for _, name := range names {
		if day, ok := strings.CutSuffix(name, ".jsonl"); ok {
			days = append(days, day)
		}
	}
	return days, err
}

// Read returns the records of one of Days.
func (a *Audit) Read(day string) ([]Record, []memory.Damage, error) {
	return memory.ReadLog[Record](a.memory, dayFile(day))
}

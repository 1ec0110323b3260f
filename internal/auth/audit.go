package auth

import (
	"cmp"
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
}

// Audit is the audit log: one file for each day, in UTC.
type Audit struct {
	memory *memory.Memory

	mu  sync.Mutex
	day string
	log *memory.Log
}

// Write adds a record, and fills in its ID and time. Call Sync before telling
// anyone that the work is done; records of concurrent work then share a flush.
func (a *Audit) Write(r Record) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	r.ID, r.OccurredAt = id.New("aud"), time.Now().UTC()
	r.CorrelationID = cmp.Or(r.CorrelationID, r.ID)
	if day := r.OccurredAt.Format(time.DateOnly); a.log == nil || a.day != day || a.log.Err() != nil {
		if err := a.close(); err != nil {
			return err
		}
		log, err := a.memory.OpenLog(auditDir + "/" + day + ".jsonl")
		if err != nil {
			return err
		}
		a.day, a.log = day, log
	}
	return a.log.Write(&r)
}

// Sync returns once every record so far is on the disk.
func (a *Audit) Sync() error {
	a.mu.Lock()
	log := a.log
	a.mu.Unlock()
	if log == nil {
		return nil
	}
	return log.Sync()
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
	return log.Close()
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
	return memory.ReadLog[Record](a.memory, auditDir+"/"+day+".jsonl")
}

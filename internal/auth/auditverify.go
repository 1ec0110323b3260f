package auth

import (
	"context"
	"crypto/sha256"
	"fmt"
	"hash"
	"time"
)

const (
	// maxListed is how many changes a Verdict describes. It counts them all.
	maxListed     = 100
	acceptedEvent = "audit.accepted"
)

// Verdict is what Verify found.
type Verdict struct {
	// Intact says that nothing has changed, apart from what the owner accepted.
	Intact  bool `json:"intact"`
	Records int  `json:"records"`
	// Changes describes the first of ChangeCount changes.
	Changes     []string `json:"changes"`
	ChangeCount int      `json:"change_count"`
	// Accepted counts the changes that the owner has accepted.
	Accepted int `json:"accepted"`
	// Unchecked says what cannot be known from here.
	Unchecked []string `json:"unchecked"`
}

// verifier walks the chain from its start.
type verifier struct {
	Verdict
	audit *Audit
	head  head

	last link
	key  int
	// day is the file that the last record belongs in, and misnamed the last file found not to be it.
	day, misnamed string
	// strange counts the lines since last that satchel did not write.
	strange int64
	// changes is a digest of every change so far, which is what the owner accepts.
	changes hash.Hash
}

// Verify reads the whole log, and reports each change made outside satchel.
// Others may write meanwhile.
func (a *Audit) Verify(ctx context.Context) (Verdict, error) {
	v, err := a.verify(ctx)
	return v.Verdict, err
}

func (a *Audit) verify(ctx context.Context) (*verifier, error) {
	// The head is read first, so that the log can only be longer than it says.
	a.mu.Lock()
	v := &verifier{audit: a, head: head{path: a.head.path}, changes: sha256.New()}
	v.head.read()
	if v.head.seq > 0 && a.head.seq > v.head.seq { // the file was set back, or cannot be written
		v.head.link = a.head.link
	}
	a.mu.Unlock()

	days, err := a.Days()
	if err != nil {
		return v, err
	}
	for _, day := range days {
		if err := context.Cause(ctx); err != nil {
			return v, err
		}
		if err := a.forward(day, func(line []byte, number int) { v.check(line, day, number) }); err != nil {
			return v, err
		}
	}
	v.checkEnd()
	v.Intact = v.ChangeCount == 0
	return v, nil
}

func (v *verifier) check(line []byte, day string, number int) {
	found := func(format string, args ...any) {
		v.changes.Write(line)
		v.found(fmt.Sprintf("%s, line %d: ", dayFile(day), number) + fmt.Sprintf(format, args...))
	}
	// A key that was rotated away may be in other hands, so it signs nothing after its successor.
	s, ok := v.audit.authentic(line, v.key)
	if !ok {
		v.strange++
		found("this record was edited, or satchel did not write it")
		return
	}
	v.Records++
	now := s.link()
	switch missing := now.seq - v.last.seq - 1; {
	case missing < 0:
		found("record %d is repeated or out of order", now.seq)
		return
	case missing > v.strange:
		found("%s should come before this one", recordsFrom(v.last.seq+1, now.seq-1))
	case missing == 0 && s.Details.Prev != v.last.mac, now.seq == v.head.seq && now != v.head.link:
		found("the log was replaced by that of another copy of this Memory")
	}
	if v.day = max(v.day, s.OccurredAt.Format(time.DateOnly)); v.day != day && v.misnamed != day {
		v.misnamed = day
		found("this record belongs in %s", dayFile(v.day))
	}
	v.last, v.key, v.strange = now, s.key, 0
	if s.Event == acceptedEvent && s.Resource == v.digest() {
		v.Accepted, v.ChangeCount, v.Changes = v.Accepted+v.ChangeCount, 0, nil
	}
}

func (v *verifier) checkEnd() {
	switch {
	case v.head.seq > v.last.seq+v.strange:
		v.found("the end of the log was cut off: it lacks " + recordsFrom(v.last.seq+1, v.head.seq))
	case v.Records == 0 && v.strange == 0:
		v.found(auditDir + " is empty, and every Memory has records from its start")
	case v.head.seq == 0:
		v.Unchecked = append(v.Unchecked, "whether the end was cut off: this machine has no note of where the log of this copy ends, and starts one with the next record")
	case v.last.seq > v.head.seq:
		v.Unchecked = append(v.Unchecked, fmt.Sprintf("whether anything after record %d was cut off: this machine's note of the end stops at record %d, as it does after a crash or during work", v.last.seq, v.head.seq))
	}
	if v.head.since > 0 {
		v.Unchecked = append(v.Unchecked, fmt.Sprintf("whether anything after record %d was cut off before this machine began to note where the log ends", v.head.since))
	}
}

func (v *verifier) found(change string) {
	fmt.Fprintln(v.changes, change)
	if v.ChangeCount++; len(v.Changes) < maxListed {
		v.Changes = append(v.Changes, change)
	}
}

func (v *verifier) digest() string { return fmt.Sprintf("audit:%x", v.changes.Sum(nil)[:16]) }

func recordsFrom(first, last int64) string {
	if first == last {
		return fmt.Sprintf("record %d", first)
	}
	return fmt.Sprintf("records %d to %d", first, last)
}

// Accept records that the owner knows of the changes so far, such as after
// going back to a backup, and returns them. Verify then reports only others,
// where an alarm that never ends would hide them.
func (a *Audit) Accept(ctx context.Context, by string) (Verdict, error) {
	// An editor may have replaced the file that is open.
	if err := a.Close(); err != nil {
		return Verdict{}, err
	}
	// A cut-off end becomes a gap once a record follows it, and it is the gap that stays.
	record := Record{Event: "audit.verified", ActorID: by, Action: "read", Resource: "system:audit", Result: Completed}
	if err := a.Append(record); err != nil {
		return Verdict{}, err
	}
	v, err := a.verify(ctx)
	if err != nil || v.Intact {
		return v.Verdict, err
	}
	record.Event, record.Action, record.Resource = acceptedEvent, "configure", v.digest()
	return v.Verdict, a.Append(record)
}

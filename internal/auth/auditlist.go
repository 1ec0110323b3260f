package auth

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/internal/problem"
)

// maxSearched is how many lines one listing looks at.
const maxSearched = 50_000

// AuditQuery picks records. A field that is empty picks all.
type AuditQuery struct {
	ActorIDs              []string
	Result, CorrelationID string
	// Event and Resource match their start. Resource also matches a whole path by its digest.
	Event, Resource string
	// Since is the first moment that counts, and Until the first that does not.
	Since, Until time.Time
	// Before is the Next of an earlier page.
	Before string
	Limit  int
}

// AuditPage is some of the records that a query picks, newest first.
type AuditPage struct {
	Items []Record `json:"items"`
	// Next is where to go on, if older records may match.
	Next     string   `json:"next,omitzero"`
	Warnings []string `json:"warnings,omitempty"`
}

func (q AuditQuery) picks(r *Record, digests []string) bool {
	named := strings.HasPrefix(r.Resource, q.Resource) || slices.ContainsFunc(digests, func(d string) bool { return strings.HasSuffix(r.Resource, d) })
	is := func(want, got string) bool { return want == "" || want == got }
	return (q.ActorIDs == nil || slices.Contains(q.ActorIDs, r.ActorID)) && is(q.Result, r.Result) && is(q.CorrelationID, r.CorrelationID) &&
		strings.HasPrefix(r.Event, q.Event) && named &&
		!r.OccurredAt.Before(q.Since) && (q.Until.IsZero() || r.OccurredAt.Before(q.Until))
}

// position reads Before: a day, and an offset in its file.
func (q AuditQuery) position() (day string, offset int64, err error) {
	if q.Before == "" {
		return "", fileEnd, nil
	}
	day, digits, _ := strings.Cut(q.Before, "/")
	if offset, err = strconv.ParseInt(digits, 10, 64); err != nil || offset < 0 || day == "" {
		return "", 0, problem.New(problem.Invalid, "%q is not a place in the audit log; give the one that the last listing named", q.Before)
	}
	return day, offset, nil
}

// List reads back from the end of the log, so its cost does not grow with the
// log. It shows records as they are; Verify says whether they are true.
func (a *Audit) List(q AuditQuery) (page AuditPage, err error) {
	fromDay, fromOffset, err := q.position()
	if err != nil {
		return page, err
	}
	days, err := a.Days()
	if err != nil {
		return page, err
	}
	searched, reached, digests := 0, "", a.digestsOf(q.Resource)
	for _, day := range slices.Backward(days) {
		if page.Next != "" || day < q.Since.UTC().Format(time.DateOnly) {
			break
		}
		if fromDay != "" && day > fromDay || !q.Until.IsZero() && day > q.Until.UTC().Format(time.DateOnly) {
			continue
		}
		before, damaged := int64(fileEnd), false
		if day == fromDay {
			before = fromOffset
		}
		err := a.backward(day, before, func(line []byte, offset int64) bool {
			if len(page.Items) == q.Limit || searched == maxSearched {
				page.Next = reached
				return false
			}
			var r Record
			if reached, searched = day+"/"+strconv.FormatInt(offset, 10), searched+1; json.Unmarshal(line, &r) != nil {
				damaged = true
			} else if q.picks(&r, digests) {
				page.Items = append(page.Items, r)
			}
			return true
		})
		if err != nil {
			return page, err
		}
		if damaged {
			page.Warnings = append(page.Warnings, dayFile(day)+" has a line that cannot be read; `satchel audit verify` says which")
		}
	}
	if page.Next != "" && len(page.Items) < q.Limit {
		page.Warnings = append(page.Warnings, fmt.Sprintf("only %d records were searched, and older ones may match", maxSearched))
	}
	return page, nil
}

package schedule

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/workflow"
)

// A schedule's times only go forward, and the next is the same whether it is found in one pass or after a restart.
func FuzzSchedules(f *testing.F) {
	for _, when := range []string{
		"30 2 * * 0", "*/20 0 9 L,15W * MON#2", "@monthly", "2027-03-28 02:30", "folder:files/a",
		`FREQ=MINUTELY;INTERVAL=90;BYHOUR=2,3;COUNT=9`, `DTSTART:20200131T090000 RRULE:FREQ=MONTHLY;BYDAY=-1FR,MO;BYSETPOS=1;UNTIL=20300101`, `FREQ=YEARLY;BYWEEKNO=13;BYYEARDAY=87;WKST=SU`,
	} {
		f.Add(when, uint32(0))
	}
	f.Fuzz(func(t *testing.T, when string, minutes uint32) {
		for _, field := range []string{"cron", "rrule", "at", "event"} {
			goesForward(t, field+": "+strconv.Quote(when)+"\ntz: Europe/Berlin\nremind: x\n", minutes)
		}
	})
}

func goesForward(t *testing.T, text string, minutes uint32) {
	made := at("2027-03-27T23:10:00Z")
	s, err := ParseFile(workflow.File{Path: "s.yaml", Text: text})
	if err != nil {
		if !strings.HasPrefix(err.Error(), "s.yaml") {
			t.Fatalf("the refusal is %v", err)
		}
		return
	}
	s = s.complete(made)
	if _, err := s.check(made); err != nil || s.Event != "" {
		return
	}
	last := made.Add(time.Duration(minutes%5_000_000) * time.Minute)
	for _, next := range occurrences(t, s, made, last, 3) {
		if !next.After(last) {
			t.Fatalf("after %v comes %v", last, next)
		}
		last = next
	}
}

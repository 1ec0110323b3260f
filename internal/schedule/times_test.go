package schedule

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/teambition/rrule-go"

	"github.com/satchel/satchel/internal/workflow"
)

func at(text string) time.Time {
	parsed, err := time.Parse(time.RFC3339, text)
	if err != nil {
		panic(err)
	}
	return parsed
}

// occurrences takes each of n from the one before it, as the scheduler does, and wants the same as from one pass.
func occurrences(t *testing.T, s Spec, made, from time.Time, n int) (found []time.Time) {
	t.Helper()
	s.Remind = "x"
	all, err := s.check(made)
	if err != nil {
		t.Fatal(err)
	}
	for next := range all.after(from) {
		if again := all.next(from); !again.Equal(next) {
			t.Fatalf("%s: after %v comes %v in one pass, and %v by itself", s.when(), from, next, again)
		}
		if from, found = next, append(found, next); len(found) == n {
			break
		}
	}
	return found
}

func upTo(n int) string {
	if n == 1 {
		return "0"
	}
	return fmt.Sprintf("%s,%d", upTo(n-1), n-1)
}

func TestTimes(t *testing.T) {
	const berlin, howe = "Europe/Berlin", "Australia/Lord_Howe"
	for _, c := range []struct {
		what       string
		spec       Spec
		from, want string
	}{
		{"a time that is skipped", Spec{Cron: "30 2 * * *", Zone: berlin}, "2027-03-27T00:00:00Z", "03-27 02:30+01, 03-28 03:30+02, 03-29 02:30+02"},
		{"the same as a rule", Spec{RRule: "FREQ=DAILY;BYHOUR=2;BYMINUTE=30", Zone: berlin}, "2027-03-27T00:00:00Z", "03-27 02:30+01, 03-28 03:30+02, 03-29 02:30+02"},
		{"a time that comes twice", Spec{Cron: "30 2 * * *", Zone: berlin}, "2026-10-24T00:00:00Z", "10-24 02:30+02, 10-25 02:30+02, 10-26 02:30+01"},
		{"from within the second", Spec{Cron: "30 2 * * *", Zone: berlin}, "2026-10-25T02:10:00+01:00", "10-26 02:30+01"},
		{"moved onto another", Spec{Cron: "30 * * * *", Zone: berlin}, "2027-03-28T00:00:00Z", "03-28 01:30+01, 03-28 03:30+02, 03-28 04:30+02"},
		{"moved past another", Spec{RRule: "FREQ=MINUTELY;INTERVAL=50", Zone: berlin}, "2027-03-28T00:00:00Z", "03-28 01:40+01, 03-28 03:20+02, 03-28 03:30+02, 03-28 04:10+02"},
		{"a gap of half an hour", Spec{Cron: "15 2 * * *", Zone: howe}, "2026-10-03T00:00:00Z", "10-04 02:45+11, 10-05 02:15+11"},
		{"a midnight that is skipped", Spec{Cron: "@daily", Zone: "America/Santiago"}, "2026-09-05T12:00:00Z", "09-06 01:00-03, 09-07 00:00-03"},
		{"a reminder in the gap", Spec{At: "2027-03-28 02:30", Zone: berlin}, "2027-01-01T00:00:00Z", "03-28 03:30+02, end"},
		{"either day", Spec{Cron: "0 0 13 * 5", Zone: "UTC"}, "2027-01-09T00:00:00Z", "01-13 00:00+00, 01-15 00:00+00"},
		{"Sunday as 7", Spec{Cron: "0 0 * * 7", Zone: "UTC"}, "2027-01-01T00:00:00Z", "01-03 00:00+00"},
		{"a leap day", Spec{Cron: "0 0 29 2 *", Zone: "UTC"}, "2096-03-01T00:00:00Z", "02-29 00:00+00"},
		{"COUNT from when it was made", Spec{RRule: "FREQ=DAILY;BYHOUR=9;COUNT=2", Zone: "UTC"}, "2027-01-02T11:00:00Z", "01-03 09:00+00, 01-04 09:00+00, end"},
		{"a last day", Spec{RRule: "rrule:freq=daily;byhour=9;until=20270104;", Zone: berlin}, "2027-01-03T00:00:00Z", "01-03 09:00+01, 01-04 09:00+01, end"},
		{"before it was made", Spec{RRule: "FREQ=WEEKLY;INTERVAL=2", Zone: "UTC"}, "2026-12-01T00:00:00Z", "12-05 00:00+00, 12-19 00:00+00, 01-02 00:00+00"},
		{"a second that seldom comes", Spec{RRule: "FREQ=SECONDLY;INTERVAL=7;BYMONTH=2;BYMONTHDAY=29;BYHOUR=9;BYMINUTE=0;BYSECOND=0", Zone: "UTC"}, "2027-01-02T11:00:00Z", "02-29 09:00+00"},
		{"every second of a year", Spec{RRule: "FREQ=YEARLY;BYDAY=MO,TU,WE,TH,FR,SA,SU;BYHOUR=" + upTo(24) + ";BYMINUTE=" + upTo(60) + ";BYSECOND=" + upTo(60), Zone: "UTC"},
			"2027-12-31T23:59:58Z", "12-31 23:59+00, 01-01 00:00+00"},
		// These two are examples of RFC 5545, 3.8.5.3.
		{"every Friday the 13th", Spec{RRule: "DTSTART;TZID=America/New_York:19970902T090000\nRRULE:FREQ=MONTHLY;BYDAY=FR;BYMONTHDAY=13", Zone: "America/New_York"},
			"1997-01-01T00:00:00Z", "02-13 09:00-05, 03-13 09:00-05, 11-13 09:00-05, 08-13 09:00-04"},
		{"a week that starts on Sunday", Spec{RRule: "DTSTART:19970805T090000 RRULE:FREQ=WEEKLY;INTERVAL=2;COUNT=4;BYDAY=TU,SU;WKST=SU", Zone: "America/New_York"},
			"1997-01-01T00:00:00Z", "08-05 09:00-04, 08-17 09:00-04, 08-19 09:00-04, 08-31 09:00-04, end"},
	} {
		var got []string
		n := strings.Count(c.want, ",") + 1
		for _, next := range occurrences(t, c.spec, at("2027-01-02T11:00:00Z"), at(c.from), n) {
			got = append(got, next.Format("01-02 15:04-07"))
		}
		if len(got) < n {
			got = append(got, "end")
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s: got %s, want %s", c.what, strings.Join(got, ", "), c.want)
		}
	}
}

func TestStartingARuleLateChangesNoOccurrence(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for range 300 {
		start := at("2024-01-01T00:00:00Z").Add(time.Duration(random.IntN(800*24*60)) * time.Minute)
		text := fmt.Sprintf("DTSTART:%s\nRRULE:INTERVAL=%d;FREQ=%s", start.Format("20060102T150405Z"), []int{1, 2, 3, 5, 7, 11}[random.IntN(6)], pick(
			"YEARLY", "YEARLY;BYWEEKNO=1,20;BYDAY=MO", "YEARLY;BYMONTH=3,11;BYDAY=-1SU", "MONTHLY", "MONTHLY;BYMONTHDAY=-1,30", "MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1",
			"WEEKLY", "WEEKLY;BYDAY=SU,WE;WKST=SU", "WEEKLY;BYDAY=MO,FR;BYSETPOS=1", "DAILY", "DAILY;BYHOUR=0,23", "HOURLY;BYDAY=SA", "MINUTELY;BYHOUR=7",
			"SECONDLY;BYMINUTE=0,59;BYSECOND=30,0,7", "SECONDLY", "HOURLY", "HOURLY;BYMINUTE=40,10;BYMONTH=6", "MINUTELY;BYDAY=TU;BYHOUR=23;BYSECOND=5,50", "MONTHLY;BYHOUR=3,22;BYSECOND=1,2"))
		plain, err := rrule.StrToRRule(text)
		if err != nil {
			t.Fatal(err)
		}
		var want []time.Time
		for next := plain.Iterator(); len(want) < 25; {
			one, _ := next()
			want = append(want, one)
		}
		if got := occurrences(t, Spec{RRule: text, Zone: "UTC"}, start, start.Add(-time.Hour), 25); !slices.EqualFunc(got, want, time.Time.Equal) {
			t.Fatalf("%s: got %v, want %v", text, got, want)
		}
	}
}

func TestAWrongFileNamesItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"remind: x\ncron: 61 * * * *":                                                                                "line 2: cron",
		"remind: x\ncron: '@every 1h'":                                                                               "FREQ=MINUTELY",
		"remind: x\nrrule: FREQ=DAILY;COUNT=0":                                                                       "COUNT",
		"remind: x\nrrule: DTSTART:20270101T000000 FREQ=HOURLY;INTERVAL=2;BYHOUR=3":                                  "never comes",
		"remind: x\nrrule: FREQ=SECONDLY;BYMONTH=2;BYMONTHDAY=30;BYHOUR=1":                                           "never comes",
		"remind: x\nrrule: FREQ=MONTHLY;BYDAY=-15MO":                                                                 "BYMONTHDAY",
		"remind: x\nrrule: FREQ=YEARLY;BYEASTER=400":                                                                 "BYEASTER",
		"remind: x\nrrule: DTSTART:20270104T000001 FREQ=SECONDLY;INTERVAL=7;BYDAY=MO;BYHOUR=0;BYMINUTE=0;BYSECOND=0": "never comes",
		"remind: x\nrrule: FREQ=MINUTELY;BYSETPOS=2":                                                                 "BYSETPOS",
		"remind: x\ntz: UTC\nrrule: DTSTART;TZID=Asia/Tokyo:20270101T090000 FREQ=DAILY":                              "Asia/Tokyo",
		"remind: x\nat: 01/02/2027":                                                                                  "line 2: at",
		"remind: x\ncron: '@daily'\ntimezone: UTC":                                                                   `line 3: "timezone" is not known`,
		"remind: x\ncron: '@daily'\noverlap: maybe":                                                                  "line 3",
		"remind: x\nevent: folder:/etc":                                                                              "line 2: event",
		"remind: x\nask: y\ncron: '@daily'":                                                                          "exactly one of ask",
	} {
		if _, err := ParseFile(workflow.File{Path: "s.yaml", Text: text}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

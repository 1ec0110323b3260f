package schedule

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/teambition/rrule-go"
)

const (
	// maxCount is the greatest COUNT or INTERVAL of an RRULE.
	maxCount = 10_000
	// maxPositions bounds BYSETPOS. For a rule that never occurs, the library tries each on every day of some centuries.
	maxPositions = 24
)

// parseRRule reads a rule. Without a DTSTART, it is as if one were at the start
// of the day on which it was made, and COUNT counts from when it was.
func (t *times) parseRRule(text string, made time.Time) error {
	start, rule, bounded := wallOf(made.In(t.zone)).Truncate(24*time.Hour), "", false
	for _, part := range strings.Fields(text) {
		name, value, _ := strings.Cut(part, ":")
		if !strings.HasPrefix(strings.ToUpper(name), "DTSTART") {
			rule += strings.TrimPrefix(strings.ToUpper(part), "RRULE:")
			continue
		}
		at, err := rrule.StrToDtStart(strings.TrimLeft(name[len("DTSTART"):]+":"+value, ";:"), t.zone)
		if err != nil {
			return err
		}
		if strings.Contains(name, "TZID=") && at.Location().String() != t.zone.String() {
			return fmt.Errorf("its DTSTART is in %s, and its tz is %s; make them the same", at.Location(), t.zone)
		}
		start, bounded = wallOf(at.In(t.zone)), true
	}
	rule = strings.Trim(rule, ";")
	o, err := rrule.StrToROptionInLocation(rule, t.zone)
	if err != nil {
		return err
	}
	for part := range strings.SplitSeq(rule, ";") {
		name, value, _ := strings.Cut(part, "=")
		switch {
		case name == "DTSTART":
			start, bounded = wallOf(o.Dtstart.In(t.zone)), true
		case name == "UNTIL" && len(value) == len("20060102"): // that day is included
			o.Until = o.Until.AddDate(0, 0, 1).Add(-time.Second)
		case name == "COUNT" && (o.Count < 1 || o.Count > maxCount), name == "INTERVAL" && (o.Interval < 1 || o.Interval > maxCount):
			return fmt.Errorf("its %s must be from 1 to %d", name, maxCount)
		case name == "BYSETPOS" && len(o.Bysetpos) > maxPositions:
			return fmt.Errorf("its BYSETPOS has %d positions, which is over the limit of %d", len(o.Bysetpos), maxPositions)
		case name == "BYEASTER": // the library's own, which panics for a day outside the year
			return errors.New("BYEASTER is not part of RFC 5545")
		case name == "BYDAY" && (o.Freq == rrule.MONTHLY || len(o.Bymonth) > 0) && slices.ContainsFunc(o.Byweekday, pastTheMonth): // as it does for these
			return errors.New("a month has at most five of a weekday, so BYDAY counts from -5 to 5; for a day of the month, use BYMONTHDAY")
		}
	}
	for _, list := range []*[]int{&o.Bymonth, &o.Bymonthday, &o.Byyearday, &o.Byweekno, &o.Byhour, &o.Byminute, &o.Bysecond} {
		slices.Sort(*list)
		*list = slices.Compact(*list) // the library makes a time of each hour, minute and second, however often they are given
	}
	count := o.Count
	t.until, o.Until, o.Count, o.Dtstart = o.Until, time.Time{}, 0, start
	r, err := rrule.NewRRule(*o)
	switch {
	case err != nil:
		return err
	case len(o.Bysetpos) == 0:
		t.from = byDay(r.Options, bounded)
	case o.Freq < rrule.HOURLY:
		t.from = func(wall time.Time) func() time.Time { return iterate(r.Options, wall, bounded) }
	default:
		return errors.New("BYSETPOS needs a FREQ of DAILY or longer")
	}
	if o.Freq > rrule.DAILY && t.from(start)().IsZero() { // its interval may miss its times for ever
		return errors.New("that time never comes")
	}
	if count > 0 {
		if bounded {
			made, _ = instant(start.Add(-time.Second), t.zone)
		}
		for at := range t.after(made) {
			if count--; count == 0 {
				t.until = at
				break
			}
		}
	}
	return nil
}

func pastTheMonth(day rrule.Weekday) bool { return max(day.N(), -day.N()) > 5 }

// byDay has the library find a rule's days, and takes the times of each from a table. The
// library would try each second of a day for them, or hold all those of a year at once.
func byDay(o rrule.ROption, bounded bool) func(wall time.Time) func() time.Time {
	c, days := clockOf(o), o
	days.Dtstart, days.Byhour, days.Byminute, days.Bysecond = o.Dtstart.Truncate(24*time.Hour), nil, nil, nil
	if o.Freq > rrule.DAILY {
		days.Freq, days.Interval = rrule.DAILY, 1
	}
	return func(wall time.Time) func() time.Time {
		if bounded && wall.Before(o.Dtstart) {
			wall = o.Dtstart.Add(-time.Second)
		}
		nextDay := iterate(days, wall.Add(-24*time.Hour), bounded)
		var day time.Time
		var left []int32
		return func() time.Time {
			for len(left) == 0 {
				if day = nextDay(); day.IsZero() {
					return day
				}
				left = c.on(day)
				passed, _ := slices.BinarySearch(left, int32(max(wall.Unix()-day.Unix()+1, 0)))
				left = left[passed:]
			}
			second := left[0]
			left = left[1:]
			return day.Add(time.Duration(second) * time.Second)
		}
	}
}

// clock is the times of day that a rule allows.
type clock struct {
	// unit is FREQ in seconds, and at most a day. The rule occurs in every interval-th, counting from first.
	unit, interval, first int64
	// seconds is grouped by the remainder of their unit's place in the day, divided by interval.
	seconds map[int64][]int32
}

func clockOf(o rrule.ROption) clock {
	c := clock{unit: 24 * 60 * 60, interval: 1, seconds: map[int64][]int32{}}
	if o.Freq > rrule.DAILY {
		c.unit, c.interval = map[rrule.Frequency]int64{rrule.HOURLY: 60 * 60, rrule.MINUTELY: 60, rrule.SECONDLY: 1}[o.Freq], int64(o.Interval)
	}
	c.first = o.Dtstart.Truncate(time.Duration(c.unit)*time.Second).Unix() / c.unit
	// A part that is not given is the start's, unless FREQ counts in it or in less.
	allowed := func(given []int, part rrule.Frequency, start, count int) (values []int) {
		for n := range count {
			if slices.Contains(given, n) || len(given) == 0 && (o.Freq >= part || n == start) {
				values = append(values, n)
			}
		}
		return values
	}
	minutes, seconds := allowed(o.Byminute, rrule.MINUTELY, o.Dtstart.Minute(), 60), allowed(o.Bysecond, rrule.SECONDLY, o.Dtstart.Second(), 60)
	for _, h := range allowed(o.Byhour, rrule.HOURLY, o.Dtstart.Hour(), 24) {
		for _, m := range minutes {
			for _, s := range seconds {
				second := int32((h*60+m)*60 + s)
				group := int64(second) / c.unit % c.interval
				c.seconds[group] = append(c.seconds[group], second)
			}
		}
	}
	return c
}

// on returns the seconds after a midnight at which the rule occurs, in order.
func (c clock) on(day time.Time) []int32 {
	return c.seconds[((c.first-day.Unix()/c.unit)%c.interval+c.interval)%c.interval]
}

// iterate starts a rule of days or longer a whole number of intervals from its own start
// and just before a wall time, so that an old schedule costs no more than a new one.
func iterate(o rrule.ROption, wall time.Time, bounded bool) func() time.Time {
	start := o.Dtstart
	if o.Freq >= rrule.WEEKLY {
		step := int64(o.Interval) * 24 * 60 * 60
		if o.Freq == rrule.WEEKLY {
			step *= 7
		}
		o.Dtstart = time.Unix(start.Unix()+((wall.Unix()-start.Unix())/step-2)*step, 0).UTC()
	} else {
		months := o.Interval
		if o.Freq == rrule.YEARLY {
			months *= 12
		}
		between := 12*(wall.Year()-start.Year()) + int(wall.Month()-start.Month())
		o.Dtstart = start.AddDate(0, 0, 1-start.Day()).AddDate(0, (between/months-2)*months, 0)
	}
	if o.Dtstart.Before(start) && (bounded || o.Dtstart.Year() < 1900) {
		o.Dtstart = start
	}
	// The library looks for a time up to the year 9999, though it gives none after 290 years.
	// The calendar repeats every 400, so a rule that never occurs need not cost all of those.
	later := max(9999-300-o.Dtstart.Year(), 0) / 400 * 400
	o.Dtstart = o.Dtstart.AddDate(later, 0, 0)
	r, _ := rrule.NewRRule(o) // it has been made before
	next := r.Iterator()
	return func() time.Time {
		for at, ok := next(); ok; at, ok = next() {
			if at = at.AddDate(-later, 0, 0); at.After(wall) {
				return at
			}
		}
		return time.Time{}
	}
}

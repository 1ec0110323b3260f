package schedule

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"
	"github.com/teambition/rrule-go"
)

// maxCount is the greatest COUNT or INTERVAL of an RRULE.
const maxCount = 10_000

// times is when a schedule occurs. The libraries are given only wall times,
// written as UTC, so that what a change of the clocks means is decided here, once.
type times struct {
	zone *time.Location
	// from returns the wall times after one, in order, and then zero.
	from func(wall time.Time) (next func() time.Time)
	// once is set instead of from for a single time. until is set if they end.
	once, until time.Time
}

func wallOf(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// instant returns when a wall time comes. One that comes twice is taken the
// first time. One that the clocks skip is moved forward by the gap.
func instant(wall time.Time, zone *time.Location) (at time.Time, moved bool) {
	for _, near := range []time.Duration{-24 * time.Hour, 24 * time.Hour} { // the offset before a change, and then after it
		_, offset := wall.Add(near).In(zone).Zone()
		candidate := wall.Add(-time.Duration(offset) * time.Second).In(zone)
		if wallOf(candidate).Equal(wall) {
			return candidate, false
		}
		if at.IsZero() {
			at = candidate
		}
	}
	return at, true
}

// after yields the occurrences after a time, in order.
func (t *times) after(start time.Time) func(yield func(time.Time) bool) {
	return func(yield func(time.Time) bool) {
		if t.from == nil {
			_ = t.once.After(start) && yield(t.once.In(t.zone))
			return
		}
		// Just after a gap, wall times from inside it are still to come.
		wall := wallOf(start.In(t.zone))
		if changed, _ := start.In(t.zone).ZoneBounds(); !changed.IsZero() {
			if gap := wallOf(changed).Sub(wallOf(changed.Add(-1))); start.Sub(changed) < gap {
				wall = wall.Add(-gap)
			}
		}
		emit := func(at time.Time) bool {
			if !at.After(start) {
				return true
			}
			start = at
			return (t.until.IsZero() || !at.After(t.until)) && yield(at)
		}
		var moved []time.Time // held back, since wall times that follow the gap may come before them
		for next := t.from(wall.Truncate(time.Second)); ; {
			wall := next()
			at, wasMoved := instant(wall, t.zone)
			if wasMoved && !wall.IsZero() {
				moved = append(moved, at)
				continue
			}
			for ; len(moved) > 0 && (wall.IsZero() || moved[0].Before(at)); moved = moved[1:] {
				if !emit(moved[0]) {
					return
				}
			}
			if wall.IsZero() || !emit(at) {
				return
			}
		}
	}
}

// next returns the first occurrence after a time, or zero.
func (t *times) next(start time.Time) time.Time {
	for at := range t.after(start) {
		return at
	}
	return time.Time{}
}

func (t *times) parseAt(text string) error {
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		t.once = at
		return nil
	}
	for _, layout := range []string{"2006-01-02T15:04", "2006-01-02T15:04:05"} {
		if wall, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			t.once, _ = instant(wall, t.zone)
			return nil
		}
	}
	return errors.New("write a date and a time of day, such as 2027-03-01T09:00, or a length of time as in 'in 20m'")
}

func (t *times) parseCron(text string) error {
	if strings.HasPrefix(text, "@every") || strings.Contains(text, "TZ=") {
		return errors.New("give the zone as tz, and an interval as an rrule such as FREQ=MINUTELY;INTERVAL=90")
	}
	// With both a day of the month and a day of the week, either will do, as in every crontab.
	options := cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | cron.DowOrDom | cron.Extended
	parsed, err := cron.MustNewParser(options).WithMaxSearchYears(30).Parse(text)
	t.from = func(wall time.Time) func() time.Time {
		return func() time.Time {
			wall = parsed.Next(wall)
			return wall
		}
	}
	return err
}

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
		}
	}
	count := o.Count
	t.until, o.Until, o.Count, o.Dtstart = o.Until, time.Time{}, 0, start
	r, err := rrule.NewRRule(*o)
	if err == nil {
		err = checkFrequent(r.Options)
	}
	if err != nil {
		return err
	}
	if o.Freq == rrule.SECONDLY && o.Interval <= 1 && len(o.Bysecond) > 0 {
		r.Options.Freq = rrule.MINUTELY // the same times, and the library does not try each second for them
	}
	t.from = func(wall time.Time) func() time.Time { return iterate(r.Options, wall, bounded) }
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

// period returns the length of a rule's interval, if it has a fixed one.
func period(o rrule.ROption) time.Duration {
	return time.Duration(o.Interval) * map[rrule.Frequency]time.Duration{
		rrule.WEEKLY: 7 * 24 * time.Hour, rrule.DAILY: 24 * time.Hour, rrule.HOURLY: time.Hour, rrule.MINUTELY: time.Minute, rrule.SECONDLY: time.Second,
	}[o.Freq]
}

// iterate starts a rule a whole number of intervals from its own start and
// just before a wall time, so that an old schedule costs no more than a new one.
func iterate(o rrule.ROption, wall time.Time, bounded bool) func() time.Time {
	start := o.Dtstart
	if step := int64(period(o) / time.Second); step > 0 {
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
	r, _ := rrule.NewRRule(o) // it has been made before
	next := r.Iterator()
	return func() time.Time {
		for {
			if at, ok := next(); !ok || at.After(wall) {
				return at
			}
		}
	}
}

// checkFrequent refuses the rules of less than a day for which the library would search without end.
func checkFrequent(o rrule.ROption) error {
	if o.Freq < rrule.HOURLY {
		return nil
	}
	if len(o.Bysetpos) > 0 {
		return errors.New("BYSETPOS needs a FREQ of DAILY or longer")
	}
	days := o
	days.Freq, days.Interval = rrule.DAILY, 1
	if iterate(days, o.Dtstart, false)().IsZero() {
		return errNever
	}
	fits := func(allowed []int, n int) bool { return len(allowed) == 0 || slices.Contains(allowed, n) }
	for i, at := 0, o.Dtstart; i < 24*60*60; i, at = i+1, at.Add(period(o)%(24*time.Hour)) {
		if fits(o.Byhour, at.Hour()) && (o.Freq == rrule.HOURLY || fits(o.Byminute, at.Minute())) && (o.Freq != rrule.SECONDLY || fits(o.Bysecond, at.Second())) {
			return nil
		}
	}
	return errNever
}

var errNever = errors.New("that time never comes")

package schedule

import (
	"errors"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"
)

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

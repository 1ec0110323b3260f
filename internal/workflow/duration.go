package workflow

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
)

func readDuration(n Node) time.Duration {
	d, err := ParseDuration(n.Text())
	if n.Given() && err != nil {
		n.Failf("%v", err)
	}
	return d
}

// ParseDuration is time.ParseDuration, with d for 24 hours.
func ParseDuration(text string) (d time.Duration, err error) {
	const digits = "0123456789."
	var days uint64
	words := strings.Fields(text)
	for i := 1; i < len(words); i++ {
		if strings.TrimRight(words[i-1], digits) != words[i-1] && strings.TrimLeft(words[i], digits) != words[i] {
			words[i] = " " + words[i] // "1 30m" lacks a unit, and is not 130 minutes
		}
	}
	rest := strings.Join(words, "")
	if before, after, found := strings.Cut(rest, "d"); found {
		days, err = strconv.ParseUint(before, 10, 15)
		rest = cmp.Or(after, "0s")
	}
	if err == nil {
		d, err = time.ParseDuration(rest)
	}
	whole := d + time.Duration(days)*24*time.Hour
	if err != nil || d < 0 || whole < 0 {
		return 0, fmt.Errorf("%.40q is not a length of time such as 30s, 15m, 2h or 3d", text)
	}
	return whole, nil
}

// parseWait returns when a wait that starts now ends.
func parseWait(text string, now time.Time) (time.Time, error) {
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		return at.UTC(), nil
	}
	d, err := ParseDuration(text)
	if err != nil {
		err = fmt.Errorf("%w, nor a time such as 2027-03-01T09:00:00+01:00", err)
	}
	return now.Add(d), err
}

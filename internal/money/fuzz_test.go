package money

import (
	"strconv"
	"strings"
	"testing"
)

// An amount is the number that its digits say, and is written as it is read.
func FuzzLimits(f *testing.F) {
	for _, seed := range []string{"50 USD/day", "0.10 eur / Month", "1,000 USD/day", "1e9 USD/action", "-.5 USD/day", "1.-5 USD/day"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var l, again Limit
		if l.UnmarshalText([]byte(text)) != nil {
			return
		}
		want, err := strconv.ParseFloat(strings.Fields(text)[0], 64)
		if got, _ := l.Most.Value.Float64(); err != nil || got != want || got < 0 {
			t.Fatalf("%q is read as %v", text, l)
		}
		if err := again.UnmarshalText([]byte(l.String())); len(text) < 40 && (err != nil || again.String() != l.String()) {
			t.Fatalf("%v is read again as %v: %v", l, again, err)
		}
	})
}

package auth

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/expression"
	"github.com/satchel/satchel/internal/money"
)

// Conditions narrow a rule.
type Conditions struct {
	// The rule applies only within Window, before Until, and if When holds.
	Window *Window   `json:"time_window,omitzero"`
	Until  time.Time `json:"until,omitzero"`
	// When is a CEL expression over args.
	When string `json:"when,omitzero"`

	// MaxPerDay and Spend are limits. Past one, a call is denied whatever else allows it.
	MaxPerDay *uint         `json:"max_per_day,omitzero"`
	Spend     []money.Limit `json:"spend,omitempty"`

	RequiresApproval bool `json:"requires_approval,omitzero"`
}

// encode returns nil if there are none.
func (c Conditions) encode() jsontext.Value {
	if raw, _ := json.Marshal(c); len(raw) > len("{}") { // Conditions always encodes
		return raw
	}
	return nil
}

// Window is a part of each day. It crosses midnight if End is not after Start.
type Window struct {
	// Start and End are HH:MM.
	Start string `json:"start"`
	End   string `json:"end"`
	// Zone is an IANA name; "" for the owner's.
	Zone string `json:"timezone,omitzero"`
}

// conditions is Conditions, ready to test.
type conditions struct {
	Conditions
	start, end int // minutes after midnight
	zone       *time.Location
	// when is compiled on first use, which takes longer than start-up may.
	when func() (*expression.Expression, error)
}

func parseConditions(raw jsontext.Value, deny bool) (c conditions, err error) {
	if raw == nil {
		return c, nil
	}
	if err := json.Unmarshal(raw, &c.Conditions, json.RejectUnknownMembers(true)); err != nil {
		return conditions{}, fmt.Errorf("its conditions are not understood (%w)", err)
	}
	var members map[string]jsontext.Value
	_ = json.Unmarshal(raw, &members) // it has just been read
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if members[name].Kind() == 'n' { // as a script writes a value that it lacks, and which would lift the condition
			return conditions{}, fmt.Errorf("its condition %s is null; give it a value, or remove it", name)
		}
	}
	if deny && (c.MaxPerDay != nil || len(c.Spend) > 0) {
		return conditions{}, errors.New("a limit has no meaning in a deny")
	}
	if text := c.When; text != "" {
		c.when = sync.OnceValues(func() (*expression.Expression, error) { return expression.Compile(text) })
	}
	if w := c.Window; w != nil {
		start, err1 := time.Parse("15:04", w.Start)
		end, err2 := time.Parse("15:04", w.End)
		zone, err3 := time.LoadLocation(w.Zone)
		if errors.Join(err1, err2, err3) != nil {
			return conditions{}, errors.New("its time window needs a start and an end as HH:MM, and a known zone if it has one")
		}
		if c.start, c.end = minutes(start), minutes(end); w.Zone != "" {
			c.zone = zone
		}
	}
	return c, nil
}

func minutes(t time.Time) int { return t.Hour()*60 + t.Minute() }

func (c *conditions) inTime(now func() time.Time) bool {
	if !c.Until.IsZero() && !now().Before(c.Until) {
		return false
	}
	if c.Window == nil {
		return true
	}
	at := now()
	if c.zone != nil {
		at = at.In(c.zone)
	}
	if c.start < c.end {
		return c.start <= minutes(at) && minutes(at) < c.end
	}
	return c.start <= minutes(at) || minutes(at) < c.end
}

// fits tests When. With no arguments to test, it answers ifUnknown.
func (c *conditions) fits(args jsontext.Value, ifUnknown bool) (bool, error) {
	if c.when == nil {
		return true, nil
	}
	when, err := c.when()
	if err != nil || args == nil {
		return ifUnknown, err
	}
	return when.Holds(args)
}

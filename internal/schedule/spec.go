package schedule

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/workflow"
)

// What becomes of occurrences that passed while nothing could run them.
const (
	Skip = "skip"
	Once = "once"
	All  = "all"
)

// The kinds of a source of events.
const (
	Webhook = "webhook"
	Company = "company"
	Folder  = "folder"
)

// Spec says when a schedule starts a run, and of what.
type Spec struct {
	Description string `json:"description,omitzero"`
	// It has one of Cron, RRule, At and Event.
	Cron  string `json:"cron,omitzero"`
	RRule string `json:"rrule,omitzero"`
	At    string `json:"at,omitzero"`
	Event string `json:"event,omitzero"`
	Zone  string `json:"tz,omitzero"`
	// It has one of Ask, Remind and Run.
	Ask    string         `json:"ask,omitzero"`
	Remind string         `json:"remind,omitzero"`
	Run    string         `json:"run,omitzero"`
	Input  jsontext.Value `json:"input,omitzero"`

	Missed  string `json:"missed,omitzero"`
	Overlap bool   `json:"overlap,omitzero"`
	Deliver string `json:"deliver,omitzero"`
}

// fieldError is a mistake in one field of a Spec.
type fieldError struct {
	error
	field string
}

func wrong(field, format string, args ...any) error {
	return problem.New(problem.Invalid, "%w", fieldError{fmt.Errorf(format, args...), field})
}

// ParseFile reads a schedule of an agent's definition.
func ParseFile(f workflow.File) (Spec, error) {
	root := workflow.ReadYAML(f.Path, f.Text)
	field := root.Fields("description", "cron", "rrule", "at", "event", "tz", "ask", "remind", "run", "input", "missed", "overlap", "deliver")
	text := func(name string) string { return strings.TrimSpace(field(name).Text()) }
	s := Spec{
		Description: text("description"), Cron: text("cron"), RRule: text("rrule"), At: text("at"), Event: text("event"), Zone: text("tz"),
		Ask: text("ask"), Remind: text("remind"), Run: text("run"), Input: field("input").JSON(),
		Missed: field("missed").Choice(Once, Skip, All), Overlap: field("overlap").Choice("false", "true") == "true", Deliver: text("deliver"),
	}
	if root.Err() == nil {
		now := time.Now().UTC()
		_, err := s.complete(now).check(now)
		if e, ok := errors.AsType[fieldError](err); ok {
			field(e.field).Failf("%v", err)
		}
	}
	return s, root.Err()
}

func exactlyOne(values ...string) bool {
	given := 0
	for _, value := range values {
		if strings.TrimSpace(value) != "" {
			given++
		}
	}
	return given == 1
}

// check returns the times of a schedule that was made at a time; nil if events start it.
func (s Spec) check(made time.Time) (*times, error) {
	switch {
	case !exactlyOne(s.Cron, s.RRule, s.At, s.Event):
		return nil, wrong("", "a schedule needs exactly one of cron, rrule, at and event")
	case !exactlyOne(s.Ask, s.Remind, s.Run):
		return nil, wrong("", "a schedule needs exactly one of ask, remind and run")
	case s.Input != nil && (s.Run == "" || s.Input.Kind() != '{'):
		return nil, wrong("input", "input goes with run, and has names with values")
	case s.Missed != "" && s.Missed != Skip && s.Missed != Once && s.Missed != All:
		return nil, wrong("missed", "missed must be skip, once or all")
	}
	if s.Event != "" {
		kind, name, _ := strings.Cut(s.Event, ":")
		if _, err := memory.ParsePath(name); kind == Folder && err == nil || (kind == Webhook || kind == Company) && id.CheckName("", name) == nil {
			return nil, nil
		}
		return nil, wrong("event", "event needs webhook:NAME, company:NAME or folder:files/PATH")
	}
	zone, err := loadZone(s.Zone)
	if err != nil {
		return nil, wrong("tz", "the time zone %.60q is not known; use a name such as Europe/Berlin", s.Zone)
	}
	t, field := &times{zone: zone}, "at"
	switch {
	case s.Cron != "":
		field, err = "cron", t.parseCron(s.Cron)
	case s.RRule != "":
		field, err = "rrule", t.parseRRule(s.RRule, made)
	default:
		err = t.parseAt(s.At)
	}
	if err != nil {
		return nil, wrong(field, "%s %.100q cannot be used: %s", field, s.Cron+s.RRule+s.At, plain.Brief(err.Error(), 200))
	}
	return t, nil
}

func loadZone(name string) (*time.Location, error) {
	if name == "Local" { // it would mean another zone after a move
		return nil, errors.ErrUnsupported
	}
	return time.LoadLocation(name)
}

// complete fills in the defaults. The zone is written down, so that the schedule keeps its hour on another machine.
func (s Spec) complete(now time.Time) Spec {
	own := now.Location()
	if d, ok := s.fromNow(); ok {
		s.At = now.Add(d).Format(time.RFC3339)
	}
	if s.Missed = cmp.Or(s.Missed, Once); s.Zone == "" && s.Event == "" {
		link, _ := os.Readlink("/etc/localtime")
		if _, name, found := strings.Cut(link, "zoneinfo/"); found && own.String() == "Local" {
			s.Zone = name
		} else {
			s.Zone = own.String()
		}
	}
	return s
}

// fromNow reads a time such as "in 20m".
func (s Spec) fromNow() (time.Duration, bool) {
	length, relative := strings.CutPrefix(s.At, "in ")
	d, err := workflow.ParseDuration(length)
	return d, relative && err == nil
}

// version changes with anything that the schedule would do. digest is that of its workflow.
func (s Spec) version(digest string) string {
	text, _ := json.Marshal(s) // its input has been read as JSON
	return fmt.Sprintf("%x", sha256.Sum256(append(text, digest...)))[:16]
}

// when and does describe it to a person.
func (s Spec) when() string {
	if s.Event != "" {
		return "on " + s.Event
	}
	return strings.TrimSpace(plain.Line(s.Cron+s.RRule+s.At) + " " + s.Zone)
}

func (s Spec) does() string {
	switch {
	case s.Run != "":
		return "run " + s.Run
	case s.Ask != "":
		return "ask " + plain.Quoted(plain.Brief(s.Ask, 60))
	}
	return "remind " + plain.Quoted(plain.Brief(s.Remind, 60))
}

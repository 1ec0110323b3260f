package provider

import (
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/broker"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/preferences"
)

func open(t *testing.T) *Models {
	keyFile := filepath.Join(t.TempDir(), "key")
	m, err := memory.Create(t.TempDir(), preferences.Create)
	succeeds(t, err)
	_, _, err = broker.Create(m, broker.OwnerKey{File: keyFile})
	succeeds(t, err)
	b, err := broker.Open(m, broker.OwnerKey{File: keyFile}, nil)
	succeeds(t, err)
	return Open(preferences.Open(m), b, slog.New(slog.DiscardHandler))
}

func succeeds(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refuses(t *testing.T, err error, phrase string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got %v, want %q", err, phrase)
	}
}

func holds(t *testing.T, m *Models, want int) {
	t.Helper()
	if got, err := m.broker.Verify(); got != want || err != nil {
		t.Errorf("the vault holds %d keys, want %d: %v", got, want, err)
	}
}

// local is never dialled.
func local() model.Profile {
	return model.Profile{API: "openai", URL: "http://localhost/v1", Model: "small", Context: 4000}
}

func TestABadProfileIsRefusedAndLeavesNoKey(t *testing.T) {
	m := open(t)
	for phrase, change := range map[string]func(*model.Profile){
		"anthropic, openai, responses": func(p *model.Profile) { p.API = "gemini" },
		"must start with":              func(p *model.Profile) { p.URL = "localhost:11434" },
		"password or a query":          func(p *model.Profile) { p.URL += "?key=1" },
		"unencrypted":                  func(p *model.Profile) { p.URL = "http://example.org/v1" },
		"the API's base":               func(p *model.Profile) { p.URL += "/chat/completions" },
		"--model":                      func(p *model.Profile) { p.Model = "" },
		"--context":                    func(p *model.Profile) { p.Context = 0 },
		"--max-output":                 func(p *model.Profile) { p.MaxOutput = 4000 },
		"add it first":                 func(p *model.Profile) { p.Fallback = "absent" },
		"both an input and an output":  func(p *model.Profile) { p.Prices.Input = "1" },
		`"1,25" is not a plain number`: func(p *model.Profile) { p.Prices = model.Prices{Input: "1,25", Output: "1"} },
		`"-1" is not a plain number`:   func(p *model.Profile) { p.Prices = model.Prices{Input: "1", Output: "-1"} },
		"such as USD":                  func(p *model.Profile) { p.Prices = model.Prices{Input: "1", Output: "1", Currency: "$"} },
	} {
		p := local()
		change(&p)
		_, err := m.Add("bad", p, "sk-0123456789")
		refuses(t, err, phrase)
	}
	holds(t, m, 0)
}

func TestAProfilesLife(t *testing.T) {
	m := open(t)
	_, err := m.Active()
	refuses(t, err, "no model is set up")
	second := local()
	second.Fallback = "first"
	for i, name := range []string{"first", "first", "second"} {
		entry, err := m.Add(name, []model.Profile{local(), local(), second}[i], "sk-0123456789")
		if succeeds(t, err); entry.Active != (name == "first") {
			t.Errorf("%+v", entry)
		}
	}
	holds(t, m, 2)
	refuses(t, m.Use("third"), "there is no model")
	succeeds(t, m.Use("second"))
	active, err := m.Active()
	succeeds(t, err)
	if next, err := active.Next(); err != nil || next.Name != "first" || next.Next != nil {
		t.Errorf("its fallback is %v: %v", next, err)
	}
	refuses(t, m.Remove("first"), "second falls back to first")
	succeeds(t, m.Remove("second"))
	holds(t, m, 1)
	_, err = m.Active()
	refuses(t, err, "none of your models is the active one")
}

func TestAnEditedProfileIsCheckedAgain(t *testing.T) {
	m := open(t)
	entry, err := m.Add("first", local(), "sk-0123456789")
	succeeds(t, err)
	_, err = m.Active()
	succeeds(t, err)
	for phrase, change := range map[string]func(*model.Profile){
		"add it again":           func(p *model.Profile) { p.URL = "http://localhost:81/v1" }, // its key does not follow
		"not one of your models": func(p *model.Profile) { p.Fallback = "typo" },
		"--context":              func(p *model.Profile) { p.Context = 0 },
	} {
		edited := entry.Profile
		change(&edited)
		succeeds(t, m.preferences.Update(func(p *preferences.Preferences) error { p.Models["first"] = edited; return nil }))
		_, err = m.Active()
		refuses(t, err, phrase)
	}
	succeeds(t, m.preferences.Update(func(p *preferences.Preferences) error { p.Model = "First"; return nil }))
	_, err = m.List()
	refuses(t, err, `"First", which is not one of your models`)
}

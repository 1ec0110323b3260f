package preferences

import (
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/problem"
)

const sample = `# Mine.
time_zone: Europe/Berlin
model: local # for now
models:
  local:
    api: openai
    url: http://localhost:11434/v1
    model: 4.10
    context: 32000 # as served
    prices: {input: 0.10, output: 12}
limits:
  tokens_per_day: 20_000_000
  agents:
    scout: {model_calls_per_turn: 5}
`

func TestAFileAsEditorsSaveIt(t *testing.T) {
	utf16 := "\xff\xfe" + strings.Join(strings.Split(sample, ""), "\x00") + "\x00"
	for _, text := range []string{sample, "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n"), "---\n" + sample, utf16} {
		p, err := parse([]byte(text))
		want := model.Profile{API: "openai", URL: "http://localhost:11434/v1", Model: "4.10", Context: 32000, Prices: model.Prices{Input: "0.10", Output: "12"}}
		if err != nil || p.Models["local"] != want || p.zone.String() != "Europe/Berlin" {
			t.Fatalf("%+v, %v from %q", p, err, text)
		}
		for agent, want := range map[string]int{"assistant": 50, "scout": 5} {
			if calls, tokens := p.Limits.Of(agent); calls != want || tokens != 20e6 {
				t.Errorf("%s may make %d calls and use %d tokens", agent, calls, tokens)
			}
		}
	}
}

func TestAnEmptyFileHasTheDefaults(t *testing.T) {
	for _, text := range []string{"", "# nothing\n", "models:\nlimits:\n  tokens_per_day:\n"} {
		p, err := parse([]byte(text))
		if calls, tokens := p.Limits.Of("assistant"); err != nil || calls != 50 || tokens != 5e6 || p.zone == nil {
			t.Errorf("%q: %d calls, %d tokens, %v", text, calls, tokens, err)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for _, test := range [][3]string{
		{"20_000_000", "500.000", `"500.000" must be a whole number`},
		{"20_000_000", "5,000,000", "whole number"},
		{"20_000_000", "0", "above 0"},
		{"20_000_000", "-1", "above 0"},
		{"32000", "32.000", `"32.000" must be a whole number`},
		{"32000", "32k", "whole number"},
		{"tokens_per_day", "tokens_a_day", `unknown field "tokens_a_day"`},
		{"api: openai", "api_key: sk-pasted-secret", `[6:5] unknown field "api_key"`},
		{"model: local", "model:\u00a0local", "line 3 has a no-break space"},
		{"Europe/Berlin", "Berlin", `"Berlin", which is not known`},
		{"model: local", "model: !best local", "[3:8] YAML takes this for a tag"},
		{"limits:", "model: other\nlimits:", "already defined"},
		{"limits:", "---\nlimits:", "more than one document"},
		{"12}", strings.Repeat("[", 200) + strings.Repeat("]", 200) + "}", "128"},
	} {
		_, err := parse([]byte(strings.Replace(sample, test[0], test[1], 1)))
		if !problem.Is(err, problem.NotConfigured) || !strings.Contains(err.Error(), test[2]) || strings.Contains(err.Error(), "sk-pasted") {
			t.Errorf("%.40s: got %v, want %q", test[1], err, test[2])
		}
	}
}

func TestAnUpdateKeepsWhatTheOwnerWrote(t *testing.T) {
	m, err := memory.Create(t.TempDir(), func(m *memory.Memory) error { return m.WriteFile(fileName, []byte(sample)) })
	if err != nil {
		t.Fatal(err)
	}
	f := Open(m)
	before, _ := f.Get()
	if err := f.Update(func(p *Preferences) error { p.Models["no"], p.Model = p.Models["local"], "no"; return nil }); err != nil {
		t.Fatal(err)
	}
	after, err := f.Get()
	calls, tokens := after.Limits.Of("scout")
	if err != nil || after.Model != "no" || after.Models["no"] != before.Models["local"] || len(before.Models) != 1 || calls != 5 || tokens != 20e6 {
		t.Errorf("%+v, %v", after, err)
	}
	if data, _ := m.ReadFile(fileName); !strings.Contains(string(data), "# Mine.") || !strings.Contains(string(data), "# for now") {
		t.Errorf("comments are lost:\n%s", data)
	}
}

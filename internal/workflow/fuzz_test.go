package workflow

import (
	"cmp"
	"math"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

// A workflow is refused with its file's name, or has an order in which each step follows those that it waits for.
// Line ends do not change which.
func FuzzWorkflows(f *testing.F) {
	f.Add(`description: All kinds
inputs: {type: object, properties: {n: {type: integer, default: 1}}}
steps:
  a: {call: web_fetch, with: {url: "https://a.example/${{ inputs.n }}"}, retry: {times: 2, after: 1d2h}, check: {call: b, done: result.ok}}
  b: {ask: "About ${{ steps.a.output }}", output: {type: string}, if: inputs.n > 1, on_error: continue}
  c: {each: [1, 2], at_once: 2, steps: {d: {value: "${{ {'k': {'l': item}} }}"}}}
  e: {branch: [{if: "true", steps: {f: {wait: 5m}}}, {steps: {g: {fail: no}}}], needs: [c]}
  h: {event: "webhook:x", match: event.id == 1, timeout: 3d}
  i: {question: Which?, form: {type: object}}
  j: {finish: ~, needs: i}
`)
	f.Add("%YAML 1.2\n---\nsteps:\n  a:\n    value: |\n      text # 1\n---\n")
	f.Fuzz(func(t *testing.T, text string) {
		d, err := parse("w.yaml", text)
		if _, windows := parse("w.yaml", strings.ReplaceAll(text, "\n", "\r\n")); !strings.Contains(text, "\r") && utf8.ValidString(text) && (err == nil) != (windows == nil) {
			t.Fatalf("with LF %v, with CRLF %v", err, windows)
		}
		if err != nil {
			if !strings.HasPrefix(err.Error(), "w.yaml") || !problem.Is(err, problem.Invalid) {
				t.Fatalf("the refusal is %v", err)
			}
			return
		}
		for _, s := range d.all {
			place := slices.Index(s.block.order, s)
			if place < 0 || slices.ContainsFunc(s.after, func(earlier *step) bool { return !slices.Contains(s.block.order[:place], earlier) }) {
				t.Fatalf("%s is out of order", s.name)
			}
		}
	})
}

// A value in an address stays below the host and the folder that are written.
func FuzzAddresses(f *testing.F) {
	f.Add("${{ inputs.a }}/b?c=${{ inputs.a }}", "x/../y?z#")
	f.Add("é ${{ inputs.a }}.${{ '}}' }}", ".")
	f.Fuzz(func(t *testing.T, written, value string) {
		parsed, err := parseTemplate("https://a.example/in/" + written)
		if err != nil || len(parsed.formulas) == 0 || !parsed.asURL() || strings.Contains(written, "..") {
			return
		}
		filled, err := parsed.render(map[string]any{"inputs": map[string]any{"a": value}}, "url")
		if err != nil {
			return
		}
		if u, err := url.Parse(filled.(string)); err == nil && (u.Host != "a.example" || !strings.HasPrefix(path.Clean(u.EscapedPath())+"/", "/in/")) {
			t.Fatalf("it leads to %s", filled)
		}
	})
}

// A length of time is the sum of its parts, each a number and its unit.
func FuzzDurations(f *testing.F) {
	for _, seed := range []string{"30s", "1d 2h", "2 h", "1.5h", "1 5m", "32767d2562047h"} {
		f.Add(seed)
	}
	part := regexp.MustCompile(`([\d.]+) *([a-zµμ]+)`)
	seconds := map[string]float64{"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 1e-3}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseDuration(text)
		want := 0.0
		for _, m := range part.FindAllStringSubmatch(strings.NewReplacer("m s", "ms", "n s", "ns", "u s", "us").Replace(strings.Join(strings.Fields(text), " ")), -1) {
			number, _ := strconv.ParseFloat(m[1], 64)
			want += number * cmp.Or(seconds[m[2]], map[bool]float64{true: 1e-9, false: 1e-6}[m[2] == "ns"])
		}
		if err == nil && math.Abs(got.Seconds()-want) > 0.01 {
			t.Fatalf("%q is read as %v", text, got)
		}
	})
}

// A task whose log has a line that cannot be read never goes on, since that line may say that something was sent.
func FuzzTaskLogs(f *testing.F) {
	const taskID = "task_04wq0000000000000000aa"
	m, err := memory.Create(filepath.Join(f.TempDir(), "memory"), func(m *memory.Memory) error { return m.MakeDir(openDir) })
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { _ = m.Close() })
	f.Add(`{"step":"a","status":"calling","input":{}}` + "\n" + `{"step":"a","status":"waiting","wait":{"for":"approval"}}` + "\n" + `{"note":"claimed"}`)
	f.Add(`{"event":{"id":"e"}}` + "\n" + `{"step":"a","status":"done","event_id":"e","output":1}` + "\n" + `{"end":{"status":"done"}}` + "\n{")
	f.Fuzz(func(t *testing.T, lines string) {
		err := os.WriteFile(filepath.Join(m.Dir, openFile(taskID)), []byte(`{"task":{"id":"`+taskID+`"}}`+"\n"+lines+"\n"), 0o600)
		s, _, unread := read(m, taskID)
		if err != nil || unread != nil {
			t.Fatal(err, unread)
		}
		for text := range strings.Lines(lines) {
			if text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")); text != "" && !jsontext.Value(text).IsValid() && s.damage == nil {
				t.Fatalf("it goes on past %q", text)
			}
		}
		for key, p := range s.steps {
			if p.asValue(); (p.Wait != nil) != (s.waiting[key] != nil) || p.Status == calling && s.sent[key] == nil {
				t.Fatalf("the step is lost sight of: %+v", p)
			}
		}
	})
}

package workflow

import (
	"strings"
	"testing"
)

func TestAMistakeIsFoundAtLoadWithItsLine(t *testing.T) {
	for steps, want := range map[string]string{
		"  a: {value: 1}\n  b: {value: 1, needs: [a, c]}":                           `line 3: there is no step named "c"`,
		"  a:\n    value:\n      x: ${{ steps.b.output }}":                          `line 4: there is no step named "b"`,
		"  a: {each: '[1]', steps: {b: {value: 1}}}\n  c: {value: 1, needs: b}":     `line 3: there is no step named "b" that c can see`,
		"  a: {value: 1, needs: b}\n  b: {value: 1, needs: a}":                      "circle: a, then b, then a",
		"  a: {each: '[1]', steps: {b: {value: 1, needs: a}}}":                      "circle: a, then a",
		"  a: {value: 1}\n  b: {value: '${{ steps.a.total }}'}":                     "steps.a.output.total",
		"  a: {value: '${{ steps }}'}":                                              "name the step",
		"  a: {value: '${{ item }}'}":                                               "only for the steps of an each",
		"  a: {value: '${{ event.id }}'}":                                           "trigger",
		"  a: {value: '${{ 1 + }}'}":                                                "line 2: in 1 +",
		"  a: {value: '${{ 1'}":                                                     "needs }}",
		"  a: {ask: 'Hello {{ inputs.name }}'}":                                     "${{ like.this }}",
		"  a:\n    value: {{ inputs.name }}":                                        "line 3: a formula is written",
		"  a:\n    value: 1\n    if: ! inputs.skip":                                 "line 4",
		"  a:\n    value: 1\n    if: ${{ true }} && ${{ false }}":                   "one formula",
		"  a:\n    value: 1\n    if: !inputs.skip":                                  "line 4",
		"  a:\n    ask: Look at order #12.":                                         "line 3: YAML takes #12.",
		"  a: {value: 1, ask: x}":                                                   "both value and ask",
		"  a: {cal: x}":                                                             "needs one of call",
		"  a: {call: x, args: {}}":                                                  `"args" is not known`,
		"  a: {call: x, with: [1]}":                                                 "with needs",
		"  a: {call: x, with: {url: 'https://${{ inputs.host }}/x'}}":               "URL's host",
		"  a: {call: x, with: {url: 'https://shop.example${{ inputs.path }}'}}":     "URL's host",
		"  a: {call: x, with: {url: '${{ inputs.base }}/orders'}}":                  "URL's host",
		"  a: {call: x, with: {url: '${{ inputs.link }}'}}":                         "URL's host",
		"  a: {call: x, with: {url: 'https://shop.example ${{ inputs.path }}'}}":    "URL's host",
		"  a: {value: 1}\n  a: {value: 2}":                                          `line 3: "a" is there twice`,
		"  my-step: {value: 1}":                                                     "cannot name a step",
		"  - call: x":                                                               "in place of its dash",
		"  a: &x {value: 1}\n  b: *x":                                               "alias",
		"  a: {wait: 5}":                                                            "such as 30s",
		"  a: {event: mail}":                                                        "webhook:NAME",
		"  a: {branch: [{steps: {b: {value: 1}}}, {steps: {c: {value: 1}}}]}":       "never reached",
		"  a: {value: 1}\n---\nsteps: {}":                                           "more than one document",
		"  a: {value: " + strings.Repeat("[", 200) + strings.Repeat("]", 200) + "}": "128 levels",
		"  a: {value: '${{ inputs.nom }}'}\ninputs: {properties: {name: {}}}":       `no input named "nom"`,
		"  a: {value: 1}\ninputs: {name: string}":                                   "line 3: it needs a JSON Schema",
		"  a: {run: other}":                                                         "other.yaml, line 1: w would run itself",
		"":                                                                          "needs steps",
	} {
		_, err := Open(Config{}).compileSource(Source{Workflow: "w", Files: map[string]File{"w": {Path: "w.yaml", Text: "steps:\n" + steps}, "other": {Path: "other.yaml", Text: "steps: {a: {run: w}}"}}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: got %v, want %s", steps, err, want)
		}
	}
}

func TestTemplates(t *testing.T) {
	variables := map[string]any{"inputs": map[string]any{"n": int64(2), "text": "${{ 1 }} a/b", "list": []any{int64(1), 2.5}}}
	for text, want := range map[string]string{
		"${{ inputs.n + 1 }}":                                                     `3`,
		"n is ${{ inputs.n }}, ${{ inputs.list }}":                                `"n is 2, [1,2.5]"`,
		"${{ {'a': {'b': '}}'}} }}":                                               `{"a":{"b":"}}"}}`,
		"${{ inputs.text }}!":                                                     `"${{ 1 }} a/b!"`,
		"See https://a.example/${{ 'a b/c' }} ${{ 'a/b' }}":                       `"See https://a.example/a%20b%2Fc a/b"`,
		"${{ '%.2f'.format([inputs.list[1]]) }} ${{ '%.2f'.format([inputs.n]) }}": `"2.50 2.00"`,
		"${{ inputs.?absent.orValue('none') }}":                                   `"none"`,
		"${{ parseJSON('{\"a\": 9007199254740993}').a }}":                         `9007199254740993`,
		"${{ inputs.list.map(item, double(item)) }}":                              `[1,2.5]`,
		"${{ timestamp('2027-01-01T00:00:00Z') + duration('1h') }}":               `"2027-01-01T01:00:00Z"`,
	} {
		parsed, err := parseTemplate(text)
		if err != nil {
			t.Fatal(err)
		}
		value, err := parsed.render(variables, "")
		if got, _ := encode(value); err != nil || string(got) != want {
			t.Errorf("%s: got %s (%v), want %s", text, got, err, want)
		}
	}
}

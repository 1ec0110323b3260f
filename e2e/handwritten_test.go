package e2e

import (
	"strings"
	"testing"
)

func TestASlipInAFileThatWasEditedByHandIsNamed(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	for text, phrase := range map[string]string{
		"":                        "it ends too soon",
		"{\"deny\": [\"a\",\n]}":  "line 1, is not valid JSON: it has a comma that no value follows",
		"// Mine\n{}":             "which has no comments",
		"```json\n{}\n```":        "Markdown code block",
		"{\n\"denies\": [\"a\"]}": "line 2, has a member that is not known",
	} {
		o.write("protected/types/mine.json", text)
		o.refuses(phrase, "type", "assign", "assistant", "mine")
	}

	rules := o.read("protected/policy.json")
	o.write("protected/policy.json", `[{"created": "2027-03-01 09:00"}]`)
	o.refuses("a time that is not written like", "protected", "accept", "--yes")
	o.write("protected/policy.json", strings.Replace(rules, "[", `[{"subject": "*", "resource": "tool:a", "action": "*", "effect": "allow", "conditions": {"max_per_day": null}},`, 1))
	o.ok("protected", "accept", "--yes")
	o.start("grants").exits(0, "max_per_day is null", "it grants nothing")

	o.refuses("is unchanged", "model", "add", "odd", "--api", "openai", "--url", "https://model.example", "--model", "? a", "--context", "9000")
	o.write("preferences.yaml", "```yaml\ntime_zone: UTC\n```\n")
	o.refuses("Markdown code block", "model", "list")
}

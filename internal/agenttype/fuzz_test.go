package agenttype

import (
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/satchel/satchel/internal/problem"
)

// A type that is read has only what is known, and is the same once it is stored.
func FuzzTypes(f *testing.F) {
	f.Add("# A type.\nslots: [knowledge]\nread: &s [own]\nwrite: *s\nreach: owner\ndeny:\n  - web_fetch\n")
	f.Add("slots: []\n---\ndeny: [web_fetch]\n")
	f.Add("deny: !mail web_fetch\n")
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := Parse("a", []byte(text))
		if err != nil {
			if !problem.Is(err, problem.Invalid) {
				t.Fatalf("the refusal is %v", err)
			}
			return
		}
		// Another parser must not see a deny that this one missed.
		for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
			var other struct{ Deny []string }
			if decoder.Decode(&other) != nil {
				break
			}
			if len(other.Deny) > len(parsed.Deny) {
				t.Fatalf("it denies %q, not %q", parsed.Deny, other.Deny)
			}
		}
	})
}

package preferences

import (
	"strings"
	"testing"
)

// Preferences that are read mean the same after satchel has written them back, comments and all.
func FuzzPreferences(f *testing.F) {
	f.Add("# Mine.\ntime_zone: UTC # here\nmodel: a\nmodels:\n  # first\n  a: {api: openai, url: \"https://a.example/v1\", model: 4.10, context: 32_000}\nlimits:\n  tokens_per_day: 5 # few\n  attachment_mib: 9\n  agents:\n    assistant:\n      model_calls_per_turn: 2\n")
	f.Add("\ufeff---\r\nmodel: &a 'null'\r\nembedding_model: *a\r\n...\r\n")
	f.Add("model: &a [*a]\n")
	f.Add("model: '? a'\n")
	f.Fuzz(func(t *testing.T, text string) {
		p, err := parse([]byte(text))
		if err != nil {
			if !strings.Contains(err.Error(), fileName) {
				t.Fatalf("the refusal is %v", err)
			}
			return
		}
		if calls, tokens := p.Limits.Of("assistant"); calls < 1 || tokens < 1 || p.Limits.AttachmentMiB < 0 {
			t.Fatalf("the limits are %+v", p.Limits)
		}
		written, err := p.encode()
		if err != nil { // and so the file stays as it is
			return
		}
		again, err := parse(written)
		if err != nil || !again.same(p) {
			t.Fatalf("%+v is written as %q, and read as %+v: %v", p, written, again, err)
		}
	})
}

package leak

import (
	"strings"
	"testing"
)

func TestLineFindsWhatReplaceWouldRemove(t *testing.T) {
	t.Parallel()
	f, letters := NewFinder(), strings.Repeat("AB", 30)
	texts := map[string]int{
		"a\napi_key = \"Zm9vYmFy0123456789ab\"": 2, "token:\n  Zm9vYmFy0123456789ab": 2, "postgres://me:battery-staple@db/x": 1, "eyJa.eyJb.c": 1, "12345678:AA" + letters: 1,
		"apiKey: process.env.CUSTOM_V0_KEY": 0, "secretKey: env.R2_SECRET_ACCESS_KEY": 0,
		"a\n-----BEGIN RSA PRIVATE KEY-----\nMIIE\n-----END RSA PRIVATE KEY-----": 2,
		"api_key = YOUR_KEY_GOES_HERE_PLEASE":                                     0, "postgres://me:password@db/x": 0, "token: mcp-server-s3-tools": 0, "It starts with -----BEGIN PRIVATE KEY-----.": 0,
	}
	for start := range strings.FieldsSeq("sk- sk_live_ rk_live_ ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- xoxb- AIza AGE-SECRET-KEY- satchel_ AKIA") {
		texts["a\nb\nuse "+start+letters] = 3
	}
	for text, want := range texts {
		if got := f.Line(text); got != want || (f.Replace(text, "") != text) != (want > 0) {
			t.Errorf("%q: line %d, want %d; Replace leaves %q", text, got, want, f.Replace(text, ""))
		}
	}
}

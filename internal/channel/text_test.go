package channel

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestSplitLosesNoWordAndKeepsToTheLimit(t *testing.T) {
	random, bits := rand.New(rand.NewPCG(1, 2)), []string{"a", "word", " ", "\n", "\n\n", "é", "漢", "🙂"}
	for range 500 {
		var text strings.Builder
		for range random.IntN(200) {
			text.WriteString(bits[random.IntN(len(bits))])
		}
		limit := 4 + random.IntN(60)
		pieces := split(text.String(), limit)
		for _, piece := range pieces {
			if len(piece) > limit || !utf8.ValidString(piece) || strings.TrimSpace(piece) == "" {
				t.Fatalf("with a limit of %d, %q has the piece %q", limit, &text, piece)
			}
		}
		visible := func(s string) string { return strings.Join(strings.Fields(s), "") }
		if visible(strings.Join(pieces, "")) != visible(text.String()) {
			t.Fatalf("%q became %q", &text, pieces)
		}
	}
}

func TestSplitPrefersAParagraphsEnd(t *testing.T) {
	if got := split("one two three\n\nfour five six", 22); len(got) != 2 || got[1] != "four five six" {
		t.Errorf("got %q", got)
	}
}

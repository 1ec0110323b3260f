// Package plain keeps other people's text from acting as anything but text.
//
// A terminal obeys escape sequences, and any screen obeys bidirectional marks.
// Either would let a company or a model redraw the question that the owner is
// answering.
package plain

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Text replaces control characters and direction overrides with U+FFFD, so
// that the reader sees that something was there. Newlines and tabs stay.
func Text(s string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case ' ' <= r && r <= '~', r == '\n', r == '\t':
			return r
		case r == '\r':
			return -1
		case unicode.IsControl(r), unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
			return utf8.RuneError
		}
		return r
	}, s)
}

// Line is Text on a single line.
func Line(s string) string {
	return Text(strings.Join(strings.Fields(s), " "))
}

// Start returns the longest start of s that fits in n bytes and splits no character.
func Start(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:n]
}

// Brief is Line, cut to about n bytes with a mark where it was cut.
func Brief(s string, n int) string {
	if len(s) > n {
		s = Start(s, n) + "…"
	}
	return Line(s)
}

// Quoted is Line between quotation marks that the text cannot close, with its
// links broken so that no screen makes them clickable.
func Quoted(s string) string {
	return "«" + strings.NewReplacer("«", "<<", "»", ">>", "://", "[:]//", "www.", "www[.]").Replace(Line(s)) + "»"
}

// Unspaced reports whether a letter is of a script that does not put spaces
// between words, or, as Korean, between a word and its particles.
func Unspaced(r rune) bool {
	return r >= 0xe00 && (r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar))
}

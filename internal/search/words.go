package search

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/satchel/satchel/internal/plain"
)

// fold gives one spelling to words that people type in several ways: with or
// without capitals and accents, in full or half width.
func fold(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.ToLower(text)
	}
	var b strings.Builder
	for _, r := range norm.NFKD.String(text) {
		r = unicode.ToLower(r)
		switch plain := spelledOut(r); {
		case plain != "":
			b.WriteString(plain)
		case r >= 'ァ' && r <= 'ヶ':
			b.WriteRune(r - 'ァ' + 'ぁ')
		// Marks are optional in the scripts up to Arabic. In later ones they tell words apart.
		case r < 0x700 && unicode.Is(unicode.Mn, r), r == '\u0640', r != '\u200b' && unicode.In(r, unicode.Cf, unicode.Variation_Selector):
		default:
			b.WriteRune(r)
		}
	}
	return norm.NFC.String(b.String())
}

// spelledOut returns how a letter that has no accent to drop is typed without it.
func spelledOut(r rune) string {
	switch r {
	case 'ß':
		return "ss"
	case 'æ':
		return "ae"
	case 'œ':
		return "oe"
	case 'ø':
		return "o"
	case 'ł':
		return "l"
	case 'đ':
		return "d"
	case 'ı':
		return "i"
	case 'ς':
		return "σ"
	}
	return ""
}

// words returns a text's words, folded. Each letter of an unspaced script, and
// each pictograph, is one. None holds a character that FTS5 gives a meaning to.
func words(text string) (all []string) {
	text = fold(text)
	start := -1
	for at, r := range text + " " {
		letter := unicode.IsLetter(r) || unicode.IsNumber(r) || r >= utf8.RuneSelf && unicode.IsMark(r)
		alone := letter && plain.Unspaced(r) || r >= 0x2600 && r != utf8.RuneError && unicode.Is(unicode.So, r)
		if start >= 0 && (alone || !letter) {
			all, start = append(all, text[start:at]), -1
		}
		if alone {
			all = append(all, string(r))
		} else if letter && start < 0 {
			start = at
		}
	}
	return all
}

// filler is the English words that shape a question and do not say what it is about.
const filler = " a about also am an and any are as at be been being but by can could d did do does for from had has have he her hers him his how i if in into is it its ll m me my of on or our re s she should so some t than that the their them then there these they this those to us ve was we were what when where which who whom whose why with would you your "

// The weights of the kinds of clue, beside a word's 1.
const (
	pairWeight   = 0.3
	prefixWeight = 0.4
	letterWeight = 0.5
	maxClues     = 96
)

// clue is something whose presence makes a passage a better answer.
type clue struct {
	// expression is in FTS5's syntax.
	expression string
	weight     float64
	// passages is the IDs of those that have it, in order.
	passages []int64
	// inSource and inPassage are its weight times its rarity among those.
	inSource, inPassage float64
}

// cluesOf turns a question into its words, the pairs of words that are next to
// each other, and the starts of long words. Pairs are what finds Chinese and
// Japanese words; starts find other forms of a word in any language.
func cluesOf(question string) (clues []clue) {
	add := func(weight float64, suffix string, phrase ...string) {
		c := clue{expression: `"` + strings.Join(phrase, " ") + `"` + suffix, weight: weight}
		if !slices.ContainsFunc(clues, func(other clue) bool { return other.expression == c.expression }) {
			clues = append(clues, c)
		}
	}
	all := words(question)
	isFiller := func(word string) bool { return strings.Contains(filler, " "+word+" ") }
	if slices.ContainsFunc(all, func(word string) bool { return !isFiller(word) }) {
		for i, word := range all {
			if isFiller(word) {
				all[i] = ""
			}
		}
	}
	for i, word := range all {
		if word == "" {
			continue
		}
		letters := []rune(word)
		switch {
		case !plain.Unspaced(letters[0]) || len(all) == 1:
			add(1, "", word)
		case unicode.In(letters[0], unicode.Han, unicode.Hangul): // these can be words by themselves
			add(letterWeight, "", word)
		}
		if len(letters) >= 6 && !strings.ContainsFunc(word, unicode.IsNumber) {
			add(prefixWeight, "*", string(letters[:max(5, len(letters)-3)]))
		}
		if i > 0 && all[i-1] != "" {
			weight := pairWeight
			if plain.Unspaced(letters[0]) {
				weight = 1
			}
			add(weight, "", all[i-1], word)
		}
	}
	slices.SortStableFunc(clues, func(a, b clue) int { return int(100 * (b.weight - a.weight)) })
	return clues[:min(len(clues), maxClues)]
}

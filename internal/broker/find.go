package broker

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// maxLayers is how often text is unescaped. Three is enough for wrapped base64
// in JSON that is itself a JSON string.
const maxLayers = 3

// minExcerpt is longer than the prefixes that keys and URLs commonly share.
const minExcerpt = 24

// finder finds many secrets in time that depends on the text alone.
type finder struct {
	// endings holds each form of each secret by the last eight bytes of its telling
	// part. Their first bytes are often the same, as in "sk-proj-" and every JWT.
	endings map[uint64][]string
	// maybe has a bit for each key of endings, and spares most look-ups.
	maybe [1 << 12]uint64
}

type span struct{ start, end int }

func newFinder(secrets []string) *finder {
	f := &finder{endings: map[uint64][]string{}}
	for _, secret := range secrets {
		if len(secret) < minSecret {
			continue
		}
		for _, form := range formsOf(secret) {
			ending := binary.BigEndian.Uint64([]byte(telling(form)[len(telling(form))-8:]))
			if !slices.Contains(f.endings[ending], form) {
				f.endings[ending] = append(f.endings[ending], form)
				word, bit := slot(ending)
				f.maybe[word] |= bit
			}
		}
	}
	return f
}

// telling is how much of a secret gives it away. An excerpt may end inside one.
func telling(form string) string { return form[:min(len(form), max(minExcerpt, len(form)/2))] }

func slot(ending uint64) (word, bit uint64) {
	hash := ending * 0x9e3779b97f4a7c15 >> 46
	return hash >> 6, 1 << (hash & 63)
}

// formsOf returns the ways to write a secret that unescaping would not undo.
// The escaped ones are for a secret that itself looks escaped, or has spaces.
func formsOf(secret string) []string {
	quoted, _ := jsontext.AppendQuote(nil, secret) // it mends what is not UTF-8
	forms := []string{secret, string(quoted[1 : len(quoted)-1]), url.QueryEscape(secret)}
	// Inside longer base64, as in "user:secret", it starts at one of three
	// offsets, and shares its first and last character with its neighbours.
	for offset := range 3 {
		shifted := append(make([]byte, offset), secret...)
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			forms = append(forms, encoding.EncodeToString(shifted)[(offset*8+5)/6:len(shifted)*8/6])
		}
	}
	return forms
}

func (f *finder) replace(text, mark string) string {
	spans := f.find(text, maxLayers)
	if len(spans) == 0 {
		return text
	}
	var clean strings.Builder
	at := 0
	for _, s := range spans {
		clean.WriteString(text[at:s.start])
		clean.WriteString(mark)
		at = s.end
	}
	clean.WriteString(text[at:])
	return clean.String()
}

// find returns where the secrets are, in order and without overlap. Encoders
// differ in what they escape, so it undoes the escapes rather than guess them.
func (f *finder) find(text string, layers int) (spans []span) {
	var ending uint64
	for i := range len(text) {
		ending = ending<<8 | uint64(text[i])
		if word, bit := slot(ending); f.maybe[word]&bit == 0 {
			continue
		}
		for _, form := range f.endings[ending] {
			if part := telling(form); strings.HasSuffix(text[:i+1], part) {
				s := span{i + 1 - len(part), i + 1}
				for s.end < min(len(text), s.start+len(form)) && text[s.end] == form[s.end-s.start] {
					s.end++
				}
				spans = append(spans, s)
			}
		}
	}
	if layers > 0 {
		if plain := unescape(text); len(plain) < len(text) {
			spans = append(spans, locate(text, f.find(plain, layers-1))...)
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	merged := spans[:0]
	for _, s := range spans {
		if last := len(merged) - 1; last >= 0 && s.start < merged[last].end {
			merged[last].end = max(merged[last].end, s.end)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}

func startsEscape(c byte) bool { return c == '\\' || c == '%' || c == '\n' || c == '\r' }

// unescape undoes one layer of JSON and URL escapes, and joins wrapped lines.
func unescape(text string) string {
	var plain []byte
	copied := 0
	for i := 0; i < len(text); i++ {
		if !startsEscape(text[i]) {
			continue
		}
		if plain == nil {
			plain = make([]byte, 0, len(text))
		}
		var width int
		plain, width = appendUnit(append(plain, text[copied:i]...), text[i:])
		copied = i + width
		i = copied - 1
	}
	if copied == 0 {
		return text
	}
	return string(append(plain, text[copied:]...))
}

// appendUnit adds what the start of text stands for, and returns how many bytes of text that took.
func appendUnit(plain []byte, text string) ([]byte, int) {
	switch {
	case text[0] == '\n' || text[0] == '\r':
		return plain, 1
	case text[0] == '%' && len(text) >= 3:
		if n, err := strconv.ParseUint(text[1:3], 16, 8); err == nil {
			return append(plain, byte(n)), 3
		}
	case text[0] == '\\' && len(text) >= 6 && text[1] == 'u':
		if n, err := strconv.ParseUint(text[2:6], 16, 16); err == nil {
			return utf8.AppendRune(plain, rune(n)), 6
		}
	case text[0] == '\\' && len(text) >= 2:
		if i := strings.IndexByte(`"\/bfnrt`, text[1]); i >= 0 {
			return append(plain, "\"\\/\b\f\n\r\t"[i]), 2
		}
	}
	return append(plain, text[0]), 1
}

// locate turns spans of unescape(text) into spans of text, of whole escapes.
func locate(text string, spans []span) []span {
	var unit []byte
	// The last unit read is text[from:to], and ends at plain in the unescaped text.
	var from, to, plain int
	readPast := func(offset int) {
		for plain <= offset {
			var width int
			unit, width = appendUnit(unit[:0], text[to:])
			from, to, plain = to, to+width, plain+len(unit)
		}
	}
	for i, s := range spans {
		readPast(s.start)
		spans[i].start = from
		readPast(s.end - 1)
		spans[i].end = to
	}
	return spans
}

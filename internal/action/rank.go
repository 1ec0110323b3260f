package action

import (
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/tool"
)

const (
	maxTerms = 32
	// summaryWords is how much of a description's start is taken to say what the tool is for.
	summaryWords = 10
)

// score rates tools by the whole words that they share with a query. A rare
// word counts for more than a common one, and a word in the name or summary for
// more than one further on. A long name counts against a tool, since it is the
// more special case.
func score(all []*tool.Tool, query string) map[*tool.Tool]float64 {
	query = plain.Start(strings.TrimSpace(query), 400)
	phrase := words(query)
	terms := slices.Compact(slices.Sorted(slices.Values(spellings(query))))
	terms = terms[:min(len(terms), maxTerms)]
	weights, matches := make([][]float64, len(all)), make([]float64, len(terms))
	for i, t := range all {
		weights[i] = weigh(t, query, phrase, terms)
		for j, weight := range weights[i] {
			if weight > 0 {
				matches[j]++
			}
		}
	}
	scores := map[*tool.Tool]float64{}
	for i, t := range all {
		for j, weight := range weights[i] {
			if weight > 0 {
				scores[t] += weight * math.Log(1+float64(len(all))/matches[j])
			}
		}
	}
	return scores
}

// weigh returns what each term counts for in one tool.
func weigh(t *tool.Tool, query string, phrase, terms []string) []float64 {
	names, text, about := spellings(t.Name+" "+t.Alias), words(t.Description), spellings(t.Description)
	factor := 1 / (1 + 0.05*float64(len(words(t.Name))))
	switch {
	case strings.EqualFold(query, t.Name) || strings.EqualFold(query, t.Alias):
		factor *= 10
	case slices.Equal(words(summary(t.Description)), phrase):
		factor *= 4
	case len(phrase) > 1 && len(text) >= len(phrase) && slices.Equal(text[:len(phrase)], phrase):
		factor *= 2
	}
	weights := make([]float64, len(terms))
	for i, term := range terms {
		if slices.Contains(names, term) {
			weights[i] = 1.5 * factor
		}
		if at := slices.Index(about, term); at >= 0 {
			weights[i] += (0.5 + 2*float64(max(summaryWords-at, 0))/summaryWords) * factor
		}
	}
	return weights
}

// summary returns a description up to where a second sentence seems to start,
// since an operation's summary comes first and has no full stop.
func summary(description string) string {
	for i := 1; i+2 < len(description); i++ {
		if description[i] == ' ' && (description[i-1] == '.' || unicode.IsUpper(rune(description[i+1])) && unicode.IsLower(rune(description[i+2]))) {
			return description[:i]
		}
	}
	return description
}

// spellings returns a text's words, and then any in camelCase whole, so that "github" finds "GitHub".
func spellings(text string) []string {
	split, whole := words(text), words(strings.ToLower(text))
	if len(split) == len(whole) {
		return split
	}
	return append(split, whole...)
}

// words returns a text's words in lower case and the singular. They also part
// at camelCase, at digits, and at each sign of a script that has no spaces.
func words(text string) (all []string) {
	for field := range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		start, last := 0, rune(0)
		for i, r := range field {
			if i > 0 && (unicode.IsLower(last) && unicode.IsUpper(r) || unicode.IsDigit(last) != unicode.IsDigit(r) || plain.Unspaced(last) || plain.Unspaced(r)) {
				all, start = append(all, singular(field[start:i])), i
			}
			last = r
		}
		all = append(all, singular(field[start:]))
	}
	return all
}

// singular gives a word and its plural one form, which need not be a word: "cache" and "caches" are "cach".
func singular(word string) string {
	word = strings.ToLower(word)
	ends := func(endings ...string) bool {
		return len(word) > 2 && slices.ContainsFunc(endings, func(e string) bool { return strings.HasSuffix(word, e) })
	}
	if ends("s") && !ends("ss", "us") {
		word = word[:len(word)-1]
	}
	switch {
	case ends("ie"):
		return word[:len(word)-2] + "y"
	case ends("se", "xe", "he"):
		return word[:len(word)-1]
	}
	return word
}

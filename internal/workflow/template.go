package workflow

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/expression"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/tool"
)

const opening, closing = "${{", "}}"

var errHost = errors.New("a formula cannot be part of a URL's host; write the host out, and a / after it")

// template is text with formulas in it. If it is one formula and nothing else,
// it stands for that formula's value, of whatever kind.
type template struct {
	// text has what comes before each formula, and then what follows the last.
	text     []string
	formulas []formula
}

type formula struct {
	*expression.Formula
	source string
	// inURL says that it stands in a URL, where its value is escaped.
	inURL bool
}

func parseTemplate(text string) (*template, error) {
	t, word := &template{}, "" // word is what comes before the formula, back to a space
	for {
		before, rest, found := strings.Cut(text, opening)
		if t.text = append(t.text, before); !found {
			return t, nil
		}
		f, after, err := cutFormula(rest)
		if err != nil {
			return nil, err
		}
		word += before
		word = word[strings.LastIndexAny(word, " \t\n")+1:]
		_, address, inURL := strings.Cut(word, "://")
		if inURL && !strings.ContainsAny(address, "/?#") || strings.HasPrefix(after, "://") {
			return nil, errHost
		}
		f.inURL = inURL
		t.formulas, text = append(t.formulas, f), after
	}
}

// cutFormula ends a formula at the first }} that is not its own, as in a map or a string.
func cutFormula(text string) (f formula, after string, err error) {
	err = errors.New("a formula that starts with ${{ needs }} at its end")
	for end, tries := 0, 0; tries < 16; end, tries = end+1, tries+1 {
		i := strings.Index(text[end:], closing)
		if i < 0 {
			break
		}
		end += i
		compiled, wrong := expression.CompileFormula(text[:end])
		if wrong == nil {
			return formula{Formula: compiled, source: strings.TrimSpace(text[:end])}, text[end+len(closing):], nil
		}
		if tries == 0 {
			err = fmt.Errorf("in %s, %w", plain.Brief(text[:end], 60), wrong)
		}
	}
	return f, "", err
}

func (t *template) whole() bool {
	return len(t.formulas) == 1 && strings.TrimSpace(t.text[0]+t.text[1]) == ""
}

// asURL has every value escaped, and reports whether the host is written out.
func (t *template) asURL() bool {
	scheme, address, _ := strings.Cut(t.text[0], "://")
	end := strings.IndexAny(address, "/?#")
	if end <= 0 {
		return false
	}
	t.text[0] = scheme + "://" + address[:end] + escapeWritten(address[end:])
	t.text[len(t.formulas)] = strings.TrimRight(t.text[len(t.formulas)], " \n")
	for i := range t.formulas {
		t.formulas[i].inURL, t.text[i+1] = true, escapeWritten(t.text[i+1])
	}
	return true
}

// escapeWritten escapes what people write in a URL and no URL may hold. With any
// of that in a path, net/url encodes all of it anew, and a value's %2F becomes a /.
func escapeWritten(text string) string {
	var out strings.Builder
	for _, b := range []byte(text) {
		if b <= ' ' || b > '~' || strings.IndexByte("\"<>\\^`{|}", b) >= 0 {
			fmt.Fprintf(&out, "%%%02X", b)
		} else {
			out.WriteByte(b)
		}
	}
	return out.String()
}

// fillArguments is fill for a step's input. A call's url never comes from one formula that gives all its arguments.
func (s *step) fillArguments(tree any, variables map[string]any) (any, error) {
	value, err := fill(tree, variables)
	object, _ := value.(map[string]any)
	if _, whole := tree.(*template); whole && s.kind == callStep && object["url"] != nil {
		return nil, errHost
	}
	return value, err
}

// render gives the template's value. member is the name that it stands under.
func (t *template) render(variables map[string]any, member string) (any, error) {
	var out strings.Builder
	for i, f := range t.formulas {
		value, err := f.Value(variables)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", plain.Brief(f.source, 80), err)
		}
		if t.whole() {
			return value, nil
		}
		raw, err := encode(value)
		if err != nil {
			return nil, err
		}
		text := tool.Text(raw)
		if f.inURL { // url.PathEscape would leave & and =, which matter in a query
			text = strings.ReplaceAll(url.QueryEscape(text), "+", "%20")
		}
		// Either would lead to another place than the one that is written.
		if (f.inURL || member == "path") && (text != "" && strings.Trim(text, ".") == "" || slices.Contains(strings.Split(text, "/"), "..")) {
			return nil, fmt.Errorf("%s is %.40q, which would change the path that it is part of", plain.Brief(f.source, 80), text)
		}
		if out.WriteString(t.text[i] + text); out.Len() > tool.MaxResult {
			return nil, errTooLarge
		}
	}
	return out.String() + t.text[len(t.formulas)], nil
}

// fill returns a tree with the value of each template in its place.
func fill(tree any, variables map[string]any) (any, error) {
	return fillWithin(tree, variables, "", new(tool.MaxResult))
}

// fillWithin stops once the templates' values are together more than room, in bytes of JSON.
func fillWithin(tree any, variables map[string]any, member string, room *int) (_ any, err error) {
	switch tree := tree.(type) {
	case *template:
		value, err := tree.render(variables, member)
		if *room -= leastSize(value); *room < 0 {
			return nil, errTooLarge
		}
		return value, err
	case []any:
		list := make([]any, len(tree))
		for i := 0; i < len(tree) && err == nil; i++ {
			list[i], err = fillWithin(tree[i], variables, member, room)
		}
		return list, err
	case map[string]any:
		object := make(map[string]any, len(tree))
		for name, value := range tree {
			if object[name], err = fillWithin(value, variables, name, room); err != nil {
				break
			}
		}
		return object, err
	}
	return tree, nil
}

// leastSize is no more than a value's length as JSON.
func leastSize(value any) (size int) {
	switch value := value.(type) {
	case string:
		size = len(value)
	case []any:
		for _, item := range value {
			size += 1 + leastSize(item)
		}
	case map[string]any:
		for name, member := range value {
			size += len(`"":`) + len(name) + leastSize(member)
		}
	}
	return size + 1
}

var errTooLarge = fmt.Errorf("a value is over the limit of %d MiB", tool.MaxResult>>20)

// bounded is a buffer that refuses to grow past the limit on a value, since a
// formula can name one long text a million times at no cost to itself.
type bounded struct{ data []byte }

func (b *bounded) Write(p []byte) (int, error) {
	if len(b.data)+len(p) > tool.MaxResult {
		return 0, errTooLarge
	}
	b.data = append(b.data, p...)
	return len(p), nil
}

func encode(value any) (jsontext.Value, error) {
	var out bounded
	err := json.MarshalWrite(&out, value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if errors.Is(err, errTooLarge) {
		err = errTooLarge
	}
	return out.data, err
}

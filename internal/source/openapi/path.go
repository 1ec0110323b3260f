package openapi

import (
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	// anyValue stands in a path for a value that matches no fixed text.
	anyValue = "\x00"
	// maxSlashes bounds the segments of one value.
	maxSlashes = 64
)

type pathValue struct {
	parameter
	value jsontext.Value
}

// split returns the fixed text of a template and the names between it. There is one more of the first.
func split(template string) (fixed, names []string) {
	for {
		before, rest, opened := strings.Cut(template, "{")
		name, after, closed := strings.Cut(rest, "}")
		if !opened || !closed {
			return append(fixed, template), names
		}
		fixed, names, template = append(fixed, before), append(names, name), after
	}
}

func fixedParts(template string) []string {
	fixed, _ := split(template)
	return fixed
}

func placeholders(template string) []string {
	_, names := split(template)
	return names
}

// fill returns an operation's path with the values in it, escaped. It refuses
// values that could lead to another operation than the one that was permitted.
//
// Escaping is not enough for that. Some servers decode a path before they route
// it, behind proxies that have done so already, and ignore case, empty segments
// and what follows a semicolon. So a path is also judged as those would read it.
func (a *API) fill(template string, values map[string]pathValue) (string, error) {
	fixed, names := split(template)
	for i, text := range fixed {
		fixed[i] = (&url.URL{Path: decoded(text)}).EscapedPath()
	}
	filled, shape, slashes := fixed[0], fixed[0], false
	// A server may take the first segments of a value as the value, and route by the rest.
	var regrouped []string
	for i, name := range names {
		p := values[name]
		text := p.segment(p.value)
		switch read := decoded(text); {
		case strings.TrimSpace(strings.Join(flatten(p.value), "")) == "" && !p.Slashes:
			return "", fmt.Errorf("%s may not be empty", name)
		case len(text) > maxURL || strings.Count(read, "/") > maxSlashes:
			return "", fmt.Errorf("%s is too long for a path", name)
		case strings.ContainsFunc(read, unicode.IsControl), strings.Contains(read, `\`):
			return "", fmt.Errorf("%s may not hold a control character or a backslash", name)
		case strings.Contains(read, "/") && !p.Slashes:
			return "", fmt.Errorf("%s may not hold a slash, which could lead to another operation", name)
		}
		for j := range regrouped {
			regrouped[j] += text + fixed[i+1]
		}
		for n := range strings.Count(decoded(text), "/") {
			regrouped = append(regrouped, filled+strings.Replace(decoded(text), "/", anyValue, n+1)+fixed[i+1])
		}
		slashes = slashes || p.Slashes
		filled, shape = filled+text+fixed[i+1], shape+p.segment(jsontext.Value(`"\u0000"`))+fixed[i+1]
	}
	if len(names) == 0 {
		return filled, nil
	}
	return filled, a.checkPath(append(regrouped, filled), segments(decoded(shape)), slashes)
}

// checkPath refuses a path that fits another template because of its values.
// One that fits the operation's shape, whatever the values, takes nothing from it.
func (a *API) checkPath(paths, shape []string, slashes bool) error {
	var readings [][]string
	for _, p := range paths {
		p = decoded(p)
		cut := p[:strings.IndexAny(p+"?", "?#")]
		readings = append(readings, strings.Split(strings.ToLower(p), "/")[1:], segments(p), segments(cut), segments(strings.TrimSuffix(p, path.Ext(p))))
		for _, read := range [][]string{segments(p), segments(cut)} {
			if slices.ContainsFunc(read, func(s string) bool { return s == "." || s == ".." }) || len(read) < len(shape) && (!slashes || p != cut) {
				return fmt.Errorf("a server could read the path %q as another, so these values cannot be used", strings.ReplaceAll(p, anyValue, "/"))
			}
		}
	}
	for other := range strings.SplitSeq(strings.TrimSuffix(string(a.paths), "\t"), "\t") {
		template := segments(decoded(other[:strings.IndexAny(other+"?", "?#")]))
		if !fitsPath(template, shape) && slices.ContainsFunc(readings, func(read []string) bool { return fitsPath(template, read) }) {
			return fmt.Errorf("these values would reach %s, which is another operation", other)
		}
	}
	return nil
}

// decoded undoes every layer of percent-encoding, and leaves a % that encodes nothing.
func decoded(text string) string {
	var out []byte
	for i := range len(text) {
		out = append(out, text[i])
		for n := len(out) - 3; n >= 0 && out[n] == '%'; n = len(out) - 3 {
			c, err := url.PathUnescape(string(out[n:]))
			if err != nil {
				break
			}
			out = append(out[:n], c...)
		}
	}
	return string(out)
}

// segments splits a decoded path as the most lenient server would.
func segments(path string) (all []string) {
	for segment := range strings.SplitSeq(strings.ToLower(path), "/") {
		if segment, _, _ = strings.Cut(segment, ";"); strings.TrimSpace(segment) != "" {
			all = append(all, strings.TrimSpace(segment))
		}
	}
	return all
}

func fitsPath(template, path []string) bool {
	return slices.EqualFunc(template, path, func(part, segment string) bool { return fits(fixedParts(part), segment) })
}

// fits reports whether text is the fixed parts in order, with anything between them.
func fits(fixed []string, text string) bool {
	last := len(fixed) - 1
	text, ok := strings.CutPrefix(text, fixed[0])
	if last == 0 {
		return ok && text == ""
	}
	for _, part := range fixed[1:last] {
		if ok {
			_, text, ok = strings.Cut(text, part)
		}
	}
	return ok && strings.HasSuffix(text, fixed[last])
}

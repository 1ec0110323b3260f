package openapi

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/tool"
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
	// shape is the path whatever the values, and whole has no slash in a value.
	filled, shape, whole := fixed[0], fixed[0], fixed[0]
	// A server may take the first segments of a value as the value, and route by the rest.
	var regrouped []string
	for i, name := range names {
		p, after := values[name], fixed[i+1]
		text := p.segment(p.value)
		if err := p.check(text); err != nil {
			return "", fmt.Errorf("%s %w", name, err)
		}
		for j := range regrouped {
			regrouped[j] += text + after
		}
		for n := range strings.Count(decoded(text), "/") {
			regrouped = append(regrouped, whole+strings.Replace(decoded(text), "/", anyValue, n+1)+after)
		}
		filled += text + after
		shape += p.segment(tool.Quote(anyValue)) + after
		whole += strings.ReplaceAll(decoded(text), "/", anyValue) + after
	}
	if len(names) == 0 {
		return filled, nil
	}
	own := segments(decoded(shape))
	keepsShape := func(read []string) bool {
		return slices.EqualFunc(own, read, func(part, segment string) bool { return fits(strings.Split(part, anyValue), segment) })
	}
	whole = decoded(whole)
	if !keepsShape(segments(whole)) || !keepsShape(segments(beforeQuery(whole))) || climbs(decoded(filled)) {
		return "", fmt.Errorf("a server could read the path %q as another, so these values cannot be used", decoded(filled))
	}
	return filled, a.checkOthers(template, own, append(regrouped, filled))
}

func (p pathValue) check(text string) error {
	switch read := decoded(text); {
	case strings.TrimSpace(strings.Join(flatten(p.value), "")) == "":
		return errors.New("may not be empty")
	case len(text) > maxURL || strings.Count(read, "/") > maxSlashes:
		return fmt.Errorf("is too long for a path, where the limit is %d bytes and %d slashes", maxURL, maxSlashes)
	case strings.ContainsFunc(read, unicode.IsControl), strings.Contains(read, `\`):
		return errors.New("may not hold a control character or a backslash")
	case strings.Contains(read, "/") && !p.Slashes:
		return errors.New("may not hold a slash, which could lead to another operation")
	}
	return nil
}

func beforeQuery(path string) string { return path[:strings.IndexAny(path+"?", "?#")] }

func climbs(path string) bool {
	return slices.ContainsFunc(append(segments(path), segments(beforeQuery(path))...), func(s string) bool { return s == "." || s == ".." })
}

// checkOthers refuses paths that fit another template because of their values.
// One that fits the operation's shape, whatever the values, takes nothing from it.
func (a *API) checkOthers(own string, shape, paths []string) error {
	var readings [][]string
	for _, p := range paths {
		p = decoded(p)
		readings = append(readings, strings.Split(strings.ToLower(p), "/")[1:], segments(p), segments(beforeQuery(p)), segments(strings.TrimSuffix(p, path.Ext(p))))
	}
	for other := range strings.SplitSeq(strings.TrimSuffix(string(a.paths), "\t"), "\t") {
		template := segments(decoded(beforeQuery(other)))
		if other != own && !fitsPath(template, shape) && slices.ContainsFunc(readings, func(read []string) bool { return fitsPath(template, read) }) {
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

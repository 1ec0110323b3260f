package openapi

import (
	"bytes"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/tool"
)

// member is a member of an object, or an item of a list with its index as the name.
type member struct {
	name  string
	value jsontext.Value
}

// children returns what an object or a list holds, in the order that it was written.
func children(value jsontext.Value) (all []member) {
	d := jsontext.NewDecoder(bytes.NewBuffer(value))
	start, err := d.ReadToken()
	kind := start.Kind()
	for err == nil && (kind == '{' || kind == '[') && d.PeekKind() != '}' && d.PeekKind() != ']' {
		m := member{name: strconv.Itoa(len(all))}
		if kind == '{' {
			m.value, _ = d.ReadValue() // the next read meets the same error
			m.name = tool.Text(m.value)
		}
		if m.value, err = d.ReadValue(); err == nil && m.value.Kind() != 'n' {
			all = append(all, member{m.name, m.value.Clone()})
		}
	}
	return all
}

func membersOf(value jsontext.Value) []member {
	if value.Kind() != '{' {
		return nil
	}
	return children(value)
}

// flatten returns a list's items, an object's names and values, or a scalar alone, as text.
func flatten(value jsontext.Value) (texts []string) {
	if kind := value.Kind(); kind != '{' && kind != '[' && kind != 'n' && value != nil {
		return []string{tool.Text(value)}
	}
	for _, m := range children(value) {
		if value.Kind() == '{' {
			texts = append(texts, m.name)
		}
		texts = append(texts, tool.Text(m.value))
	}
	return texts
}

// escape leaves only the characters that mean nothing anywhere in a URL.
func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

func escaped(value jsontext.Value) []string {
	texts := flatten(value)
	for i, text := range texts {
		texts[i] = escape(text)
	}
	return texts
}

// pairs writes a value as the NAME=VALUE pairs of a query or a form.
func (p parameter) pairs(value jsontext.Value) (pairs []string) {
	name, kind := escape(p.Name), value.Kind()
	switch {
	case value == nil || kind == 'n':
	case p.Style == "json":
		pairs = []string{name + "=" + escape(string(value))}
	case p.Style == "deepObject" && (kind == '{' || kind == '['):
		for _, m := range children(value) {
			pairs = append(pairs, parameter{Name: p.Name + "[" + m.name + "]", Style: p.Style}.pairs(m.value)...)
		}
	case p.Explode && kind == '{':
		for _, m := range children(value) {
			pairs = append(pairs, parameter{Name: m.name, Explode: m.value.Kind() == '['}.pairs(m.value)...)
		}
	case p.Explode:
		for _, text := range escaped(value) {
			pairs = append(pairs, name+"="+text)
		}
	case p.Style == "spaceDelimited":
		pairs = []string{name + "=" + strings.Join(escaped(value), "%20")}
	case p.Style == "pipeDelimited":
		pairs = []string{name + "=" + strings.Join(escaped(value), "%7C")}
	default:
		pairs = []string{name + "=" + strings.Join(escaped(value), ",")}
	}
	return pairs
}

// segment writes a value for the path.
func (p parameter) segment(value jsontext.Value) string {
	if p.Style == "json" {
		return escape(string(value))
	}
	if p.Style == "matrix" {
		return ";" + strings.Join(p.pairs(value), ";")
	}
	texts, start, separator := escaped(value), "", ","
	if p.Explode && value.Kind() == '{' {
		texts = p.pairs(value)
	}
	if p.Style == "label" {
		if start = "."; p.Explode {
			separator = "."
		}
	}
	return start + strings.Join(texts, separator)
}

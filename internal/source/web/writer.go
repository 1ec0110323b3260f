package web

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"
)

// element is an open HTML element, and the markup that it becomes.
type element struct {
	name string
	// before and after go around its text, if it has any, and indent starts each later line.
	before, after, indent string
	// label is the text of a link that has none.
	label string
	// breaks is how many line breaks set it apart.
	breaks int
	// number is that of a list's next item.
	number      int
	main, begun bool
	// These hold for all that is inside it too.
	hidden, verbatim, oneLine, inMain bool
}

func (e *element) child(name string) element {
	return element{name: name, hidden: e.hidden, verbatim: e.verbatim, oneLine: e.oneLine, inMain: e.inMain}
}

// writer lays text out. Spaces, line breaks and markup wait until a word
// follows them, so that empty elements leave nothing behind.
type writer struct {
	out  []byte
	open []element
	root element

	space  bool
	breaks int
	// cellStart is where the latest table cell began.
	cellStart int
}

func (w *writer) top() *element {
	if len(w.open) == 0 {
		return &w.root
	}
	return &w.open[len(w.open)-1]
}

func (w *writer) lineBreak(n int) {
	if n > 0 && (w.top().oneLine && w.breaks == 0 || len(w.out) == w.cellStart) {
		w.space = true
	} else {
		w.breaks = min(max(w.breaks, n), 2)
	}
}

func (w *writer) text(text string) {
	top := w.top()
	if top.hidden {
		return
	}
	// Unicode's tag characters show as nothing, and a model reads them as letters.
	text = strings.Map(func(r rune) rune {
		if r >= 0xE0000 && r <= 0xE007F || r == '\u00ad' || r == '\u200b' {
			return -1
		}
		return r
	}, text)
	if top.verbatim {
		if !top.begun && top.name == "pre" {
			text = strings.TrimPrefix(text, "\n")
		}
		w.write(text)
		return
	}
	first, _ := utf8.DecodeRuneInString(text)
	last, _ := utf8.DecodeLastRuneInString(text)
	w.space = w.space || unicode.IsSpace(first)
	w.write(strings.Join(strings.Fields(text), " "))
	w.space = w.space || unicode.IsSpace(last)
}

func (w *writer) write(text string) {
	if text == "" {
		return
	}
	newLine := w.breaks > 0 && len(w.out) > 0
	if newLine {
		w.out = append(w.out, "\n\n"[:w.breaks]...)
	} else if w.space && len(w.out) > 0 {
		w.out = append(w.out, ' ')
	}
	for i := range w.open {
		if e := &w.open[i]; !e.begun {
			w.out, e.begun = append(w.out, e.before...), true
		} else if newLine {
			w.out = append(w.out, e.indent...)
		}
	}
	w.out, w.space, w.breaks = append(w.out, text...), false, 0
}

// close ends the innermost element, and returns it.
func (w *writer) close() element {
	if top := w.top(); !top.begun {
		w.text(top.label)
	}
	e := *w.top()
	w.open = w.open[:len(w.open)-1]
	if e.begun && e.name == "pre" {
		w.out = bytes.TrimSuffix(w.out, []byte("\n"))
	}
	if e.begun {
		w.out = append(w.out, e.after...)
	}
	if e.name == "td" || e.name == "th" { // a paragraph in a cell does not end the row
		w.breaks = 0
	}
	w.lineBreak(e.breaks)
	return e
}

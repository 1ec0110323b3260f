package search

import (
	"strings"

	"github.com/satchel/satchel/internal/plain"
)

// passageSize is the most bytes in a passage: a paragraph, which is enough to
// hold an answer and little enough to show whole.
const passageSize = 600

// passage is the unit that is found and shown.
type passage struct {
	text, section string
	// message, role and at, in seconds since 1970, are those of a conversation's message.
	message, role string
	at            int64
}

// titled returns the text under its heading, which often names what it is about.
func (p passage) titled() string {
	if heading, ok := strings.CutPrefix(p.section, "# "); ok && !strings.HasPrefix(p.text, "#") {
		return heading + "\n" + p.text
	}
	return p.text
}

func (p passage) indexed() string { return strings.Join(words(p.titled()), " ") }

// cut adds a text's passages, each like the one given. A Markdown heading starts a new one.
func cut(passages []passage, text string, like passage) []passage {
	text = strings.ToValidUTF8(strings.ReplaceAll(text, "\r\n", "\n"), "\ufffd")
	paged := like.section != ""
	for text = strings.TrimSpace(text); text != ""; {
		// Headings that follow each other stay with the text under the last.
		body := 0
		for !paged && body < passageSize/2 {
			heading, length := headingAt(text[body:])
			if length == 0 {
				break
			}
			like.section = "# " + heading
			body = len(text) - len(strings.TrimLeft(text[body+length:], " \t\n"))
		}
		like.text = plain.Start(text, passageSize)
		end := endOf(like.text, min(body, len(like.text)), len(like.text) < len(text))
		like.text, text = strings.TrimSpace(text[:end]), strings.TrimSpace(text[end:])
		passages = append(passages, like)
	}
	return passages
}

// headingAt returns the heading that a text starts with, and the length of its line.
func headingAt(text string) (heading string, length int) {
	line, _, _ := strings.Cut(plain.Start(text, passageSize/3), "\n")
	if heading = strings.TrimLeft(line, "#"); heading == line || !strings.HasPrefix(heading, " ") {
		return "", 0
	}
	return strings.TrimSpace(heading), len(line)
}

// endOf returns where a passage ends: at the next heading after from, or else,
// if more text follows, at the strongest break in its second half.
func endOf(text string, from int, more bool) int {
	for at := from; at < len(text); at++ {
		if text[at] == '\n' {
			if _, length := headingAt(text[at+1:]); length > 0 {
				return at + 1
			}
		}
	}
	if !more {
		return len(text)
	}
	for _, mark := range []string{"\n\n", ".\n", ". ", "。", "\n", "，", "、", " "} {
		if at := strings.LastIndex(text, mark); at >= len(text)/2 {
			return at + len(mark)
		}
	}
	return len(text)
}

package memory

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/satchel/satchel/internal/problem"
)

const byteOrderMark = "\ufeff"

// Text turns a file as an editor saved it into UTF-8 with no byte-order mark.
func Text(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // neither transformer fails
	return text
}

// style is how the owner's editor saved a document. Agents see plain text
// with \n, and their changes go back in the same style.
type style struct{ mark, crlf bool }

// Decode returns the text of the file called name as agents see it.
func Decode(name string, data []byte) (string, error) {
	text, _, err := decode(name, data)
	return text, err
}

func decode(name string, data []byte) (string, style, error) {
	text := Text(data)
	if !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return "", style{}, problem.New(problem.Invalid, "%s is not UTF-8 text; if it is a text file, save it as UTF-8", name)
	}
	pairs := bytes.Count(text, []byte("\r\n"))
	s := style{mark: len(text) != len(data), crlf: pairs > 0 && pairs == bytes.Count(text, []byte("\n")) && !bytes.Contains(text, []byte("\r\r\n"))}
	return s.plain(string(text)), s, nil
}

func (s style) plain(text string) string {
	if s.crlf {
		return strings.ReplaceAll(text, "\r\n", "\n")
	}
	return text
}

func (s style) encode(text string) []byte {
	if s.crlf {
		text = strings.ReplaceAll(s.plain(text), "\n", "\r\n")
	}
	if s.mark {
		text = byteOrderMark + text
	}
	return []byte(text)
}

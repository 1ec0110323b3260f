package importer

import (
	"errors"
	"fmt"
	"strings"

	"github.com/titanous/json5"

	"github.com/satchel/satchel/internal/tool"
)

// decodeJSON5 gives an error that quotes none of the text, which may hold secrets.
func decodeJSON5(text string) (decoded any, err error) {
	// The library has no limit on nesting, and an overflow of the stack would end the process.
	for i, depth := 0, 0; i < len(text); i++ {
		switch c, rest := text[i], text[i:]; {
		case c == '[' || c == '{':
			if depth++; depth > tool.MaxNesting {
				return nil, fmt.Errorf("is nested more than %d levels deep", tool.MaxNesting)
			}
		case c == ']' || c == '}':
			depth--
		case c == '"' || c == '\'':
			for i++; i < len(text) && text[i] != c; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case strings.HasPrefix(rest, "//"):
			for i < len(text) && text[i] != '\n' && text[i] != '\r' {
				i++
			}
		case strings.HasPrefix(rest, "/*"):
			_, rest, _ = strings.Cut(rest[2:], "*")
			_, rest, _ = strings.Cut(rest, "/") // the library ends a comment there, whatever is between the two
			i = len(text) - len(rest) - 1
		}
	}
	if json5.Unmarshal([]byte(text), &decoded) != nil {
		return nil, errors.New("is not valid JSON5")
	}
	return decoded, nil
}

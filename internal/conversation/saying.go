package conversation

import (
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/model"
)

// phrase is a text to look for, folded, with its runs of letters and digits.
type phrase struct {
	text  string
	words []string
}

// saying returns those of some conversations in which a text was said or answered.
func (s *Service) saying(ids []string, text string) ([]string, error) {
	p := phrase{text: memory.Fold(text)}
	p.words = strings.FieldsFunc(p.text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return memory.Filter(ids, func(conversationID string) (bool, error) { return s.says(conversationID, p) })
}

// says decodes only the lines that could hold a phrase, unless the meaning of one depends on others.
func (s *Service) says(conversationID string, p phrase) (bool, error) {
	log, err := s.Memory.ReadFile(fileOf(conversationID))
	for text := range strings.Lines(string(log)) {
		if !p.mayBeIn(text) {
			continue
		}
		var line anyLine
		if json.Unmarshal([]byte(text), &line) != nil || line.Header != nil || line.Queued != nil {
			c, err := s.Get(conversationID)
			return err == nil && slices.ContainsFunc(c.Messages, p.isIn), err
		}
		if line.Message != nil && p.isIn(line.Message) {
			return true, nil
		}
	}
	return false, err
}

func (p phrase) isIn(m *model.Message) bool { return strings.Contains(memory.Fold(m.Text()), p.text) }

// mayBeIn judges a line of a log without decoding it. JSON can hide a letter
// or a digit only behind \u, and a branch has messages that are in another log.
func (p phrase) mayBeIn(line string) bool {
	if strings.Contains(line, `\u`) || strings.Contains(line, `"fork"`) {
		return true
	}
	if !strings.Contains(line, `"text"`) {
		return false
	}
	line = memory.Fold(line)
	return !slices.ContainsFunc(p.words, func(word string) bool { return !strings.Contains(line, word) })
}

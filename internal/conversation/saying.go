package conversation

import (
	"slices"
	"strings"
	"unicode"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/model"
)

// saying returns those of some conversations in which a text was said or answered.
func (s *Service) saying(ids []string, text string) ([]string, error) {
	text = memory.Fold(text)
	return memory.Filter(ids, func(conversationID string) (bool, error) { return s.says(conversationID, text) })
}

func (s *Service) says(conversationID, folded string) (bool, error) {
	log, err := s.Memory.ReadFile(fileOf(conversationID))
	if err != nil || !mayHold(string(log), folded) {
		return false, err
	}
	c, err := s.Get(conversationID)
	return err == nil && slices.ContainsFunc(c.Messages, func(m *model.Message) bool { return strings.Contains(memory.Fold(m.Text()), folded) }), err
}

// mayHold rules most logs out without decoding them. JSON can hide a letter or a
// digit only behind \u, and a branch has messages that are in another log.
func mayHold(log, folded string) bool {
	if strings.Contains(log, `\u`) || strings.Contains(log, `"fork"`) {
		return true
	}
	log = memory.Fold(log)
	for word := range strings.FieldsFuncSeq(folded, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if !strings.Contains(log, word) {
			return false
		}
	}
	return true
}

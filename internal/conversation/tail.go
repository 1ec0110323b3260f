package conversation

import (
	"cmp"
	"slices"

	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/plain"
)

// Tail is the end of a conversation, or an earlier stretch of it.
type Tail struct {
	Summary
	Messages []*model.Message `json:"messages"`
	// Before is where to go on from for earlier messages; 0 if there are none.
	Before int64 `json:"before,omitzero"`
	// Busy says that a turn is under way.
	Busy bool `json:"busy"`
	// Damaged counts the lines of this stretch that could not be read.
	Damaged int `json:"damaged,omitzero"`
}

// Tail reads about count messages, in a time that does not grow with the
// conversation. It never parts a call from its result.
func (s *Service) Tail(conversationID string, count int, before int64) (*Tail, error) {
	if err := cmp.Or(exists(s.Memory, conversationID), s.Memory.Disclosable(fileOf(conversationID))); err != nil {
		return nil, err
	}
	tail := &Tail{Busy: s.Busy(conversationID)} // first, so that a turn which ends meanwhile is read again
	var lines []anyLine
	var err error
	tail.Before, tail.Damaged, err = memory.ReadBackward(s.Memory, fileOf(conversationID), before, func(line anyLine) bool {
		if lines = append(lines, line); line.Message == nil {
			return true
		}
		count--
		return count > 0 || line.Role == model.Tool
	})
	if err != nil {
		return nil, err
	}
	var t transcript
	for _, line := range slices.Backward(lines) {
		t.apply(s.Memory, line)
	}
	if tail.Messages = t.messages; before == 0 { // further back, what was queued has had its turn
		tail.Messages = append(tail.Messages, t.stranded...)
	}
	tail.Summary, err = s.glance(conversationID)
	return tail, err
}

// glance sums a conversation up from its first lines alone, and so has no count of its messages.
func (s *Service) glance(conversationID string) (Summary, error) {
	summary := Summary{ID: conversationID, CreatedAt: id.Time(conversationID)}
	info, err := s.Memory.Stat(fileOf(conversationID))
	if err != nil {
		return summary, err
	}
	summary.UpdatedAt = info.ModTime().UTC()
	_, err = memory.ScanLog(s.Memory, fileOf(conversationID), func(line anyLine) bool {
		if line.Header != nil {
			summary.Agent, summary.Title = line.Header.Agent, line.Header.title(s.Memory)
		} else if line.Message != nil && line.Role == model.User {
			summary.Title = titleOf(line.Message)
		}
		return summary.Title == ""
	})
	return summary, err
}

func titleOf(first *model.Message) string {
	return plain.Brief(cmp.Or(first.Text(), first.Searchable()), 80)
}

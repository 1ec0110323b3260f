package conversation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/tool"
)

// Results are small, since they go to a model whose context is already full.
const (
	searchName  = "conversation_search"
	maxHits     = 5
	snippetSize = 400
	pageSize    = 2000
	maxWords    = 16
)

type searchArguments struct {
	Query     string `json:"query"`
	MessageID string `json:"message_id"`
	Offset    int    `json:"offset"`
}

// searchTool takes no conversation's ID, so an agent can reach only the one that it is in.
func (s *Service) searchTool() *tool.Tool {
	return &tool.Tool{
		Name:        searchName,
		Description: "Search the earlier turns of this conversation that no longer fit. Give keywords, or a message_id to read that message.",
		Parameters:  jsontext.Value(`{"type":"object","properties":{"query":{"type":"string"},"message_id":{"type":"string"},"offset":{"type":"integer","minimum":0}}}`),
		Effect:      tool.Read,
		Needs:       tool.NeedsNothing,
		Run: tool.Typed(func(_ context.Context, call tool.Call, args searchArguments) (tool.Result, error) {
			s.mu.Lock()
			t := s.active[call.ConversationID]
			s.mu.Unlock()
			if t == nil {
				return tool.Result{}, errors.New(searchName + " works only during a turn of a conversation; `satchel conversations list --search` searches them all")
			}
			t.mu.Lock()
			omitted := t.omitted
			t.mu.Unlock()
			switch {
			case len(omitted) == 0:
				return tool.Result{Value: tool.Quote("Nothing is left out: you have every turn of this conversation.")}, nil
			case args.MessageID != "":
				return page(omitted, args.MessageID, args.Offset)
			}
			return search(omitted, args.Query)
		}),
	}
}

func (t *thread) omit(messages []*model.Message) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.omitted = messages
}

// search ranks messages by the words that they hold: a rare word counts for
// more, and of equals the newest comes first.
func search(messages []*model.Message, query string) (tool.Result, error) {
	words := strings.FieldsFunc(memory.Fold(query), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsNumber(r) && !unicode.IsMark(r) })
	if words = words[:min(len(words), maxWords)]; len(words) == 0 {
		return tool.Result{}, errors.New("give a query with at least one word, or a message_id")
	}
	holders := make([][]int, len(words))
	searching := false
	for i, m := range messages {
		if m.Role != model.Tool {
			calls := m.Calls()
			searching = len(calls) > 0 && !slices.ContainsFunc(calls, func(p model.Part) bool { return p.Name != searchName })
		}
		if searching { // an earlier search would only repeat what it found
			continue
		}
		text := memory.Fold(m.Searchable())
		for w, word := range words {
			if strings.Contains(text, word) {
				holders[w] = append(holders[w], i)
			}
		}
	}
	type hit struct {
		index, rarest int
		score         float64
	}
	hits := make([]hit, len(messages))
	for w, holding := range holders {
		for _, i := range holding {
			if h := &hits[i]; h.score == 0 || len(holding) < len(holders[h.rarest]) {
				h.index, h.rarest = i, w
			}
			hits[i].score += math.Log(1 + float64(len(messages))/float64(len(holding)))
		}
	}
	hits = slices.DeleteFunc(hits, func(h hit) bool { return h.score == 0 })
	slices.SortFunc(hits, func(a, b hit) int { return cmp.Or(cmp.Compare(b.score, a.score), b.index-a.index) })

	var result tool.Result
	text := fmt.Sprintf("%d of the %d messages that are left out match.", len(hits), len(messages))
	for _, h := range hits[:min(len(hits), maxHits)] {
		whole := messages[h.index].Searchable()
		text += "\n\n" + excerpt(messages[h.index], whole, placeOf(whole, words[h.rarest])-snippetSize/4, snippetSize)
		result.Origins = result.Origins.With(originsOf(messages, h.index)...)
	}
	result.Value = tool.Quote(text)
	return result, nil
}

// placeOf returns about where a folded word is in a text. Folding changes
// lengths, so it folds a window at a time.
func placeOf(text, word string) int {
	const step = snippetSize / 4
	for at := 0; at < len(text); at += step {
		if strings.Contains(memory.Fold(text[at:min(at+2*step+len(word), len(text))]), word) {
			return at
		}
	}
	return 0
}

func page(messages []*model.Message, messageID string, offset int) (tool.Result, error) {
	i := slices.IndexFunc(messages, func(m *model.Message) bool { return m.ID == messageID })
	if i < 0 {
		return tool.Result{}, fmt.Errorf("no message that is left out has the ID %q; search for it first", plain.Brief(messageID, 64))
	}
	return tool.Result{Value: tool.Quote(excerpt(messages[i], messages[i].Searchable(), offset, pageSize)), Origins: originsOf(messages, i)}, nil
}

func excerpt(m *model.Message, text string, from, size int) string {
	from = len(plain.Start(text, max(from, 0)))
	part := plain.Start(text[from:], size)
	who := m.Role
	if m.Notice {
		who = "satchel"
	} else if m.Role == model.User {
		who = "owner"
	}
	heading := fmt.Sprintf("%s, %s, %s", m.ID, who, m.CreatedAt.Format(time.RFC3339))
	if len(part) < len(text) {
		heading += fmt.Sprintf(", bytes %d to %d of %d", from, from+len(part), len(text))
	}
	return "[" + heading + "]\n" + part
}

// originsOf returns where a message's content may come from. A reply may repeat anything before it.
func originsOf(messages []*model.Message, i int) memory.Origins {
	origins := messages[i].Origins
	if messages[i].Role == model.Assistant {
		for _, earlier := range messages[:i] {
			origins = origins.With(earlier.Origins...)
		}
	}
	return origins
}

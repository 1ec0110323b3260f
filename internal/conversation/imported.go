package conversation

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/importer"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/model"
)

// Fork is the message of another conversation that a branch follows. The branch
// does not store what came before, so many branches cost only their own messages.
type Fork struct {
	ConversationID string `json:"conversation_id"`
	MessageID      string `json:"message_id"`
}

// title returns the one that an import gave. A branch's is its parent's, and goes when that does.
func (h *Header) title(m *memory.Memory) string {
	if parent := h.Fork.ConversationID; parent != "" && (exists(m, parent) != nil || m.Disclosable(fileOf(parent)) != nil) {
		return ""
	}
	return h.Title
}

// inherited returns the messages before a fork. If a conversation on the way is
// gone, or never disclosed, the branch starts later.
func inherited(m *memory.Memory, fork Fork) []*model.Message {
	var parts [][]*model.Message
	for seen := map[string]bool{}; id.Valid("conv", fork.ConversationID) && !seen[fork.ConversationID]; {
		if m.Disclosable(fileOf(fork.ConversationID)) != nil {
			break
		}
		seen[fork.ConversationID] = true
		header, messages, _ := ownMessages(m, fork.ConversationID) // what cannot be read costs only itself
		last := slices.IndexFunc(messages, func(m *model.Message) bool { return m.ID == fork.MessageID })
		parts, fork = append(parts, messages[:last+1]), header.Fork
	}
	slices.Reverse(parts)
	return slices.Concat(parts...)
}

func ownMessages(m *memory.Memory, conversationID string) (header Header, messages []*model.Message, err error) {
	lines, _, err := memory.ReadLog[anyLine](m, fileOf(conversationID))
	for _, line := range lines {
		if line.Header != nil {
			header = *line.Header
		} else if line.Message != nil {
			messages = append(messages, line.Message)
		}
	}
	return header, messages, err
}

// imported reports whether a message came from another product, where anyone may have written it.
func imported(m *model.Message) bool {
	return slices.ContainsFunc(m.Origins, func(origin string) bool { return strings.HasPrefix(origin, importer.OriginPrefix) })
}

// joinReplies makes one reply of each run of imported ones, such as reasoning, a
// tool's result and the answer. Many models refuse two replies in a row.
func joinReplies(messages []*model.Message) []*model.Message {
	joined := make([]*model.Message, 0, len(messages))
	for i := 0; i < len(messages); {
		m := messages[i]
		var content []model.Part
		run := 0
		for ; i+run < len(messages) && messages[i+run].Role == model.Assistant && imported(messages[i+run]); run++ {
			m = messages[i+run]
			content = append(content, m.Content...)
		}
		if run > 1 { // it has the last one's ID, by which extend knows the conversation's end
			m = &model.Message{ID: m.ID, CreatedAt: m.CreatedAt, Role: m.Role, Origins: m.Origins, Content: content}
		}
		joined, i = append(joined, m), i+max(run, 1)
	}
	return joined
}

// Import saves the conversations of one import. It knows what is here already
// by the tails of IDs, since two exports may disagree about a time.
type Import struct {
	service *Service
	actorID string
	byTail  map[string]string
}

// StartImport lists the conversations that are here.
func (s *Service) StartImport(actorID string) (*Import, error) {
	names, err := s.Memory.Names(directory)
	in := &Import{service: s, actorID: actorID, byTail: map[string]string{}}
	for _, name := range names {
		if conversationID, ok := strings.CutSuffix(name, ".jsonl"); ok && id.Valid("conv", conversationID) {
			in.byTail[id.Tail(conversationID)] = conversationID
		}
	}
	return in, err
}

// saving is one imported conversation, and where its messages are.
type saving struct {
	*Import
	places map[string]Fork // by the tail of a message's ID
	ends   map[string]Fork // the last message of each conversation
}

// Save adds the messages that are not here yet. They go at the end of the
// conversation that they follow, unless something else is there: then they are a branch.
func (in *Import) Save(c importer.Conversation) (added importer.Added, err error) {
	s := saving{Import: in, places: map[string]Fork{}, ends: map[string]Fork{}}
	if err := s.find(c.ID); err != nil {
		return added, err
	}
	for _, chain := range c.Chains {
		after := s.places[id.Tail(chain.After)]
		var fresh []*model.Message
		for _, m := range chain.Messages {
			if err := s.find(m.ID); err != nil { // a branch has the tail of its first message
				return added, err
			}
			if at, here := s.places[id.Tail(m.ID)]; !here {
				fresh = append(fresh, m)
			} else if len(fresh) == 0 {
				after = at
			}
		}
		if len(fresh) == 0 {
			continue
		}
		extended, err := s.extend(after, fresh)
		header := Header{ID: c.ID, Agent: agent.Default, StartedBy: in.actorID, Title: c.Title, Fork: after}
		switch {
		case extended || err != nil:
		case in.byTail[id.Tail(c.ID)] == "":
			added.Conversations++
			err = s.create(header, fresh)
		default:
			added.Branches++
			header.ID, header.Title = "conv"+strings.TrimPrefix(fresh[0].ID, "msg"), strings.TrimSpace(c.Title+" (branch)")
			err = s.create(header, fresh)
		}
		if err != nil {
			return added, err
		}
		added.Messages += len(fresh)
	}
	return added, nil
}

// find notes the messages of the conversation that has an ID's tail, if there is one.
func (s saving) find(like string) error {
	conversationID := s.byTail[id.Tail(like)]
	if _, noted := s.ends[conversationID]; noted || conversationID == "" {
		return nil
	}
	_, messages, err := ownMessages(s.service.Memory, conversationID)
	s.place(conversationID, messages)
	return err
}

func (s saving) place(conversationID string, messages []*model.Message) {
	for _, m := range messages {
		at := Fork{ConversationID: conversationID, MessageID: m.ID}
		s.places[id.Tail(m.ID)], s.ends[conversationID] = at, at
	}
}

// create writes a whole log at once, so that a kill leaves all of it or none.
func (s saving) create(header Header, messages []*model.Message) error {
	header.CreatedAt = id.Time(header.ID)
	var file bytes.Buffer
	lines := jsontext.NewEncoder(&file, jsontext.AllowInvalidUTF8(true))
	err := json.MarshalEncode(lines, headerLine{&header})
	for i := 0; i < len(messages) && err == nil; i++ {
		err = json.MarshalEncode(lines, messages[i])
	}
	if err != nil {
		return err
	}
	s.byTail[id.Tail(header.ID)] = header.ID
	s.place(header.ID, messages)
	defer s.service.listing.forget()
	return s.service.Memory.WriteFile(fileOf(header.ID), file.Bytes())
}

// extend appends messages if after is still the last of its conversation, and no turn is under way.
func (s saving) extend(after Fork, messages []*model.Message) (bool, error) {
	if after.MessageID == "" || s.ends[after.ConversationID] != after {
		return false, nil
	}
	t, err := s.service.acquire(after.ConversationID, nil)
	if err != nil {
		return false, err
	}
	defer s.service.release(t)
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.places) > 0 || len(t.stranded) > 0 || len(t.messages) == 0 || t.messages[len(t.messages)-1].ID != after.MessageID {
		return false, nil
	}
	for _, m := range messages {
		if err := t.save(m); err != nil {
			return false, err
		}
	}
	t.mend()
	s.place(after.ConversationID, messages)
	return true, t.log.Sync()
}

package conversation

import (
	"cmp"
	"slices"

	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
)

// SendFromPeer is Send for an outside agent, which will read the reply. So it
// is handed-on work: its words are not the owner's, and the agent may do only what the sender also may.
func (s *Service) SendFromPeer(in Incoming, origin string, accepted func(conversationID string, queued bool), emit event.Emit) (event.Done, error) {
	caller := &tool.Call{ActorID: in.SenderID, Origins: memory.Origins{origin}}
	return (&turn{Service: s, Incoming: in, emit: emit, caller: caller}).take(s.life, accepted)
}

// Started returns the messages of a conversation that a sender began with an
// agent, up to the first that foreign says is another's. whole says that there is none.
func (s *Service) Started(conversationID, senderID, agent string, foreign func(*model.Message) bool) (messages []*model.Message, whole bool, err error) {
	if err := cmp.Or(exists(s.Memory, conversationID), s.Memory.Disclosable(fileOf(conversationID))); err != nil {
		return nil, false, err
	}
	t, err := read(s.Memory, conversationID)
	if err == nil && (t.StartedBy != senderID || t.Agent != agent) {
		err = problem.New(problem.NotFound, "it is another's conversation")
	}
	if err != nil {
		return nil, false, err
	}
	messages = slices.Concat(t.messages, t.stranded)
	if i := slices.IndexFunc(messages, foreign); i >= 0 {
		return messages[:i], false, nil
	}
	return messages, true, nil
}

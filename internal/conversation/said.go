package conversation

import (
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/model"
)

// Said returns whose a conversation is, its title if it was given one, its own saved messages,
// and all that it has read. A branch's title, and what came before its fork, are its parent's.
func Said(m *memory.Memory, conversationID string) (agent, title string, messages []*model.Message, origins memory.Origins, err error) {
	t, err := read(m, conversationID)
	own := t.messages[t.forkAt:]
	if len(own) > 0 && id.Tail(own[0].ID) != id.Tail(conversationID) { // a branch has the tail of its first message
		title = t.Title
	}
	return t.Agent, title, own, t.origins, err
}

package conversation

import (
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/model"
)

// Said returns whose a conversation is, its own saved messages, and all that it
// has read. What came before a branch's fork is its parent's.
func Said(m *memory.Memory, conversationID string) (agent string, messages []*model.Message, origins memory.Origins, err error) {
	t, err := read(m, conversationID)
	return t.Agent, t.messages[t.forkAt:], t.origins, err
}

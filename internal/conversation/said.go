package conversation

import (
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/model"
)

// Said returns whose a conversation is, its saved messages, and all that it has read.
func Said(m *memory.Memory, conversationID string) (agent string, messages []*model.Message, origins memory.Origins, err error) {
	t, err := read(m, conversationID)
	return t.Agent, t.messages, t.origins, err
}

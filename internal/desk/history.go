package desk

import (
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/internal/loop"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/pap"
)

// retell turns a conversation's events into a model's history, which ends with
// the message to answer, even if the reply to an earlier one came after it.
func retell(events []pap.Event, asked *pap.Message) (history []*model.Message) {
	for _, e := range events {
		if e.Message == nil || asked != nil && e.Message.ID == asked.ID {
			continue
		}
		m, last := retold(e.Message), len(history)-1
		if last >= 0 && m.Role == model.Assistant && history[last].Role == model.Assistant { // some providers refuse two in a row
			history[last].Content[0].Text += "\n\n" + m.Text()
		} else {
			history = append(history, m)
		}
	}
	if asked != nil {
		history = append(history, retold(asked))
	} else {
		history = append(history, loop.Notice("The customer has come in person. Speak first."))
	}
	if history[0].Role != model.User { // providers refuse any other start
		history = append([]*model.Message{loop.Notice("The conversation began earlier.")}, history...)
	}
	return history
}

func retold(m *pap.Message) *model.Message {
	lines := []string{m.Text}
	if len(m.Data) > 0 {
		lines = append(lines, "[Data: "+string(m.Data)+"]")
	}
	if facts, err := json.Marshal(m.Context, json.Deterministic(true)); err == nil && len(m.Context) > 0 {
		lines = append(lines, "[About the customer: "+string(facts)+"]")
	}
	switch content, _ := m.Operations(); { // what cannot be read was not acted on
	case content.Approval != nil:
		lines = append(lines, "[An approval of the terms was sent.]")
	case content.Operation != nil:
		return loop.Notice("These terms were proposed to the customer: " + content.Operation.Summary)
	}
	text := strings.TrimSpace(strings.Join(lines, "\n"))
	if text == "" {
		text = "[No text.]"
	}
	switch {
	case m.Role == pap.RoleUser:
		return loop.NewMessage(model.User, model.Part{Type: model.Text, Text: text})
	case m.Author.Human():
		return loop.Notice("A member of staff told the customer: " + text)
	}
	return loop.NewMessage(model.Assistant, model.Part{Type: model.Text, Text: text})
}

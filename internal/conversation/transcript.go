package conversation

import (
	"slices"
	"time"

	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/loop"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
)

const directory = "conversations"

// Header is the first line of a conversation's log.
type Header struct {
	ID        string    `json:"id"`
	CreatedAt time.Time `json:"created_at"`
	Agent     string    `json:"agent"`
	// StartedBy is the actor that sent the first message.
	StartedBy string `json:"started_by"`
	// Task is the one that made it, if any.
	Task string `json:"task_id,omitzero"`
	// Title is that of an imported conversation or a task's, and Fork of an imported one.
	Title string `json:"title,omitzero"`
	Fork  Fork   `json:"fork,omitzero"`
}

// The lines of a log that are not plain messages.
type (
	headerLine struct {
		Header *Header `json:"conversation"`
	}
	queuedLine struct {
		Queued *model.Message `json:"queued"`
	}
	withdrawnLine struct {
		Withdrawn string `json:"withdrawn"`
	}
	// callingLine links the call under way to its receipt, in case no result follows.
	callingLine struct {
		Calling *calling `json:"calling"`
	}
	calling struct {
		ToolCallID string `json:"tool_call_id"`
		ReceiptID  string `json:"receipt_id"`
	}
	anyLine struct {
		*model.Message
		headerLine
		queuedLine
		withdrawnLine
		callingLine
	}
)

// transcript is what a log says.
type transcript struct {
	Header
	messages []*model.Message
	// forkAt is how many of the messages, as they were read, come before its fork.
	forkAt int
	// stranded messages were queued, and the process ended before their turn.
	stranded []*model.Message
	calling  calling
	origins  memory.Origins
	// revealed names a tool each time that it was found, oldest first.
	revealed []string
	damage   []memory.Damage
}

func fileOf(conversationID string) string { return directory + "/" + conversationID + ".jsonl" }

func exists(m *memory.Memory, conversationID string) error {
	if id.Valid("conv", conversationID) {
		if _, err := m.Stat(fileOf(conversationID)); !problem.Is(err, problem.NotFound) {
			return err
		}
	}
	return problem.New(problem.NotFound, "there is no conversation %q; `satchel conversations list` shows them", conversationID)
}

func read(m *memory.Memory, conversationID string) (transcript, error) {
	lines, damage, err := memory.ReadLog[anyLine](m, fileOf(conversationID))
	t := transcript{Header: Header{ID: conversationID, CreatedAt: id.Time(conversationID)}, damage: damage}
	for _, line := range lines {
		t.apply(m, line)
	}
	if len(damage) > 0 { // the lost line may have been outside content that later messages repeat
		t.origins = t.origins.With(memory.UnknownOrigin)
	}
	return t, err
}

func (t *transcript) apply(m *memory.Memory, line anyLine) {
	switch {
	case line.Header != nil:
		t.Agent, t.StartedBy, t.Title, t.Fork = line.Header.Agent, line.Header.StartedBy, line.Header.title(m), line.Header.Fork
		t.Task = line.Header.Task
		for _, earlier := range inherited(m, t.Fork) {
			t.add(earlier)
			t.forkAt++
		}
	case line.Queued != nil:
		t.stranded = append(t.stranded, line.Queued)
	case line.Withdrawn != "":
		t.stranded = slices.DeleteFunc(t.stranded, func(m *model.Message) bool { return m.ID == line.Withdrawn })
	case line.Calling != nil:
		t.calling = *line.Calling
	case line.Message != nil:
		t.add(line.Message)
	}
}

func (t *transcript) add(m *model.Message) {
	t.messages, t.calling = append(t.messages, m), calling{}
	t.origins = t.origins.With(m.Origins...)
	t.revealed = append(t.revealed, m.Reveals...)
	t.stranded = slices.DeleteFunc(t.stranded, func(s *model.Message) bool { return s.ID == m.ID })
}

// said returns the owner's own messages.
func (t *transcript) said() []string {
	var texts []string
	for _, m := range t.messages {
		if m.Role == model.User && !m.Notice && !imported(m) {
			texts = append(texts, m.Text())
		}
	}
	return texts
}

// hanging returns the calls of the last reply that have no result.
func (t *transcript) hanging() []model.Part {
	last := len(t.messages) - 1
	for last >= 0 && t.messages[last].Role == model.Tool {
		last--
	}
	if last < 0 {
		return nil
	}
	calls := t.messages[last].Calls()
	return calls[min(len(t.messages)-1-last, len(calls)):]
}

// mend pairs calls with results again after a damaged or edited line, in
// memory only. Providers refuse a whole conversation over one unpaired call,
// or if it starts with a reply.
func (t *transcript) mend() {
	var mended []*model.Message
	var open []model.Part
	lose := func(n int) {
		for _, call := range open[:n] {
			mended = append(mended, loop.Result(call.ID, tool.Quote("The record of this call's result is lost. It may have taken effect."), true))
		}
		open = open[n:]
	}
	for _, m := range t.messages {
		switch {
		case m.Role == model.Tool && len(m.Content) > 0:
			if i := slices.IndexFunc(open, func(call model.Part) bool { return call.ID == m.Content[0].ToolCallID }); i >= 0 {
				lose(i)
				mended, open = append(mended, m), open[1:]
			}
		case m.Role == model.User && len(m.Content) > 0 || m.Role == model.Assistant:
			if len(mended) == 0 && m.Role == model.Assistant {
				lost := loop.Notice("The first message of this conversation is lost.")
				lost.ID, mended = t.ID, append(mended, lost) // the same each time that it is read
			}
			lose(len(open))
			mended, open = append(mended, m), m.Calls()
		}
	}
	t.messages = joinReplies(mended)
}

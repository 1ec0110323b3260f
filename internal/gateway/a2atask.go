package gateway

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/conversation"
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/source/a2a"
)

const (
	// maxPeerTasks is how many tasks of one client may be unfinished.
	maxPeerTasks = 8
	// repeatWindow is how long after a task has ended its message is still known for a repeat.
	repeatWindow = 10 * time.Minute

	onlyTheOwner = "This waits for the agent's owner, who alone can answer. No message changes that; follow the task with SubscribeToTask or GetTask."
)

// peerTask is one turn, as an A2A client sees it: the reply, and nothing of the calls behind it.
// Its context is the conversation, which is also its only record.
type peerTask struct {
	clientID, agent, messageID string

	mu                            sync.Mutex
	conversationID, correlationID string
	state                         a2a.State
	note                          string
	at                            time.Time
	reply                         strings.Builder
	// changed is closed at the next change. It is nil for a task that was read from its conversation.
	changed chan struct{}
}

// peerTasks holds those that run, or ended a moment ago.
type peerTasks struct {
	mu  sync.Mutex
	all []*peerTask
}

func artifactsOf(reply string) []a2a.Artifact {
	if reply == "" {
		return nil
	}
	return []a2a.Artifact{{ID: "reply", Parts: []a2a.Part{{Text: reply}}}}
}

func replyOf(task a2a.Task) string {
	if len(task.Artifacts) == 0 {
		return ""
	}
	return task.Artifacts[0].Parts[0].Text
}

func (t *peerTask) now() (a2a.Task, <-chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	task := a2a.Task{ID: t.conversationID + "." + t.correlationID, ContextID: t.conversationID, Artifacts: artifactsOf(t.reply.String())}
	if task.Status = (a2a.Status{State: t.state, Timestamp: t.at.UTC().Format("2006-01-02T15:04:05.000Z")}); t.note != "" {
		task.Status.Message = &a2a.Message{ID: task.ID + "." + t.state.Word(), ContextID: task.ContextID, TaskID: task.ID, Role: a2a.RoleAgent, Parts: []a2a.Part{{Text: t.note}}}
	}
	return task, t.changed
}

// until returns the task once its state is reached, or as it is when ctx ends.
func (t *peerTask) until(ctx context.Context, reached func(a2a.State) bool) a2a.Task {
	for {
		task, changed := t.now()
		if reached(task.Status.State) || changed == nil || ctx.Err() != nil {
			return task
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

func (t *peerTask) change(apply func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	apply()
	close(t.changed)
	t.changed = make(chan struct{})
}

func (t *peerTask) set(state a2a.State, note string) {
	if state != t.state {
		t.state, t.note, t.at = state, note, time.Now()
	}
}

func (t *peerTask) endLine() {
	if t.reply.Len() > 0 && !strings.HasSuffix(t.reply.String(), "\n") {
		t.reply.WriteString("\n")
	}
}

func (t *peerTask) hear(e event.Event) {
	t.change(func() {
		switch e := e.(type) {
		case event.ApprovalRequest, event.Display, event.Question:
			t.set(a2a.InputRequired, onlyTheOwner)
			return
		case event.TextDelta:
			t.reply.WriteString(e.Content)
		case event.ToolCall:
			t.endLine()
		}
		t.set(a2a.Working, "")
	})
}

// end gives only an error's code, since its text may name the owner's files or providers.
func (t *peerTask) end(err error) {
	switch {
	case err == nil:
		t.set(a2a.Completed, "")
	case errors.Is(err, action.ErrWithdrawn) || err.Error() == action.ErrWithdrawn.Error():
		t.set(a2a.Canceled, "")
	default:
		t.set(a2a.Failed, "The agent could not finish ("+string(problem.From(err).Code)+"). What it had done by then stands.")
	}
}

// takeMessage starts a task, or returns the one that the message belongs to.
func (v *visit) takeMessage(m *a2a.Message) (*peerTask, error) {
	switch {
	case m == nil || m.ID == "" || len(m.ID) > 200 || m.Role != a2a.RoleUser || strings.TrimSpace(a2a.Text(m.Parts)) == "":
		return nil, rpcError(a2a.CodeInvalidParams, "message needs a messageId of up to 200 bytes, the role %s, and a part that is not empty", a2a.RoleUser)
	case slices.ContainsFunc(m.Parts, func(p a2a.Part) bool { return p.Raw != "" }):
		return nil, rpcError(a2a.CodeContentType, "this agent takes text and data, and no file")
	case m.TaskID != "":
		t, err := v.findTask(m.TaskID)
		if err != nil {
			return nil, err
		}
		if task, _ := t.now(); task.Status.State != a2a.InputRequired {
			return nil, rpcError(a2a.CodeUnsupported, "that task takes no message; send it with the contextId alone")
		}
		return t, nil // the model never sees it, and the task's status says why
	case m.ContextID != "":
		saved, whole, err := v.savedTasks(m.ContextID)
		if err != nil || !whole {
			return nil, rpcError(a2a.CodeInvalidParams, "that contextId cannot be continued; leave it out to start another")
		}
		if i := slices.IndexFunc(saved, func(t *peerTask) bool { return t.messageID == m.ID }); i >= 0 {
			return saved[i], nil
		}
	}
	return v.startTask(m)
}

func (v *visit) startTask(m *a2a.Message) (*peerTask, error) {
	// The lock is held until the message is saved, so that a repeat finds a task with its ID.
	v.peerTasks.mu.Lock()
	defer v.peerTasks.mu.Unlock()
	unfinished := 0
	v.peerTasks.all = slices.DeleteFunc(v.peerTasks.all, func(t *peerTask) bool {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.clientID == v.actor.ID && !t.state.Terminal() {
			unfinished++
		}
		return t.state.Terminal() && time.Since(t.at) > repeatWindow
	})
	if i := slices.IndexFunc(v.peerTasks.all, func(t *peerTask) bool { return v.owns(t) && t.messageID == m.ID }); i >= 0 {
		return v.peerTasks.all[i], nil
	}
	if unfinished >= maxPeerTasks {
		return nil, rpcError(a2a.CodeUnsupported, "%d of your tasks are unfinished, which is the limit; wait for one, or cancel it", maxPeerTasks)
	}
	t := &peerTask{clientID: v.actor.ID, agent: v.agent, messageID: m.ID, correlationID: v.correlationID, changed: make(chan struct{})}
	text := a2a.Text(m.Parts)
	if !v.owners {
		text = "[From the outside agent " + v.actor.Name + ", who is not your owner and will read your reply] " + text
	}
	extensions, _ := json.Marshal(taskMark{A2A: &mark{MessageID: m.ID, CorrelationID: v.correlationID}}) // it was read from JSON
	in := conversation.Incoming{
		ConversationID: m.ContextID, Agent: v.agent, Content: []model.Part{{Type: model.Text, Text: text, Extensions: extensions}},
		SenderID: v.actor.ID, CorrelationID: v.correlationID,
	}
	saved := make(chan error, 2)
	accepted := func(conversationID string, _ bool) {
		t.change(func() { t.conversationID, t.state, t.at = conversationID, a2a.Submitted, time.Now() })
		if m.ContextID == "" {
			v.noteContext(conversationID)
		}
		saved <- nil
	}
	v.Go(func(context.Context) {
		var err error
		if v.owners {
			_, err = v.Conversations.Send(in, accepted, t.hear)
		} else {
			_, err = v.Conversations.SendFromPeer(in, a2a.Origin(v.actor.Name), accepted, t.hear)
		}
		t.change(func() { t.end(err) })
		saved <- err
	})
	if err := <-saved; problem.Is(err, problem.ContextOverflow) {
		return nil, rpcError(a2a.CodeInvalidParams, "the message is too long for this agent")
	} else if err != nil {
		return nil, err
	}
	v.peerTasks.all = append(v.peerTasks.all, t)
	return t, nil
}

func (v *visit) owns(t *peerTask) bool { return t.clientID == v.actor.ID && t.agent == v.agent }

func (v *visit) running(correlationID string) *peerTask {
	v.peerTasks.mu.Lock()
	defer v.peerTasks.mu.Unlock()
	if i := slices.IndexFunc(v.peerTasks.all, func(t *peerTask) bool { return v.owns(t) && t.correlationID == correlationID }); i >= 0 {
		return v.peerTasks.all[i]
	}
	return nil
}

func (v *visit) findTask(taskID string) (*peerTask, error) {
	conversationID, correlationID, _ := strings.Cut(taskID, ".")
	if t := v.running(correlationID); t != nil {
		if task, _ := t.now(); !task.Status.State.Terminal() { // an ended one may have been purged
			return t, nil
		}
	}
	saved, _, _ := v.savedTasks(conversationID) // to this client, one that cannot be read is not there
	if i := slices.IndexFunc(saved, func(t *peerTask) bool { return t.correlationID == correlationID }); i >= 0 {
		return saved[i], nil
	}
	return nil, rpcError(a2a.CodeNoTask, "you have no task %q here", plain.Brief(taskID, 80))
}

func (v *visit) cancelTask(t *peerTask) (any, error) {
	task, changed := t.now()
	if task.Status.State.Terminal() {
		return nil, rpcError(a2a.CodeNotCancelable, "the task has ended")
	}
	if changed == nil { // its question has outlived the server that asked it
		task.Status = a2a.Status{State: a2a.Canceled}
		return task, v.Inbox.CancelUnattended(v.actor.Name+" cancelled its task", func(a *inbox.Approval) bool { return a.CorrelationID == t.correlationID })
	}
	v.Conversations.Cancel(task.ContextID, t.correlationID)
	return t.until(v.Context(), a2a.State.Terminal), nil
}

package conversation

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/loop"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
)

// attachmentOrigin marks images and files: the owner sent them, and may not have written them.
const attachmentOrigin = "attachment:message"

// Incoming is a message from a client.
type Incoming struct {
	// ConversationID is "" to start a conversation.
	ConversationID string
	// Agent is "" for the conversation's own, or the default.
	Agent string
	// ModelName is "" for the active model.
	ModelName     string
	Content       []model.Part
	Metadata      jsontext.Value
	SenderID      string
	CorrelationID string
	// Origins, unless nil, are where the message comes from; it is then not the owner's word.
	Origins memory.Origins
	// Instructions and Tools are added to the agent's own, for this turn.
	Instructions string
	Tools        []string
}

// turn is one message being answered.
type turn struct {
	*Service
	Incoming
	thread *thread
	agent  agent.Agent
	model  *model.Model
	emit   event.Emit
	budget *budget
	// profile is what the instructions say of the owner.
	profile string
	// checked is the prompt that the message was seen to fit with. The first request uses it, if nothing has changed.
	checked *model.Request
	// caller is the call that handed this work on, or nil.
	caller *tool.Call
	// job is nil unless a task takes it.
	job *job
	// origins is what the conversation had read when the turn ended.
	origins memory.Origins
}

// Send saves a message, calls accepted, and runs its turn. An error before
// accepted means that nothing was saved. queued says that other turns come first.
func (s *Service) Send(in Incoming, accepted func(conversationID string, queued bool), emit event.Emit) (event.Done, error) {
	return (&turn{Service: s, Incoming: in, emit: emit}).take(s.life, accepted)
}

func (t *turn) take(ctx context.Context, accepted func(conversationID string, queued bool)) (event.Done, error) {
	started := time.Now()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	message, err := t.accept(ctx)
	if t.thread != nil {
		defer t.release(t.thread)
	}
	if err != nil {
		return event.Done{}, err
	}
	ctx, ended := t.Auth.While(ctx, t.agent.Actor.ID, t.SenderID)
	defer ended()
	t.budget = &budget{agent: t.Agent}
	t.budget.caller, _ = ctx.Value(budgetKey{}).(*budget)
	ctx = context.WithValue(ctx, budgetKey{}, t.budget)
	p, err := t.thread.join(message, t.CorrelationID, cancel)
	if err != nil {
		return event.Done{}, err
	}
	accepted(t.thread.id, p.behind)
	var done event.Done
	if err = p.wait(ctx); err == nil {
		done, err = t.run(ctx, p)
	}
	outcome := "done"
	if err != nil {
		outcome = string(problem.From(err).Code)
	}
	t.Log.Info("turn.finished", "conversation_id", t.thread.id, "correlation_id", t.CorrelationID, "outcome", outcome, "ms", time.Since(started).Milliseconds())
	return done, err
}

// accept makes every check that can refuse a message, and only then makes a new conversation.
func (t *turn) accept(ctx context.Context) (message *model.Message, err error) {
	if len(t.Content) == 0 {
		return nil, problem.New(problem.Invalid, "content needs at least one part, such as {\"type\": \"text\", \"text\": \"hi\"}")
	}
	for _, p := range t.Content {
		if err := p.CheckFromUser(); err != nil {
			return nil, problem.New(problem.Invalid, "%w", err)
		}
	}
	uploads, err := t.loadUploads()
	if err != nil {
		return nil, err
	}
	if t.ConversationID != "" {
		if err := t.Memory.Disclosable(fileOf(t.ConversationID)); err != nil {
			return nil, err
		}
		if t.thread, err = t.acquire(t.ConversationID, nil); err != nil {
			return nil, err
		}
		if task := t.thread.Task; task != "" && t.Unfinished(task) {
			return nil, problem.New(problem.Conflict, "this conversation belongs to task %s, which has not ended; `satchel task show %[1]s` says what it waits for", task)
		}
		// If the header is damaged, the client may say whose conversation it was.
		own := cmp.Or(t.thread.Agent, t.Agent)
		if own == "" {
			return nil, problem.New(problem.Damaged, "%s has lost its first line; name its agent with --agent to go on", fileOf(t.ConversationID))
		}
		if t.Agent = cmp.Or(t.Agent, own); t.Agent != own {
			return nil, problem.New(problem.Conflict, "this conversation is with %s; start a new one to talk to %s", own, t.Agent)
		}
	}
	t.Agent = cmp.Or(t.Agent, agent.Default)
	if err := t.load(); err != nil {
		return nil, err
	}
	message = loop.NewMessage(model.User, t.Content...)
	if message.Metadata = t.Metadata; t.caller != nil {
		message.Notice, message.Origins = true, t.caller.Origins // it is not the owner's word
	} else if t.Origins != nil {
		message.Notice, message.Origins = true, t.Origins
	}
	for _, p := range t.Content {
		if err := t.model.Accepts(p); err != nil {
			return nil, err
		}
		if p.Attached() {
			message.Origins = message.Origins.With(attachmentOrigin)
		}
	}
	profile, origins := t.readProfile()
	t.profile, message.Origins = profile, message.Origins.With(origins...)
	alone := t.prompt(ctx, nil, 0)
	t.checked = new(alone)
	alone.Messages = []*model.Message{message}
	if err := loop.Fits(t.model, alone); err != nil {
		return nil, err
	}
	if t.thread == nil {
		header := Header{ID: id.New("conv"), CreatedAt: message.CreatedAt, Agent: t.Agent, StartedBy: t.SenderID}
		t.thread, err = t.acquire(header.ID, &header)
	}
	if uploads && err == nil {
		t.thread.uploads.Store(true)
	}
	return message, err
}

func (t *turn) load() (err error) {
	if t.agent, err = t.Agents.Get(t.Agent); err != nil {
		return err
	}
	if err := t.Auth.Active(t.agent.Actor.ID); err != nil {
		return err
	}
	if t.ModelName != "" {
		t.model, err = t.NamedModel(t.ModelName)
	} else {
		t.model, err = t.Model()
	}
	return err
}

func (t *turn) run(ctx context.Context, p *place) (done event.Done, err error) {
	defer p.leave()
	err = t.begin(ctx, t.thread, p)
	if err == nil && p.ready != nil {
		t.checked, err = nil, t.load() // the owner may have changed something while it waited
	}
	if err == nil {
		done, err = t.converse(ctx)
	}
	t.origins = t.thread.origins
	return done, errors.Join(err, t.thread.log.Sync(), t.Auth.Audit.Sync())
}

func (t *turn) converse(ctx context.Context) (event.Done, error) {
	return loop.Run(ctx, loop.Turn{
		Model: t.model, History: t.thread.messages, Save: t.thread.save, Call: t.call, Emit: t.emit,
		Prompt: func(omitted []*model.Message, room int) model.Request { return t.promptWithout(ctx, omitted, room) },
		Meter:  loop.Meter{Admit: t.admit, Record: t.record},
		SourceOf: func(name string) string {
			source, _ := t.Actions.SourceOf(name)
			return cmp.Or(source.ID, "unknown")
		},
	})
}

// begin puts a message whose turn has come into the conversation,
// after whatever an interrupted turn left unsaid.
func (s *Service) begin(ctx context.Context, t *thread, p *place) error {
	if p.ready == nil {
		return nil
	}
	err := s.mendTurn(ctx, t)
	if t.stranded = append(t.stranded, p.message); err != nil { // until it is saved
		return err
	}
	return t.save(p.message)
}

// mendTurn saves what an interrupted turn left unsaid.
func (s *Service) mendTurn(ctx context.Context, t *thread) error {
	var missing []*model.Message
	for _, call := range t.hanging() {
		receiptID := ""
		if t.calling.ToolCallID == call.ID {
			receiptID = t.calling.ReceiptID
		}
		missing = append(missing, resultMessage(call.ID, s.Actions.Aftermath(ctx, receiptID)))
	}
	for _, m := range slices.Concat(missing, t.stranded) {
		if err := t.save(m); err != nil {
			return err
		}
	}
	return nil
}

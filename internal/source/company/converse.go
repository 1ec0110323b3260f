package company

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/alarm"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
)

// replyWait is how long a call waits for a reply. A later one reaches the owner as a notice.
const replyWait = 30 * time.Second

// talkArguments are those of all the tools of conversations.
type talkArguments struct {
	Conversation string         `json:"conversation"`
	Account      string         `json:"account"`
	Text         string         `json:"text"`
	Data         jsontext.Value `json:"data"`
	// Agent counts from 1, where a company lists several.
	Agent  int    `json:"agent"`
	Action string `json:"action"`
	Wait   int    `json:"wait"`
}

const conversationProperty = `"conversation":{"type":"string"}`

func (c *company) conversationTools(o *offer) []*tool.Tool {
	helps, properties := plain.Brief(o.Agents[0].Description, 200), `"text":{"type":"string","minLength":1},"data":{"type":"object"},`+conversationProperty
	if len(o.Agents) > 1 {
		helps, properties = "", properties+fmt.Sprintf(`,"agent":{"type":"integer","minimum":1,"maximum":%d}`, len(o.Agents))
		for i, a := range o.Agents {
			helps += fmt.Sprintf("%d: %s; ", i+1, plain.Brief(a.Description, 200))
		}
	}
	if o.HasIssuer {
		properties += `,"account":{"type":"string"}`
	}
	converse := c.own(converseTool, tool.Send, "Write to its own agent or people, and get the reply. Leave out conversation to start one. It helps with: "+helps, properties, "text")
	converse.Deduplicates, converse.Account, converse.Run = true, c.talkAccount(true), tool.Typed(c.converse)

	replies := c.own(repliesTool, tool.Read, "Read what is new in a conversation with it, waiting up to wait seconds. With none named, list the open ones.",
		conversationProperty+`,"wait":{"type":"integer","minimum":0,"maximum":120}`)
	replies.Account, replies.Run = c.talkAccount(false), tool.Typed(c.replies)

	steer := c.own(steerTool, tool.Send, "In a conversation with it, ask for a person, withdraw that, or close it when it is done.",
		conversationProperty+`,"action":{"enum":["ask_for_person","withdraw","close"]}`, "conversation", "action")
	steer.Deduplicates, steer.Account, steer.Run = true, c.talkAccount(false), tool.Typed(c.steer)
	return []*tool.Tool{converse, replies, steer}
}

// callersTalk returns a talk that the caller may use. Another agent's, or a
// Direct Conversation, is as if it were not there.
func (c *company) callersTalk(call tool.Call, talkID string) (*talk, error) {
	t, err := c.talk(talkID)
	if err == nil && !t.opensTo(call) {
		err = problem.New(problem.NotPermitted, "conversation %s is not this agent's: it is another's, or a Direct Conversation, which is the owner's alone", talkID)
	}
	return t, err
}

// opensTo keeps handed-on work to the talks that it began, since whoever handed it on will read the answer.
func (t *talk) opensTo(call tool.Call) bool {
	state, _ := t.snapshot()
	own := state.Parent == "" && state.ActorID == call.ActorID && (len(call.Callers) == 0 || slices.Equal(call.Callers, state.Callers))
	return own || t.Auth.View(call.ActorID).Actor().Type == auth.Owner
}

// talkAccount makes the Account of a tool of conversations. A talk stays with its
// account. One begun signed out takes that of its next message, if binds.
func (c *company) talkAccount(binds bool) func(tool.Call) (tool.Account, error) {
	return func(call tool.Call) (account tool.Account, err error) {
		var args talkArguments
		if err := json.Unmarshal(call.Args, &args); err != nil {
			return account, err
		}
		if args.Conversation != "" {
			t, err := c.callersTalk(call, args.Conversation)
			if err != nil {
				return account, err
			}
			if state, _ := t.snapshot(); state.Account != "" {
				if args.Account != "" && args.Account != state.Account {
					return account, t.otherAccount(state.Account)
				}
				return c.choose(state.Account)
			}
		}
		if !binds {
			return account, nil
		}
		return c.choose(args.Account)
	}
}

func (t *talk) otherAccount(label string) error {
	return problem.New(problem.Conflict, "conversation %s belongs to the account %s, so nothing was sent; leave account out, or start another", t.id, label)
}

// join takes a talk's turn, and resumes it as an account, which it then belongs to. Unless it fails, the caller must leave.
func (t *talk) join(ctx context.Context, label string) (s *session, v *client.Conversation, err error) {
	if err := t.attend(ctx); err != nil {
		return nil, nil, err
	}
	state, _ := t.snapshot()
	if label == "" {
		label = state.Account
	}
	if state.Account != "" && state.Account != label {
		err = t.otherAccount(state.Account)
	} else if s, err = t.enter(ctx, tool.Account{Label: label}, true); err == nil { // the company turns another account away (8.2)
		v, err = t.resume(s)
	}
	if err == nil {
		err = t.change(nil, func(s *talkState) { s.Account = label })
	}
	if err != nil {
		t.leave()
	}
	return s, v, err
}

// inTalk runs a call's work on the talk that it names.
func (c *company) inTalk(ctx context.Context, call tool.Call, talkID string, work func(*talk, *session, *client.Conversation) (tool.Result, error)) (tool.Result, error) {
	t, err := c.callersTalk(call, talkID)
	if err != nil {
		return tool.Result{}, tool.NotDone(err)
	}
	s, v, err := t.join(ctx, call.Account.Label)
	if err != nil {
		return tool.Result{}, tool.NotDone(err)
	}
	defer t.leave()
	return work(t, s, v)
}

// shared is what the owner has chosen to tell a company's agent about themselves (8.4).
func (c *company) shared(present bool) pap.Context {
	settings, facts := c.record().Settings, pap.Context{}
	if settings.Locale != "" {
		facts[pap.ContextLocale] = settings.Locale
	}
	if settings.TimeZone != "" {
		facts[pap.ContextTimeZone] = settings.TimeZone
	}
	if settings.Availability {
		facts[pap.ContextAvailable] = present
	}
	return facts
}

func (c *company) converse(ctx context.Context, call tool.Call, args talkArguments) (tool.Result, error) {
	// Only what the receipt holds may count, since a message that is sent again must be the same (8.3).
	present := call.ConversationID != "" && call.TaskID == "" && len(call.Callers) == 0
	// Whoever made the call, a tool's words are the agent's (8.8).
	message := pap.Message{Author: pap.Author{Type: pap.AuthorAgent}, Text: args.Text, Data: args.Data, Context: c.shared(present)}
	if args.Conversation != "" {
		return c.inTalk(ctx, call, args.Conversation, func(t *talk, s *session, v *client.Conversation) (tool.Result, error) {
			if err := s.checkReadOnly(); err != nil {
				return tool.Result{}, tool.NotDone(err)
			}
			if err := v.Send(ctx, call.RequestID, message); err != nil {
				return tool.Result{}, t.refused(ctx, s, err)
			}
			return t.news(call, t.await(ctx, v))
		})
	}
	// Named after the request, so that a start which is sent again finds what the first one saved.
	talkID := id.Derived(talkPrefix, id.Time(call.RequestID), call.RequestID)
	if _, err := c.talk(talkID); err == nil {
		return c.inTalk(ctx, call, talkID, func(t *talk, _ *session, v *client.Conversation) (tool.Result, error) {
			return t.news(call, t.await(ctx, v))
		})
	}
	s, err := c.enter(ctx, call.Account, false)
	if err == nil {
		err = s.checkReadOnly()
	}
	if err != nil {
		return tool.Result{}, tool.NotDone(err)
	}
	t, v, err := s.startTalk(ctx, talkID, max(args.Agent-1, 0), message, talkState{ActorID: call.ActorID, Callers: call.Callers, ConversationID: call.ConversationID, Account: call.Account.Label})
	if err != nil {
		return tool.Result{}, err
	}
	defer t.leave()
	return t.news(call, t.await(ctx, v))
}

// startTalk sends the first message to one of the company's agents. Unless it fails, the caller must leave.
func (s *session) startTalk(ctx context.Context, talkID string, agent int, first pap.Message, state talkState) (*talk, *client.Conversation, error) {
	if agent >= len(s.v.Agents) {
		return nil, nil, tool.NotDone(problem.New(problem.Company, "%s has no such agent to talk with; `satchel company status %s` lists what it has", s.domain, s.name))
	}
	if err := s.checkRoom(); err != nil {
		return nil, nil, tool.NotDone(err)
	}
	v, err := s.client.Start(ctx, s.v.Agents[agent].Endpoint, talkID, first)
	if err != nil {
		return nil, nil, s.failure(ctx, err)
	}
	state.Place, state.Working = v.Place(), true
	t, err := s.begin(talkID, state)
	return t, v, err
}

// refused words the error of a request in a talk, and takes note if the company says that it is over.
func (t *talk) refused(ctx context.Context, s *session, err error) error {
	refusal, answered := errors.AsType[*pap.Error](err)
	switch {
	case !answered || errors.Is(err, client.ErrNoAnswer):
	case refusal.Code == pap.ConversationClosed:
		if v, err := t.resume(s); err == nil {
			_ = v.Read(ctx, 0, t.store) // its last words, if they can be had
		}
		return tool.NotDone(problem.New(problem.Conflict, "conversation %s is closed, so nothing was sent; start another", t.id))
	case refusal.Code == pap.DirectConversationOpen:
		return tool.NotDone(problem.New(problem.Conflict, "the owner is talking with %s directly, and conversation %s takes nothing until that is closed", s.domain, t.id))
	case refusal.Code == pap.ConversationNotFound:
		return tool.NotDone(problem.New(problem.Conflict, "%s no longer has conversation %s, or it belongs to another account than the one now signed in; close it, and start another", s.domain, t.id))
	}
	return s.failure(ctx, err)
}

func (c *company) replies(ctx context.Context, call tool.Call, args talkArguments) (tool.Result, error) {
	if args.Conversation == "" {
		return c.openTalks(call)
	}
	if t, err := c.callersTalk(call, args.Conversation); err == nil {
		if state, _ := t.snapshot(); state.over() {
			return t.news(call, nil)
		}
	}
	return c.inTalk(ctx, call, args.Conversation, func(t *talk, s *session, v *client.Conversation) (tool.Result, error) {
		limited, cancel := context.WithTimeout(ctx, time.Duration(args.Wait)*time.Second+replyWait)
		defer cancel()
		err := v.Read(limited, 0, t.store)
		for until := time.Now().Add(time.Duration(args.Wait) * time.Second); err == nil && time.Until(until) >= time.Second && !t.hasNews(); {
			began := time.Now()
			if err = v.Read(limited, min(time.Until(until), replyWait), t.store); err == nil && !t.hasNews() {
				err = alarm.Sleep(limited, time.Second-time.Since(began)) // a company need not hold a request
			}
		}
		if err != nil && !t.hasNews() {
			return tool.Result{}, t.refused(ctx, s, err)
		}
		return t.news(call, err)
	})
}

func (c *company) openTalks(call tool.Call) (tool.Result, error) {
	type listed struct {
		Conversation string    `json:"conversation"`
		Account      string    `json:"account,omitzero"`
		StartedAt    time.Time `json:"started_at"`
		Unread       bool      `json:"unread"`
	}
	var all []listed
	open, _ := c.talksIn(c.openDir()) // the owner's list names any that is damaged
	for _, t := range open {
		if state, _ := t.snapshot(); t.opensTo(call) {
			all = append(all, listed{t.id, state.Account, id.Time(t.id), t.hasNews()})
		}
	}
	return tool.Of(all)
}

func (c *company) steer(ctx context.Context, call tool.Call, args talkArguments) (tool.Result, error) {
	return c.inTalk(ctx, call, args.Conversation, func(t *talk, s *session, v *client.Conversation) (tool.Result, error) {
		if args.Action == "close" {
			if err := t.close(ctx, s, v, call.RequestID); err != nil {
				return tool.Result{}, err
			}
			return t.news(call, nil)
		}
		ask := v.Handoff
		if args.Action == "withdraw" {
			ask = v.CancelHandoff
		}
		if err := ask(ctx, call.RequestID); err != nil {
			return tool.Result{}, t.refused(ctx, s, err)
		}
		return t.news(call, t.await(ctx, v))
	})
}

// close first lets the company finish, since a close may drop what it has not acted on (8.12).
func (t *talk) close(ctx context.Context, s *session, v *client.Conversation, requestID string) error {
	_ = t.await(ctx, v) // the close meets any lasting error
	err := v.Close(ctx, requestID)
	if refusal, ok := errors.AsType[*pap.Error](err); ok && refusal.Code == pap.ConversationNotFound {
		return t.end("the company no longer had it")
	}
	if err != nil {
		return t.refused(ctx, s, err)
	}
	_ = t.await(ctx, v) // its last words, if they can be had
	return t.change(nil, func(s *talkState) { s.Place.Closed = true })
}

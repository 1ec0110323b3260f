package company

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
)

// await reads the company's reply. Its error is only why that may not be whole: the request was accepted.
func (t *talk) await(ctx context.Context, v *client.Conversation) error {
	limited, cancel := context.WithTimeout(ctx, replyWait)
	defer cancel()
	if err := v.Reply(limited, t.store); limited.Err() == nil {
		return err
	}
	return t.change(nil, func(s *talkState) { s.Working = true })
}

// news gives a call what its agent has not had of the talk, and says what it can do next.
func (t *talk) news(call tool.Call, unread error) (tool.Result, error) {
	state, events := t.snapshot()
	from, heard := state.Heard, len(events)
	if call.ActorID != state.ActorID { // the owner's call takes nothing from the agent
		from, heard = state.Told, state.Heard
	}
	fresh := slices.DeleteFunc(slices.Clone(events[from:]), func(e pap.Event) bool { return ours(e) && !e.Message.Author.Human() })
	view := t.view(state, fresh)
	out := struct {
		Conversation string   `json:"conversation"`
		Account      string   `json:"account,omitzero"`
		Replies      []Entry  `json:"replies"`
		Responder    string   `json:"responder"`
		Closed       bool     `json:"closed,omitzero"`
		Next         []string `json:"next,omitempty"`
	}{t.id, view.Account, view.Entries, view.Responder, view.Closed, t.nextSteps(view, events)}
	if unread != nil {
		out.Next = append(out.Next, fmt.Sprintf("Its reply could not be read (%s). Do not send the message again; call %s.", plain.Brief(unread.Error(), 300), t.toolName(repliesTool)))
	}
	if err := t.taken(func(s *talkState) {
		if s.Heard = heard; call.ConversationID != "" {
			s.ConversationID = call.ConversationID
		}
	}); err != nil { // they are given again, which is better than never
		t.Log.Warn("company.conversation_failed", "company", t.name, "conversation", t.id, "error", err)
	}
	result, err := tool.Of(out)
	for _, own := range []string{converseTool, repliesTool, steerTool, confirmTool, signInTool} {
		if name := t.toolName(own); own == converseTool || own == steerTool || strings.Contains(strings.Join(out.Next, " "), name) {
			result.Reveals = append(result.Reveals, name)
		}
	}
	return result, err
}

func (t *talk) nextSteps(view Conversation, events []pap.Event) (next []string) {
	if view.Closed {
		return nil
	}
	for _, entry := range view.Entries {
		if entry.Note == needsSignIn {
			next = []string{fmt.Sprintf("Call %s with the scopes that it names, and then go on in this conversation.", t.toolName(signInTool))}
		}
	}
	if pending(events) != nil {
		next = append(next, fmt.Sprintf("It has proposed terms, and does nothing until they are approved. No message approves them: call %s, which asks the owner.", t.toolName(confirmTool)))
	}
	if view.AsksForOwner {
		next = append(next, "The owner has been told that it asks for them. They answer with `satchel company conversation direct "+t.id+"`.")
	}
	if view.Working || view.WaitingForPerson || view.Responder == ByPerson {
		next = append(next, fmt.Sprintf("More may come. %s waits for it, and the owner gets later replies as notices.", t.toolName(repliesTool)))
	}
	return next
}

func (t *talk) hasNews() bool {
	state, events := t.snapshot()
	return state.over() || slices.ContainsFunc(events[state.Heard:], func(e pap.Event) bool { return !ours(e) })
}

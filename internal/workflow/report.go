package workflow

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/conversation"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/tool"
)

const (
	// maxTold is how much of a result a notice holds, and maxListed how many steps an account names.
	maxTold   = 8 << 10
	maxListed = 30
)

func (s *Start) correlationID() string { return "cor" + strings.TrimPrefix(s.ID, "task") }

func (s *Start) title() string {
	name := strings.TrimPrefix(s.Schedule, s.Agent+".")
	switch {
	case s.Rehearsal != nil:
		return "The rehearsal of " + name
	case s.Schedule != "":
		return "The schedule " + name
	}
	return "The workflow " + s.Workflow
}

func (s *Start) entry(conversationID, what, text string, origins memory.Origins) conversation.Entry {
	header := conversation.Header{ID: conversationID, CreatedAt: s.StartedAt, Agent: s.Agent, StartedBy: s.ActorID, Task: s.ID, Title: s.title()}
	if conversationID != s.conversationID() {
		header.Title += ", step " + what
	}
	return conversation.Entry{Header: header, MessageID: s.own("msg", what), Text: text, Origins: origins}
}

// record adds to the task's conversation. what is not the name of any step.
func (r *run) record(what, text string) error {
	return r.Conversations.Record(r.life, r.entry(r.conversationID(), "("+what+")", text, r.origins))
}

// account says what the newest steps have come to.
func (s *state) account() string {
	var lines []string
	listed := 0
	for i := len(s.order) - 1; i >= 0; i-- {
		p := s.order[i]
		if p.Status != Done && p.Status != Failed {
			continue
		}
		if listed++; listed > maxListed {
			lines = append([]string{"- and earlier steps"}, lines...)
			break
		}
		text := "- " + p.Step + ": " + p.Status
		if detail := p.Error + tool.Text(p.Output); detail != "" && detail != "null" {
			text += ", " + plain.Quoted(plain.Brief(detail, 200))
		}
		for _, record := range []string{p.ReceiptID, p.ConversationID} {
			if record != "" {
				text += " (" + record + ")"
			}
		}
		lines = append([]string{text}, lines...)
	}
	return strings.Join(lines, "\n")
}

// waitingNotice says what the task has so far, and what a step's line now waits for.
func (s *state) waitingNotice(l line) inbox.Notice {
	text, soFar := fmt.Sprintf("%s waits for %s.", s.title(), l.Wait.Text), s.account()
	if said := tool.Text(l.Output); said != "" {
		soFar = strings.TrimSpace(soFar + "\n- " + s.Agent + " says " + plain.Quoted(plain.Brief(said, maxTold)))
	}
	if soFar != "" {
		text += "\nSo far:\n" + soFar
	}
	return inbox.Notice{ID: s.own("ntc", l.Wait.ID), Text: text, TaskID: s.ID, About: l.Wait.ID}
}

// finish ends the task. A crash anywhere in it makes the next process go through it again.
func (r *run) finish(end *ending) error {
	if r.broken = nil; r.end == nil {
		for _, p := range r.waiting {
			r.settle(p, line{Status: Cancelled})
		}
		r.note(line{End: end})
	}
	if err := errors.Join(r.broken, r.log.Sync(), r.Auth.Audit.Sync(), r.Actions.Withdraw(r.id, "its task has ended")); err != nil {
		return err
	}
	if !r.told {
		if err := r.tell(); err != nil {
			return err
		}
	}
	if r.Schedule != "" && r.Rehearsal == nil {
		if err := r.Ended(&r.Start, end.Status, end.Error); err != nil {
			return err
		}
	}
	if err := r.Memory.Rename(openFile(r.id), closedFile(r.id)); err != nil {
		return err
	}
	r.index.remove(&r.Start)
	r.alarms.Set(r.id, time.Time{})
	r.Log.Info("task.finished", "task_id", r.id, "outcome", end.Status, "steps", len(r.order))
	if r.Schedule != "" {
		r.WakeFirst(r.Schedule)
	}
	return nil
}

// tell puts the result in the conversation and the inbox.
func (r *run) tell() error {
	text, outcome, noticeID := r.title()+" is done.", action.Done, r.own("ntc", "end")
	switch result := tool.Text(r.end.Result); {
	case r.end.Status == Cancelled:
		text, outcome = r.title()+" was cancelled.", ""
	case r.end.Status == Failed:
		text, outcome = fmt.Sprintf("%s failed: %s\n`satchel task show %s` has its steps.", r.title(), r.end.Error, r.id), action.Failed
	case len(result) > maxTold:
		text = fmt.Sprintf("%s: %s…\n`satchel task show %s` has the rest.", r.title(), plain.Start(result, maxTold), r.id)
	case result != "" && result != "null":
		text = r.title() + ": " + result
	case r.Schedule != "" && r.Rehearsal == nil: // one notice stands for all its runs that have nothing to say
		noticeID = id.Derived("ntc", time.Unix(0, 0), "done "+r.Schedule)
	}
	said := r.end.Status == Done && len(r.order) == 1 && r.order[0].ConversationID == r.conversationID() // by the agent, there
	if r.damage == nil && !said {
		if err := r.record("end", strings.TrimSpace(text+"\n\n"+r.account())); err != nil {
			return err
		}
	}
	err := r.Tell(inbox.Notice{ID: noticeID, Text: plain.Text(text), TaskID: r.id, Outcome: outcome, CorrelationID: r.correlationID()}, r.Channel)
	if err == nil {
		r.note(line{Note: noteTold})
	}
	return errors.Join(err, r.broken)
}

package workflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/conversation"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
)

func (w *worker) ask() (line, error) {
	job := conversation.Job{
		Entry: w.start.entry(w.conversation, w.Step, tool.Text(w.Input), w.read), Task: w.task, Emit: w.run.emit,
		CorrelationID: w.start.correlationID(), FlowScope: w.start.conversationID(), ApprovalID: w.approvalID(), Begun: w.ConversationID != "",
	}
	var output jsontext.Value
	if form := w.step.form; form.raw != nil {
		job.Text += "\n\nWhen you are done, answer with only JSON that fits this schema: " + string(form.raw)
		job.Check = func(answer string) (err error) {
			if output, err = form.fit(unfence(answer)); err != nil {
				return fmt.Errorf("the answer is not JSON that fits the schema: %w", err)
			}
			return nil
		}
	}
	// What the agent does must not outlive, in a power cut, the record that it was asked, or of what it is told.
	w.run.lock.Lock()
	log := w.run.log
	w.run.lock.Unlock()
	if err := errors.Join(log.Sync(), w.Auth.Audit.Sync()); err != nil {
		return line{}, err
	}
	p, err := w.Conversations.Work(w.run.ctx, job)
	if output == nil {
		output = tool.Quote(p.Text)
	}
	l := line{Status: Done, Output: output}
	switch {
	case err != nil && (w.run.ctx.Err() != nil || problem.Is(err, problem.Auth) || problem.Is(err, problem.AuthUnavailable) || problem.Is(err, problem.Storage)):
		return l, cmp.Or(context.Cause(w.run.ctx), err)
	case err != nil: // a limit that was reached must hold
		l = w.failure(err, problem.Is(err, problem.ModelUnavailable) || problem.Is(err, problem.Provider))
	case p.Approval != nil:
		l.Status, l.Wait = Waiting, w.approvalWait(p.Approval)
	case p.ReceiptID != "":
		l.Status, l.Wait = Waiting, receiptWait("the agent's call", p.ReceiptID)
	}
	if l.Origins = p.Origins; p.Begun {
		l.ConversationID = w.conversation
	}
	return l, nil
}

// unfence returns what is inside the code fence that models like to put around JSON.
func unfence(answer string) jsontext.Value {
	if _, rest, fenced := strings.Cut(answer, "```"); fenced && !jsontext.Value(answer).IsValid() {
		answer = strings.TrimPrefix(rest[:max(strings.LastIndex(rest, "```"), 0)], "json")
	}
	return jsontext.Value(strings.TrimSpace(answer))
}

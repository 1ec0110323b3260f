package workflow

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/expression"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/tool"
)

func (w *worker) call() (line, error) {
	request := w.request(w.step.target, w.Input, w.Step+"#"+strconv.Itoa(w.tries))
	request.Before = func(receiptID string) error {
		w.run.lock.Lock()
		w.run.settle(w.run.step(w.Step), line{Status: calling, ReceiptID: receiptID})
		log, err := w.run.log, w.run.broken
		w.run.lock.Unlock()
		if err == nil {
			w.ReceiptID, w.Wait, err = receiptID, nil, log.Sync()
		}
		return err
	}
	if w.Wait == nil || w.Status == retrying {
		w.run.emit(event.ToolCall{ID: request.ToolCallID, Tool: request.Tool, Arguments: request.Args})
	}
	result, approval, err := w.Actions.Try(w.run.ctx, request, action.Place{ReceiptID: w.ReceiptID, ApprovalID: w.approvalID(), First: w.untried})
	if err == nil && result.Outcome == action.Unknown && !result.Inner && w.step.check != nil {
		result, err = w.check(result)
	}
	l := line{Status: Done, Output: result.Value, ReceiptID: result.ReceiptID, Origins: result.Origins}
	switch {
	case err != nil:
	case approval != nil:
		l = line{Status: Waiting, Wait: w.approvalWait(approval)}
	case result.Inner:
		l = line{Status: Waiting, Wait: receiptWait("a call that "+w.step.target+" made", result.ReceiptID), Origins: result.Origins}
	case result.Outcome == action.Unknown:
		l.Status, l.Output, l.Wait = Waiting, nil, receiptWait(w.step.target, result.ReceiptID)
	case result.Outcome == action.Failed && result.Resolved && w.tries-w.failures < maxResends: // it has not happened yet
		l = line{Status: retrying, Origins: result.Origins}
	case result.Outcome == action.Failed && result.Resolved:
		l = failed(fmt.Errorf("%s was sent %d times, and never took effect", w.step.target, maxResends+1))
	case result.Outcome != action.Done:
		// With no receipt to say otherwise, one that had begun may have done a part, as an agent that was handed work may have paid.
		unchanged := result.Outcome == action.Failed && (result.ReceiptID != "" || w.ReceiptID == "")
		l = w.failure(errors.New(tool.Text(result.Value)), unchanged)
		if l.Origins = result.Origins; l.Status == Failed {
			l.ReceiptID = result.ReceiptID
		}
	}
	return l, err
}

// failure returns the line of a try that is known to have changed nothing.
func (w *worker) failure(err error, mayPass bool) line {
	l := failed(err)
	retries, pause := w.step.retries, min(w.step.pause, 24*time.Hour)
	if retries == 0 && w.start.Late && w.step.kind == askStep { // a laptop that has just woken may have no network yet
		retries, pause = 2, 20*time.Second
	}
	if mayPass && w.failures < retries && w.task.Rehearse == nil {
		l.Status, l.Wait = retrying, timeWait(w.Clock.Now().Add(pause<<w.failures))
	}
	return l
}

// check settles an unknown outcome by the step's own read, if that gives a clear answer.
func (w *worker) check(unknown action.Result) (action.Result, error) {
	c := w.step.check
	value, err := w.step.fillArguments(c.input, w.variables)
	args, unfit := encode(value)
	if err != nil || unfit != nil {
		return unknown, nil
	}
	// A check that needs approval is not made: the owner is being asked about the receipt as it is.
	request, asks := w.request(c.tool, args, w.Step+"#check"), false
	request.Task = &action.Task{ID: w.task.ID, Authority: w.task.Authority, Rehearse: func(*inbox.Approval, bool) { asks = true }}
	seen, _, err := w.Actions.Try(w.run.ctx, request, action.Place{First: true})
	if err != nil || asks || seen.Outcome != action.Done {
		return unknown, err
	}
	w.variables["result"], _ = expression.Decode(seen.Value)
	done, _ := holds(c.done, w.variables) // a condition that fails says nothing
	notDone, _ := holds(c.notDone, w.variables)
	if unknown.Origins = unknown.Origins.With(seen.Origins...); done == (notDone && c.notDone != nil) {
		return unknown, nil
	}
	unknown.Outcome, unknown.Value, unknown.Resolved = action.Failed, jsontext.Value("null"), true
	if done {
		unknown.Outcome = action.Done
	}
	_, err = w.Actions.Receipts.Resolve(w.run.ctx, unknown.ReceiptID, done, w.start.ActorID)
	return unknown, err
}

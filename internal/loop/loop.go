// Package loop is a turn: ask the model, make the calls that it asks for, and
// ask again until it answers. It keeps nothing between turns, and reaches the
// world only through the functions that it is given.
package loop

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
)

// MaxSteps is the most model calls in one turn.
const MaxSteps = 50

// Turn is everything that one turn needs.
type Turn struct {
	Model *model.Model
	// History ends with the message to answer.
	History []*model.Message
	// Prompt returns the instructions and tools for the next model call.
	Prompt func() (system string, tools []*tool.Tool)
	// SourceOf returns the ID of a tool's source.
	SourceOf func(toolName string) string
	// Call makes a call, and returns its result as a tool message. An error
	// ends the turn and leaves the call unanswered.
	Call func(context.Context, model.Part) (*model.Message, error)
	// Save adds a message to the conversation.
	Save func(*model.Message) error
	Emit event.Emit
}

// Run takes the turn. If the model fails, what it had said is saved as an
// incomplete reply, with the error.
func Run(ctx context.Context, t Turn) (event.Done, error) {
	var done event.Done
	t.History = slices.Clip(t.History)
	omitted := 0
	for step := 1; ; step++ {
		var reply model.Reply
		request, left, err := t.request()
		switch {
		case ctx.Err() != nil:
			err = context.Cause(ctx)
		case step > MaxSteps:
			err = problem.New(problem.StepLimit, "the model was still calling tools after %d steps, so the turn was stopped; send another message to go on", MaxSteps)
		case err == nil:
			if left > omitted {
				omitted = left
				t.Emit(event.ContextNotice{Action: "omitted", Omitted: left, Message: "The oldest turns no longer fit the model's context. They are still saved."})
			}
			reply, err = t.Model.Stream(ctx, request, func(text string) { t.Emit(event.TextDelta{Content: text}) })
		}
		message := t.assistant(reply, err)
		if err := errors.Join(err, t.save(message)); err != nil {
			return done, err
		}
		done.FinishReason, done.MessageID = reply.FinishReason, message.ID
		done.Usage.Prompt, done.Usage.Completion = done.Usage.Prompt+reply.Usage.Prompt, done.Usage.Completion+reply.Usage.Completion
		if len(reply.Calls) == 0 {
			return done, nil
		}
		for _, call := range message.Calls() {
			if err := t.call(ctx, call); err != nil {
				return done, err
			}
		}
	}
}

func (t *Turn) save(m *model.Message) error {
	t.History = append(t.History, m)
	return t.Save(m)
}

func (t *Turn) request() (model.Request, int, error) {
	system, tools := t.Prompt()
	kept, omitted, err := Fit(t.Model, system, tools, t.History)
	return model.Request{System: system, Tools: tools, Messages: withoutRefused(t.Model, kept)}, omitted, err
}

// NewMessage returns a message with a new ID.
func NewMessage(role string, content ...model.Part) *model.Message {
	return &model.Message{ID: id.New("msg"), CreatedAt: time.Now().UTC(), Role: role, Content: content}
}

// Result returns the tool message that answers a call.
func Result(callID string, value jsontext.Value, isError bool) *model.Message {
	return NewMessage(model.Tool, model.Part{Type: model.ToolResult, ToolCallID: callID, Result: value, IsError: isError})
}

func (t *Turn) assistant(reply model.Reply, err error) *model.Message {
	m := NewMessage(model.Assistant)
	m.Model, m.Provider, m.Usage, m.ProviderData = t.Model.Model, t.Model.Name, reply.Usage, reply.ProviderData
	if reply.Text != "" {
		m.Content = append(m.Content, model.Part{Type: model.Text, Text: reply.Text})
	}
	if err != nil {
		m.Incomplete, m.Error = true, problem.From(err)
		return m
	}
	for _, c := range reply.Calls {
		call := model.Part{Type: model.ToolCall, ID: c.ID, Name: cmp.Or(c.Name, "unnamed"), SourceID: t.SourceOf(c.Name)}
		if c.ID == "" || slices.ContainsFunc(m.Content, func(p model.Part) bool { return p.ID == c.ID }) {
			call.ID = id.New("call")
		}
		// Broken arguments must not be saved as arguments: providers would refuse the conversation for ever.
		call.Arguments = jsontext.Value(cmp.Or(strings.TrimSpace(c.Arguments), "{}"))
		if call.Arguments.Kind() != '{' || tool.CheckNesting(call.Arguments) != nil || call.Arguments.Format() != nil {
			call.Arguments, call.Malformed = jsontext.Value("{}"), true
			call.Extensions = jsontext.Value(`{"malformed_arguments":` + string(tool.Quote(plain.Start(c.Arguments, tool.MaxShown))) + `}`)
		}
		m.Content = append(m.Content, call)
	}
	return m
}

func (t *Turn) call(ctx context.Context, call model.Part) (err error) {
	t.Emit(event.ToolCall{ID: call.ID, SourceID: call.SourceID, Tool: call.Name, Arguments: call.Arguments})
	var result *model.Message
	switch {
	case call.Malformed:
		result = Result(call.ID, tool.Quote("The arguments were not one valid JSON object, so the call was not made. Call it again."), true)
	case ctx.Err() != nil:
		result = Result(call.ID, tool.Quote("The turn was stopped before this call was made."), true)
	default:
		if result, err = t.Call(ctx, call); err != nil {
			return err
		}
	}
	if err := t.save(result); err != nil {
		return err
	}
	part := result.Content[0]
	e := event.ToolResult{ID: call.ID, Output: tool.Text(part.Result)}
	if part.IsError {
		e = event.ToolResult{ID: call.ID, Error: e.Output, ErrorCode: cmp.Or(result.ErrorCode, problem.Tool)}
	}
	t.Emit(e)
	return nil
}

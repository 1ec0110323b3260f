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

// maxTextCalls is how many times in a row a model is told that it wrote a call as text.
const maxTextCalls = 2

const textCallNotice = "Your last message wrote a tool call as text, so it was not run and the owner did not see it. " +
	"Make the call through the tool-calling interface, or answer in words."

// Turn is everything that one turn needs.
type Turn struct {
	Model *model.Model
	// History ends with the message to answer.
	History []*model.Message
	// Prompt returns the instructions and tools for the next model call, given
	// the oldest messages, if they are being left out of it.
	// Found tools may take toolRoom bytes of it.
	Prompt func(omitted []*model.Message, toolRoom int) model.Request
	// SourceOf returns the ID of a tool's source.
	SourceOf func(toolName string) string
	// Call makes a call, and returns its result as a tool message. An error
	// ends the turn and leaves the call unanswered.
	Call func(context.Context, model.Part) (*model.Message, error)
	// Save adds a message to the conversation.
	Save  func(*model.Message) error
	Meter Meter
	Emit  event.Emit
}

// Meter holds a turn to the owner's limits.
type Meter struct {
	// Admit is asked before each model call, which are numbered from 1. An error ends the turn.
	Admit func(step int) error
	// Record is told what each call used.
	Record func(*model.Model, model.Usage) error
}

// turn is a Turn under way.
type turn struct {
	Turn
	asked *model.Message
	// limit is the most tokens in a request.
	limit int
	// omitted is how many turns the owner has been told are left out.
	omitted int
	// failed names the models that could not answer.
	failed []string
	used   model.Usage
}

// Run takes the turn. If the model fails, what it had said is saved as an
// incomplete reply, with the error.
func Run(ctx context.Context, given Turn) (event.Done, error) {
	t := &turn{Turn: given, asked: given.History[len(given.History)-1], limit: room(given.Model)}
	t.History = slices.Clip(t.History)
	for step, textCalls := 1, 0; ; step++ {
		var a answer
		err := context.Cause(ctx)
		if err == nil {
			err = t.Meter.Admit(step)
		}
		if err == nil {
			a, err = t.ask(ctx)
		}
		if textCalls++; !a.textCall {
			textCalls = 0
		} else if textCalls > maxTextCalls {
			err = model.Unsupported("tool_use", "the model %q keeps writing its tool calls as text, which satchel never runs; turn on tool calling in its server, or choose another with `satchel model use`", t.Model.Name)
		}
		message := t.assistant(a.Reply, err)
		if err := errors.Join(err, t.save(message)); err != nil {
			return event.Done{}, err
		}
		if a.textCall {
			err = t.save(Notice(textCallNotice))
		} else if len(a.Calls) == 0 {
			return event.Done{FinishReason: a.FinishReason, MessageID: message.ID, Usage: t.used.Usage}, nil
		}
		for _, call := range message.Calls() {
			if err == nil {
				err = t.call(ctx, call)
			}
		}
		if err != nil {
			return event.Done{}, err
		}
	}
}

func (t *Turn) save(m *model.Message) error {
	t.History = append(t.History, m)
	return t.Save(m)
}

// NewMessage returns a message with a new ID.
func NewMessage(role string, content ...model.Part) *model.Message {
	return &model.Message{ID: id.New("msg"), CreatedAt: time.Now().UTC(), Role: role, Content: content}
}

// Notice returns a message from satchel to the model.
func Notice(text string) *model.Message {
	m := NewMessage(model.User, model.Part{Type: model.Text, Text: "[Notice from satchel] " + text})
	m.Notice = true
	return m
}

// Result returns the tool message that answers a call.
func Result(callID string, value jsontext.Value, isError bool) *model.Message {
	return NewMessage(model.Tool, model.Part{Type: model.ToolResult, ToolCallID: callID, Result: value, IsError: isError})
}

func (t *Turn) assistant(reply model.Reply, err error) *model.Message {
	m := NewMessage(model.Assistant)
	m.Model, m.Provider, m.Usage, m.ProviderScope = t.Model.Model, t.Model.Name, reply.Usage.Usage, reply.Scope
	if reply.Text != "" {
		m.Content = append(m.Content, model.Part{Type: model.Text, Text: reply.Text})
	}
	if err != nil {
		m.Incomplete, m.Error, m.Refused = true, problem.From(err), model.Refused(err)
		return m
	}
	m.ProviderData = reply.ProviderData
	for i, c := range reply.Calls {
		call := model.Part{Type: model.ToolCall, ID: c.ID, Name: cmp.Or(c.Name, "unnamed"), SourceID: t.SourceOf(c.Name)}
		if c.ID == "" || slices.ContainsFunc(m.Content, func(p model.Part) bool { return p.ID == c.ID }) {
			call.ID = id.New("call")
		}
		// Broken arguments must not be saved as arguments: providers would refuse the conversation for ever.
		call.Arguments = jsontext.Value(cmp.Or(strings.TrimSpace(c.Arguments), "{}"))
		cutShort := reply.FinishReason == model.MaxTokens && i == len(reply.Calls)-1 && strings.TrimSpace(c.Arguments) == ""
		if cutShort || call.Arguments.Kind() != '{' || tool.CheckNesting(call.Arguments) != nil || call.Arguments.Format() != nil {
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

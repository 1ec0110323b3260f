package model

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/tool"
)

// NoReply stands for a reply that is wholly empty, as one that failed at once
// is. Providers refuse an empty one.
const NoReply = "(no reply)"

// Outgoing is a saved message, made fit for the model that it is going to.
type Outgoing struct {
	Role string
	// Parts are a user message's.
	Parts []Part

	// Text is a reply's, or a result's.
	Text  string
	Calls []Call
	// Data is a reply's ProviderData, if it is this provider's and still valid.
	Data jsontext.Value

	// CallID and IsError are a result's.
	CallID  string
	IsError bool
}

// wireForm is a message as it was last sent.
type wireForm struct {
	to       *Model
	withData bool
	bytes    []byte
}

// Encode returns each message's wire form, and their size together. It calls
// encode only for those that it has not sent in this form before, so that a
// long conversation costs a copy and no encoding.
func (m *Model) Encode(r Request, encode func(Outgoing) ([]byte, error)) (forms [][]byte, size int, err error) {
	forms = make([][]byte, len(r.Messages))
	reply := new(Message)
	for i, message := range r.Messages {
		if message.Role == Assistant {
			reply = message
		}
		withData := message.ProviderData != nil && r.scope != "" && message.ProviderScope == r.scope
		if message.sent.to != m || message.sent.withData != withData {
			form, err := encode(m.outgoing(message, reply, withData))
			if err != nil {
				return nil, 0, err
			}
			message.sent = wireForm{to: m, withData: withData, bytes: form}
		}
		forms[i], size = message.sent.bytes, size+len(message.sent.bytes)+1
	}
	return forms, size, nil
}

func (m *Model) outgoing(message, reply *Message, withData bool) Outgoing {
	out := Outgoing{Role: message.Role}
	switch message.Role {
	case Assistant:
		for _, p := range message.Calls() {
			out.Calls = append(out.Calls, Call{ID: m.callID(reply, p.ID), Name: wireName(p.Name), Arguments: string(p.Arguments)})
		}
		if out.Text = message.Text(); strings.TrimSpace(out.Text) == "" && out.Calls == nil {
			out.Text = NoReply
		}
		if withData {
			out.Data = message.ProviderData
		}
	case Tool:
		p := message.Content[0]
		out.Text, out.CallID, out.IsError = message.resultText(p), m.callID(reply, p.ToolCallID), p.IsError
	default:
		out.Parts = message.shown()
	}
	return out
}

// callID leaves a provider its own IDs. Another's may be too long, hold a
// character that this one refuses, or be the same in every reply, so they
// become nine letters and digits, which the strictest accepts.
func (m *Model) callID(reply *Message, callID string) string {
	if m.Wrote(reply) {
		return callID
	}
	return digest(reply.ID, callID)[:9]
}

// wireName mends a name that a model made up, which would be refused for ever after.
func wireName(name string) string {
	return plain.Start(strings.Map(func(r rune) rune {
		if r == '-' || r >= '0' && r <= '9' || r >= 'A' && r <= 'Z' || r >= 'a' && r <= 'z' {
			return r
		}
		return '_'
	}, name), tool.MaxName)
}

// Marshal writes JSON that is the same each time, so that providers' caches hit.
func Marshal(v any) ([]byte, error) {
	return json.Marshal(v, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}

// MarshalList writes values with commas between, to be part of an array.
func MarshalList[T any](values []T) ([]byte, error) {
	list, err := Marshal(values)
	if err != nil {
		return nil, err
	}
	return list[1 : len(list)-1], nil
}

// Open writes a request whose last member is an array, and leaves that array
// open, with room for more. "]}" closes it.
func Open(head any, room int) ([]byte, error) {
	body, err := Marshal(head)
	if err != nil {
		return nil, err
	}
	return slices.Grow(body[:len(body)-len("]}")], room+len("]}")), nil
}

// Element adds to an open array.
func Element(body, element []byte) []byte {
	if body[len(body)-1] != '[' {
		body = append(body, ',')
	}
	return append(body, element...)
}

// definitions is a list of tools as it was last sent.
type definitions struct {
	tools []*tool.Tool
	json  jsontext.Value
}

// Definitions returns the tools as an array of what define makes of each; nil if there are none.
func (m *Model) Definitions(tools []*tool.Tool, define func(*tool.Tool) any) (jsontext.Value, error) {
	if len(tools) == 0 {
		return nil, nil
	}
	if last := m.defined.Load(); last != nil && slices.Equal(last.tools, tools) {
		return last.json, nil
	}
	list := make([]any, len(tools))
	for i, t := range tools {
		list[i] = define(t)
	}
	encoded, err := Marshal(list)
	if err == nil {
		m.defined.Store(&definitions{tools: tools, json: encoded})
	}
	return encoded, err
}

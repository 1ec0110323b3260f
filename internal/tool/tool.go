// Package tool is the contract between the things that agents can do and
// package action, which is their only caller. A tool does its job and says
// what happened; it checks no permission and writes no receipt.
package tool

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/pap"
)

const (
	// MaxName is the longest name that every model provider accepts.
	MaxName = 64
	// LargeSource is the size of stored tools from which a source is Large.
	LargeSource = 64 << 10
	// MaxResult is the largest result that is held.
	MaxResult = 16 << 20
	// MaxShown is how much of a result a model gets at once.
	MaxShown = 32 << 10
)

// Effect is what a tool does to the world.
type Effect string

// The effects. A tool that declares none is Send.
const (
	Read  Effect = "read"
	Write Effect = "write" // inside the Memory
	Send  Effect = "send"  // changes something outside
	Spend Effect = "spend"
)

// Outside reports whether the effect changes something outside the Memory.
func (e Effect) Outside() bool { return e != Read && e != Write }

// Source is a named set of tools. Each tool's name starts with its ID and an underscore.
type Source struct {
	ID   string
	Kind string
	// About tells the model, in a line, what the source is. Built-in ones have none.
	About string
	// Tools is called for every turn, so it should remember its answer.
	Tools func(context.Context) ([]*Tool, error)
	// Absent, unless nil, may say why a tool is not among Tools, such as that it is held.
	Absent func(toolName string) error
	// Large, unless nil, reports without loading them that its tools are too
	// many to send to a model. A turn that looks for none then never loads them.
	Large func() bool
}

// Builtin returns a source whose tools never change.
func Builtin(id string, tools ...*Tool) Source {
	return Source{ID: id, Kind: "builtin", Tools: func(context.Context) ([]*Tool, error) { return tools, nil }}
}

// Tool is one thing that can be done. Do not change or copy it once it is offered.
type Tool struct {
	Name        string
	Description string
	// Alias is another name that a search finds it by, such as its operationId.
	Alias string
	// Parameters is the JSON Schema of its arguments.
	Parameters jsontext.Value
	Effect     Effect
	// Core tools go to the model in every request. It finds the others when it needs them.
	Core bool
	// Hidden tools are for a screen to call, so a model is neither sent them nor finds them.
	Hidden bool
	// Screen is nil for a tool that has none.
	Screen *Screen
	// Origin is where its arguments go and its results come from, such as
	// "company:shop.example". It is "" for a tool that stays inside satchel.
	Origin string
	// Destination, unless nil, gives the origin of one call, for a tool whose
	// arguments choose it, such as "web:example.org". Origin then only names the kind.
	Destination func(args jsontext.Value) (string, error)
	// Own says that the owner marked the account as their own, such as their
	// calendar, so that a read there tells nobody else anything.
	Own bool
	// Harmless, unless nil, reports that a call carries out nothing that the
	// work could have chosen, so that its origins are no reason to ask.
	Harmless func(Call) bool
	// Service is the ID of its source, for a tool with an Origin. A grant on
	// external:SERVICE covers it.
	Service string
	// Asks, unless nil, gives a reason to ask the owner about a call, whatever the grant. An error refuses it unasked.
	Asks func(Call) (reason string, err error)
	// Account, unless nil, says which of the owner's accounts a call would act as.
	// An error refuses the call before the owner is asked or anything is sent.
	Account func(Call) (Account, error)
	// Proposes promises that a call without an approval changes nothing, and
	// returns terms to approve.
	Proposes bool
	// Distrust is called when a tool that Proposes has acted without an approval.
	Distrust func()
	// Delegates says that it hands work to an agent, which may act outside whatever its own Effect.
	Delegates bool
	// Relays, unless nil, reports that a call would act only through other tools, with action's Relay.
	// It must then be able to start again from its beginning, since a task does not wait inside it.
	Relays func(args jsontext.Value) bool
	// Deduplicates promises that calls with one RequestID act once.
	Deduplicates bool
	// Needs returns the permission that a call to a tool with no Origin needs.
	// An empty resource needs none, as for a tool that tells an actor about
	// itself. If Needs is nil, the tool itself must be granted.
	Needs func(args jsontext.Value) (resource, action string, err error)
	// Run does it. If the effect is outside, an error leaves the outcome
	// unknown unless NotDone marks it.
	Run func(context.Context, Call) (Result, error)

	schema schema
}

// Name returns SOURCE_TOOL. A name that would be too long is cut, and ends in
// a hash of the whole so that it stays distinct.
func Name(source, tool string) string {
	name := source + "_" + tool
	if len(name) <= MaxName {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s_%x", name[:MaxName-9], sum[:4])
}

// Size returns about how many bytes its definition adds to a model's request.
func (t *Tool) Size() int { return 80 + len(t.Name) + len(t.Description) + len(t.Parameters) }

// Digest changes whenever what the tool says of itself does.
func (t *Tool) Digest() string {
	schema := t.Parameters.Clone()
	_ = schema.Format(jsontext.ReorderRawObjects(true)) // if it fails, its bytes still identify it
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %s", t.Description, t.Effect, schema))
	return fmt.Sprintf("%x", sum[:12])
}

// NeedsNothing is the Needs of a tool that any actor may use.
func NeedsNothing(jsontext.Value) (resource, action string, err error) { return "", "", nil }

// Call is one use of a tool.
type Call struct {
	ActorID   string
	ActorName string
	// Callers are the agents that handed the work on to it, nearest first.
	Callers []string
	// FlowScope is the conversation that the work began in, which is another if it was handed on.
	FlowScope string
	// Emit passes the events of work that the tool starts on to whoever is listening.
	Emit event.Emit
	// ConversationID is "" outside a conversation. CorrelationID names the turn.
	ConversationID, CorrelationID string
	// Room, unless 0, is how much of a result this model gets at once: MaxShown or less.
	Room int
	// ToolRoom, unless 0, is how many bytes of revealed definitions this model is sent.
	ToolRoom int
	// Said returns the owner's own messages in the conversation.
	Said func() []string
	// Args has passed the tool's schema.
	Args jsontext.Value
	// Origins is what the calling work has read.
	Origins memory.Origins
	// RequestID is the same each time one action is sent.
	RequestID string
	// Approval is the owner's approval of the terms that the tool proposed, or nil.
	Approval *pap.Approval
	// TaskID names the run that makes a call which changes something outside, if one does.
	TaskID string
	// Terms are those that Approval approves.
	Terms *Proposal
	// Account is what the tool's Account gave when the call was first made.
	Account Account
	// Allowed reports whether the actor may, unasked, do something to a
	// resource, so that a listing can leave out what it may not see.
	Allowed func(resource, action string) bool
	// Show puts something on the owner's screen. The model never sees it.
	Show func(event.Display)
	// Ask passes a server's question to the owner, and waits. The model sees
	// neither it nor the answer. Call it from the goroutine of Run.
	Ask func(context.Context, event.Question) event.Answer
}

// Result is what a tool returns.
type Result struct {
	// Value is what the model may read.
	Value jsontext.Value
	// Origins are the sources that Value comes from, besides the tool's Origin.
	Origins memory.Origins
	// Reveals names tools whose definitions the model should get from now on.
	Reveals []string
	// Proposal means that nothing was done, and these terms need approval.
	Proposal *Proposal
}

// Of returns a Result that holds v as JSON.
func Of(v any) (Result, error) {
	value, err := json.Marshal(v, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return Result{Value: value}, err
}

// Typed makes a Run from a function that takes its arguments as a struct.
func Typed[Args any](run func(context.Context, Call, Args) (Result, error)) func(context.Context, Call) (Result, error) {
	return func(ctx context.Context, call Call) (Result, error) {
		var args Args
		if err := json.Unmarshal(call.Args, &args); err != nil {
			return Result{}, NotDone(fmt.Errorf("the arguments cannot be read: %w", err))
		}
		return run(ctx, call, args)
	}
}

// ErrDeclined means that the other side refused an approval. Unlike other
// refusals, it also proves that no earlier copy of the request was acted on.
var ErrDeclined = errors.New("the approval was declined")

type notDone struct{ error }

func (e notDone) Unwrap() error { return e.error }

// NotDone marks an error after which it is certain that this attempt changed nothing.
func NotDone(err error) error { return notDone{err} }

// IsNotDone reports whether NotDone marked err.
func IsNotDone(err error) bool {
	_, ok := errors.AsType[notDone](err)
	return ok
}

// Text returns a result as a model or a person reads it: a string as itself,
// and anything else as JSON.
func Text(value jsontext.Value) string {
	if value.Kind() == '"' {
		if text, err := jsontext.AppendUnquote(nil, value); err == nil {
			return string(text)
		}
	}
	return string(value)
}

// Quote is the inverse of Text for a string.
func Quote(text string) jsontext.Value {
	value, _ := jsontext.AppendQuote(nil, text) // it replaces invalid UTF-8, and says so
	return value
}

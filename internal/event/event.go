// Package event is what a client hears while work goes on. The Gateway sends
// each as a server-sent event; internal/gateway/openapi/events.yaml describes them.
package event

import (
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/problem"
)

// Event is any of the types in this package.
type Event interface {
	// Name is the event's name on the wire.
	Name() string
}

// Emit sends an event to whoever is listening. Work goes on if nobody is.
type Emit func(Event)

// TextDelta is the next piece of the reply.
type TextDelta struct {
	Content string `json:"content"`
}

// ToolCall says that the model has called a tool.
type ToolCall struct {
	ID        string         `json:"id"`
	SourceID  string         `json:"source_id"`
	Tool      string         `json:"name"`
	Arguments jsontext.Value `json:"arguments"`
}

// ToolResult is what the model is told of a call.
type ToolResult struct {
	ID        string       `json:"id"`
	Output    string       `json:"output,omitzero"`
	Error     string       `json:"error,omitzero"`
	ErrorCode problem.Code `json:"error_code,omitzero"`
}

// Outcome ends a stream that a direct tool call started.
type Outcome struct {
	Outcome   string         `json:"outcome"`
	Result    jsontext.Value `json:"result"`
	ReceiptID string         `json:"receipt_id,omitzero"`
}

// ApprovalRequest says that a call waits for the owner. It holds no arguments:
// a client that may decide gets those from the approval itself.
type ApprovalRequest struct {
	RequestID     string    `json:"request_id"`
	ToolName      string    `json:"tool_name"`
	Summary       string    `json:"summary"`
	Status        string    `json:"status"`
	CreatedAt     time.Time `json:"created_at"`
	ExpiresAt     time.Time `json:"expires_at"`
	ToolCallID    string    `json:"tool_call_id,omitzero"`
	ActorID       string    `json:"actor_id,omitzero"`
	CorrelationID string    `json:"correlation_id,omitzero"`
}

// ApprovalResult is the record of a decision.
type ApprovalResult struct {
	RequestID     string    `json:"request_id"`
	Decision      string    `json:"decision"`
	DecidedAt     time.Time `json:"decided_at"`
	ActorID       string    `json:"actor_id,omitzero"`
	DecidedBy     string    `json:"decided_by,omitzero"`
	Reason        string    `json:"reason,omitzero"`
	CorrelationID string    `json:"correlation_id,omitzero"`
}

// Display is for the owner's eyes alone: no model sees it, and it is not saved.
type Display struct {
	// Kind is "sign-in".
	Kind    string `json:"kind"`
	Company string `json:"company"`
	Domain  string `json:"domain"`
	// Account is the owner's label for the account at a company. Method is "device", or "direct", which has no Code.
	Account   string    `json:"account,omitzero"`
	Method    string    `json:"method,omitzero"`
	Link      string    `json:"link"`
	Code      string    `json:"code"`
	Scopes    []string  `json:"scopes"`
	ExpiresAt time.Time `json:"expires_at"`
}

// ContextNotice says that old turns were left out of the model's request.
type ContextNotice struct {
	Action  string `json:"action"`
	Omitted int    `json:"omitted_turn_count"`
	Message string `json:"message"`
}

// Fallback says that the owner's fallback takes the rest of the turn.
type Fallback struct {
	From    string `json:"from"`
	To      string `json:"to"`
	Message string `json:"message"`
}

// Usage is the tokens that a provider counted.
type Usage struct {
	Prompt     int `json:"prompt_tokens"`
	Completion int `json:"completion_tokens"`
}

// Done ends a turn.
type Done struct {
	FinishReason string `json:"finish_reason"`
	MessageID    string `json:"message_id,omitzero"`
	Usage        Usage  `json:"usage,omitzero"`
}

// Error ends a stream that failed.
type Error struct{ problem.Error }

func (TextDelta) Name() string       { return "text-delta" }
func (ToolCall) Name() string        { return "tool-call" }
func (ToolResult) Name() string      { return "tool-result" }
func (Outcome) Name() string         { return "outcome" }
func (ApprovalRequest) Name() string { return "approval-request" }
func (ApprovalResult) Name() string  { return "approval-result" }
func (Display) Name() string         { return "display" }
func (ContextNotice) Name() string   { return "context_notice" }
func (Fallback) Name() string        { return "fallback" }
func (Done) Name() string            { return "done" }
func (Error) Name() string           { return "error" }

// AppendFrame appends an event as the Gateway sends it: one data line, whose
// JSON repeats the name in _event_type.
func AppendFrame(frame []byte, e Event) ([]byte, error) {
	data, err := json.Marshal(e, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return frame, err
	}
	frame = append(frame, "event: "+e.Name()+"\ndata: {\"_event_type\":\""+e.Name()+"\","...)
	return append(append(frame, data[1:]...), "\n\n"...), nil
}

// Parse is the inverse of AppendFrame. It returns nil for a name that it does not know.
func Parse(name string, data []byte) (Event, error) {
	for _, parse := range []func(string, []byte) (Event, error){
		as[TextDelta], as[ToolCall], as[ToolResult], as[Outcome], as[ApprovalRequest],
		as[ApprovalResult], as[Display], as[Question], as[ContextNotice], as[Fallback], as[Done], as[Error],
		as[ImportProgress],
	} {
		if e, err := parse(name, data); e != nil {
			return e, err
		}
	}
	return nil, nil
}

func as[E Event](name string, data []byte) (Event, error) {
	var e E
	if e.Name() != name {
		return nil, nil
	}
	err := json.Unmarshal(data, &e)
	return e, err
}

package a2a

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// What both roles say on the wire: A2A 1.0 in its JSON-RPC binding.
const (
	Version       = "1.0"
	HeaderVersion = "A2A-Version"
	Binding       = "JSONRPC"
	CardPath      = "/.well-known/agent-card.json"

	RoleUser  = "ROLE_USER"
	RoleAgent = "ROLE_AGENT"
)

// State is where a task stands.
type State string

// The states that satchel tells apart.
const (
	Submitted     State = "TASK_STATE_SUBMITTED"
	Working       State = "TASK_STATE_WORKING"
	InputRequired State = "TASK_STATE_INPUT_REQUIRED"
	Completed     State = "TASK_STATE_COMPLETED"
	Failed        State = "TASK_STATE_FAILED"
	Canceled      State = "TASK_STATE_CANCELED"
	Rejected      State = "TASK_STATE_REJECTED"
)

// Terminal reports whether nothing more will happen.
func (s State) Terminal() bool {
	return slices.Contains([]State{Completed, Failed, Canceled, Rejected}, s)
}

// Busy reports whether it will change without anyone's answer.
func (s State) Busy() bool { return s == Submitted || s == Working }

// Word is the state as a person writes it, such as "input-required".
func (s State) Word() string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(string(s), "TASK_STATE_")), "_", "-")
}

// Card is what an agent says of itself.
type Card struct {
	Name         string      `json:"name"`
	Description  string      `json:"description"`
	Version      string      `json:"version"`
	Interfaces   []Interface `json:"supportedInterfaces"`
	Capabilities struct {
		Streaming bool `json:"streaming"`
	} `json:"capabilities"`
	InputModes   []string       `json:"defaultInputModes"`
	OutputModes  []string       `json:"defaultOutputModes"`
	Skills       []Skill        `json:"skills"`
	Schemes      jsontext.Value `json:"securitySchemes,omitzero"`
	Requirements jsontext.Value `json:"securityRequirements,omitzero"`
}

// Interface is one way to reach an agent.
type Interface struct {
	URL     string `json:"url"`
	Binding string `json:"protocolBinding"`
	Version string `json:"protocolVersion"`
	Tenant  string `json:"tenant,omitzero"`
}

// Skill is something that an agent says it can do.
type Skill struct {
	ID          string   `json:"id"`
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Tags        []string `json:"tags"`
}

// Part is a piece of a message or an artifact: text, data, a link or bytes.
type Part struct {
	Text      string         `json:"text,omitzero"`
	Data      jsontext.Value `json:"data,omitzero"`
	URL       string         `json:"url,omitzero"`
	Raw       string         `json:"raw,omitzero"`
	Filename  string         `json:"filename,omitzero"`
	MediaType string         `json:"mediaType,omitzero"`
}

// Text returns parts as a model reads them. No link is followed.
func Text(parts []Part) string {
	var text strings.Builder
	for i, p := range parts {
		if i > 0 && (p.Text == "" || parts[i-1].Text == "") { // pieces of streamed text join as they are
			text.WriteString("\n")
		}
		switch {
		case p.Data != nil:
			text.Write(p.Data)
		case p.URL != "":
			fmt.Fprintf(&text, "[file %s at %s]", p.Filename, p.URL)
		case p.Raw != "":
			fmt.Fprintf(&text, "[file %s (%s), left out because it is not text]", p.Filename, p.MediaType)
		default:
			text.WriteString(p.Text)
		}
	}
	return text.String()
}

// Message is one turn of either side.
type Message struct {
	ID        string `json:"messageId"`
	ContextID string `json:"contextId,omitzero"`
	TaskID    string `json:"taskId,omitzero"`
	Role      string `json:"role"`
	Parts     []Part `json:"parts"`
}

// Task is the work that a message started.
type Task struct {
	ID        string     `json:"id"`
	ContextID string     `json:"contextId"`
	Status    Status     `json:"status"`
	Artifacts []Artifact `json:"artifacts,omitempty"`
	History   []Message  `json:"history,omitempty"`
}

// Status is a task's state, and what the agent says of it.
type Status struct {
	State     State    `json:"state"`
	Message   *Message `json:"message,omitzero"`
	Timestamp string   `json:"timestamp,omitzero"`
}

// Artifact is a result of a task.
type Artifact struct {
	ID    string `json:"artifactId"`
	Parts []Part `json:"parts"`
}

// Update is a change of a task: its status, or a piece of an artifact.
type Update struct {
	TaskID    string    `json:"taskId"`
	ContextID string    `json:"contextId"`
	Status    *Status   `json:"status,omitzero"`
	Artifact  *Artifact `json:"artifact,omitzero"`
	Append    bool      `json:"append,omitzero"`
}

// Answer is the result of sending a message, or an event of a stream. It has one member.
type Answer struct {
	Task           *Task    `json:"task,omitzero"`
	Message        *Message `json:"message,omitzero"`
	StatusUpdate   *Update  `json:"statusUpdate,omitzero"`
	ArtifactUpdate *Update  `json:"artifactUpdate,omitzero"`
}

// Params are those of every method; each uses its own.
type Params struct {
	Tenant        string   `json:"tenant,omitzero"`
	Message       *Message `json:"message,omitzero"`
	Configuration struct {
		ReturnImmediately bool `json:"returnImmediately,omitzero"`
	} `json:"configuration,omitzero"`
	ID string `json:"id,omitzero"`

	ContextID        string `json:"contextId,omitzero"`
	Status           State  `json:"status,omitzero"`
	After            string `json:"statusTimestampAfter,omitzero"`
	PageSize         int    `json:"pageSize,omitzero"`
	PageToken        string `json:"pageToken,omitzero"`
	IncludeArtifacts bool   `json:"includeArtifacts,omitzero"`
}

// Request is a JSON-RPC request.
type Request struct {
	JSONRPC string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id"`
	Method  string         `json:"method"`
	Params  Params         `json:"params"`
}

// Response is a JSON-RPC response.
type Response[T any] struct {
	JSONRPC string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id"`
	Result  T              `json:"result,omitzero"`
	Error   *Error         `json:"error,omitzero"`
}

// Error is a JSON-RPC error.
type Error struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return fmt.Sprintf("%s (error %d)", e.Message, e.Code) }

// The codes of JSON-RPC, and then A2A's own.
const (
	CodeParse          = -32700
	CodeInvalidRequest = -32600
	CodeNoMethod       = -32601
	CodeInvalidParams  = -32602
	CodeInternal       = -32603

	CodeNoTask        = -32001
	CodeNotCancelable = -32002
	CodeNoPush        = -32003
	CodeUnsupported   = -32004
	CodeContentType   = -32005
	CodeVersion       = -32009
)

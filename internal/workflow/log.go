package workflow

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/money"
)

// A task stays in openDir until all that its end calls for is done, so what a
// restart must look at does not grow with the Memory.
const openDir = "tasks/open"

func openFile(taskID string) string { return openDir + "/" + taskID + ".jsonl" }

func closedFile(taskID string) string {
	return "tasks/" + id.Time(taskID).Format("2006-01") + "/" + taskID + ".jsonl"
}

// The states of a task, and of a step.
const (
	Queued    = "queued"
	Running   = "running"
	Waiting   = "waiting"
	Done      = "done"
	Failed    = "failed"
	Cancelled = "cancelled"

	// A step is started once its input is fixed, and calling from just before it changes anything.
	started  = "started"
	calling  = "calling"
	retrying = "retrying"
	skipped  = "skipped"
)

// What a step can wait for.
const (
	ForApproval = "approval"
	ForQuestion = "question"
	ForReceipt  = "receipt"
	ForTime     = "time"
	ForEvent    = "event"
	// ForSatchel is what a whole task waits for: a server, a claim, or the end of a pause.
	ForSatchel = "satchel"
)

// Start is what a task begins with, and the first line of its log.
type Start struct {
	ID        string    `json:"id"`
	StartedAt time.Time `json:"started_at"`
	Agent     string    `json:"agent"`
	ActorID   string    `json:"actor_id"`
	// Schedule is the one that started it, if any. With Serial, it waits for that one's earlier tasks.
	Schedule string `json:"schedule,omitzero"`
	Serial   bool   `json:"serial,omitzero"`
	// Channel also gets its notices.
	Channel string `json:"deliver,omitzero"`
	// Late says that it was due while the machine was off or asleep.
	Late bool `json:"late,omitzero"`
	// Doubted says that another copy of the Memory may have run it too.
	Doubted bool `json:"doubted,omitzero"`
	// Rehearsal, unless nil, is the authority to ask for once the run has shown what it needs.
	Rehearsal *Request `json:"rehearsal,omitzero"`
	// Problem is why it could not begin. Such a task fails at once, and so is reported as any other.
	Problem string         `json:"problem,omitzero"`
	Input   jsontext.Value `json:"input,omitzero"`
	Trigger jsontext.Value `json:"trigger,omitzero"`
	EventID string         `json:"event_id,omitzero"`
	Origins memory.Origins `json:"origins,omitempty"`
	// Listens names the sources of the events that its steps wait for.
	Listens []string `json:"listens,omitempty"`
	Source
}

// Request asks for a schedule's authority. Version names the schedule and workflow that it is for.
type Request struct {
	action.Authority
	Version string `json:"version"`
	// Proposing names the tools that will go on to a company's terms, which no authority covers.
	Proposing []string `json:"terms_still_ask,omitempty"`
}

// Wait is what a step waits for.
type Wait struct {
	Step string `json:"step,omitzero"`
	For  string `json:"for"`
	// ID names the approval, question, receipt or source of events.
	ID    string    `json:"id,omitzero"`
	Until time.Time `json:"until,omitzero"`
	Text  string    `json:"text"`
}

// Event is something that happened outside.
type Event struct {
	ID string `json:"id"`
	// Source is as a workflow names it, such as webhook:billing. Origin is that of its content.
	Source string `json:"source"`
	Origin string `json:"origin"`
	// ActorID, unless "", is the one agent that may hear of it.
	ActorID string `json:"actor_id,omitzero"`
	// Time is when it happened, as far as its source says.
	Time time.Time `json:"time,omitzero"`
	// Value is what formulas see.
	Value jsontext.Value `json:"value"`
}

// would is a call that a rehearsal did not make.
type would struct {
	Tool   string        `json:"tool"`
	Asks   bool          `json:"asks"`
	Flows  []auth.Flow   `json:"flows,omitempty"`
	Amount *money.Amount `json:"amount,omitzero"`
	// Proposes says that it would go on to a company's terms.
	Proposes bool `json:"proposes,omitzero"`
	// Helper and HelperID are the agent that would have made it, in work that was handed on.
	Helper   string `json:"helper,omitzero"`
	HelperID string `json:"helper_id,omitzero"`
}

// ending is how a task or a block ended.
type ending struct {
	Status string         `json:"status"`
	Result jsontext.Value `json:"result,omitzero"`
	Error  string         `json:"error,omitzero"`
}

// line is a line of a task's log. One with a Step says what has become of that step.
type line struct {
	Start *Start    `json:"task,omitzero"`
	At    time.Time `json:"at,omitzero"`

	Step      string         `json:"step,omitzero"`
	Status    string         `json:"status,omitzero"`
	Input     jsontext.Value `json:"input,omitzero"`
	Output    jsontext.Value `json:"output,omitzero"`
	Error     string         `json:"error,omitzero"`
	Wait      *Wait          `json:"wait,omitzero"`
	ReceiptID string         `json:"receipt_id,omitzero"`
	EventID   string         `json:"event_id,omitzero"`
	// ConversationID is where the agent was asked.
	ConversationID string         `json:"conversation_id,omitzero"`
	Origins        memory.Origins `json:"origins,omitempty"`
	// Finishes says that the step ends its workflow, with Output.
	Finishes bool `json:"finishes,omitzero"`

	Event *Event `json:"event,omitzero"`
	Would *would `json:"would,omitzero"`
	// Note is one of the notes below.
	Note string  `json:"note,omitzero"`
	End  *ending `json:"end,omitzero"`
}

const (
	// noteClaimed: this copy of the Memory was made the live one.
	noteClaimed = "claimed"
	noteCancel  = "cancel"
	// noteTold: the owner has the result.
	noteTold = "told"
)

// own returns the ID of something that belongs to a task. It is the same each time, so that
// what a crash makes the task do twice leaves one record.
func (s *Start) own(prefix, what string) string {
	return id.Derived(prefix, id.Time(s.ID), s.ID+" "+what)
}

func (s *Start) conversationID() string { return s.own("conv", "") }

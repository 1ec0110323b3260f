package workflow

import (
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/expression"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/money"
	"github.com/satchel/satchel/internal/problem"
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
	Origins memory.Origins `json:"origins,omitempty"`
	// Listens names the sources of the events that its steps wait for.
	Listens []string `json:"listens,omitempty"`
	Source
}

// Request asks for a schedule's authority. Version names the schedule and workflow that it is for.
type Request struct {
	action.Authority
	Version string `json:"version"`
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
	// Value is what formulas see.
	Value jsontext.Value `json:"value"`
}

// would is a call that a rehearsal did not make.
type would struct {
	Tool   string        `json:"tool"`
	Asks   bool          `json:"asks"`
	Flows  []auth.Flow   `json:"flows,omitempty"`
	Amount *money.Amount `json:"amount,omitzero"`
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

// progress is how far a step has come: its last line, and what its earlier ones settled.
type progress struct {
	line
	// read is what the task had read when the input was fixed.
	read memory.Origins
	// tries counts the times that it began anew, and failures those that its retry allowed.
	tries, failures int

	// value is Output, decoded when a formula first needs it.
	value   any
	decoded bool
	// busy says that a goroutine works on it, and round is the last in which one did.
	busy  bool
	round int
}

func (p *progress) ended() bool { return p.Status == Done || p.Status == Failed || p.Status == skipped }

// asValue returns the step as formulas see it.
func (p *progress) asValue() map[string]any {
	if !p.decoded {
		p.value, _ = expression.Decode(p.Output) // with none, it is null
		p.decoded = true
	}
	return map[string]any{"output": p.value, "status": p.Status, "error": p.Error}
}

// state is what a task's log says.
type state struct {
	Start
	steps map[string]*progress
	order []*progress
	// waiting holds the steps that have a Wait.
	waiting map[string]*progress
	origins memory.Origins
	// events have come, and no step has taken them. heard has the ID of each that ever came.
	events []*Event
	heard  map[string]bool
	woulds []*would

	cancelled, told bool
	end             *ending
	endedAt         time.Time
	// damage, unless nil, keeps the task from running: the lost line may say that something was sent.
	damage error
}

func (s *state) step(key string) *progress {
	p := s.steps[key]
	if p == nil {
		p = &progress{line: line{Step: key}}
		s.steps[key] = p
	}
	return p
}

func (s *state) apply(l line) {
	switch {
	case l.Start != nil:
		s.Start, s.origins = *l.Start, l.Start.Origins
	case l.Step != "":
		s.applyToStep(l)
	case l.Event != nil:
		s.events, s.heard[l.Event.ID] = append(s.events, l.Event), true
	case l.Would != nil:
		s.woulds = append(s.woulds, l.Would)
	case l.End != nil:
		s.end, s.endedAt = l.End, l.At
	case l.Note == noteClaimed: // its approvals are withdrawn, which is not the owner's no
		s.Doubted = true
		for key, p := range s.waiting {
			if p.Wait.For == ForApproval {
				p.Wait, p.Status = nil, started
				delete(s.waiting, key)
			}
		}
	case l.Note == noteCancel:
		s.cancelled = true
	case l.Note == noteTold:
		s.told = true
	}
}

func (s *state) applyToStep(l line) {
	p := s.step(l.Step)
	if p.Status == "" {
		s.order, p.read = append(s.order, p), s.origins
	} else {
		l.Input = p.Input
	}
	switch {
	case l.Status == retrying:
		if p.tries++; l.Wait != nil {
			p.failures++
		}
	case l.ReceiptID == "":
		l.ReceiptID = p.ReceiptID
	}
	if l.ConversationID == "" {
		l.ConversationID = p.ConversationID
	}
	if l.EventID != "" {
		s.events = slices.DeleteFunc(s.events, func(e *Event) bool { return e.ID == l.EventID })
	}
	if delete(s.waiting, l.Step); l.Wait != nil {
		s.waiting[l.Step] = p
	}
	p.line, p.decoded, s.origins = l, false, s.origins.With(l.Origins...)
}

// read returns what a task's log says, and whether the task is still open.
func read(m *memory.Memory, taskID string) (_ *state, open bool, err error) {
	if id.Valid("task", taskID) {
		for _, name := range []string{openFile(taskID), closedFile(taskID)} {
			lines, damage, err := memory.ReadLog[line](m, name)
			if problem.Is(err, problem.NotFound) {
				continue
			}
			s := &state{steps: map[string]*progress{}, waiting: map[string]*progress{}, heard: map[string]bool{}}
			for _, l := range lines {
				s.apply(l)
			}
			if s.ID != taskID {
				s.ID, s.StartedAt, damage = taskID, id.Time(taskID), []memory.Damage{{File: name, Line: 1}}
			}
			if len(damage) > 0 {
				s.damage = problem.New(problem.Damaged, "%s, so the task is stopped; correct that line, or run `satchel task cancel %s`", damage[0], taskID)
			}
			return s, name == openFile(taskID), err
		}
	}
	return nil, false, problem.New(problem.NotFound, "there is no task %.40q; `satchel task list` shows them", taskID)
}

// own returns the ID of something that belongs to a task. It is the same each time, so that
// what a crash makes the task do twice leaves one record.
func (s *Start) own(prefix, what string) string {
	return id.Derived(prefix, id.Time(s.ID), s.ID+" "+what)
}

func (s *Start) conversationID() string { return s.own("conv", "") }

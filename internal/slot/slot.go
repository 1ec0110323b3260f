// Package slot is the four things that an agent names and never chooses:
// knowledge, tasks, messaging and capture. The tools of a slot are the same
// whatever fills it, and the owner picks the filler for the whole Memory.
//
// What the built-in fillers keep is documents under slots/, so that it has
// history and origins, and can be withheld or purged. A filler that goes outside
// calls one of the owner's connections through package action, as its caller.
package slot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/search"
	"github.com/satchel/satchel/internal/tool"
)

// The slots.
const (
	Knowledge = "knowledge"
	Tasks     = "tasks"
	Messaging = "messaging"
	Capture   = "capture"
)

// The tools.
const (
	SearchTool = "slot_knowledge_search"
	WriteTool  = "slot_knowledge_write"
	ListTool   = "slot_task_list"
	AddTool    = "slot_task_add"
	ChangeTool = "slot_task_change"
	SendTool   = "slot_message_send"
	ReadTool   = "slot_message_read"
)

const (
	choicesFile = "protected/slots.json"
	// maxFiles is how many tasks, or unread messages, one folder may hold.
	maxFiles = 5000
)

// Names returns the slots.
func Names() []string { return []string{Knowledge, Tasks, Messaging, Capture} }

// Fillers returns what can fill a slot, the default first.
func Fillers(slot string) []string {
	return map[string][]string{
		Knowledge: {"concepts", "notes"}, Tasks: {"files", "github"}, Messaging: {"mailboxes", "a2a"}, Capture: {"transcript", "notes"},
	}[slot]
}

// Worker is whose work a call is.
type Worker struct {
	Agent string
	// Instance is "" for work outside any, and Place if it has no repository or workspace.
	Instance, Place string
	// Source is what its knowledge is said to come from.
	Source string
}

// Name is what others know it by.
func (w Worker) Name() string { return cmp.Or(w.Instance, w.Agent) }

// Config is what Slots works with.
type Config struct {
	Memory  *memory.Memory
	Auth    *auth.Auth
	Actions *action.Actions
	Search  *search.Index
	// Worker says whose work a call is.
	Worker func(tool.Call) (Worker, error)
	// AgentOf returns the agent of an instance, or "", and whether that instance has retired.
	AgentOf func(instance string) (agent string, retired bool)
	// Delivered is called when a mailbox has got a message. It must not wait.
	Delivered func()
}

// Slots is those of one Memory.
type Slots struct {
	Config
	// changing is held while the choice of fillers, or the files of a filler, are read and then written.
	changing sync.Mutex
	// tasks holds a mutex for each task.
	tasks sync.Map
	// arrived is closed, and replaced, when a message is delivered.
	arrived chan struct{}
}

// Open reads nothing yet. It adds its tools to the Actions.
func Open(config Config) *Slots {
	s := &Slots{Config: config, arrived: make(chan struct{})}
	s.Actions.Set(tool.Builtin("slot", slices.Concat(s.knowledgeTools(), s.taskTools(), s.messageTools())...))
	return s
}

// Choice is what fills a slot.
type Choice struct {
	Slot   string `json:"slot"`
	Filler string `json:"filler"`
	// Connection and Repository are those of GitHub Issues.
	Connection string `json:"connection,omitzero"`
	Repository string `json:"repository,omitzero"`
}

// Choices returns the filler of each slot.
func (s *Slots) Choices() ([]Choice, error) {
	var chosen, all []Choice
	if err := s.Auth.ReadRecord(choicesFile, &chosen); err != nil && !problem.Is(err, problem.NotFound) {
		return nil, err
	}
	for _, slot := range Names() {
		c := Choice{Slot: slot, Filler: Fillers(slot)[0]}
		if i := slices.IndexFunc(chosen, func(c Choice) bool { return c.Slot == slot }); i >= 0 {
			c = chosen[i]
		}
		all = append(all, c)
	}
	return all, nil
}

func (s *Slots) choice(slot string) (Choice, error) {
	all, err := s.Choices()
	if err != nil {
		return Choice{}, err
	}
	return all[slices.Index(Names(), slot)], nil
}

// Use changes a slot's filler. What the last one kept stays where it is.
func (s *Slots) Use(c Choice) error {
	owner, name, _ := strings.Cut(c.Repository, "/")
	switch github := c.Filler == "github"; {
	case !slices.Contains(Names(), c.Slot):
		return problem.New(problem.Invalid, "there is no slot %q; the slots are %s", c.Slot, strings.Join(Names(), ", "))
	case !slices.Contains(Fillers(c.Slot), c.Filler):
		return problem.New(problem.Invalid, "the %s slot is filled by %s, not %q", c.Slot, strings.Join(Fillers(c.Slot), " or "), c.Filler)
	case !github && c.Connection+c.Repository != "":
		return problem.New(problem.Invalid, "only github takes --connection and --repository")
	case github && (owner == "" || name == "" || strings.Contains(name, "/") || id.CheckName("a connection", c.Connection) != nil):
		return problem.New(problem.Invalid, "github needs --repository OWNER/NAME, and --connection with the name under which `satchel tool add` added GitHub's API")
	case github:
		if _, ok := s.Actions.SourceOf(c.Connection + "_"); !ok {
			return problem.New(problem.NotConfigured, "there is no connection %q; add GitHub's API with `satchel tool add %[1]s --openapi ...`", c.Connection)
		}
	}
	s.changing.Lock()
	defer s.changing.Unlock()
	all, err := s.Choices()
	if err != nil {
		return err
	}
	all[slices.Index(Names(), c.Slot)] = c
	return s.Auth.WriteRecord(choicesFile, all)
}

// work is a call to a slot, and what it has read on the way.
type work struct {
	tool.Call
	Worker
	ctx   context.Context
	slots *Slots
	read  memory.Origins
}

// define makes a tool, which an actor must be granted.
func define[Args any](s *Slots, name string, effect tool.Effect, description, schema string, run func(*work, Args) (any, error)) *tool.Tool {
	return &tool.Tool{
		Name: name, Effect: effect, Description: description, Parameters: jsontext.Value(schema),
		Run: tool.Typed(func(ctx context.Context, call tool.Call, args Args) (result tool.Result, err error) {
			w := &work{Call: call, ctx: ctx, slots: s}
			var value any
			if w.Worker, err = s.Worker(call); err == nil {
				value, err = run(w, args)
			}
			if err == nil {
				result, err = tool.Of(value)
			}
			result.Origins = w.read
			return result, err
		}),
	}
}

// load reads a document.
func (w *work) load(name string) (memory.Document, error) {
	at, err := memory.ParsePath(name)
	if err != nil {
		return memory.Document{}, err
	}
	d, err := w.slots.Memory.Read(at)
	w.read = w.read.With(d.Origins...)
	return d, err
}

// store writes a document that holds all that the work has read.
func (w *work) store(name, text string) error {
	return Put(w.slots.Memory, name, text, memory.Author{Actor: w.ActorID, Origins: w.Origins.With(w.read...)})
}

// Put creates or replaces a document. History keeps what it replaces.
func Put(m *memory.Memory, name, text string, by memory.Author) error {
	at, err := memory.ParsePath(name)
	if err != nil {
		return err
	}
	_, version, _ := m.ReadBytes(at) // Write reports whatever else is wrong
	_, err = m.Write(at, text, version, by)
	return err
}

// files returns the Markdown files in a folder, in order.
func (w *work) files(dir string) (names []string, err error) {
	at, err := memory.ParsePath(dir)
	if err != nil {
		return nil, err
	}
	entries, more, err := w.slots.Memory.List(at, false, maxFiles, func(name string) bool { return strings.HasSuffix(name, ".md") })
	if more {
		return nil, tooManyFiles(dir)
	}
	if problem.Is(err, problem.NotFound) {
		err = nil
	}
	for _, entry := range entries {
		names = append(names, entry.Path)
	}
	return names, err
}

// use calls another tool, with the same checks as if the caller had. answer is left
// as it is if none came: the call was rehearsed, or the owner found out that it was done.
func (w *work) use(name string, args, answer any) error {
	text, err := json.Marshal(args, json.Deterministic(true))
	if err != nil {
		return err
	}
	result, err := w.slots.Actions.Relay(w.ctx, action.Request{
		ActorID: w.ActorID, Callers: w.Callers, Tool: name, Args: text, Origins: w.Origins.With(w.read...), Emit: w.Emit, Said: w.Said,
		ConversationID: w.ConversationID, FlowScope: w.FlowScope, CorrelationID: w.CorrelationID,
	})
	if w.read = w.read.With(result.Origins...); err != nil {
		return err
	}
	if result.Outcome != action.Done {
		return problem.New(result.Code, "%s: %s", result.Outcome, tool.Text(result.Value))
	}
	if answer != nil && json.Unmarshal(result.Value, answer) != nil && !w.rehearsed() {
		return fmt.Errorf("%s was carried out, and its answer is not what was expected: %.200s", name, result.Value)
	}
	return nil
}

func (w *work) rehearsed() bool {
	h := action.HandedOn(w.ctx)
	return h != nil && h.Task.Rehearse != nil
}

func tooManyFiles(dir string) error {
	return problem.New(problem.TooLarge, "%s has reached the limit of %d files; the owner can move old ones away", dir, maxFiles)
}

// withFront returns a Markdown file with front matter.
func withFront(front any, body string) (string, error) {
	text, err := yaml.Marshal(front)
	return fmt.Sprintf("---\n%s---\n\n%s\n", text, strings.TrimSpace(body)), err
}

// readFront returns a Markdown file's body, and decodes any front matter.
func readFront(text string, front any) (body string, err error) {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	if head, body, none := agent.SplitSkill(text); none == nil {
		var tree yaml.Node
		if err := yaml.Unmarshal([]byte(head), &tree); err != nil || tree.IsZero() {
			return body, err
		}
		if repeats(&tree) {
			return body, errors.New("its front matter has a name twice")
		}
		return body, tree.Decode(front)
	}
	return strings.TrimSpace(text), nil
}

// repeats reports whether any mapping has a name twice. The decoder would word an error for each pair of them.
func repeats(node *yaml.Node) bool {
	seen := map[string]bool{}
	for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		if seen[node.Content[i].Value] {
			return true
		}
		seen[node.Content[i].Value] = true
	}
	return slices.ContainsFunc(node.Content, repeats)
}

// heading splits a text into its first line, without any #, and the rest.
func heading(text string) (title, rest string) {
	title, rest, _ = strings.Cut(strings.TrimSpace(text), "\n")
	return strings.TrimSpace(strings.TrimLeft(title, "#")), strings.TrimSpace(rest)
}

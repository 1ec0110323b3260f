package instance

import (
	"context"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/capability"
	"github.com/satchel/satchel/internal/instance/platform"
	"github.com/satchel/satchel/internal/instance/target"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

// MaxText is the longest task or message.
const MaxText = 100 << 10

// handle is an instance in the hands of its runtime.
type handle interface {
	// start sets it to its task, or takes up its session again. env is the owner's variables that it keeps.
	start(ctx context.Context, env []string) error
	observe() platform.State
	send(ctx context.Context, text string) error
	stop(ctx context.Context) error
	// output returns what it has shown since a position, and the next position.
	output(ctx context.Context, from int64) (string, int64, error)
	// transcript returns what was said, and where that may come from.
	transcript() (string, memory.Origins, error)
}

// instance is a record with its places.
type instance struct {
	record
	s    *Instances
	home string
	post platform.Post
}

func (s *Instances) at(m machine, r record) instance {
	return instance{record: r, s: s, home: m.home(r.Name), post: m.post(r.Name)}
}

func (s *Instances) handle(m machine, r record) handle { return s.at(m, r).handle() }

func (in instance) handle() handle {
	if in.Runtime == Builtin {
		return builtin{in}
	}
	return outside{in}
}

// plan is what a spawn leaves in the post for a later start or retire. It may
// hold what hooks returned, and this machine's paths, so it stays out of the Memory.
type plan struct {
	// Env is the owner's toolchain, with no login in it, and Set the variables that hooks set.
	Env []string `json:"env"`
	Set []string `json:"set,omitempty"`
	// Args are the owner's for the harness, and Launch the hooks'.
	Args    []string `json:"args,omitempty"`
	Launch  []string `json:"launch,omitempty"`
	Session string   `json:"session"`
	Team    string   `json:"team,omitzero"`
	// Parent is in the record too, which may be damaged.
	Parent string `json:"parent,omitzero"`
	// Task is TASK.md as it was written, or "" if it has none.
	Task string `json:"task,omitzero"`
	// Blocks and Tools are what a built-in instance is told besides its agent's own instructions.
	Blocks string   `json:"blocks,omitzero"`
	Tools  []string `json:"tools,omitempty"`

	Active     []capability.Active `json:"capabilities,omitempty"`
	Disposable []string            `json:"disposable,omitempty"`
	CheckedOut time.Time           `json:"checked_out,omitzero"`
	SetUp      time.Time           `json:"set_up,omitzero"`
	// Baseline has a digest of each file that the spawn put in the home.
	Baseline map[string]string `json:"baseline,omitempty"`
}

func (in instance) plan() (p plan, err error) {
	data, err := os.ReadFile(in.post.File("plan.json"))
	if err == nil {
		err = json.Unmarshal(data, &p)
	}
	if err != nil {
		return plan{}, problem.New(problem.Damaged, "what the spawn of %s left on this machine cannot be read (%w); retire it, and spawn another", in.Name, err)
	}
	return p, nil
}

func (in instance) keep(p plan) error {
	data, err := json.Marshal(p, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	return memory.WriteOutside(in.post.File("plan.json"), data)
}

func (in instance) site(p plan) target.Site {
	return target.Site{Target: in.Target, Home: in.home, Sandbox: in.s.Sandbox, Env: p.Env, Hidden: browserProfiles(os.Getenv("HOME")), Worktrees: in.s.mutex(in.Common)}
}

// usable returns an instance whose spawn has finished, and whose home is here.
func (s *Instances) usable(name string) (instance, Status, error) {
	m := s.machine()
	status, err := s.status(m, name)
	if err != nil {
		return instance{}, status, err
	}
	switch status.State.State {
	case Starting, Retiring, Incomplete, Damaged, Elsewhere:
		return instance{}, status, problem.New(problem.Conflict, "%s", strings.TrimSuffix(name+" is "+status.State.State+": "+status.Detail, ": "))
	}
	r, err := s.read(name)
	return s.at(m, r), status, err
}

func alive(s platform.State) bool { return s.State == platform.Running || s.State == platform.Idle }

// Start launches an instance that was not, or has stopped.
func (s *Instances) Start(ctx context.Context, name string, e Environment) (Status, error) {
	defer s.lock(name)()
	in, status, err := s.usable(name)
	if err == nil && alive(status.State) {
		err = problem.New(problem.Conflict, "%s is %s already; `satchel send %[1]s TEXT` reaches it", name, status.State.State)
	}
	if err == nil {
		err = s.mayWork(in.Agent, in.ActorID)
	}
	if err == nil {
		err = in.handle().start(ctx, e.For(in.Runtime))
	}
	if err != nil {
		return status, err
	}
	s.stir(in.Agent)
	return s.Status(name)
}

// Stop ends what an instance is doing, and removes nothing.
func (s *Instances) Stop(ctx context.Context, name string) (Status, error) {
	defer s.lock(name)()
	in, status, err := s.usable(name)
	if err == nil {
		err = in.handle().stop(ctx)
	}
	if err != nil {
		return status, err
	}
	return s.Status(name)
}

func checkText(what, text string) error {
	if len(text) > MaxText {
		return problem.New(problem.TooLarge, "the %s is over the limit of %d KiB; put it in a file, and name that", what, MaxText>>10)
	}
	if strings.ContainsRune(text, 0) {
		return problem.New(problem.Invalid, "the %s holds a NUL character, so it is not text", what)
	}
	return nil
}

// Send gives an instance a message from its owner.
func (s *Instances) Send(ctx context.Context, name, text string) error {
	if strings.TrimSpace(text) == "" {
		return problem.New(problem.Invalid, "the message is empty")
	}
	if err := checkText("message", text); err != nil {
		return err
	}
	defer s.lock(name)()
	in, status, err := s.usable(name)
	if err != nil {
		return err
	}
	if !alive(status.State) && in.ConversationID == "" { // a conversation can always go on
		return problem.New(problem.Conflict, "%s is %s; `satchel start %[1]s` starts it", name, strings.ReplaceAll(status.State.State, "_", " "))
	}
	if err := s.mayWork(in.Agent, in.ActorID); err != nil {
		return err
	}
	if last := in.woken(); last.Times > 0 {
		last.Times = 0
		_ = in.setWoken(last) // then the limit comes sooner
	}
	defer s.stir(in.Agent)
	return in.handle().send(ctx, text)
}

// Output is what an instance shows.
type Output struct {
	Text string `json:"text"`
	// Next is where to go on from. It is always 0 for a screen, which is shown whole.
	Next int64 `json:"next"`
	platform.State
	// Attach is the command that shows an instance in tmux.
	Attach []string `json:"attach,omitempty"`
}

// Output returns what an instance has shown since a position.
func (s *Instances) Output(ctx context.Context, name string, from int64) (out Output, err error) {
	in, status, err := s.usable(name)
	if out.State = status.State; err != nil || out.State.State == NotLaunched {
		return out, err
	}
	out.Text, out.Next, err = in.handle().output(ctx, from)
	if err != nil && alive(out.State) { // it may have been stopped or retired since
		status, gone := s.Status(name)
		if out.State = status.State; gone != nil {
			return out, gone
		}
	}
	if in.Platform == Tmux && !alive(out.State) {
		return out, nil // its last screen goes with its session
	}
	if in.Platform == Tmux {
		out.Attach = outside{in}.tmux().Attach()
	}
	return out, err
}

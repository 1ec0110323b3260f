package instance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/agent/store"
	"github.com/satchel/satchel/internal/agenttype"
	"github.com/satchel/satchel/internal/capability"
	"github.com/satchel/satchel/internal/instance/harness"
	"github.com/satchel/satchel/internal/instance/target"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
)

// Request asks for an instance. What it leaves out comes from the agent's definition.
type Request struct {
	Agent    string `json:"agent"`
	Name     string `json:"name,omitzero"`
	Runtime  string `json:"runtime,omitzero"`
	Platform string `json:"platform,omitzero"`
	Model    string `json:"model,omitzero"`
	Task     string `json:"task,omitzero"`
	Work     string `json:"work,omitzero"`
	// Repo is what to work on. Dir, where the command was run, stands in for it.
	Repo   string `json:"repo,omitzero"`
	Dir    string `json:"dir,omitzero"`
	Branch string `json:"branch,omitzero"`
	Setup  string `json:"setup,omitzero"`
	Parent string `json:"parent,omitzero"`
	// Args are for the harness.
	Args []string `json:"args,omitempty"`
	Environment
	NoLaunch   bool `json:"no_launch,omitzero"`
	Unconfined bool `json:"unconfined,omitzero"`
}

// Environment is the owner's variables, of which a harness keeps some.
type Environment struct {
	// Env is NAME=VALUE pairs; if nil, those of the process that holds the Memory.
	Env []string `json:"env,omitempty"`
	// Pass names variables to keep besides those that the runtime does.
	Pass []string `json:"pass,omitempty"`
}

// For returns the variables that a runtime keeps.
func (e Environment) For(runtime string) []string {
	if e.Env == nil {
		e.Env = os.Environ()
	}
	return harness.Environment(harness.Named(runtime), e.Env, e.Pass)
}

// Spawned is a new instance.
type Spawned struct {
	Status
	// Command is what starts its harness.
	Command []string `json:"command,omitempty"`
	// Warnings says what it lacks, and what hooks had to say.
	Warnings []string `json:"warnings"`
}

// spawn is one under way.
type spawn struct {
	instance
	request      Request
	declared     agent.Definition
	definition   store.Tree
	kind         agenttype.Type
	capabilities []capability.Capability
	plan         plan
	warnings     []string
	// branched says that the branch is this spawn's own, and hooked how many capabilities' spawn hooks have begun.
	branched bool
	hooked   int
}

func (sp *spawn) warnf(format string, args ...any) {
	sp.warnings = append(sp.warnings, plain.Brief(fmt.Sprintf(format, args...), 1000))
}

// Spawn composes a bundle in a new home, and hands it to a runtime. If any of that fails, it is undone.
func (s *Instances) Spawn(ctx context.Context, request Request, by string) (Spawned, error) {
	sp := &spawn{instance: instance{s: s}, request: request}
	if err := sp.resolve(by); err != nil {
		return Spawned{}, err
	}
	if err := sp.reserve(); err != nil {
		return Spawned{}, err
	}
	defer s.lock(sp.Name)()
	err := sp.carryOut(ctx)
	if err != nil {
		err = sp.undo(context.WithoutCancel(ctx), err)
	}
	if s.underWay.Delete(sp.Name); err != nil {
		return Spawned{}, err
	}
	s.stir(sp.Agent)
	s.Log.Info("instance.spawned", "instance", sp.Name, "agent", sp.Agent, "runtime", sp.Runtime)
	spawned := Spawned{Warnings: sp.warnings}
	if sp.Runtime != Builtin {
		spawned.Command, _ = sp.command(sp.plan, "", false) // as build would have failed
	}
	spawned.Status, err = s.Status(sp.Name)
	return spawned, err
}

// reserve chooses the name, and writes the record before anything else exists, so that a spawn which is killed can be retired.
func (sp *spawn) reserve() error {
	s := sp.s
	if err := os.MkdirAll(s.machine().path("homes"), 0o700); err != nil {
		return problem.New(problem.Storage, "cannot make the instance's home (%w); set XDG_STATE_HOME to a directory that you can write to", err)
	}
	m := s.machine()
	s.recording.Lock()
	defer s.recording.Unlock()
	// Either the parent's retire has begun by now, or it will find this record.
	if sp.Parent != "" {
		if parent, _ := s.read(sp.Parent); parent.Phase != ready {
			return problem.New(problem.Conflict, "its parent %s has begun to retire", sp.Parent)
		}
	}
	taken := func(name string) bool {
		_, unread := s.read(name)
		_, unnamed := s.Auth.Named(name)
		return !problem.Is(unread, problem.NotFound) || m.has(name) || unnamed == nil
	}
	if sp.Name = sp.request.Name; sp.Name == "" {
		earlier, err := s.names(retiredDir)
		if err != nil {
			return err
		}
		n := 0
		for _, name := range slices.Concat(earlier, m.names()) {
			if number, ok := strings.CutPrefix(name, sp.Agent+"-"); ok && len(number) < 10 {
				used, _ := strconv.Atoi(number) // any other name has no number
				n = max(n, used)
			}
		}
		for sp.Name == "" || taken(sp.Name) || sp.Mode == target.Worktree && sp.HasBranch("agents/"+sp.Name) {
			n++
			sp.Name = fmt.Sprint(sp.Agent, "-", n)
		}
	} else if taken(sp.Name) {
		return problem.New(problem.Conflict, "the name %q is taken; choose another", sp.Name)
	}
	if sp.home, sp.post = m.home(sp.Name), m.post(sp.Name); sp.Mode == target.Worktree {
		sp.Tree, sp.Branch = sp.site(sp.plan).Work(), cmp.Or(sp.request.Branch, "agents/"+sp.Name)
	}
	s.underWay.Store(sp.Name, Starting) // first, or its record would be taken for that of a spawn which was killed
	err := s.Memory.WriteJSON(recordFile(sp.Name), sp.record)
	if err != nil {
		s.underWay.Delete(sp.Name)
	}
	return err
}

func (sp *spawn) carryOut(ctx context.Context) error {
	if err := errors.Join(os.Mkdir(sp.home, 0o700), os.MkdirAll(string(sp.post), 0o700)); err != nil {
		return problem.New(problem.Storage, "cannot make the instance's home: %w", err)
	}
	// Asked again now that a move would find the home, and wait for this spawn.
	if err := sp.s.mayWork(sp.Agent, sp.ActorID); err != nil {
		return err
	}
	env := sp.request.For(sp.Runtime)
	start := func() error { return sp.handle().start(ctx, env) }
	if sp.Runtime != Builtin && !sp.request.NoLaunch {
		l, err := outside{sp.instance}.beginLaunch(ctx)
		if err != nil {
			return err
		}
		defer l.close()
		start = func() error { return l.finish(ctx, sp.plan, env) }
	}
	if err := sp.build(ctx); err != nil {
		return err
	}
	if err := sp.s.update(sp.Name, func(r *record) { r.Phase = ready }); err != nil || sp.request.NoLaunch {
		return err
	}
	return start()
}

func (sp *spawn) build(ctx context.Context) error {
	if err := sp.activate(); err != nil {
		return err
	}
	files, links, err := sp.compose()
	if err = cmp.Or(err, sp.furnish(files, links)); err != nil {
		return problem.New(problem.Storage, "cannot write the instance's home: %w", err)
	}
	site := sp.site(sp.plan)
	if err := site.Prepare(ctx); err != nil {
		return err
	}
	if sp.branched = sp.Mode == target.Worktree; sp.branched {
		sp.plan.CheckedOut = sp.now()
	}
	if sp.request.Setup != "" {
		if err := sp.setUp(ctx); err != nil {
			sp.warnf("the set-up script failed: %v", err)
		}
	}
	briefs, err := sp.spawnHooks(ctx)
	if err != nil {
		return err
	}
	task := strings.TrimSpace(cmp.Or(sp.request.Task, "You have no task yet. Wait for a message.")+"\n\n"+briefs) + "\n"
	if sp.request.Task != "" {
		sp.plan.Task = task
	}
	if err := sp.furnish(store.Tree{harness.Task: {Data: []byte(task)}}, nil); err != nil {
		return err
	}
	if sp.plan.Baseline, err = sp.baseline(); err != nil {
		return err
	}
	return cmp.Or(context.Cause(ctx), sp.keep(sp.plan))
}

func (sp *spawn) setUp(ctx context.Context) error {
	program := sp.confined(sp.plan, sp.request.For(""))
	program.Dir = sp.Tree
	err := target.SetUp(ctx, sp.s.Sandbox, sp.request.Setup, program)
	sp.plan.SetUp = sp.now()
	return err
}

// now goes by the file system's clock, as the files in the worktree do. It is zero if that cannot be read, and then all is saved.
func (sp *spawn) now() (t time.Time) {
	if mark := sp.post.File("now"); os.WriteFile(mark, []byte("."), 0o600) == nil {
		t, _ = target.ChangeTime(mark)
	}
	return t
}

// undo removes what a failed spawn made. If that cannot be proved, the instance stays, to be retired.
func (sp *spawn) undo(ctx context.Context, cause error) error {
	sp.plan.Active = sp.plan.Active[:sp.hooked]
	site := sp.site(sp.plan)
	err := sp.handle().stop(ctx)
	if err == nil {
		_, err = sp.hooks(ctx, sp.plan, capability.Retire)
	}
	for _, a := range sp.plan.Active {
		if _, undoes := a.Manifest.Hooks[capability.Retire]; a.Meta != nil && !undoes {
			cause = fmt.Errorf("%w; %s has no retire hook, so anything that it made outside the home stays", cause, a.Manifest.ID)
		}
	}
	if err == nil {
		err = sp.remove(site)
	}
	if err != nil {
		_ = errors.Join(sp.keep(sp.plan), sp.s.update(sp.Name, func(r *record) { r.Phase = spawning }))             // retire does without either
		return fmt.Errorf("%w; undoing the spawn failed too (%v), so run `satchel retire %s`", cause, err, sp.Name) //nolint:errorlint // the cause decides the code
	}
	if sp.branched && site.DropBranch(ctx) != nil {
		return fmt.Errorf("%w; the spawn was undone, but for the branch %s", cause, sp.Branch)
	}
	return fmt.Errorf("%w; the spawn was undone", cause)
}

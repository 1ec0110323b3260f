// Package instance runs an agent under a runtime, on a work target, with a task.
//
// An instance has three places. Its record is in the Memory. Its home, where it
// works, and its post, where satchel keeps what the harness must not touch, are
// on this machine, outside the Memory. Both are found from the instance's name
// alone, so that one whose record is damaged can still be retired.
//
// An instance acts as its agent: with the same rules, counts and budgets. It is
// one piece of work, with origins of its own.
package instance

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/agent/install"
	"github.com/satchel/satchel/internal/agenttype"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/capability"
	"github.com/satchel/satchel/internal/conversation"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/instance/platform"
	"github.com/satchel/satchel/internal/instance/target"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/sandbox"
	"github.com/satchel/satchel/internal/search"
	"github.com/satchel/satchel/internal/slot"
	"github.com/satchel/satchel/internal/tool"
)

// Builtin is the runtime that is satchel's own loop.
const Builtin = "builtin"

// The platforms.
const (
	Tmux    = "tmux"
	Process = "process"
)

const (
	recordsDir = "instances/open"
	retiredDir = "instances/retired"
	maxName    = 44
)

// Config is what Instances works with.
type Config struct {
	Memory        *memory.Memory
	Home          memory.Home
	Auth          *auth.Auth
	Agents        *agent.Agents
	Packages      *install.Packages
	Actions       *action.Actions
	Inbox         *inbox.Inbox
	Conversations *conversation.Service
	Search        *search.Index
	Sandbox       *sandbox.Sandbox
	// KeyFile and StateDir are for a keeper to hide.
	KeyFile, StateDir string
	// HasModel returns why the built-in runtime could not answer, or nil.
	HasModel func() error
	// Go runs work that outlives a request.
	Go     func(func(context.Context))
	Redact func(string) string
	Log    *slog.Logger
}

// Instances is those of one Memory.
type Instances struct {
	Config
	Types        *agenttype.Types
	Capabilities *capability.Capabilities
	Slots        *slot.Slots

	// recording is held while a record is read and then written, and while a name is chosen.
	recording sync.Mutex
	// locks has a mutex for each name, held through a spawn, a start, a capture or a retire, and one for each repository's path.
	locks sync.Map
	// underWay has Starting or Retiring for each name whose spawn or retire this process is in.
	underWay sync.Map
	// turns has, for each built-in instance, how many of its turns have not ended.
	turns sync.Map
	// calls maps the way to cancel each call of a harness to its instance's name.
	calls sync.Map
	// guards has, for each harness, the function that stops watching its agent.
	guards sync.Map
	// mail is signalled when an instance may have a message to be woken for.
	mail chan struct{}
	// leaving says that the Memory is about to move.
	leaving atomic.Bool

	// harvesting is the claim on the queue of harvests, which so lapses with the process.
	harvesting sync.Mutex
	// harvests maps the harvester's conversations to their jobs.
	harvests sync.Map
	queued   chan struct{}
	draining atomic.Bool
}

// Open reads nothing yet. It adds its tools, and those of the slots, to the Actions.
func Open(c Config) *Instances {
	s := &Instances{Config: c, queued: make(chan struct{}, 1), mail: make(chan struct{}, 1)}
	s.Types = &agenttype.Types{Memory: c.Memory, Auth: c.Auth, Agents: c.Agents}
	s.Capabilities = &capability.Capabilities{Memory: c.Memory, Auth: c.Auth, Agents: c.Agents}
	s.Slots = slot.Open(slot.Config{Memory: c.Memory, Auth: c.Auth, Actions: c.Actions, Search: c.Search, Worker: s.worker, AgentOf: s.agentOf, Delivered: func() { signal(s.mail) }})
	c.Actions.Set(tool.Builtin("instance", s.runTool()))
	return s
}

// The phases of a record.
const (
	spawning = "spawning"
	ready    = "ready"
	retiring = "retiring"
)

// Description is what an instance is.
type Description struct {
	ID       string `json:"id"`
	Name     string `json:"instance"`
	Agent    string `json:"agent"`
	Type     string `json:"type,omitzero"`
	Runtime  string `json:"runtime"`
	Platform string `json:"platform,omitzero"`
	Model    string `json:"model,omitzero"`
	target.Target
	Parent         string    `json:"parent,omitzero"`
	ConversationID string    `json:"conversation_id,omitzero"`
	Unconfined     bool      `json:"unconfined,omitzero"`
	CreatedAt      time.Time `json:"created_at"`
}

// record is instances/open/NAME.json.
type record struct {
	Description
	ActorID string `json:"actor_id"`
	Phase   string `json:"phase"`
	// Slots are those that it has.
	Slots []string `json:"slots"`
	// Origins is what it has read, under a harness.
	Origins memory.Origins `json:"origins,omitempty"`
	// Captured is how many bytes of its transcript have been, and Notes a digest of its notes then.
	Captured int    `json:"captured,omitzero"`
	Notes    string `json:"notes,omitzero"`
	// Saved has the paths of what moves saved of it. Those in the Memory start from its root.
	Saved []string `json:"saved,omitempty"`
}

func recordFile(name string) string { return recordsDir + "/" + name + ".json" }

func validName(name string) bool {
	return name != "" && len(name) <= maxName && name[0] != '-' && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_") == ""
}

func notFound(name string) error {
	return problem.New(problem.NotFound, "there is no instance %.60q; `satchel status` lists them", name)
}

func (s *Instances) read(name string) (r record, err error) {
	if !validName(name) {
		return r, notFound(name)
	}
	switch err = s.Memory.ReadJSON(recordFile(name), &r); {
	case problem.Is(err, problem.NotFound):
		err = notFound(name)
	case err == nil && (r.Name != name || r.ID == "" || !validName(r.Agent)):
		err = problem.New(problem.Damaged, "%s is not the record of an instance of that name", recordFile(name))
	}
	if err != nil {
		r = record{Description: Description{Name: name}}
	}
	return r, err
}

func (s *Instances) update(name string, change func(*record)) error {
	s.recording.Lock()
	defer s.recording.Unlock()
	r, err := s.read(name)
	if err != nil {
		return err
	}
	change(&r)
	return s.Memory.WriteJSON(recordFile(name), r)
}

func (s *Instances) mutex(name string) *sync.Mutex {
	mutex, _ := s.locks.LoadOrStore(name, new(sync.Mutex))
	return mutex.(*sync.Mutex)
}

func (s *Instances) lock(name string) (unlock func()) {
	s.mutex(name).Lock()
	return s.mutex(name).Unlock
}

// names returns those of the JSON files in a directory of the Memory.
func (s *Instances) names(dir string) (names []string, err error) {
	files, err := s.Memory.Names(dir)
	for _, file := range files {
		if name, ok := strings.CutSuffix(file, ".json"); ok && validName(name) {
			names = append(names, name)
		}
	}
	return names, err
}

// records returns those that can be read.
func (s *Instances) records() (all []record, err error) {
	names, err := s.names(recordsDir)
	for _, name := range names {
		if r, unread := s.read(name); unread == nil {
			all = append(all, r)
		}
	}
	return all, err
}

// machine is this machine's directory for one Memory's instances.
type machine string

func (s *Instances) machine() machine {
	dir := filepath.Join(sandbox.InstancesDir(), s.Memory.ID)
	if actual, err := filepath.EvalSymlinks(dir); err == nil {
		return machine(actual)
	}
	return machine(dir)
}

func (m machine) path(parts ...string) string {
	return filepath.Join(append([]string{string(m)}, parts...)...)
}

func (m machine) home(name string) string        { return m.path("homes", name) }
func (m machine) post(name string) platform.Post { return platform.Post(m.path("posts", name)) }

// names returns the instances that have anything here.
func (m machine) names() (names []string) {
	for _, dir := range []string{"homes", "posts"} {
		entries, _ := os.ReadDir(m.path(dir)) // without it, there are none
		for _, entry := range entries {
			if validName(entry.Name()) {
				names = append(names, entry.Name())
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, os.ErrNotExist)
}

// mayWork refuses to set an agent to work while it, or this copy of the Memory, is paused.
func (s *Instances) mayWork(agentName, actorID string) error {
	if s.leaving.Load() {
		return problem.New(problem.Conflict, "this Memory is moving, so no instance can be set to work")
	}
	if err := s.Home.Check(); err != nil {
		return err
	}
	if err := s.Auth.Active(actorID); err != nil {
		return err
	}
	return s.Agents.Runnable(agentName)
}

// Package system opens a Memory and wires the parts together. It also decides
// which process does that: the one that holds the Memory's lock, while any
// other is its client over a unix socket.
package system

import (
	"crypto/x509"
	"errors"
	"log/slog"
	"net/http"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/alarm"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/broker"
	"github.com/satchel/satchel/internal/channel"
	"github.com/satchel/satchel/internal/conversation"
	"github.com/satchel/satchel/internal/demo"
	"github.com/satchel/satchel/internal/gateway"
	app "github.com/satchel/satchel/internal/gateway/web"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/preferences"
	"github.com/satchel/satchel/internal/provider"
	"github.com/satchel/satchel/internal/sandbox"
	authtools "github.com/satchel/satchel/internal/source/auth"
	"github.com/satchel/satchel/internal/source/connection"
	memorytools "github.com/satchel/satchel/internal/source/memory"
	"github.com/satchel/satchel/internal/source/program"
	"github.com/satchel/satchel/internal/source/skill"
	"github.com/satchel/satchel/internal/source/web"
	"github.com/satchel/satchel/internal/spending"
	"github.com/satchel/satchel/internal/usage"
	"github.com/satchel/satchel/internal/workflow"
)

// Options says where a Memory is, and what this machine keeps beside it.
type Options struct {
	Dir     string
	KeyFile string
	// Prompts lets the key ask for a passphrase or a PIN.
	Prompts broker.Prompts
	// StateDir holds what belongs to this machine, such as which copy is live.
	StateDir string
	Log      *slog.Logger
	// Waiting is called once if another process keeps the Memory for long. It may be nil.
	Waiting func()
	// Roots, unless nil, are the only certificate authorities to trust.
	Roots *x509.CertPool
	// Model, unless nil, is used in place of the Memory's active model.
	Model *model.Model
	// Demo, unless nil, is the shop that the web app shows.
	Demo *demo.Stage
	// Card gives what a channel shows of an approval. A server needs it.
	Card func(*inbox.Approval) []channel.Field
	// Clock is the one that tasks and schedules go by, and BeforeChange is the Memory's. Tests of crashes set them.
	Clock        alarm.Clock
	BeforeChange func(name string)
}

// Init makes a Memory with its owner, its vault and the default agent. It
// returns the recovery key, which is stored nowhere.
func Init(o Options) (recoveryKey string, err error) {
	m, err := memory.Create(o.Dir, func(m *memory.Memory) (err error) {
		f := &folder{Options: o, memory: m}
		if f.broker, recoveryKey, err = broker.Create(m, o.key()); err != nil {
			return err
		}
		if err := errors.Join(preferences.Create(m), auth.Create(m), spending.Create(m)); err != nil {
			return err
		}
		a, err := f.openAuth(preferences.Open(m).Now)
		if err != nil {
			return err
		}
		if err := errors.Join(a.SealNew(), agent.InstallDefault(m, a), a.Audit.Close()); err != nil {
			return err
		}
		return m.Home(o.StateDir).Claim()
	})
	if err != nil {
		return "", err
	}
	return recoveryKey, m.Close()
}

// folder is a Memory that has been unlocked with its key, but not yet locked against other processes.
type folder struct {
	Options
	memory *memory.Memory
	broker *broker.Broker
	token  string
}

func openFolder(o Options) (*folder, error) {
	m, err := memory.Open(o.Dir)
	if err != nil {
		return nil, err
	}
	return unlock(m, o)
}

// unlock closes the Memory if it fails.
func unlock(m *memory.Memory, o Options) (f *folder, err error) {
	f, m.BeforeChange = &folder{Options: o, memory: m}, o.BeforeChange
	if f.broker, err = broker.Open(m, o.key(), o.Roots); err == nil {
		f.Log = f.broker.Logger(o.Log)
		f.token, err = f.broker.OwnerToken()
	}
	if err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return f, nil
}

// BorrowModel connects to one of a Memory's models, for use with another
// Memory. It writes nothing, and so needs no lock.
func BorrowModel(o Options, name string) (*model.Model, error) {
	f, err := openFolder(o)
	if err != nil {
		return nil, err
	}
	borrowed, err := provider.Open(preferences.Open(f.memory), f.broker, f.Log).Named(name)
	return borrowed, errors.Join(err, f.memory.Close())
}

// system is a Memory at work. Only the holder of the lock has one.
type system struct {
	*folder
	gateway.Gateway
	serving
	preferences *preferences.File
	home        memory.Home
	handler     http.Handler
}

func wire(f *folder) (s *system, err error) {
	m, log := f.memory, f.Log
	s = &system{folder: f, preferences: preferences.Open(m), home: m.Home(f.StateDir)}
	g := &s.Gateway
	g.Log, g.Memory, g.Doctor, g.Demo = log, m, s.doctor, f.Demo
	g.Retired = s.home.Retired()
	if err := f.broker.Current(); err != nil { // it may have waited for the lock behind a rotation
		return nil, err
	}
	if g.Auth, err = f.openAuth(s.preferences.Now); err != nil {
		return nil, err
	}
	m.SealWith(memory.Seals{Read: g.Auth.ReadRecord, Write: g.Auth.WriteRecord, Levelled: g.Auth.Levelled})
	g.Browsers, g.MaxAttachment = app.Open(g.Auth), s.preferences.MaxAttachment
	g.Inbox = inbox.Open(m, g.Auth.Audit)
	g.Models = provider.Open(s.preferences, f.broker, log)
	g.Usage = usage.Open(m, s.preferences, g.Inbox.Notify)
	s.Agents = agent.Open(m, g.Auth)

	g.Actions = action.New(action.Config{
		Memory: m, Home: s.home, Auth: g.Auth, Inbox: g.Inbox, Redact: f.broker.Redact, Now: s.preferences.Now, Log: log,
		Wake: func(taskID string) { g.Tasks.Wake(taskID) },
		Tell: func(conversationID, text string) { g.Conversations.Tell(conversationID, text) },
	})
	m.Conceal(f.KeyFile, f.StateDir)
	g.Search = s.openSearch()
	m.Unindex = g.Search.Forget
	g.Actions.Set(memorytools.Source(m, g.Search, s.learnedElsewhere))
	g.Actions.Set(authtools.Source(g.Auth, g.Actions))
	g.Web = web.Open(web.Config{Memory: m, Broker: f.broker, Auth: g.Auth, Actions: g.Actions, Log: log})
	if err := s.openCompanies(); err != nil {
		return nil, err
	}
	box := sandbox.New(m, f.KeyFile, f.StateDir)
	g.Programs = program.Open(program.Config{Memory: m, Home: s.home, Agents: s.Agents, Auth: g.Auth, Inbox: g.Inbox, Broker: f.broker, Sandbox: box, Log: log})
	agents, _ := g.Agents.Names() // if they cannot be read, no agent can work, and each says why
	for _, name := range agents {
		g.Actions.Set(g.Programs.Source(name))
	}
	g.Actions.Set(skill.Source(m, s.Agents))
	s.openPackages()
	g.Connections, err = connection.Open(connection.Config{Memory: m, Home: s.home, Broker: f.broker, Sandbox: box, Auth: g.Auth, Inbox: g.Inbox, Actions: g.Actions, Log: log})
	if err != nil {
		return nil, err
	}

	active := g.Models.Active
	if f.Model != nil {
		active = func() (*model.Model, error) { return f.Model, nil }
	}
	g.Conversations = conversation.Open(conversation.Config{
		Memory: m, Agents: s.Agents, Actions: g.Actions, Auth: g.Auth, Usage: g.Usage, Model: active, NamedModel: g.Models.Named, Now: s.preferences.Now, Log: log,
		Unfinished: func(taskID string) bool { return workflow.Unfinished(m, taskID) },
	})
	s.wireInstances(box, active)
	s.wireWork()
	s.handler = g.Handler()
	return s, s.openChannels()
}

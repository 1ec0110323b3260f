package system

import (
	"context"
	"log/slog"
	"net/http"

	"github.com/satchel/satchel/internal/instance"
	"github.com/satchel/satchel/internal/instance/platform"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/sandbox"
	"github.com/satchel/satchel/internal/tool"
)

func (s *system) wireInstances(box *sandbox.Sandbox, active func() (*model.Model, error)) {
	g := &s.Gateway
	g.Instances = instance.Open(instance.Config{
		Memory: s.memory, Home: s.home, Auth: g.Auth, Agents: g.Agents, Packages: g.Packages, Actions: g.Actions, Inbox: g.Inbox, Conversations: g.Conversations,
		Search: g.Search, Sandbox: box, KeyFile: s.KeyFile, StateDir: s.StateDir, Redact: s.broker.Redact, Log: g.Log,
		Go: func(work func(context.Context)) { g.Go(work) },
		HasModel: func() error {
			_, err := active()
			return err
		},
	})
	g.Reach = g.Instances.Types.Reach
	s.whileServing(g.Instances.Attend)
	s.stayFor(g.Instances.Busy)
}

// learnedElsewhere is for the memory tools, which are made before the instances are.
func (s *system) learnedElsewhere(call tool.Call, origins memory.Origins) bool {
	return s.Instances.LearnedElsewhere(call, origins)
}

// Keep is the keeper of one instance. It never opens the vault: it has the
// instance's token, and starts the background server if nobody holds the Memory.
func Keep(ctx context.Context, address string) error {
	return platform.Keep(ctx, address, func(l platform.Launch) (*sandbox.Sandbox, http.RoundTripper, error) {
		m, err := memory.Open(l.Memory)
		if err != nil {
			return nil, nil, err
		}
		f := &folder{Options: Options{Dir: l.Memory, KeyFile: l.KeyFile, StateDir: l.StateDir, Log: slog.New(slog.DiscardHandler)}, memory: m}
		return sandbox.New(m, l.KeyFile, l.StateDir), keyless{&lasting{folder: f}}, nil
	})
}

// keyless is lasting for a process that has not opened the vault.
type keyless struct{ *lasting }

func (k keyless) RoundTrip(req *http.Request) (*http.Response, error) { return k.send(req) }

package system

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"

	"github.com/satchel/satchel/internal/memory"
)

// serving is what the parts ask of a process that is a server: `serve`, or the background one.
type serving struct {
	tasks []func(context.Context)
	stays []func() bool
	// busy counts requests in flight, and work that outlives one.
	busy atomic.Int64
}

// whileServing adds a task that a server runs until it stops, and then waits for.
func (s *serving) whileServing(task func(context.Context)) { s.tasks = append(s.tasks, task) }

// stayFor keeps the background server from leaving as idle while needed is true.
func (s *serving) stayFor(needed func() bool) { s.stays = append(s.stays, needed) }

// counted is a handler whose requests count as busy. A poll of /health does not, and an MCP call counts itself.
func (s *serving) counted(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/health" && r.URL.Path != "/mcp" {
			s.busy.Add(1)
			defer s.busy.Add(-1)
		}
		next.ServeHTTP(w, r)
	})
}

// start begins what only a server does, and lets other processes in. kind is what they are told it is.
func (h *holder) start(kind string) error {
	h.Search.Follow()
	finish := h.Actions.Recovery()
	h.kind = kind
	if err := h.share(); err != nil {
		return err
	}
	if finish != nil {
		h.Go(finish)
	}
	for _, task := range append(h.tasks, h.Connections.KeepFresh, func(ctx context.Context) { h.Channels.Run(ctx, h.as) }) {
		h.work.Go(func() { task(h.life) })
	}
	return nil
}

// asServer holds a Memory while run does. If acquire returns no lock and no error, there is nothing to do.
func asServer(o Options, acquire func(*folder) (*memory.Lock, error), run func(*holder) error) (err error) {
	f, err := openFolder(o)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.memory.Close()) }()
	lock, err := acquire(f)
	if lock == nil {
		return err
	}
	h, err := hold(f, lock)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, h.close()) }()
	if h.Retired != nil {
		return h.Retired
	}
	return run(h)
}

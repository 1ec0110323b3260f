package system

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

// grace is how long a stopping process waits for calls that are in flight. One
// that is still out after that stays unknown.
const grace = 15 * time.Second

// holder is the process that has the lock.
type holder struct {
	*system
	lock *memory.Lock
	// life ends when the process is stopping. Each request's context comes from it.
	life context.Context
	stop context.CancelCauseFunc
	// work counts what runs in this process without being a server's request.
	work    sync.WaitGroup
	servers []*http.Server
	socket  *socket // nil if it serves none
	// kind is foreground or background for a server, and "" for a command.
	kind string
}

func hold(f *folder, lock *memory.Lock) (*holder, error) {
	s, err := wire(f)
	if err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	h := &holder{system: s, lock: lock}
	h.life, h.stop = context.WithCancelCause(context.Background())
	h.Leave = h.leave
	h.Go = func(work func(context.Context)) {
		h.busy.Add(1)
		h.work.Go(func() {
			defer h.busy.Add(-1)
			work(h.life)
		})
	}
	return h, nil
}

// serve answers on a listener until the holder closes.
func (h *holder) serve(listener net.Listener, handler http.Handler) {
	server := &http.Server{
		Handler:           h.counted(handler),
		BaseContext:       func(net.Listener) context.Context { return h.life },
		ReadHeaderTimeout: 10 * time.Second,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(asEvent{h.folder.Log.Handler()}, slog.LevelWarn),
	}
	if _, local := listener.(*socket); !local { // there, an open connection is what keeps the holder alive
		server.IdleTimeout = 2 * time.Minute
	}
	h.servers = append(h.servers, server)
	go func() { _ = server.Serve(listener) }() // it returns when the holder closes
}

// asEvent gives net/http's own messages a stable event name.
type asEvent struct{ slog.Handler }

func (h asEvent) Handle(ctx context.Context, r slog.Record) error {
	r.AddAttrs(slog.String("error", r.Message))
	r.Message = "http.failed"
	return h.Handler.Handle(ctx, r)
}

// share lets other processes be this one's clients.
func (h *holder) share() (err error) {
	if h.socket, err = listen(h.memory); err == nil {
		h.serve(h.socket, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if h.kind != "" {
				w.Header().Set(headerServer, h.kind)
			}
			h.handler.ServeHTTP(w, r)
		}))
	}
	return err
}

// close stops all work, and gives the lock up.
func (h *holder) close() error {
	h.Tasks.Stop()
	h.Conversations.Stop()
	h.stop(problem.New(problem.Cancelled, "satchel stopped; anything that waits for your approval still does"))
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	var err error
	if h.socket != nil {
		err = h.socket.remove()
	}
	finished := make(chan struct{})
	go func() {
		var stopping sync.WaitGroup
		for _, server := range h.servers {
			stopping.Go(func() { _ = server.Shutdown(context.WithoutCancel(ctx)) }) // the select below bounds the wait
		}
		stopping.Wait()
		h.work.Wait()
		h.Tasks.Close()
		h.Conversations.Wait()
		h.Connections.Close()
		h.Companies.Close()
		h.Programs.Close()
		close(finished)
	}()
	select {
	case <-finished:
		return errors.Join(err, h.Search.Close(), h.Auth.Audit.Close(), h.lock.Unlock())
	case <-ctx.Done(): // something may still write, so the lock goes only with the process
		return errors.Join(err, h.Auth.Audit.Sync())
	}
}

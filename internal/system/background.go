package system

import (
	"context"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/memory"
)

// headerServer, in the answer to /health on the socket, says that the holder is a server, and of which kind.
const (
	headerServer = "X-Satchel-Server"
	foreground   = "foreground"
	background   = "background"
)

const (
	// idleLimit is how long the background server stays with nothing to do.
	idleLimit = 5 * time.Second
	// handoverLimit is how long it lets running work go on once another process wants the Memory.
	handoverLimit = 30 * time.Second
)

// Background holds a Memory for commands that last, such as chat, so that none
// of them depends on another. It returns when it is idle, when another process
// asks for the Memory, or at once if a server has it already.
func Background(ctx context.Context, o Options) error {
	return asServer(o, func(f *folder) (*memory.Lock, error) {
		return f.await(ctx, func() bool { return f.holderKind(ctx) != "" })
	}, func(h *holder) error {
		wanted := make(chan struct{})
		h.HandOver = sync.OnceFunc(func() { close(wanted) })
		err := h.start(background)
		if err == nil {
			h.linger(ctx, wanted)
		}
		return err
	})
}

// linger returns when the background server should stop.
func (h *holder) linger(ctx context.Context, wanted <-chan struct{}) {
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for active := time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case <-h.life.Done(): // the Memory is moving
			return
		case <-wanted:
			h.settle(ctx)
			return
		case <-tick.C:
		}
		if _, err := os.Stat(h.memory.Dir); err != nil {
			return
		}
		if h.busy.Load() > 0 || h.socket.inUse() || slices.ContainsFunc(h.stays, func(needed func() bool) bool { return needed() }) {
			active = time.Now()
		} else if time.Since(active) >= idleLimit && h.socket.retire() {
			return
		}
	}
}

// settle waits until all work has ended or waits for the owner. A question stays open for the next server.
func (h *holder) settle(ctx context.Context) {
	for deadline := time.Now().Add(handoverLimit); ctx.Err() == nil && time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if h.busy.Load() <= int64(h.Inbox.Awaited()) {
			return
		}
	}
}

// holderKind returns the kind of server that holds the Memory; "" for a command, or nobody.
func (f *folder) holderKind(ctx context.Context) string {
	remote, kind := f.dial(ctx)
	if remote != nil {
		remote.CloseIdleConnections()
	}
	return kind
}

// seize takes the lock, and asks a background server that has it to give it up.
// It gives up itself, with no lock, if impatient and another process serves the Memory.
func (f *folder) seize(ctx context.Context, impatient bool) (*memory.Lock, error) {
	asked := ""
	return f.await(ctx, func() bool {
		at := f.memory.Announced()
		if at == asked {
			return false
		}
		remote, kind := f.dial(ctx)
		if remote == nil {
			return false
		}
		defer remote.CloseIdleConnections()
		if asked = at; kind != background {
			return impatient
		}
		req, _ := http.NewRequestWithContext(ctx, http.MethodPost, Base+"/handover", nil) // the URL is valid
		req.Header.Set("Authorization", "Bearer "+f.token)
		if resp, err := remote.RoundTrip(req); err == nil { // otherwise it is leaving already
			_ = resp.Body.Close()
		}
		return false
	})
}

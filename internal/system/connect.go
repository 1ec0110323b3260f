package system

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/satchel/satchel/internal/gateway/client"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/pap"
)

// Base is the URL that a Connection's requests start with.
const Base = client.Base

// maxWait is how long a command waits for a holder that does not answer.
const maxWait = 2 * time.Minute

// Use says what a command will do, and so what it owes others if it gets the lock.
type Use int

const (
	// Briefly keeps the lock for a moment, and others wait for it. If it served
	// them, a script that lists approvals could be left serving the very call
	// that waits for that script.
	Briefly Use = iota
	// AtLength may wait for a person or the network, so it serves other commands meanwhile.
	AtLength
	// ToAct is AtLength, for a command that calls Recover when it is done.
	ToAct
	// Lasting stays for as long as the owner likes, or leaves work behind it. It
	// never holds the Memory itself, and starts the background server if need be.
	Lasting
)

func errHeld() error {
	return problem.New(problem.Conflict, "another satchel process has held this Memory for %s without answering; stop it, and try again", maxWait)
}

// Connection is the owner's way to a Memory's Gateway, in this process or another.
type Connection struct {
	folder    *folder
	transport http.RoundTripper
	holder    *holder // nil if another process is
	recover   func(context.Context)
}

// Connect reaches the process that holds a Memory, or becomes it.
func Connect(ctx context.Context, o Options, use Use) (*Connection, error) {
	if use == Lasting {
		return connectLasting(ctx, o)
	}
	m, err := memory.Open(o.Dir)
	if err != nil {
		return nil, err
	}
	server := dialAhead(ctx, m)
	f, err := unlock(m, o)
	if err != nil {
		return nil, err
	}
	c := &Connection{folder: f}
	if remote := server(); remote != nil {
		c.transport = remote
		return c, nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, maxWait, errHeld())
	defer cancel()
	lock, err := f.await(ctx, func() bool {
		remote, _ := f.dial(ctx)
		if remote != nil {
			c.transport = remote
		}
		return remote != nil
	})
	if lock != nil {
		err = c.become(lock, use)
	}
	if err != nil {
		return nil, errors.Join(err, f.memory.Close())
	}
	return c, nil
}

func (c *Connection) become(lock *memory.Lock, use Use) (err error) {
	if c.holder, err = hold(c.folder, lock); err != nil {
		return err
	}
	c.transport = local{holder: c.holder}
	if use == ToAct {
		// Another core reads the preferences and unseals the model's key meanwhile. A turn reports what fails.
		c.holder.work.Go(func() { _, _ = c.holder.Models.Active() })
		c.recover = c.holder.Actions.Recovery()
	}
	if use != Briefly {
		// On a full disk it goes on alone, so that doctor can say so. One that acts could wait for an approval that nobody can give.
		if err := c.holder.share(); err != nil && (use == ToAct || !problem.Is(err, problem.Storage)) {
			return errors.Join(err, c.holder.close())
		}
	}
	return nil
}

// await takes the lock, unless reached says first that it is not needed.
func (f *folder) await(ctx context.Context, reached func() bool) (*memory.Lock, error) {
	if f.Waiting != nil {
		defer time.AfterFunc(2*time.Second, f.Waiting).Stop()
	}
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		if lock, err := f.memory.TryLock(); lock != nil || err != nil || reached() {
			return lock, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// dialAhead reaches a server while the vault is unlocked. It lets go after a moment, since that may wait for a passphrase.
func dialAhead(ctx context.Context, m *memory.Memory) (take func() *http.Transport) {
	path, ok := announced(m)
	if !ok {
		return func() *http.Transport { return nil }
	}
	dialed := make(chan *http.Transport)
	go func() {
		defer close(dialed)
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		if remote, _ := dialAt(ctx, path); remote != nil {
			select {
			case dialed <- remote:
			case <-ctx.Done():
				remote.CloseIdleConnections()
			}
		}
	}()
	return func() *http.Transport { return <-dialed }
}

// dial returns a transport to the holder, or nil, and which kind of server that is. The
// connection that asks for /health stays open, and the holder does not leave while it is.
func (f *folder) dial(ctx context.Context) (_ *http.Transport, kind string) {
	path, ok := announced(f.memory)
	if !ok {
		return nil, ""
	}
	return dialAt(ctx, path)
}

func dialAt(ctx context.Context, path string) (_ *http.Transport, kind string) {
	transport := &http.Transport{DisableCompression: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", path)
	}}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, Base+"/health", nil)
	if err != nil {
		return nil, ""
	}
	resp, err := transport.RoundTrip(req)
	if err == nil {
		_, err = pap.ReadBody(resp, 1024)
	}
	if err != nil {
		return nil, ""
	}
	return transport, resp.Header.Get(headerServer)
}

// RoundTrip sends a request as the owner.
func (c *Connection) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "Bearer "+c.folder.token)
	return c.transport.RoundTrip(req)
}

// Recover finishes what an earlier process left half done, if this one holds
// the Memory in order to act. It reports whether there was anything.
func (c *Connection) Recover(ctx context.Context) bool {
	if c.recover != nil {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		c.recover(ctx)
	}
	return c.recover != nil
}

// Close ends the connection. If this process holds the Memory, it first serves
// other commands until they are done or ctx ends, and calls lingering if that takes a while.
func (c *Connection) Close(ctx context.Context, lingering func()) (err error) {
	switch remote := c.transport.(type) {
	case *http.Transport:
		remote.CloseIdleConnections()
		return c.folder.memory.Close()
	case *lasting:
		remote.close()
		return c.folder.memory.Close()
	}
	if c.holder.socket != nil {
		c.holder.socket.drain(ctx, lingering)
	}
	return errors.Join(c.holder.close(), c.folder.memory.Close())
}

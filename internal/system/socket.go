package system

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/sandbox"
)

// socket is the holder's unix listener. It counts its clients, so that a
// command which only happened to get the lock can stay until they are done.
type socket struct {
	net.Listener
	memory *memory.Memory

	mu      sync.Mutex
	clients int
	// drained is set when no more clients are wanted once these have gone, and closed when they have.
	drained chan struct{}
}

// socketName ties a socket to one copy of a Memory. A copy made while the
// original was being served holds the original's announcement.
func socketName(m *memory.Memory) string {
	sum := sha256.Sum256([]byte(m.Dir))
	return fmt.Sprintf("%x.sock", sum[:6])
}

// announced returns the holder's socket, if it is in a directory that no other user could have made or changed.
func announced(m *memory.Memory) (string, bool) {
	path := m.Announced()
	info, err := os.Lstat(filepath.Dir(path))
	if err != nil || filepath.Base(path) != socketName(m) || info.Mode() != os.ModeDir|0o700 {
		return "", false
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	return path, ok && int(stat.Uid) == os.Geteuid()
}

func listen(m *memory.Memory) (*socket, error) {
	if stale, ok := announced(m); ok { // its process has died, or we would not have the lock
		_ = errors.Join(os.Remove(stale), os.Remove(filepath.Dir(stale)))
	}
	dir, err := sandbox.RuntimeDir()
	if err == nil {
		dir, err = os.MkdirTemp(dir, "")
	}
	var listener net.Listener
	if err == nil {
		listener, err = net.Listen("unix", filepath.Join(dir, socketName(m)))
	}
	if err != nil {
		_ = os.Remove(dir)
		return nil, problem.New(problem.NotConfigured, "cannot make the socket for other satchel commands (%w); set XDG_RUNTIME_DIR to a directory with a short path that you can write to", err)
	}
	s := &socket{Listener: listener, memory: m}
	if err := m.Announce(listener.Addr().String()); err != nil {
		return nil, errors.Join(err, s.remove(), listener.Close())
	}
	return s, nil
}

func (s *socket) remove() error {
	return errors.Join(s.memory.Announce(""), os.RemoveAll(filepath.Dir(s.Addr().String())))
}

// Accept turns a connection away, unread, once the socket has drained. The
// client has not been heard, and so can safely try for the lock itself.
func (s *socket) Accept() (net.Conn, error) {
	for {
		conn, err := s.Listener.Accept()
		if err != nil {
			return nil, err
		}
		s.mu.Lock()
		welcome := s.drained == nil || s.clients > 0
		if welcome {
			s.clients++
		}
		s.mu.Unlock()
		if welcome {
			return &visitor{Conn: conn, gone: sync.OnceFunc(s.leave)}, nil
		}
		_ = conn.Close()
	}
}

func (s *socket) leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.clients--; s.clients == 0 && s.drained != nil {
		close(s.drained)
	}
}

func (s *socket) inUse() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.clients > 0
}

// retire turns all later clients away if there are none now, and reports whether it did.
func (s *socket) retire() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.clients == 0 {
		s.drained = make(chan struct{})
	}
	return s.clients == 0
}

// drain returns once there are no clients, or ctx has ended. It calls waiting if that is not at once.
func (s *socket) drain(ctx context.Context, waiting func()) {
	s.mu.Lock()
	if s.drained = make(chan struct{}); s.clients == 0 {
		close(s.drained)
	}
	s.mu.Unlock()
	defer time.AfterFunc(time.Second, waiting).Stop()
	select {
	case <-s.drained:
	case <-ctx.Done():
	}
}

// visitor counts as gone when it hangs up, even if a turn that it started goes on.
type visitor struct {
	net.Conn
	gone func()
}

func (c *visitor) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		c.gone()
	}
	return n, err
}

func (c *visitor) Close() error {
	c.gone()
	return c.Conn.Close()
}

package system

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/satchel/satchel/internal/problem"
)

// lasting is the transport of a command that may outlive any holder. Each
// request goes to whoever holds the Memory then, and if no server does, it
// starts the background one.
type lasting struct {
	*folder
	// passphrase is that of the key, for the background server, which has no terminal.
	passphrase string

	mu sync.Mutex
	// anchor stays connected to the server at anchored, so that it is not idle.
	anchor   *http.Transport
	anchored string
	// ended is closed when the server that this process started has, and is nil before one was.
	ended   chan struct{}
	failure error
}

func (l *lasting) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := l.send(req)
	if err == nil && resp.StatusCode == http.StatusUnauthorized && l.broker.Current() != nil {
		_ = resp.Body.Close() // it was not read
		return nil, problem.New(problem.Unauthorized, "the Memory's key was rotated after this satchel command started; start it again")
	}
	return resp, err
}

func (l *lasting) send(req *http.Request) (*http.Response, error) {
	l.mu.Lock()
	anchor, at := l.anchor, l.anchored
	l.mu.Unlock()
	if anchor != nil && at == l.memory.Announced() {
		resp, err := anchor.RoundTrip(req)
		// Only a failure to dial proves that nothing was heard, as after the server was killed.
		if failed, ok := errors.AsType[*net.OpError](err); !ok || failed.Op != "dial" {
			return resp, err
		}
		if req.GetBody != nil {
			req.Body, _ = req.GetBody() // it is in memory
		}
	}
	remote, passing, err := l.reach(req.Context())
	if err != nil {
		return nil, err
	}
	req.Close = passing // a command that happens to hold the Memory must not wait for this one
	return remote.RoundTrip(req)
}

// reach returns a transport to the holder, which is the new anchor unless it is only for passing use.
func (l *lasting) reach(ctx context.Context) (_ *http.Transport, passing bool, _ error) {
	ctx, cancel := context.WithTimeoutCause(ctx, maxWait, errHeld())
	defer cancel()
	l.mu.Lock()
	defer l.mu.Unlock()
	for pause := time.Millisecond; ; pause = min(pause+time.Millisecond, 50*time.Millisecond) {
		at := l.memory.Announced()
		remote, kind := l.dial(ctx)
		if kind == "" {
			if err := l.start(); err != nil {
				if remote != nil { // or the command that holds the Memory would wait for this process
					remote.CloseIdleConnections()
				}
				return nil, false, err
			}
		} else if at != l.anchored || l.anchor == nil { // the server may have announced itself since at was read
			l.close()
			l.anchor, l.anchored = remote, at
		}
		if remote != nil {
			return remote, remote != l.anchor, nil
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, false, context.Cause(ctx)
		}
	}
}

// start starts the background server, unless the last one is still there or has failed.
func (l *lasting) start() error {
	if l.ended != nil {
		select {
		case <-l.ended:
		default:
			return nil
		}
		if failure := l.failure; failure != nil {
			l.ended, l.failure = nil, nil
			return failure
		}
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	keyFile, err := filepath.Abs(l.KeyFile)
	if err != nil {
		return err
	}
	var said bytes.Buffer
	server := exec.Command(self, "serve", "--background", "--memory", l.memory.Dir, "--key-file", keyFile)
	server.Dir, server.Stderr, server.SysProcAttr = "/", &said, &syscall.SysProcAttr{Setsid: true}
	if l.passphrase != "" {
		server.Env, server.Stdin = append(os.Environ(), "SATCHEL_PASSPHRASE_FILE=/dev/stdin"), strings.NewReader(l.passphrase)
	}
	if err := server.Start(); err != nil {
		return problem.New(problem.Internal, "cannot start the background server (%w); run `satchel serve` first", err)
	}
	ended := make(chan struct{})
	l.ended = ended
	go func() {
		defer close(ended)
		// One that was killed says nothing, and is simply started again.
		if err := server.Wait(); err != nil && server.ProcessState.Exited() {
			why := cmp.Or(strings.TrimPrefix(strings.TrimSpace(said.String()), "satchel: "), err.Error())
			l.failure = problem.New(problem.NotPermitted, "the background server stopped: %s", why)
		}
	}()
	return nil
}

func (l *lasting) close() {
	if l.anchor != nil {
		l.anchor.CloseIdleConnections()
	}
}

// connectLasting is Connect for Lasting.
func connectLasting(ctx context.Context, o Options) (_ *Connection, err error) {
	l := new(lasting)
	if ask := o.Prompts.Passphrase; ask != nil {
		o.Prompts.Passphrase = func(file string) (_ string, err error) {
			l.passphrase, err = ask(file)
			return l.passphrase, err
		}
	}
	if l.folder, err = openFolder(o); err != nil {
		return nil, err
	}
	remote, passing, err := l.reach(ctx)
	if err != nil {
		_ = l.memory.Close() // it was only read
		return nil, err
	}
	if passing {
		remote.CloseIdleConnections()
	}
	return &Connection{folder: l.folder, transport: l}, nil
}

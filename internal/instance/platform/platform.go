// Package platform keeps a harness running: in tmux, or as a background process.
//
// On either, the harness is the confined child of a keeper, which is satchel
// itself. The keeper holds a lock for as long as it lives, so neither a reboot
// nor a process ID that is used again can make a dead instance look alive. It
// also holds the instance's token, and is the harness's only way to the Gateway.
package platform

import (
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"

	"github.com/satchel/satchel/internal/problem"
)

// The states that a keeper reports.
const (
	Running = "running"
	// Idle has answered, and waits for a message.
	Idle = "idle"
	// Exited ended by itself; Stopped was ended, by the owner or the machine.
	Exited  = "exited"
	Stopped = "stopped"
)

// Killed is the detail of one that stopped without a word.
const Killed = "it was killed, or the machine restarted"

// patience bounds the wait for a keeper to start or to stop.
const patience = 30 * time.Second

// Platform is somewhere for a keeper to live.
type Platform interface {
	// Start runs the keeper's command with those variables.
	Start(ctx context.Context, command, env []string) error
	// Send gives the harness a message.
	Send(ctx context.Context, text string) error
	// Output returns what the harness has shown since a position, and the next position.
	Output(ctx context.Context, from int64) (text string, next int64, err error)
	// Clear removes what is left once the keeper has ended.
	Clear(ctx context.Context)
}

// Post is a keeper's directory. No harness can reach it.
type Post string

// File returns the path of a file in it.
func (p Post) File(name string) string { return filepath.Join(string(p), name) }

// State is how an instance last was.
type State struct {
	State  string `json:"state"`
	Detail string `json:"detail,omitzero"`
}

// Note records a state. It is not synced, since it means nothing after a reboot.
func (p Post) Note(state, detail string) {
	text, _ := json.Marshal(State{state, detail}, jsontext.AllowInvalidUTF8(true)) // they are strings
	if os.WriteFile(p.File("state.new"), text, 0o600) == nil {
		_ = os.Rename(p.File("state.new"), p.File("state.json")) // Observe still has the lock to go by
	}
}

// Observe returns the state, given whether the instance is alive. It is "" if it was never started.
func (p Post) Observe(alive bool) (s State) {
	text, _ := os.ReadFile(p.File("state.json"))
	_ = json.Unmarshal(text, &s) // as if there were none
	switch working := s.State == Running || s.State == Idle; {
	case alive && !working:
		return State{State: Running}
	case !alive && working:
		return State{Stopped, Killed}
	}
	return s
}

// Keeper returns the keeper's process ID, or 0 if there is no keeper.
func (p Post) Keeper() int {
	f, err := os.Open(p.File("lock"))
	if err != nil {
		return 0
	}
	defer f.Close()
	if !errors.Is(syscall.Flock(int(f.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		return 0
	}
	var text [20]byte
	n, _ := f.Read(text[:])
	pid, _ := strconv.Atoi(string(text[:n]))
	return pid
}

// Stop ends the keeper, and with it the harness and all that it started.
func (p Post) Stop(ctx context.Context) error {
	signal, started := syscall.SIGTERM, time.Now()
	for pid := p.Keeper(); pid > 0; pid = p.Keeper() {
		switch waited := time.Since(started); {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case waited > patience:
			return problem.New(problem.Conflict, "its process %d does not end; kill it, and try again", pid)
		case waited > patience/6:
			signal = syscall.SIGKILL
		}
		if signal != 0 {
			_ = syscall.Kill(pid, signal) // it may just have ended
		}
		signal = 0
		time.Sleep(time.Millisecond)
	}
	return nil
}

// Launch is all that a keeper is told. It holds secrets, so it goes over a socket, and into no file or command line.
type Launch struct {
	Post Post `json:"post"`
	// Memory, KeyFile and StateDir are the owner's, and Own is the keeper's environment.
	Memory   string   `json:"memory"`
	KeyFile  string   `json:"key_file"`
	StateDir string   `json:"state_dir"`
	Own      []string `json:"own"`
	Token    string   `json:"token"`
	// Sockets is a directory for the harness's socket, which the keeper makes.
	Sockets string `json:"sockets"`

	// Command starts the harness, and Resume starts it for each later message if it is not Interactive.
	Command     []string `json:"command"`
	Resume      []string `json:"resume"`
	Interactive bool     `json:"interactive"`
	Home        string   `json:"home"`
	Env         []string `json:"env"`
	Open        []string `json:"open"`
	ReadOnly    []string `json:"read_only"`
	Hidden      []string `json:"hidden"`
	Unconfined  bool     `json:"unconfined"`
}

// Summons is a keeper that is starting, and will do nothing until it is told what.
type Summons struct {
	listener *net.UnixListener
	started  errgroup.Group
}

// Summon starts a keeper with the command satchel, and does not wait. The caller must Close it.
func Summon(ctx context.Context, on Platform, satchel, address string, env []string) (*Summons, error) {
	_ = os.Remove(address) // a killed spawn may have left it
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: address, Net: "unix"})
	if err != nil {
		return nil, err
	}
	s := &Summons{listener: listener}
	s.started.Go(func() error { return on.Start(ctx, []string{satchel, "keep", address}, env) })
	return s, nil
}

// Close sends away a keeper that was told nothing.
func (s *Summons) Close() {
	_, _ = s.started.Wait(), s.listener.Close() // Begin reports what matters
}

// Begin tells the keeper what to run, and returns once it holds its lock.
func (s *Summons) Begin(l Launch) error {
	if err := s.started.Wait(); err != nil {
		return err
	}
	deadline := time.Now().Add(patience)
	_ = s.listener.SetDeadline(deadline)
	conn, err := s.listener.Accept()
	if err != nil {
		return problem.New(problem.Internal, "its keeper did not start within %s", patience)
	}
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(deadline)
	var refusal string
	if err = json.MarshalEncode(jsontext.NewEncoder(conn, jsontext.AllowInvalidUTF8(true)), l); err == nil {
		err = json.UnmarshalRead(conn, &refusal)
	}
	if err == nil && refusal != "" {
		err = errors.New(refusal)
	}
	if err != nil {
		return problem.New(problem.Internal, "its keeper could not start: %w", err)
	}
	return nil
}

// Installed reports whether a program is in satchel's PATH.
func Installed(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

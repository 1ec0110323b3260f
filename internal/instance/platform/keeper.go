package platform

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/sandbox"
)

// Open returns the sandbox of a keeper's Memory, and the way to whichever process holds it.
type Open func(Launch) (*sandbox.Sandbox, http.RoundTripper, error)

// Keep is the life of a keeper, which Begin is waiting for at address.
func Keep(ctx context.Context, address string, open Open) error {
	conn, err := net.Dial("unix", address)
	if err != nil {
		return problem.New(problem.Invalid, "`satchel keep` is for `satchel spawn` to run (%w)", err)
	}
	k := &keeper{woken: make(chan os.Signal, 1)}
	signal.Notify(k.woken, syscall.SIGUSR1)
	if err = json.UnmarshalDecode(jsontext.NewDecoder(conn), &k.Launch); err == nil {
		err = k.prepare(open)
	}
	refusal := ""
	if err != nil {
		refusal = err.Error()
	}
	// If the spawn has gone, it cannot have finished, and nothing may run.
	if err = errors.Join(err, json.MarshalWrite(conn, refusal), conn.Close()); err != nil {
		return err
	}
	defer k.lock.Close()
	defer os.RemoveAll(k.Sockets)
	if k.Interactive {
		err = k.run(ctx, k.Command, [3]*os.File{os.Stdin, os.Stdout, os.Stderr})
	} else {
		err = k.answer(ctx)
	}
	switch {
	case ctx.Err() != nil:
		k.Post.Note(Stopped, "")
	case err != nil:
		k.Post.Note(Exited, err.Error())
		return err
	default:
		k.Post.Note(Exited, "")
	}
	return nil
}

type keeper struct {
	Launch
	box   *sandbox.Sandbox
	lock  *os.File
	woken chan os.Signal
}

func (k *keeper) prepare(open Open) (err error) {
	term := os.Getenv("TERM") // tmux's own
	os.Clearenv()
	for _, pair := range append(k.Own, "TERM="+term) {
		if name, value, _ := strings.Cut(pair, "="); value != "" {
			err = errors.Join(err, os.Setenv(name, value))
		}
	}
	if err != nil {
		return err
	}
	var holder http.RoundTripper
	if k.box, holder, err = open(k.Launch); err != nil {
		return err
	}
	if err := k.hold(); err != nil {
		return err
	}
	if err := errors.Join(os.RemoveAll(k.Sockets), os.Mkdir(k.Sockets, 0o700)); err != nil {
		return err
	}
	listener, err := net.Listen("unix", filepath.Join(k.Sockets, "gateway"))
	if err != nil {
		return err
	}
	k.Env, k.Open = append(k.Env, "SATCHEL_SERVER=unix:"+listener.Addr().String()), append(k.Open, k.Sockets)
	server := &http.Server{Handler: forward(k.Token, holder), ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	go func() { _ = server.Serve(listener) }() // until this process ends
	k.Post.Note(Running, "")
	return nil
}

// hold puts the lock in place with the process ID already in it.
func (k *keeper) hold() (err error) {
	if k.Post.Keeper() != 0 {
		return errors.New("it is running already")
	}
	if k.lock, err = os.CreateTemp(string(k.Post), "lock-"); err != nil {
		return err
	}
	_, err = k.lock.WriteString(strconv.Itoa(os.Getpid()))
	return errors.Join(err, syscall.Flock(int(k.lock.Fd()), syscall.LOCK_EX), os.Rename(k.lock.Name(), k.Post.File("lock")))
}

func (k *keeper) run(ctx context.Context, command []string, files [3]*os.File) error {
	process, err := k.box.Start(sandbox.Program{
		Command: command, Dir: k.Home, Env: k.Env, Open: k.Open, ReadOnly: k.ReadOnly, Hidden: k.Hidden,
		Waived: k.Unconfined, Files: &files, Foreground: k.Interactive,
	})
	if err != nil {
		return err
	}
	defer process.Stop(0)
	select {
	case <-process.Done():
		return process.Wait()
	case <-ctx.Done():
		return nil
	}
}

// answer runs the harness for each queued message, until it fails. A message
// leaves the queue before it is run, so that none is acted on twice.
func (k *keeper) answer(ctx context.Context) error {
	out, err := os.OpenFile(k.Post.File("output.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer out.Close()
	for command := k.Command; ctx.Err() == nil; {
		queued := Process{k.Post}.Queued()
		if len(queued) == 0 {
			k.Post.Note(Idle, "")
			select {
			case <-k.woken:
			case <-ctx.Done():
			}
			continue
		}
		k.Post.Note(Running, "")
		message, err := os.Open(queued[0])
		if err = errors.Join(err, os.Remove(queued[0])); err == nil {
			err = k.run(ctx, command, [3]*os.File{message, out, out})
		}
		if message.Close(); err != nil {
			fmt.Fprintln(out, "satchel:", err)
			return err
		}
		command = k.Resume
	}
	return nil
}

// Package cli is the satchel command: it parses flags, calls the Gateway API
// and prints. Results go to standard output, and everything else to standard
// error. All text passes through plain.Text on its way to a terminal.
package cli

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/satchel/satchel/internal/problem"
)

// The exit statuses.
const (
	success   = 0
	failure   = 1
	wrongCall = 2
)

// errReported fails a command whose result has already said why.
var errReported = errors.New("reported")

// app is one run of the command.
type app struct {
	stdin          *os.File
	stdout, stderr io.Writer

	memory, keyFile    string
	server             string
	json, yes, verbose bool

	// ran says that the arguments were accepted, and a command began.
	ran bool
	// affects says that the command may leave an agent without something that it needs.
	affects bool
	// printed says that the one JSON value has been written.
	printed bool
	input   *bufio.Reader
	lines   <-chan string
	// abandon calls off the reading of lines from a terminal.
	abandon func()
}

// Main runs the command, and returns its exit status.
func Main(args []string) int {
	paceCollector()
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	ctx, stop := interruptible()
	defer stop()
	root := a.root(args...)
	root.SetArgs(args)
	a.offerCompletions(root, args)
	command, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return success
	case errors.Is(err, errReported):
		return failure
	case !a.ran:
		err = misuse(command, err)
	}
	e := problem.From(err)
	if a.json = a.json || !a.ran && slices.Contains(args, "--json"); a.json && !a.printed {
		_ = a.result(e, nil) // the same goes to standard error
	}
	a.notef("satchel: %s", e.Message)
	if e.Code == problem.Invalid || e.Code == problem.NotConfigured || e.Code == problem.ContextLimitUnknown {
		return wrongCall
	}
	return failure
}

// errInterrupted is the cause when the owner pressed Ctrl-C. Unlike a
// termination by the system, it means that they no longer want what they asked for.
var errInterrupted = errors.New("interrupted")

// interruptible ends a context at the first signal. A second one ends the process.
func interruptible() (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	// A closed pipe is then only a failed write, and does not end other commands' turns with this process.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		defer signal.Stop(signals)
		select {
		case s := <-signals:
			if s == os.Interrupt {
				cancel(errInterrupted)
			}
			cancel(errors.New("terminated"))
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}

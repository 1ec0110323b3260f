package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
)

// interactive reports whether a person can be asked. A background job has a
// terminal too, but reading it would stop the process, lock and all.
func (a *app) interactive() bool {
	foreground, err := unix.IoctlGetInt(int(a.stdin.Fd()), unix.TIOCGPGRP)
	own, _ := unix.Getpgid(0)
	return err == nil && foreground == own
}

// nextLine starts reading a line, unless an earlier question left one being
// read. The channel is closed at the end of the input. Call took after receiving.
func (a *app) nextLine() <-chan string {
	if a.lines == nil {
		if a.input == nil && a.interactive() {
			ctx, abandon := context.WithCancel(context.Background())
			a.input, a.abandon = bufio.NewReader(terminalInput{file: a.stdin, ctx: ctx}), abandon
		} else if a.input == nil {
			a.input = bufio.NewReader(a.stdin)
		}
		input, lines := a.input, make(chan string, 1)
		go func() {
			defer close(lines)
			if line, err := input.ReadString('\n'); err == nil || line != "" {
				lines <- strings.TrimSpace(strings.TrimPrefix(line, "\ufeff"))
			}
		}()
		a.lines = lines
	}
	return a.lines
}

func (a *app) took() { a.lines = nil }

// abandonLine stops reading the answer to a question that is no longer open, so that it does not take what is typed next.
func (a *app) abandonLine() {
	if a.lines != nil && a.abandon != nil {
		a.abandon()
		a.input, a.lines = nil, nil
		_ = flushInput(int(a.stdin.Fd())) // half an answer; it is a terminal
	}
}

// dropTypeahead discards what was typed before a question was shown, so that a
// stray "y" cannot answer it.
func (a *app) dropTypeahead() {
	_ = flushInput(int(a.stdin.Fd())) // it is a terminal
	select {
	case <-a.lines: // read for an earlier question, which was answered elsewhere
		a.took()
	default:
	}
	if a.lines == nil {
		a.input = nil
	}
}

// passphrase asks for that of protected mode, at a terminal only.
func (a *app) passphrase(ctx context.Context) string {
	if !a.interactive() {
		return ""
	}
	passphrase, _ := a.secret(ctx, "Passphrase:") // without it, the request stays refused
	return passphrase
}

// prompt asks a question, and returns the answer or the fallback.
func (a *app) prompt(ctx context.Context, question, fallback string) (string, error) {
	if fallback != "" {
		question += " [" + fallback + "]"
	}
	fmt.Fprint(a.stderr, plain.Text(question)+" ")
	select {
	case line, open := <-a.nextLine():
		if a.took(); !open {
			return "", problem.New(problem.Cancelled, "no answer was given")
		}
		return cmp.Or(line, fallback), nil
	case <-ctx.Done():
		return "", problem.New(problem.Cancelled, "%w", context.Cause(ctx))
	}
}

func isYes(answer string) bool { return slices.Contains([]string{"y", "yes"}, strings.ToLower(answer)) }

// confirmed asks a person at a terminal before a command that is hard to undo.
// It asks before the command takes the lock, so that nobody waits on the answer.
func (a *app) confirmed(question string, c *cobra.Command) *cobra.Command {
	return a.confirmedIf(func([]string) bool { return true }, question, c)
}

// confirmedIf is for a command that is hard to undo only in one of its forms.
func (a *app) confirmedIf(risky func(args []string) bool, question string, c *cobra.Command) *cobra.Command {
	run := c.RunE
	c.RunE = func(c *cobra.Command, args []string) error {
		if a.ran = true; !a.yes && risky(args) && a.interactive() {
			if len(args) > 0 { // a variable or a wildcard may have given other words than were meant
				a.notef("%s %s", c.CommandPath(), plain.Line(strings.Join(args, " ")))
			}
			if answer, err := a.prompt(c.Context(), question+" [y/N]", ""); err != nil || !isYes(answer) {
				return problem.New(problem.Cancelled, "nothing was changed")
			}
		}
		return run(c, args)
	}
	return c
}

// secret reads a key from standard input, unseen if that is a terminal.
func (a *app) secret(ctx context.Context, question string) (string, error) {
	fd := int(a.stdin.Fd())
	read := func() ([]byte, error) { return io.ReadAll(io.LimitReader(a.stdin, 64<<10)) }
	if before, err := term.GetState(fd); err == nil {
		fmt.Fprint(a.stderr, question+" ")
		read = func() ([]byte, error) { return term.ReadPassword(fd) }
		defer func() {
			_ = term.Restore(fd, before) // after Ctrl-C, the read has not done so
			a.notef("")
		}()
	}
	data, err := unlessStopped(ctx, read)
	return strings.TrimSpace(string(memory.Text(data))), err
}

// unlessStopped gives up on a read of standard input when a signal comes.
func unlessStopped(ctx context.Context, read func() ([]byte, error)) ([]byte, error) {
	var data []byte
	failed := make(chan error, 1)
	go func() {
		var err error
		data, err = read()
		failed <- err
	}()
	select {
	case err := <-failed:
		return data, err
	case <-ctx.Done():
		return nil, problem.New(problem.Cancelled, "%w", context.Cause(ctx))
	}
}

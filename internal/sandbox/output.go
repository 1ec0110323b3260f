package sandbox

import (
	"context"
	"fmt"
	"io"

	"github.com/satchel/satchel/internal/plain"
)

// Run runs a program to its end, or until ctx does. What it prints goes to out,
// even if it then fails; the error has the end of its standard error.
func (s *Sandbox) Run(ctx context.Context, program Program, input string, out io.Writer) error {
	p, err := s.Start(program)
	if err != nil {
		return err
	}
	defer p.Stop(0)
	defer context.AfterFunc(ctx, func() { p.Stop(0) })()
	go func() {
		_, _ = io.WriteString(p.Stdin, input) // it need not read it
		p.Stdin.Close()
	}()
	if _, err = io.Copy(out, p.Stdout); err == nil {
		err = p.Wait()
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case p.Stderr() == "":
		return err
	}
	return fmt.Errorf("%w: %s", err, plain.Brief(p.Stderr(), 1000))
}

// Tail is a writer that keeps about the last Size bytes, so that a program cannot fill the memory.
type Tail struct {
	Size int
	last []byte
}

func (t *Tail) Write(p []byte) (int, error) {
	if t.last = append(t.last, p...); len(t.last) > 2*t.Size {
		t.last = t.last[:copy(t.last, t.last[len(t.last)-t.Size:])]
	}
	return len(p), nil
}

func (t *Tail) String() string { return string(t.last[max(0, len(t.last)-t.Size):]) }

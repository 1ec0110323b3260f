package mcp

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/sandbox"
)

// stopGrace is how long a server has to end by itself.
const stopGrace = 500 * time.Millisecond

// describe adds to a failure what the process has to say about it. closed says
// that the failure is only that its output ended.
func describe(p *sandbox.Process, failure string, closed bool) string {
	select {
	case <-p.Done():
		if err := p.Wait(); closed && err == nil {
			failure = "it exited before it answered"
		} else if closed {
			failure = fmt.Sprintf("it stopped before it answered (%v)", err)
		}
	case <-time.After(stopGrace):
	}
	// Whole lines only: part of a secret would not be recognized, and so not redacted.
	last := p.Stderr()
	for len(last) > 1500 {
		_, last, _ = strings.Cut(last, "\n")
	}
	if last != "" {
		failure += "; its last output: " + plain.Line(last)
	}
	return failure
}

// afterBanner skips the lines that a server or its launcher prints before the first message.
type afterBanner struct {
	from    io.Reader
	started bool
}

func (a *afterBanner) Read(p []byte) (int, error) {
	if !a.started {
		lines := bufio.NewReader(a.from)
		for {
			if first, err := lines.Peek(1); err != nil || first[0] == '{' {
				break
			}
			if _, err := lines.ReadBytes('\n'); err != nil {
				return 0, err
			}
		}
		a.from, a.started = lines, true
	}
	return a.from.Read(p)
}

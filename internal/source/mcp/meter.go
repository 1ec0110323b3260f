package mcp

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sync"
	"sync/atomic"

	"github.com/satchel/satchel/internal/tool"
)

// What a server may send between one request and the next. The SDK queues
// each message, or gives it a goroutine, so a flood would take all memory.
const (
	maxBytes = 2 * tool.MaxResult
	maxLines = 20_000
)

var errFlood = errors.New("it sent too much")

// meter counts what a session has received since it last asked for something.
type meter struct {
	bytes, lines atomic.Int64
	exceeded     func(error)
	// nulls grows whenever a null result goes by, which the SDK reads as an empty one.
	nulls atomic.Int64
}

var nullResult = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"result"\s*:\s*null`) })

func (m *meter) reset() {
	m.bytes.Store(0)
	m.lines.Store(0)
}

// reader counts what is read from r. Lines count in a stream of messages.
func (m *meter) reader(r io.Reader, stream bool) io.Reader {
	return &metered{meter: m, from: r, stream: stream}
}

type metered struct {
	*meter
	from   io.Reader
	stream bool
	// tail is the end of what was read, since a read may stop anywhere.
	tail []byte
}

func (m *metered) Read(p []byte) (int, error) {
	n, err := m.from.Read(p)
	if m.bytes.Add(int64(n)) > maxBytes || m.stream && m.lines.Add(int64(bytes.Count(p[:n], []byte("\n")))) > maxLines {
		err = fmt.Errorf("%w: over the limit of %d MiB or %d lines for one request", errFlood, maxBytes>>20, maxLines)
		m.exceeded(err)
		return 0, err
	}
	m.tail = append(m.tail, p[:n]...)
	seen := m.tail
	if nullResult().Match(seen) {
		m.nulls.Add(1)
		seen = seen[bytes.LastIndex(seen, []byte("null")):] // so that it counts once
	}
	m.tail = append(m.tail[:0], seen[max(len(seen)-64, 0):]...)
	return n, err
}

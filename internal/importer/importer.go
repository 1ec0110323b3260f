// Package importer reads other products' exports into a Memory. docs/import.md
// says what becomes of each part.
//
// An export is read twice. The first reading writes nothing, so one that is cut
// short or of the wrong kind changes nothing. The second holds one conversation
// at a time. No vendor documents its format, so what is odd inside a sound file
// costs only itself, and goes in the report.
package importer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/satchel/satchel/internal/agent/format"
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
)

// OriginPrefix, with a source's name, is the origin of all that comes from it.
const OriginPrefix = "import:"

// The sources.
const (
	ChatGPT  = "chatgpt"
	Claude   = "claude"
	OpenClaw = "openclaw"
)

// Request names an export on this machine.
type Request struct {
	Source string `json:"source"`
	Path   string `json:"path"`
}

// Config is what an import works with.
type Config struct {
	Memory  *memory.Memory
	ActorID string
	// Save adds whatever of a conversation is not in the Memory yet.
	Save func(Conversation) (Added, error)
	// Install adds an agent, or brings it up to date, and leaves it waiting for review.
	Install func(ctx context.Context, b format.Bundle, product, by string) (changed bool, err error)
	Emit    event.Emit
}

// Added counts what is new in the Memory.
type Added struct {
	Conversations int `json:"conversations"`
	Branches      int `json:"branches"`
	Messages      int `json:"messages"`
	Notes         int `json:"notes"`
	Attachments   int `json:"attachments"`
	Agents        int `json:"agents,omitzero"`
}

// Skipped is something that did not come in.
type Skipped struct {
	What   string `json:"what"`
	Reason string `json:"reason"`
}

// Report is what an import did.
type Report struct {
	Added Added `json:"added"`
	// Unchanged counts the conversations and files that had come in before.
	Unchanged int       `json:"unchanged"`
	Skipped   []Skipped `json:"skipped"`
	// Review is what the owner should look at next.
	Review []string `json:"review"`
}

// reader checks an export without writing, and returns the function that brings it in.
type reader func(*job) (bring func(), err error)

// job is one import.
type job struct {
	Config
	Request
	ctx    context.Context
	export *export
	ledger *ledger
	purges memory.Purges
	report Report
	// clean removes secrets from text.
	clean func(string) string
	// err is the failure that ended the import. After it, nothing is written.
	err error

	listed   map[Skipped]bool
	named    map[string]string // the digest of each note of this import, by its folded path
	progress event.ImportProgress
	shown    time.Time
}

// Run imports an export. A Memory takes one import at a time.
func Run(ctx context.Context, config Config, request Request) (Report, error) {
	read := map[string]reader{ChatGPT: readChatGPT, Claude: readClaude, OpenClaw: readOpenClaw}[request.Source]
	if read == nil {
		return Report{}, problem.New(problem.Invalid, "satchel imports from chatgpt, claude and openclaw, not from %q", plain.Brief(request.Source, 40))
	}
	j := &job{Config: config, Request: request, ctx: ctx, clean: func(s string) string { return s }, listed: map[Skipped]bool{}, named: map[string]string{}}
	// OpenClaw's folder holds its owner's own zips, which are no part of an export.
	j.export = &export{ctx: ctx, scratch: config.Memory.Dir + "/run", nested: request.Source != OpenClaw}
	defer j.export.close()
	bring, err := j.check(read)
	if err == nil {
		j.purges, err = j.Memory.Purges()
	}
	if err != nil {
		return Report{}, fmt.Errorf("%w; nothing was imported", err)
	}
	if j.ledger, err = openLedger(j.Memory, j.Source); err != nil {
		return Report{}, err
	}
	j.begin("importing", func(e *entry) bool { return e.wanted })
	bring()
	if err := errors.Join(j.failure(), j.ledger.log.Close()); err != nil {
		return j.report, fmt.Errorf("%w; what came in stays, and the same command brings in the rest", err)
	}
	return j.report, nil
}

func (j *job) check(read reader) (bring func(), err error) {
	if err := j.export.open(j.Path); err != nil {
		return nil, err
	}
	j.begin("checking", func(*entry) bool { return true })
	if bring, err = read(j); err != nil {
		return nil, err
	}
	for _, e := range j.export.entries {
		if e.wanted && !e.checked { // a zip's checksum is known only at an entry's end
			if err := j.read(e, func(r io.Reader) error { _, err := io.Copy(io.Discard, r); return err }); err != nil {
				return nil, err
			}
		}
	}
	return bring, j.failure()
}

func (j *job) fail(err error) {
	if j.err == nil {
		j.err = err
	}
}

func (j *job) failure() error {
	if cause := context.Cause(j.ctx); cause != nil {
		j.fail(problem.New(problem.Cancelled, "the import was stopped (%w)", cause))
	}
	return j.err
}

func (j *job) skip(what, reason string) {
	if s := (Skipped{What: plain.Brief(j.clean(what), 400), Reason: plain.Brief(j.clean(reason), 400)}); !j.listed[s] {
		j.listed[s], j.report.Skipped = true, append(j.report.Skipped, s)
	}
}

func (j *job) reviewf(format string, args ...any) {
	j.report.Review = append(j.report.Review, plain.Line(fmt.Sprintf(format, args...)))
}

func (j *job) begin(stage string, counts func(*entry) bool) {
	j.progress, j.shown = event.ImportProgress{Stage: stage}, time.Now()
	for _, e := range j.export.entries {
		if counts(e) {
			j.progress.Total += e.size
		}
	}
	j.Emit(j.progress)
}

func (j *job) advance(bytes int64) {
	if j.progress.Done = min(j.progress.Done+bytes, j.progress.Total); time.Since(j.shown) > 200*time.Millisecond {
		j.shown = time.Now()
		j.Emit(j.progress)
	}
}

// read gives use an entry's bytes, which count as progress, and end if the import is stopped.
func (j *job) read(e *entry, use func(io.Reader) error) error {
	f, err := e.open()
	if err != nil {
		return unreadable(e.name, err)
	}
	defer f.Close()
	e.checked = true
	return use(readFunc(func(p []byte) (int, error) {
		if err := j.failure(); err != nil {
			return 0, err
		}
		n, err := f.Read(p)
		if j.advance(int64(n)); err != nil && !errors.Is(err, io.EOF) {
			err = unreadable(e.name, err)
		}
		return n, err
	}))
}

type readFunc func([]byte) (int, error)

func (f readFunc) Read(p []byte) (int, error) { return f(p) }

// Package search finds passages in the owner's files, agents' work and
// conversations. docs/search.md gives the method and the figures.
//
// The index in cache/ is only ever derived. Each search first brings it up to
// date, so nothing that writes needs to know of it, and a command that does not
// search pays nothing. Results depend on the sources alone, never on the order
// in which they were indexed, and so are the same after a rebuild.
package search

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/problem"
)

// The limits of one search.
const (
	MaxQuery = 2000
	MaxLimit = 100
)

// Config is what an Index needs from the packages above it.
type Config struct {
	Memory *memory.Memory
	// Conversation reads a conversation, with all that it has read.
	Conversation func(m *memory.Memory, id string) (agent, title string, messages []*model.Message, origins memory.Origins, err error)
	// HTML returns the text of a page.
	HTML func(page []byte) (string, error)
	// Embedder returns the embedding model, or nil if the owner has named none.
	Embedder func() (*model.Model, error)
	// Withheld is called once a search. It returns a test for the
	// paths that may not be indexed; with an error, nothing is searched.
	Withheld func() (func(path string) bool, error)
	Log      *slog.Logger
}

// Index searches one Memory. It is safe for concurrent use.
type Index struct {
	config Config
	// outdated wakes Prepare, and giveWay stops what it is doing.
	outdated, giveWay chan struct{}
	// turn is a lock that a caller can give up waiting for. It guards the rest.
	turn   chan struct{}
	follow bool
	store  *store // nil until the first search
	known  *survey
	// updates counts those that have begun.
	updates int
}

// Open reads nothing yet.
func Open(c Config) *Index {
	return &Index{config: c, outdated: make(chan struct{}, 1), giveWay: make(chan struct{}), turn: make(chan struct{}, 1)}
}

// Follow is for a process that will search often. From its first search on, the
// system tells it what changes, so that it need not look at every file again.
func (x *Index) Follow() {
	x.turn <- struct{}{}
	defer x.leave()
	x.follow = true
}

// Query is a question, and who asks it.
type Query struct {
	// Text is plain words. No character in it has a meaning of its own.
	Text string
	// Under, unless "", is the file or directory to search, from the Memory's root.
	Under string
	// Names looks for the words in paths, and not in contents.
	Names bool
	Limit int
	// MayRead reports whether the caller may read a source. agent is that of a
	// conversation, and "" for a file.
	MayRead func(path, agent string) bool
	// Asking is the conversation that asks, if any. Its last turn is left out,
	// since nothing matches a question as well as the question does.
	Asking string
}

// Hit is a passage that was found.
type Hit struct {
	Path    string `json:"path"`
	Snippet string `json:"snippet"`
	// Date is when the file was last changed, or the message was sent.
	Date time.Time `json:"date"`
	// Section is the heading above it, or its page in a PDF.
	Section        string `json:"section,omitzero"`
	ConversationID string `json:"conversation_id,omitzero"`
	MessageID      string `json:"message_id,omitzero"`
	Role           string `json:"role,omitzero"`
	// Origins are the sources that its text and its path may come from.
	Origins memory.Origins `json:"origins"`
}

// Results is the hits, best first, and what they may lack.
type Results struct {
	Hits []Hit
	// Unread says why each source that the caller may read could not be searched.
	Unread []string
	// Unembedded is why the embedding model could not help.
	Unembedded error
}

// Search answers a query.
func (x *Index) Search(ctx context.Context, q Query) (results Results, err error) {
	if err := q.check(); err != nil {
		return results, err
	}
	if under, err := x.config.Memory.Find(q.Under); err == nil {
		q.Under = under.String()
	}
	if err := x.enter(ctx); err != nil {
		return results, err
	}
	defer x.leave()
	withheld, err := x.config.Withheld()
	if err != nil {
		return results, err
	}
	err = x.use(func() (err error) {
		if err = x.update(ctx, withheld); err == nil {
			results, err = x.answer(ctx, q, withheld)
		}
		return err
	})
	return results, err
}

func (q *Query) check() (err error) {
	switch {
	case strings.TrimSpace(q.Text) == "":
		return problem.New(problem.Invalid, "the query is empty; give some words to search for")
	case len(q.Text) > MaxQuery:
		return problem.New(problem.Invalid, "the query is over the limit of %d bytes; give the words that matter most", MaxQuery)
	case q.Limit < 1 || q.Limit > MaxLimit:
		return problem.New(problem.Invalid, "the limit must be from 1 to %d", MaxLimit)
	}
	if q.Under = clean(q.Under); !covered(q.Under) {
		return problem.New(problem.Invalid, "%q is not searched: paths start with files/, agents/NAME/work/ or conversations/", q.Under)
	}
	return nil
}

// Close releases the index, if a search opened it.
func (x *Index) Close() error {
	x.turn <- struct{}{}
	defer x.leave()
	return x.release()
}

func (x *Index) enter(ctx context.Context) error {
	select {
	case x.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (x *Index) leave() { <-x.turn }

func (x *Index) release() (err error) {
	if x.store != nil {
		err = x.store.db.Close()
	}
	x.known.close()
	x.store, x.known = nil, nil
	return err
}

// use runs work with the store open. If the store fails, it starts once more with an empty one.
func (x *Index) use(work func() error) (err error) {
	dir := storeDir(x.config.Memory)
	for range 2 {
		if x.store == nil || !sealed(dir) {
			_ = x.release() // it is no longer the index
			x.store, err = openStore(dir)
		}
		if x.store != nil {
			err = work()
		}
		if _, failed := errors.AsType[storeError](err); !failed {
			return err
		}
		x.config.Log.Warn("cache.failed", "error", err)
		_, _ = x.release(), discard(dir) // what follows reports it if this mattered
	}
	return problem.New(problem.Storage, "cannot keep the search index in cache/ (%w); check that the disk has room and that you can write there", err)
}

package conversation

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/problem"
)

// maxWaiting is how many messages may wait in one conversation.
const maxWaiting = 64

// thread is a conversation in memory.
type thread struct {
	id    string
	users int // guarded by the Service's lock

	mu     sync.Mutex
	log    *memory.Log
	size   int64    // of the file when the log was last closed
	places []*place // the running turn, and then those that wait
	header []any    // to be written with the first message
	// omitted is the oldest messages, if the last request left them out.
	omitted []*model.Message
	// uploads says that it holds files, which are large and may be purged. It is then read anew for each turn.
	uploads atomic.Bool

	// The rest belongs to the turn at the head of places.
	transcript
}

// place is a message's place in the queue.
type place struct {
	thread        *thread
	message       *model.Message
	correlationID string
	cancel        context.CancelCauseFunc
	// ready is closed when its turn has come. It is nil if the message went
	// straight into the conversation.
	ready chan struct{}
	// behind says that it came while another turn ran.
	behind bool
}

func (t *thread) open(m *memory.Memory, all *listing, fresh *Header) (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.log != nil {
		return nil
	}
	if fresh != nil {
		t.transcript, t.header = transcript{Header: *fresh}, []any{headerLine{fresh}}
		t.log, err = all.create(m, t.id)
		return err
	}
	if err := exists(m, t.id); err != nil {
		return err
	}
	log, err := m.OpenLog(fileOf(t.id))
	if err != nil {
		return err
	}
	// It is not in memory, or has changed since, or is a branch whose parent may now be purged or withheld.
	if log.Size() != t.size || t.size == 0 || t.Fork != (Fork{}) {
		if t.transcript, err = read(m, t.id); err != nil {
			return errors.Join(err, log.Close())
		}
		t.uploads.Store(loadAll(m, slices.Concat(t.messages, t.stranded)))
		t.mend()
	}
	t.log = log
	return nil
}

func (t *thread) detach() *memory.Log {
	t.mu.Lock()
	defer t.mu.Unlock()
	log := t.log
	if t.log = nil; log != nil {
		t.size = log.Size()
	}
	return log
}

// join saves a message, and gives it the last place in the queue. A message
// that must wait is saved as queued, and again when its turn comes, so that it
// is safe at once and the log still reads in the order that things were said.
func (t *thread) join(message *model.Message, correlationID string, cancel context.CancelCauseFunc) (*place, error) {
	p := &place{thread: t, message: message, correlationID: correlationID, cancel: cancel}
	t.mu.Lock()
	var err error
	switch {
	case len(t.places) > maxWaiting:
		err = problem.New(problem.Conflict, "%d messages already wait in this conversation; let it catch up", maxWaiting)
	case len(t.places) == 0 && len(t.hanging()) == 0 && len(t.stranded) == 0:
		if err = t.log.Write(append(t.header, message)...); err == nil {
			t.header = nil
			t.add(message)
		}
	default:
		p.ready, p.behind = make(chan struct{}), len(t.places) > 0
		if err = t.log.Write(queuedLine{message}); len(t.places) == 0 {
			close(p.ready)
		}
	}
	if err == nil {
		t.places = append(t.places, p)
	}
	t.mu.Unlock()
	if err != nil {
		return nil, err
	}
	if err := t.log.Sync(); err != nil {
		_ = p.wait(context.Background()) // it cannot be withdrawn
		p.leave()
		return nil, err
	}
	return p, nil
}

// wait returns when the message's turn has come. If ctx ends first, it leaves
// the queue: for good if it was withdrawn, and otherwise until the next process.
func (p *place) wait(ctx context.Context) error {
	if p.ready == nil {
		return nil
	}
	select {
	case <-p.ready:
		return nil
	case <-ctx.Done():
	}
	t, cause := p.thread, context.Cause(ctx)
	t.mu.Lock()
	defer t.mu.Unlock()
	at := slices.Index(t.places, p)
	if at == 0 { // its turn came in the same instant
		return nil
	}
	t.places = slices.Delete(t.places, at, at+1)
	if errors.Is(cause, action.ErrWithdrawn) || problem.Is(cause, problem.Auth) {
		return errors.Join(cause, t.log.Append(withdrawnLine{p.message.ID}))
	}
	return cause
}

// leave ends the running turn, and starts the next.
func (p *place) leave() {
	t := p.thread
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.places = slices.Delete(t.places, 0, 1); len(t.places) > 0 {
		close(t.places[0].ready)
	}
}

func (t *thread) cancel(correlationID string, cause error) (found bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range t.places {
		if correlationID == "" || p.correlationID == correlationID {
			p.cancel(cause)
			found = true
		}
	}
	return found
}

// save adds a message. It is on the disk after the log's next Sync.
func (t *thread) save(message *model.Message) error {
	err := t.log.Write(message)
	if err == nil {
		t.add(message)
	}
	return err
}

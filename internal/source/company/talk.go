package company

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
)

// A talk is a conversation with a company; the word keeps it apart from the
// owner's conversations with their own agents.
const (
	talkPrefix = "tlk"
	maxOpen    = 16
	maxEvents  = 2000
	maxTalk    = 16 << 20
)

// talkState is all that is kept of a talk besides its events.
type talkState struct {
	// ActorID started it, and alone may go on with it, besides the owner.
	ActorID string `json:"actor_id"`
	// Callers handed on the work that started it.
	Callers []string `json:"callers,omitempty"`
	// ConversationID is the owner's conversation that it was last used in.
	ConversationID string `json:"conversation_id,omitzero"`
	// Account is the label that it belongs to; "" until it has used one.
	Account string `json:"account,omitzero"`
	// Parent is set for a Direct Conversation.
	Parent  string       `json:"parent,omitzero"`
	Place   client.Place `json:"place"`
	Working bool         `json:"working,omitzero"`
	// Ended says why satchel gave it up, if the company did not close it.
	Ended string `json:"ended,omitzero"`
	// Invitation is the company's request for the owner, until they answer it.
	Invitation string `json:"invitation,omitzero"`
	// InvitedAt is when that came. It is cleared once the company has been told that they are away.
	InvitedAt time.Time `json:"invited_at,omitzero"`
	// Spoken holds a digest of each message of the owner's that the company has yet to record.
	Spoken []string `json:"spoken,omitempty"`
	// Heard, Told and Passed count the events given to the agent, to the owner or a waiting call, and to OnEvent.
	Heard  int `json:"heard"`
	Told   int `json:"told"`
	Passed int `json:"passed"`
	// Notices counts those left since the owner or the agent last attended to it.
	Notices   int       `json:"notices,omitzero"`
	UpdatedAt time.Time `json:"updated_at"`
}

func (s talkState) over() bool { return s.Place.Closed || s.Ended != "" }

// talkLine is a line of a talk's log: new events, and the whole state after them.
type talkLine struct {
	Events []pap.Event `json:"events,omitempty"`
	State  *talkState  `json:"state"`
}

// talk is one, in memory. A process has one value for each that is open.
type talk struct {
	*company
	id string
	// turn is held by whoever reads it or writes to it.
	turn chan struct{}

	lock   sync.Mutex
	file   string // "" once it has been forgotten
	state  talkState
	events []pap.Event
	// waiting counts the calls that want the turn, and interrupt takes it from the follower.
	waiting   int
	interrupt context.CancelFunc
	followed  bool
}

// talks holds a company's open ones.
type talks struct {
	mu   sync.Mutex
	open map[string]*talk
}

func (c *company) openDir() string   { return c.dir() + "/open" }
func (c *company) closedDir() string { return c.dir() + "/closed" }

func (c *company) talkIDs(dir string) (ids []string, err error) {
	names, err := c.Memory.Names(dir)
	for _, name := range names {
		if talkID, ok := strings.CutSuffix(name, ".jsonl"); ok && id.Valid(talkPrefix, talkID) {
			ids = append(ids, talkID)
		}
	}
	return ids, err
}

// talksIn returns those that can be read, oldest first, and an error for the others.
func (c *company) talksIn(dir string) (all []*talk, err error) {
	ids, err := c.talkIDs(dir)
	for _, talkID := range ids {
		if t, unread := c.talk(talkID); unread == nil {
			all = append(all, t)
		} else {
			err = errors.Join(err, unread)
		}
	}
	return all, err
}

func (c *company) newTalk(talkID, dir string) *talk {
	return &talk{company: c, id: talkID, file: dir + "/" + talkID + ".jsonl", turn: make(chan struct{}, 1)}
}

func (ts *talks) keep(t *talk) {
	if ts.open == nil {
		ts.open = map[string]*talk{}
	}
	ts.open[t.id] = t
}

// talk returns one by its ID. A damaged line costs its events, and the last whole state counts.
func (c *company) talk(talkID string) (*talk, error) {
	c.talks.mu.Lock()
	defer c.talks.mu.Unlock()
	if t := c.talks.open[talkID]; t != nil {
		return t, nil
	}
	for _, dir := range []string{c.openDir(), c.closedDir()} {
		if !id.Valid(talkPrefix, talkID) {
			break
		}
		t := c.newTalk(talkID, dir)
		lines, damage, err := memory.ReadLog[talkLine](c.Memory, t.file)
		if problem.Is(err, problem.NotFound) {
			continue
		}
		for _, line := range lines {
			t.events = append(t.events, line.Events...)
			t.state = *cmp.Or(line.State, &t.state)
		}
		if err == nil && t.state.Place.ID == "" {
			err = problem.New(problem.Damaged, "%s is damaged; restore it from a backup, or delete it", t.file)
		}
		if err != nil {
			return nil, err
		}
		if n := len(t.events); len(damage) > 0 || max(t.state.Heard, t.state.Told, t.state.Passed) > n {
			t.state.Heard, t.state.Told, t.state.Passed = min(t.state.Heard, n), min(t.state.Told, n), min(t.state.Passed, n)
			c.notifyOnce("Part of conversation "+talkID+" is lost", ": "+t.file+" has a damaged line.")
		}
		if dir == c.openDir() {
			c.talks.keep(t)
		}
		return t, nil
	}
	return nil, problem.New(problem.NotFound, "there is no conversation %q with %s; %s, or `satchel company conversation list`, shows those that there are", plain.Brief(talkID, 60), c.domain, c.toolName(repliesTool))
}

// checkRoom refuses a new talk past the limit.
func (c *company) checkRoom() error {
	open, err := c.talkIDs(c.openDir())
	if len(open) >= maxOpen {
		return problem.New(problem.TooLarge, "%d conversations with %s are open, which is the limit, so nothing was sent; go on with one or close one, with %s or `satchel company conversation close %s`",
			len(open), c.domain, c.toolName(steerTool), open[0])
	}
	return err
}

// begin saves a talk that the company has just accepted, and gives its turn to the caller, who must leave.
func (c *company) begin(talkID string, state talkState) (*talk, error) {
	t := c.newTalk(talkID, c.openDir())
	t.turn <- struct{}{}
	c.talks.mu.Lock()
	defer c.talks.mu.Unlock()
	if err := t.change(nil, func(s *talkState) { *s = state }); err != nil {
		return nil, err
	}
	c.talks.keep(t)
	return t, nil
}

// forget stops all writing to the open talks, whose files are about to go.
func (ts *talks) forget() {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for _, t := range ts.open {
		t.lock.Lock()
		if t.file, t.state.Ended = "", "it was forgotten"; t.interrupt != nil {
			t.interrupt()
		}
		t.lock.Unlock()
	}
	ts.open = nil
}

func (t *talk) snapshot() (talkState, []pap.Event) {
	t.lock.Lock()
	defer t.lock.Unlock()
	return t.state, slices.Clip(t.events)
}

// change saves events and a new state, and only then takes them.
func (t *talk) change(events []pap.Event, edit func(*talkState)) error {
	t.lock.Lock()
	defer t.lock.Unlock()
	if t.file == "" {
		return fmt.Errorf("conversation %s has been forgotten", t.id)
	}
	next := t.state
	edit(&next)
	if next.Place.Seen = nil; len(events) > 0 || next.UpdatedAt.IsZero() { // the events themselves say what was seen
		next.UpdatedAt = time.Now().UTC()
	}
	before, _ := json.Marshal(t.state) // both are plain data
	if after, _ := json.Marshal(next); len(events) == 0 && string(before) == string(after) {
		return nil
	}
	if err := t.Memory.Append(t.file, talkLine{Events: events, State: &next}); err != nil {
		return err
	}
	t.state, t.events = next, append(t.events, events...)
	return nil
}

var errTooLong = fmt.Errorf("it is over the limit of %d events or %d MiB", maxEvents, maxTalk>>20)

// store is the Handler of every read. The cursor is saved with the events, so a restart loses and repeats none.
func (t *talk) store(u client.Update) error {
	if u.Delta != nil { // the whole message follows
		return nil
	}
	text, err := json.Marshal(u.Events)
	var events []pap.Event
	if err == nil { // a company may repeat a token, and this goes to the disk
		err = json.Unmarshal([]byte(t.Broker.Redact(string(text))), &events)
	}
	if err != nil {
		return err
	}
	t.lock.Lock()
	count, file, spoken := len(t.events), t.file, slices.Clone(t.state.Spoken)
	t.lock.Unlock()
	for i, e := range u.Events { // the company keeps the record, and must not put words in the owner's mouth (10.1)
		if !ours(e) || !e.Message.Author.Human() {
			continue
		}
		if at := slices.Index(spoken, digest(e.Message.Text)); at >= 0 {
			spoken = slices.Delete(spoken, at, at+1)
			events[i].Message = &pap.Message{ID: e.Message.ID, Role: pap.RoleUser, Author: pap.Author{Type: pap.AuthorHuman}, Text: events[i].Message.Text}
		} else {
			events[i].Message.Role, events[i].Message.Author = pap.RoleCompany, pap.Author{Type: pap.AuthorAgent}
		}
	}
	if info, err := t.Memory.Stat(file); count+len(events) > maxEvents || err == nil && info.Size()+int64(len(text)) > maxTalk {
		t.notifyOnce("Conversation "+t.id+" is no longer read", ": "+errTooLong.Error()+". Start another with "+t.domain+" to go on.")
		return errors.Join(errTooLong, t.end(errTooLong.Error()))
	}
	return t.change(events, func(s *talkState) {
		s.Place, s.Working, s.Spoken = u.Place, u.Working, spoken
		for _, e := range events {
			if e.Type == pap.EventUserRequested && s.Parent == "" {
				s.Invitation, s.InvitedAt = e.ID, time.Now().UTC()
			}
		}
	})
}

// end gives the talk up, on this side alone.
func (t *talk) end(why string) error { return t.change(nil, func(s *talkState) { s.Ended = why }) }

// resume returns the talk as the library holds it, in a Session.
func (t *talk) resume(s *session) (*client.Conversation, error) {
	state, events := t.snapshot()
	if state.Ended != "" {
		return nil, problem.New(problem.Conflict, "conversation %s has ended, since %s; start another", t.id, state.Ended)
	}
	for _, e := range events {
		state.Place.Seen = append(state.Place.Seen, e.ID)
	}
	return s.client.Resume(state.Place)
}

// attend takes the turn, from the follower if need be. The caller must leave.
func (t *talk) attend(ctx context.Context) (err error) {
	t.lock.Lock()
	if t.waiting++; t.interrupt != nil {
		t.interrupt()
	}
	t.lock.Unlock()
	select {
	case t.turn <- struct{}{}:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	t.lock.Lock()
	defer t.lock.Unlock()
	t.waiting--
	return err
}

// leave tells of what nobody has taken, files the talk away if it is over, and gives the turn back.
func (t *talk) leave() {
	err := t.announce()
	if err == nil { // or else it stays among the open ones, and the next server tries again
		err = t.fileAway()
	}
	if err != nil {
		t.Log.Warn("company.conversation_failed", "company", t.name, "conversation", t.id, "error", err)
	}
	<-t.turn
	t.watch()
}

func (t *talk) fileAway() error {
	t.talks.mu.Lock()
	defer t.talks.mu.Unlock()
	t.lock.Lock()
	defer t.lock.Unlock()
	closed := t.closedDir() + "/" + t.id + ".jsonl"
	if !t.state.over() || t.file == "" || t.file == closed {
		return nil
	}
	if err := t.Memory.Rename(t.file, closed); err != nil {
		return err
	}
	t.file = closed
	delete(t.talks.open, t.id)
	return nil
}

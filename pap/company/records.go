package company

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/pap"
)

// The kinds of record. A secret is stored only as its digest.
const (
	kindKey           = "key"
	kindGrant         = "grant"
	kindDevice        = "device"
	kindUserCode      = "user-code"
	kindGuesses       = "guesses"
	kindAuthorization = "authorization"
	kindCode          = "code"
	kindOperation     = "operation"
	kindApproval      = "approval"
	kindConversation  = "conversation"
	kindEvent         = "event"
	kindRequest       = "request"
	kindInvitation    = "invitation"
	kindFeedback      = "feedback"
	kindJoin          = "join"
	kindVisit         = "visit"
)

func framed(parts []string) []byte {
	var all []byte
	for _, part := range parts {
		all = append(binary.AppendUvarint(all, uint64(len(part))), part...)
	}
	return all
}

// digest makes a key of any text.
func digest(parts ...string) string {
	sum := sha256.Sum256(framed(parts))
	return base32.StdEncoding.EncodeToString(sum[:20])
}

// meaning is the same for JSON texts that differ only in spacing, escapes and the order of members.
func meaning(text jsontext.Value) string {
	text = text.Clone()
	_ = text.Format(jsontext.ReorderRawObjects(true), jsontext.PreserveRawStrings(false)) // what is not JSON means only itself
	return digest(string(text))
}

func encode(v any) (jsontext.Value, error) {
	return json.Marshal(v, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}

// transaction gathers changes that are made together, and only if the records
// that they replace are still as it read them. Its first error makes the rest
// of it do nothing.
type transaction struct {
	s      *Server
	ctx    context.Context
	now    time.Time
	read   map[name]int64
	writes map[name]Write
	err    error
	// payer, unless nil, is the caller whose room the new records take.
	payer *Caller
}

// transact calls f, which must change nothing outside, until its changes are made or it fails.
func (s *Server) transact(ctx context.Context, f func(t *transaction) error) error {
	s.sweepIfDue()
	for attempt := range 64 {
		t := &transaction{s: s, ctx: ctx, now: s.config.Now(), read: map[name]int64{}, writes: map[name]Write{}}
		err := f(t)
		if err = cmp.Or(t.err, err); err != nil || len(t.writes) == 0 {
			return err
		}
		if err = t.commit(); !errors.Is(err, ErrConflict) {
			return err
		}
		time.Sleep(rand.N(time.Duration(attempt+1) * time.Millisecond)) // so that rivals fall out of step
	}
	return unavailable("too many requests are changing the same thing")
}

func (t *transaction) commit() error {
	if err := t.takeRoom(); err != nil {
		return err
	}
	var writes []Write
	for _, w := range t.writes {
		writes = append(writes, w)
	}
	slices.SortFunc(writes, func(a, b Write) int { return cmp.Or(strings.Compare(a.Kind, b.Kind), strings.Compare(a.Key, b.Key)) })
	// A client that leaves must not leave us unsure of what was stored.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.ctx), 30*time.Second)
	defer cancel()
	switch err := t.s.store.Commit(ctx, writes...); {
	case errors.Is(err, ErrConflict):
		return ErrConflict
	case err != nil:
		return t.s.outage("the store", err)
	}
	for _, w := range writes {
		if w.Kind == kindConversation {
			t.s.notify(ctx, notice{Conversation: w.Key})
		}
	}
	return nil
}

// get reads a record into v, as this transaction has left it, and reports whether there is one.
func (t *transaction) get(kind, key string, v any) (found bool) {
	if w, written := t.writes[name{kind, key}]; written {
		return w.Version != 0 && json.Unmarshal(w.Value, v) == nil
	}
	if t.err == nil {
		found, t.read[name{kind, key}], t.err = t.s.fetch(t.ctx, kind, key, v)
	}
	return found
}

// put stores v as r's value. Unless get was called for it, the record must be new.
func (t *transaction) put(r Record, v any) {
	if !r.Expires.IsZero() {
		r.Expires = r.Expires.Add(time.Second - 1).Truncate(time.Second)
	}
	// A random version cannot be mistaken for that of an earlier record with the same key.
	r.Version = rand.Int64() | 1
	var err error
	r.Value, err = encode(v)
	t.err = cmp.Or(t.err, err)
	t.writes[name{r.Kind, r.Key}] = Write{Record: r, Previous: t.read[name{r.Kind, r.Key}]}
}

// remove removes a record that get has found.
func (t *transaction) remove(kind, key string) {
	t.writes[name{kind, key}] = Write{Record: Record{Kind: kind, Key: key}, Previous: t.read[name{kind, key}]}
}

func (s *Server) live(r Record) bool {
	return r.Version != 0 && (r.Expires.IsZero() || s.config.Now().Before(r.Expires))
}

func (s *Server) fetch(ctx context.Context, kind, key string, v any) (found bool, version int64, err error) {
	if !pap.ValidID(key) { // it came from outside, and a Store need not take it
		return false, 0, nil
	}
	r, err := s.store.Get(ctx, kind, key)
	if found = err == nil && s.live(r); found {
		err = json.Unmarshal(r.Value, v)
	}
	if err != nil {
		return false, 0, s.outage("the store", err)
	}
	return found, r.Version, nil
}

// load reads a record that is not going to be changed.
func (s *Server) load(ctx context.Context, kind, key string, v any) (bool, error) {
	found, _, err := s.fetch(ctx, kind, key, v)
	return found, err
}

// list returns one page of values, and where the next begins if there may be one.
func list[V any](ctx context.Context, s *Server, q Query) (values []V, next *Position, err error) {
	records, err := s.store.List(ctx, q)
	for _, r := range records {
		if err == nil && s.live(r) {
			values = append(values, *new(V))
			err = json.Unmarshal(r.Value, &values[len(values)-1])
		}
	}
	if err != nil {
		return nil, nil, s.outage("the store", err)
	}
	if len(records) == q.Limit {
		next = &Position{Order: records[q.Limit-1].Order, Key: records[q.Limit-1].Key}
	}
	return values, next, nil
}

// listAll returns every value of one index.
func listAll[V any](ctx context.Context, s *Server, kind, index string) (all []V, err error) {
	for q := (Query{Kind: kind, Index: index, Limit: 200}); ; {
		var page []V
		page, q.After, err = list[V](ctx, s, q)
		if all = append(all, page...); q.After == nil {
			return all, err
		}
	}
}

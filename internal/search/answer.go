package search

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/memory"
)

// view is the part of the index that one query may see.
type view struct {
	visible func(*source) bool
	// asking is the path of the conversation that asks.
	asking string
}

// shown returns the number of a source's last passage that may be a hit.
func (v view) shown(src *source) int {
	if src.turn > 0 && src.path == v.asking {
		return src.turn - 1
	}
	return src.passages
}

func (x *Index) answer(ctx context.Context, q Query, withheld func(string) bool) (results Results, err error) {
	decided := map[*source]bool{}
	v := view{asking: conversations + "/" + q.Asking + ".jsonl", visible: func(src *source) bool {
		if !within(src.path, q.Under) {
			return false
		}
		if _, ok := decided[src]; !ok {
			decided[src] = !withheld(src.path) && q.MayRead(src.path, src.agent)
		}
		return decided[src]
	}}
	var matches []match
	if q.Names {
		matches = x.store.byName(q.Text, q.Limit, v)
	} else if matches, results.Unembedded, err = x.rank(ctx, q, v, withheld); err != nil {
		return results, err
	}
	for _, m := range matches {
		hit, err := x.hit(m)
		if err != nil {
			return results, err
		}
		results.Hits = append(results.Hits, hit)
	}
	for src := range x.store.unread {
		if !q.Names && v.visible(src) {
			results.Unread = append(results.Unread, src.unread)
		}
	}
	for dir, err := range x.known.unlisted {
		if (within(dir, q.Under) || within(q.Under, dir)) && !withheld(dir) && q.MayRead(dir, "") {
			results.Unread = append(results.Unread, err.Error())
		}
	}
	slices.Sort(results.Unread)
	return results, nil
}

// rank goes by words, and by meaning too if there is an embedding model that answers.
func (x *Index) rank(ctx context.Context, q Query, v view, withheld func(string) bool) (matches []match, unembedded, err error) {
	embedder, unembedded := x.config.Embedder()
	if embedder == nil {
		matches, err = x.store.byWords(q.Text, q.Limit, v)
		return matches, unembedded, err
	}
	if matches, err = x.store.byWords(q.Text, MaxLimit, v); err != nil {
		return nil, nil, err
	}
	similar, unembedded := x.store.byMeaning(ctx, embedder, q.Text, v, withheld)
	if _, failed := errors.AsType[storeError](unembedded); failed || ctx.Err() != nil {
		return nil, nil, cmp.Or(context.Cause(ctx), unembedded)
	}
	matches = fuse(matches, similar)
	return matches[:min(len(matches), q.Limit)], unembedded, nil
}

func (x *Index) hit(m match) (Hit, error) {
	passages, err := x.store.read(m.passageID(m.number), m.passageID(m.number))
	if err != nil || len(passages) != 1 {
		return Hit{}, cmp.Or(err, failed(errors.New("it lacks a passage")))
	}
	p := passages[0]
	hit := Hit{
		Path: m.path, Date: time.Unix(cmp.Or(p.at, m.changed), 0).UTC(), Section: strings.TrimPrefix(p.section, "# "),
		ConversationID: conversationID(m.path), MessageID: p.message, Role: p.role,
	}
	if m.number > 0 {
		hit.Snippet = p.text
	}
	if hit.ConversationID != "" { // outside its own conversation, what was said is as private as a file
		hit.Origins = memory.Origins{memory.OwnerOrigin}.With(strings.FieldsFunc(m.origins, func(r rune) bool { return r == '\n' })...)
		return hit, nil
	}
	// They are not in the index, since adopting a file changes them and not the file.
	at, err := memory.ParsePath(m.path)
	if err != nil {
		return hit, failed(err)
	}
	hit.Origins, err = x.config.Memory.OriginsOf(at, m.version)
	// The caller did not know the path, and a directory's name can be outside text too.
	for dir := path.Dir(m.path); ; dir = path.Dir(dir) {
		at, top := memory.ParsePath(dir)
		if top != nil {
			return hit, err
		}
		hit.Origins = hit.Origins.With(x.config.Memory.NameOrigins(at)...)
	}
}

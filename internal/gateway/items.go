package gateway

import (
	"cmp"
	"time"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

// Version is a record of a document's history, with its author's name.
type Version struct {
	Version string        `json:"version,omitzero"`
	Change  memory.Change `json:"change"`
	At      time.Time     `json:"at"`
	// Author is "" for text that was written outside satchel.
	Author  string         `json:"author,omitzero"`
	ActorID string         `json:"actor_id,omitzero"`
	Origins memory.Origins `json:"origins"`
}

func (g *Gateway) documentHistory(r *request) (any, error) {
	at, err := g.Memory.Find(r.URL.Query().Get("path"))
	if err != nil {
		return nil, err
	}
	versions, damage, err := g.Memory.History(at.ForOwner())
	if _, absent := g.Memory.Stat(at.String()); err == nil && absent != nil && len(versions)+len(damage) == 0 {
		err = problem.New(problem.NotFound, "%s is neither in the Memory nor in its history", at)
	}
	var list List[Version]
	authors := map[string]string{}
	for _, v := range versions {
		if _, known := authors[v.Actor]; !known {
			authors[v.Actor] = cmp.Or(g.Auth.View(v.Actor).Actor().Name, v.Actor)
		}
		list.Items = append(list.Items, Version{Version: v.Version, Change: v.Change, At: v.At, Author: authors[v.Actor], ActorID: v.Actor, Origins: v.Origins})
	}
	for _, d := range damage {
		list.Warnings = append(list.Warnings, d.String())
	}
	return list, err
}

// Restoration names a version to bring back. With none, it is the newest that the document does not have now.
type Restoration struct {
	Path    string `json:"path"`
	Version string `json:"version,omitzero"`
}

func (g *Gateway) restoreDocument(r *request) (any, error) {
	var body Restoration
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	at, err := g.Memory.Find(body.Path)
	if at = at.ForOwner(); err == nil && body.Version == "" {
		body.Version, err = g.Memory.Previous(at)
	}
	if err != nil {
		return nil, err
	}
	version, err := g.Memory.Restore(at, body.Version, memory.Author{Actor: r.actor.ID})
	return Restoration{Path: at.String(), Version: version}, err
}

// Item names a document, a folder or a conversation.
type Item struct {
	Path string `json:"path"`
}

func (g *Gateway) purge(r *request) (any, error) {
	var body Item
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	item, err := g.idleItem(body.Path)
	if err != nil {
		return nil, err
	}
	purged, err := g.Memory.Purge(item)
	if conversationID := memory.ConversationOf(item); err == nil && conversationID != "" {
		err = g.Memory.BarConversation(conversationID)
	} else if err == nil {
		err = g.Packages.Forget(item)
	}
	if err != nil {
		return nil, err
	}
	return purged, g.recordItem(r, "memory.purged")
}

// idleItem refuses a conversation whose turn would go on with what it has read.
func (g *Gateway) idleItem(name string) (string, error) {
	item, err := memory.ParseItem(name)
	if err == nil && g.Conversations.Busy(memory.ConversationOf(item)) {
		err = problem.New(problem.Conflict, "that conversation has a turn under way; let it finish or stop it, and try again")
	}
	return item, err
}

// recordItem leaves the path out, since the audit log cannot be purged.
func (g *Gateway) recordItem(r *request, event string) error {
	return g.Auth.Audit.Write(auth.Record{Event: event, ActorID: r.actor.ID, Action: configure, Resource: "system:documents", Result: auth.Completed, CorrelationID: r.correlationID})
}

// NewLevel is the body that sets an item's level.
type NewLevel struct {
	Path  string       `json:"path"`
	Level memory.Level `json:"level"`
}

// Level is an item's level.
type Level struct {
	memory.ItemLevel
	// QuotedIn lists, when an item becomes never disclosed, the conversations that already quote it.
	QuotedIn []string `json:"quoted_in,omitempty"`
	// Absent says that a level was set where nothing is, as on a misspelt name.
	Absent bool `json:"absent,omitzero"`
}

func (g *Gateway) getLevel(r *request) (any, error) {
	item, err := memory.ParseItem(r.URL.Query().Get("path"))
	if err != nil {
		return nil, err
	}
	level, err := g.Memory.LevelOf(item)
	return Level{ItemLevel: level}, err
}

func (g *Gateway) setLevel(r *request) (any, error) {
	var body NewLevel
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	item, err := g.idleItem(body.Path)
	if err == nil {
		err = g.Memory.SetLevel(item, body.Level)
	}
	if err == nil {
		// A running program keeps the view of the folder that it started with.
		g.Connections.Reconfine()
		g.Programs.Reconfine()
		err = g.recordItem(r, "level.changed")
	}
	if err == nil && body.Level == memory.Never { // for any other, the next search indexes it if it was withheld
		err = g.Search.Forget([]string{item}, nil)
	}
	var quotes memory.Quotes
	if err == nil && body.Level == memory.Never {
		quotes, err = g.Memory.QuotesOf(item)
	}
	if err != nil {
		return nil, err
	}
	level, err := g.Memory.LevelOf(item)
	absent := g.Memory.Absent(item)
	if document, notOne := g.Memory.Find(item); notOne == nil { // it may be in a linked folder
		absent = !g.Memory.Has(document)
	}
	return Level{ItemLevel: level, QuotedIn: quotes.Conversations, Absent: absent}, err
}

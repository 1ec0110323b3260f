package company

import (
	"net/url"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
)

// Conversation is one with a company, as the owner or an agent is shown it.
type Conversation struct {
	ID      string `json:"id"`
	Company string `json:"company"`
	Domain  string `json:"domain"`
	Account string `json:"account,omitzero"`
	// Direct says that the owner alone reads and writes it. Parent is then the one that it came from.
	Direct bool   `json:"direct,omitzero"`
	Parent string `json:"parent,omitzero"`
	Closed bool   `json:"closed"`
	// Ended says why satchel gave it up, if it did.
	Ended string `json:"ended,omitzero"`
	// Responder is who answers there now: ByAgent or ByPerson.
	Responder        string    `json:"responder"`
	WaitingForPerson bool      `json:"waiting_for_person,omitzero"`
	Working          bool      `json:"working,omitzero"`
	AsksForOwner     bool      `json:"asks_for_owner,omitzero"`
	StartedAt        time.Time `json:"started_at"`
	Entries          []Entry   `json:"entries,omitempty"`
	// Problem says why there may be news that is not here.
	Problem string `json:"problem,omitzero"`
}

// Who wrote a message, and the side that it came from.
const (
	ByAgent  = "agent"
	ByPerson = "person"

	FromCompany = "company"
	FromAgent   = "agent"
	FromOwner   = "owner"
)

// Entry is a message, or a Note of something else that happened. All that is FromCompany is outside content.
type Entry struct {
	At     time.Time      `json:"at,omitzero"`
	From   string         `json:"from"`
	Author string         `json:"author,omitzero"`
	Name   string         `json:"name,omitzero"`
	Text   string         `json:"text,omitzero"`
	Data   jsontext.Value `json:"data,omitzero"`
	Links  []Link         `json:"links,omitempty"`
	// Operation waits for an approval, and Declined refuses one.
	Operation *pap.Operation `json:"operation,omitzero"`
	Declined  *pap.Declined  `json:"declined,omitzero"`
	// Scopes are those that the company needs the owner to sign in with.
	Scopes string `json:"scopes,omitzero"`
	// Note is satchel's own words.
	Note string `json:"note,omitzero"`
}

// Link is a page that a message refers to. Its title may claim anything, so Domain is shown with it.
type Link struct {
	URL    string `json:"url"`
	Title  string `json:"title,omitzero"`
	Domain string `json:"domain"`
}

// view returns the talk with some of its events.
func (t *talk) view(state talkState, events []pap.Event) Conversation {
	view := Conversation{
		ID: t.id, Company: t.name, Domain: t.domain, Account: state.Account, Direct: state.Parent != "", Parent: state.Parent,
		Closed: state.over(), Ended: state.Ended, Responder: author(state.Place.Responder), StartedAt: id.Time(t.id),
	}
	if !view.Closed {
		view.WaitingForPerson, view.Working, view.AsksForOwner = state.Place.Handoff == pap.HandoffPending, state.Working, state.Invitation != ""
	}
	for _, e := range events {
		if entry, shown := entryOf(e); shown {
			view.Entries = append(view.Entries, entry)
		}
	}
	return view
}

func author(kind string) string {
	if kind == pap.AuthorHuman {
		return ByPerson
	}
	return ByAgent
}

// The notes that are acted on.
const (
	asksForOwner = "It asks to talk with the owner directly."
	needsSignIn  = "It needs the owner to be signed in."
	unreadable   = "It sent something that could not be read."
)

// ours reports whether an event is the company's record of what we sent.
func ours(e pap.Event) bool { return e.Message != nil && e.Message.Role == pap.RoleUser }

func entryOf(e pap.Event) (entry Entry, shown bool) {
	entry = Entry{At: e.CreatedAt, From: FromCompany}
	switch e.Type {
	case pap.EventMessage:
		return messageEntry(entry, e.Message)
	case pap.EventAuthorization:
		entry.Note, entry.Scopes = needsSignIn, plain.Brief(e.Scope, 300)
	case client.EventUnreadable:
		entry.Note = unreadable
	case pap.EventUserRequested:
		entry.Note, entry.Text = asksForOwner, e.Reason
	case pap.EventDirectOpened:
		entry.Note = "A Direct Conversation was opened."
	case pap.EventDirectClosed:
		entry.Note = "The Direct Conversation was closed."
	case pap.EventState:
		switch {
		case e.Closed:
			entry.Note = "The conversation was closed."
		case e.Handoff == pap.HandoffPending:
			entry.Note = "It is looking for a person to join."
		case e.Responder == pap.AuthorHuman:
			entry.Note = "A person has joined."
		default:
			entry.Note = "Its agent answers from now on."
		}
	}
	return entry, entry.Note != ""
}

func messageEntry(entry Entry, m *pap.Message) (_ Entry, shown bool) {
	entry.Author, entry.Text, entry.Data = author(m.Author.Type), m.Text, m.Data
	content, err := m.Operations()
	switch {
	case m.Role == pap.RoleUser:
		if entry.From = FromAgent; m.Author.Human() {
			entry.From = FromOwner
		}
		if content.Approval != nil {
			entry.Note = "The approval of its terms was sent."
		}
		return entry, entry.Text != "" || entry.Data != nil || entry.Note != ""
	case err != nil:
		entry.Note = "It proposed terms that are incomplete, and cannot be approved."
	}
	entry.Name, entry.Operation, entry.Declined = plain.Brief(m.Author.Name, 80), content.Operation, content.Declined
	for _, l := range m.Links() {
		if u, err := url.Parse(l.URL); err == nil {
			entry.Links = append(entry.Links, Link{URL: l.URL, Title: l.Title, Domain: u.Host})
		}
	}
	return entry, true
}

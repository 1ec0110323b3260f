package company

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/pap"
)

// maxNotices keeps a company from filling the inbox through one talk.
const maxNotices = 20

// Event is something that a company said or did in a conversation. Data is outside content, from Origin.
type Event struct {
	// ID is the same each time that it is offered.
	ID                                   string
	Company, Domain, Origin              string
	Conversation, Account, ActorID, Type string
	// Late says that no call was waiting for it.
	Late bool
	// Data is its Entry.
	Data jsontext.Value
}

// taken notes that whoever waited has been given all the events, so they are not
// late. A request for the owner is theirs in any case. The caller holds the turn.
func (t *talk) taken(more func(*talkState)) error {
	_ = t.pass(false) // announce offers them again, and reports a failure
	state, events := t.snapshot()
	for _, e := range events[state.Told:] {
		if e.Type == pap.EventUserRequested && e.ID == state.Invitation {
			t.notifyOnce(t.invitation(), " It says: "+plain.Quoted(plain.Brief(e.Reason, 300)))
		}
	}
	return t.change(nil, func(s *talkState) {
		s.Told, s.Notices = len(events), 0
		more(s)
	})
}

func (t *talk) invitation() string {
	return fmt.Sprintf("%s asks to talk with you directly. To accept, run `satchel company conversation direct %s`, or else `decline`.", t.domain, t.id)
}

// announce tells the owner of events that no call has taken. The caller holds the turn.
func (t *talk) announce() error {
	state, events := t.snapshot()
	var lines []string
	for _, entry := range t.view(state, events[state.Told:]).Entries {
		if line := t.noticeOf(entry); line != "" {
			lines = append(lines, line)
		}
	}
	if len(lines) > 0 && state.Notices < maxNotices {
		text := strings.Join(lines[:min(len(lines), 5)], " ")
		if len(lines) > 5 || state.Notices == maxNotices-1 {
			text += " There is more, or will be, than these notices tell."
		}
		text += " See `satchel company conversation show " + t.id + "`."
		if err := t.Inbox.Notify(text); err != nil {
			return err
		}
		t.Push(text)
		t.Log.Info("company.replied", "company", t.name, "conversation", t.id)
		if state.ConversationID != "" && state.Heard >= state.Told { // once until the agent has read it, and with nothing from outside
			t.Tell(state.ConversationID, fmt.Sprintf("There is news in conversation %s with %s; %s reads it.", t.id, t.name, t.toolName(repliesTool)))
		}
	}
	err := t.change(nil, func(s *talkState) { s.Told, s.Notices = len(events), s.Notices+min(len(lines), 1) })
	if state.Told == len(events) {
		err = nil // nothing was to be saved, even if it has been forgotten
	}
	return errors.Join(err, t.pass(true))
}

// noticeOf words an entry for the owner, or returns "" for one that is no news to them.
func (t *talk) noticeOf(entry Entry) string {
	said := plain.Quoted(plain.Brief(entry.Text, 600))
	switch {
	case entry.From != FromCompany:
		return ""
	case entry.Scopes != "":
		return t.domain + " needs you to sign in, with " + plain.Quoted(entry.Scopes) + "."
	case entry.Note == needsSignIn:
		return t.domain + " needs you to sign in."
	case entry.Note == unreadable:
		return t.domain + " sent something that could not be read."
	case entry.Note == asksForOwner:
		return t.invitation() + " It says: " + said
	case entry.Author == "":
		return ""
	}
	who := "The agent of " + t.domain
	if entry.Author == ByPerson {
		who = "A person at " + t.domain
	}
	if entry.Name != "" {
		who += ", " + plain.Quoted(entry.Name) + ","
	}
	if entry.Operation != nil {
		said += ". It proposes terms, which `satchel company conversation confirm " + t.id + "` shows you"
	}
	if entry.Declined != nil {
		said += ". It declines the approval of its terms, and has not acted on them"
	}
	return who + " wrote: " + said + "."
}

// pass gives OnEvent the events that it has not had. Those of a Direct Conversation are the owner's alone.
func (t *talk) pass(late bool) (err error) {
	state, events := t.snapshot()
	passed := state.Passed
	for ; passed < len(events) && err == nil; passed++ {
		e := events[passed]
		entry, shown := entryOf(e)
		if t.OnEvent == nil || state.Parent != "" || !shown || ours(e) || slices.Contains([]string{pap.EventDirectOpened, pap.EventDirectClosed}, e.Type) {
			continue
		}
		data, _ := json.Marshal(entry) // it was decoded from JSON
		if err = t.OnEvent(Event{
			ID: t.id + "." + digest(e.ID), Company: t.name, Domain: t.domain, Origin: t.origin(),
			Conversation: t.id, Account: state.Account, ActorID: state.ActorID, Type: e.Type, Late: late, Data: data,
		}); err != nil {
			break
		}
	}
	if passed == state.Passed {
		return err
	}
	return errors.Join(err, t.change(nil, func(s *talkState) { s.Passed = passed }))
}

package company

import (
	"fmt"
	"net/http"
	"time"

	"github.com/satchel/satchel/pap"
)

const (
	// maxQueue is how many requests of a conversation may wait to be acted on.
	maxQueue = 32
	// maxEvents is how many events a conversation may have, and still take messages.
	maxEvents  = 10_000
	maxContext = 8 << 10
)

func (s *Server) mountConversations(mux *http.ServeMux) {
	scopes := s.config.Agent.Scopes
	mux.Handle("POST "+conversationsPath, s.protect(s.post(""), scopes...))
	for _, asks := range []string{askMessage, askHandoff, askCancel, askClose} {
		mux.Handle("POST "+conversationsPath+"/{id}/"+asks, s.protect(s.post(asks), scopes...))
	}
	mux.Handle("GET "+conversationsPath+"/{id}/events", s.protect(s.read, scopes...))
}

// posted is a POST on a conversation.
type posted struct {
	pap.Post
	caller Caller
	// asks and conversation are "" in one that starts a conversation.
	asks, conversation string
	// meaning tells a retry from another request with the same ID.
	meaning string
}

// receipt is the record of a request ID (8.3).
type receipt struct {
	Meaning      string `json:"meaning"`
	Conversation string `json:"conversation"`
}

func (s *Server) post(asks string) func(http.ResponseWriter, *http.Request, Caller) error {
	return func(w http.ResponseWriter, r *http.Request, caller Caller) error {
		wait, err := readWait(r)
		if err != nil {
			return err
		}
		p := posted{caller: caller, asks: asks, conversation: r.PathValue("id")}
		body, err := readJSON(w, r, &p.Post)
		if err != nil {
			return err
		}
		if err := p.check(); err != nil {
			return err
		}
		p.meaning = digest(asks, p.conversation, meaning(body))
		var c *thread
		var position int64
		if err := s.transact(r.Context(), func(t *transaction) (err error) {
			if c, err = p.accept(t); err == nil && wait >= 0 {
				position, err = c.position(r.URL.Query().Get("cursor")) // here, so that a bad one changes nothing
			}
			return err
		}); err != nil {
			return err
		}
		s.attendIfIdle(c)
		status := http.StatusAccepted
		if asks == "" {
			status = http.StatusCreated
		}
		if wait < 0 {
			WriteJSON(w, status, pap.Accepted{ConversationID: c.ID})
			return nil
		}
		return s.poll(w, s.newReader(r, caller, c.ID, position), wait, status)
	}
}

func (p *posted) check() error {
	switch {
	case !pap.ValidID(p.ID):
		return badRequest(pap.InvalidRequest, "id must be 1 to 256 letters, digits, hyphens and underscores")
	case p.asks != "" && p.asks != askMessage:
		p.Message = nil
		return nil
	case p.asks == "" && (p.Parent != "" && !pap.ValidID(p.Parent) || p.Invitation != "" && (p.Parent == "" || !pap.ValidID(p.Invitation))):
		return badRequest(pap.InvalidRequest, "parent_conversation_id or user_requested_event_id is missing or malformed")
	case p.asks == "" && p.Invitation != "" && p.Message == nil:
		return nil
	}
	err := p.Message.Validate()
	if err == nil && p.caller.Uses(pap.Operations()) {
		_, err = p.Message.Operations()
	}
	if err != nil {
		return badRequest(pap.InvalidRequest, "%v", err)
	}
	m := p.Message
	m.ID, m.Role, m.AsOfRequest, m.Author = p.ID, pap.RoleUser, "", pap.Author{Type: m.Author.Type}
	if m.Author.Human() {
		m.AsOfCursor = ""
	}
	return nil
}

// accept takes a request once, and returns its conversation.
func (p *posted) accept(t *transaction) (c *thread, err error) {
	key := digest(p.caller.ClientID, p.caller.UserID, p.ID)
	var earlier receipt
	switch found := t.get(kindRequest, key, &earlier); {
	case found && earlier.Meaning != p.meaning:
		return nil, &pap.Error{Status: http.StatusConflict, Code: pap.RequestIDConflict, Description: "that id was accepted with another path or body"}
	case found:
		return ownThread(t, earlier.Conversation, p.caller)
	case p.asks != "":
		if c, err = ownThread(t, p.conversation, p.caller); err == nil {
			err = p.continues(t, c)
		}
	case p.Parent != "":
		c, err = p.opensDirect(t)
	default:
		c = p.newThread(t)
		err = p.enqueue(t, c, askMessage)
	}
	if err != nil {
		return nil, err
	}
	t.payer = &p.caller
	t.put(Record{Kind: kindRequest, Key: key, Expires: c.Expires}, receipt{Meaning: p.meaning, Conversation: c.ID})
	return c, nil
}

func (p *posted) newThread(t *transaction) *thread {
	return &thread{Scopes: p.caller.Scopes, Expires: t.now.Add(t.s.config.Retention).Truncate(time.Second), Conversation: Conversation{
		ID: "cnv_" + pap.NewID(), ClientID: p.caller.ClientID, UserID: p.caller.UserID, Account: p.caller.Account,
		State: pap.NewState(), Started: t.now.UTC(), Updated: t.now.UTC(),
	}}
}

func (p *posted) continues(t *transaction, c *thread) error {
	if p.asks == askClose {
		c.close(t)
		return nil
	}
	if err := c.takesRequests(); err != nil {
		return err
	}
	return p.enqueue(t, c, p.asks)
}

func (c *thread) takesRequests() error {
	switch {
	case c.Closed:
		return closed()
	case c.Direct != "":
		return &pap.Error{Status: http.StatusConflict, Code: pap.DirectConversationOpen, ConversationID: c.Direct, Description: "the conversation has an open Direct Conversation"}
	case c.Events >= maxEvents:
		return badRequest(pap.InvalidRequest, "the conversation is at its limit of %d events; start another", maxEvents)
	}
	return nil
}

func (p *posted) enqueue(t *transaction, c *thread, asks string) error {
	if len(c.Queue) >= maxQueue {
		t.s.attendIfIdle(c)
		return tooMany("%d requests of this conversation are waiting already", maxQueue)
	}
	queued := request{ID: p.ID, Asks: asks, Caller: p.caller}
	if m := p.Message; m != nil {
		c.Context = c.Context.With(m.Context)
		if raw, err := encode(c.Context); err != nil || len(raw) > maxContext {
			return badRequest(pap.InvalidRequest, "the conversation's context would be over the limit of %d KiB", maxContext>>10)
		}
		if c.Subject == "" {
			c.Subject = fmt.Sprintf("%.120s", m.Text)
		}
		c.add(t, pap.Event{Type: pap.EventMessage, Message: m})
		queued.Event = c.Events
	}
	c.Queue = append(c.Queue, queued)
	c.save(t)
	return nil
}

// opensDirect starts a Direct Conversation, or returns the one that the same invitation started (8.10).
func (p *posted) opensDirect(t *transaction) (*thread, error) {
	parent, err := ownThread(t, p.Parent, p.caller)
	if err != nil {
		return nil, err
	}
	if p.Invitation != "" {
		var invitation pap.Event
		var started string
		if _, err := parent.position(p.Invitation); err != nil || !t.get(kindEvent, p.Invitation, &invitation) || invitation.Type != pap.EventUserRequested {
			return nil, badRequest(pap.InvalidRequest, "user_requested_event_id is not a user_requested event of the parent")
		}
		if t.get(kindInvitation, p.Invitation, &started) {
			return ownThread(t, started, p.caller)
		}
	}
	if parent.Parent != "" {
		return nil, badRequest(pap.InvalidRequest, "the parent is itself a Direct Conversation")
	}
	if err := parent.takesRequests(); err != nil {
		return nil, err
	}
	c := p.newThread(t)
	c.Parent, c.Subject, c.Context, c.Expires = parent.ID, parent.Subject, parent.Context, parent.Expires
	parent.Direct = c.ID
	parent.add(t, pap.Event{Type: pap.EventDirectOpened, ConversationID: c.ID})
	if p.Invitation != "" {
		t.put(Record{Kind: kindInvitation, Key: p.Invitation, Expires: c.Expires}, c.ID)
	}
	if parent.State != pap.NewState() { // the user has come for the person who has the parent
		c.handOff(t)
	}
	if p.Message == nil {
		return c, p.enqueue(t, c, askGreet)
	}
	return c, p.enqueue(t, c, askMessage)
}

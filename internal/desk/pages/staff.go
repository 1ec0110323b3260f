package pages

import (
	"errors"
	"net/url"
	"strings"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/desk/store"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/company"
)

// listing is one page of things.
type listing[T any] struct {
	Items []T
	// Filter is the one chosen, and Older the query of the next page, or "".
	Filter, Older string
}

func newListing[T any](items []T, filter, next string) listing[T] {
	l := listing[T]{Items: items, Filter: filter}
	if next != "" {
		l.Older = "?" + url.Values{"show": {filter}, "page": {next}}.Encode()
	}
	return l
}

type inbox struct {
	Unknown         listing[operation]
	Waiting, Joined listing[company.Conversation]
	Requests        listing[store.Request]
	Count           int
}

func (p *Pages) inbox(v *visit) error {
	var in inbox
	var errs [4]error
	in.Unknown, errs[0] = p.listOperations(v, company.Unknown, "")
	in.Waiting, errs[1] = p.listConversations(v, company.Waiting, "")
	in.Joined, errs[2] = p.listConversations(v, company.WithPerson, "")
	in.Requests, errs[3] = p.listRequests(v, "", "")
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	in.Count = len(in.Unknown.Items) + len(in.Waiting.Items) + len(in.Joined.Items) + len(in.Requests.Items)
	return p.show(v, "inbox", "Inbox", in)
}

func (p *Pages) listConversations(v *visit, filter, page string) (listing[company.Conversation], error) {
	found, next, err := p.Company.Conversations(v.Context(), filter, page)
	return newListing(found, filter, next), err
}

func (p *Pages) conversations(v *visit) error {
	filter, err := v.filter(company.Waiting, company.WithPerson)
	if err != nil {
		return err
	}
	l, err := p.listConversations(v, filter, v.FormValue("page"))
	if err != nil {
		return err
	}
	return p.show(v, "conversations", "Conversations", l)
}

func (v *visit) filter(known ...string) (string, error) {
	for _, filter := range append(known, "") {
		if v.FormValue("show") == filter {
			return filter, nil
		}
	}
	return "", problem.New(problem.Invalid, "this page has no such filter")
}

// before returns the ID that a page of the store's starts below.
func (v *visit) before(prefix string) string {
	if page := v.FormValue("page"); id.Valid(prefix, page) {
		return page
	}
	return ""
}

type transcript struct {
	company.Conversation
	Events []pap.Event
}

func (p *Pages) conversation(v *visit) (err error) {
	var t transcript
	if t.Conversation, t.Events, err = p.Company.Conversation(v.Context(), v.PathValue("id")); err != nil {
		return err
	}
	return p.show(v, "conversation", "Conversation", t)
}

func (p *Pages) converse(v *visit) (err error) {
	ctx, conversationID, deed := v.Context(), v.PathValue("id"), v.PathValue("deed")
	text := strings.ToValidUTF8(strings.TrimSpace(strings.ReplaceAll(v.PostFormValue("text"), "\r\n", "\n")), "\ufffd")
	switch {
	case text == "" && (deed == "reply" || deed == "ask"):
		err = problem.New(problem.Invalid, "write something first")
	case deed == "reply":
		name, _, _ := strings.Cut(v.person, "@") // customers learn no address, which is half of a sign-in
		err = p.Company.Say(ctx, conversationID, pap.Message{Author: pap.Author{Type: pap.AuthorHuman, Name: name}, Text: text})
	case deed == "ask":
		err = p.Company.AskForUser(ctx, conversationID, text)
	case deed == "take":
		err = p.Company.Join(ctx, conversationID)
	case deed == "leave":
		err = p.Company.Leave(ctx, conversationID)
	case deed == "close":
		err = p.Company.CloseConversation(ctx, conversationID)
	default:
		err = problem.New(problem.NotFound, "there is no such page")
	}
	if err != nil {
		return err
	}
	p.did(v, "conversation."+deed, "conversation:"+conversationID)
	return v.goTo("/staff/conversations/" + url.PathEscape(conversationID) + "#text")
}

// operation is one with its receipt, which is the evidence when its outcome is unknown.
type operation struct {
	company.Operation
	Receipt store.Receipt
}

func (p *Pages) listOperations(v *visit, state, page string) (listing[operation], error) {
	found, next, err := p.Company.Operations(v.Context(), state, page)
	all := make([]operation, len(found))
	for i, o := range found {
		if all[i].Operation = o; err == nil && o.State != company.Offered {
			all[i].Receipt, err = p.Store.Receipt(v.Context(), o.ID)
		}
	}
	return newListing(all, state, next), err
}

func (p *Pages) operations(v *visit) error {
	state, err := v.filter(company.Unknown, company.Offered, company.Performing, company.Done, company.Refused)
	if err != nil {
		return err
	}
	l, err := p.listOperations(v, state, v.FormValue("page"))
	if err != nil {
		return err
	}
	return p.show(v, "operations", "Operations", l)
}

func (p *Pages) resolve(v *visit) error {
	operationID, outcome := v.PathValue("id"), v.PostFormValue("outcome")
	if outcome != action.Done && outcome != action.Failed {
		return problem.New(problem.Invalid, "say whether it was done")
	}
	if err := p.Company.Resolve(v.Context(), operationID, outcome == action.Done); err != nil {
		return err
	}
	p.did(v, "operation.resolved_"+outcome, "operation:"+operationID)
	if err := p.Store.Resolve(v.Context(), operationID, outcome, v.person); err != nil {
		return err
	}
	return v.goTo("/staff")
}

const closed = "closed"

func (p *Pages) listRequests(v *visit, filter, before string) (listing[store.Request], error) {
	found, err := p.Store.Requests(v.Context(), filter != closed, before)
	var next string
	if len(found) == store.PageSize {
		next = found[len(found)-1].ID
	}
	return newListing(found, filter, next), err
}

func (p *Pages) requests(v *visit) error {
	filter, err := v.filter(closed)
	if err != nil {
		return err
	}
	l, err := p.listRequests(v, filter, v.before("rcp"))
	if err != nil {
		return err
	}
	return p.show(v, "requests", "Requests", l)
}

func (p *Pages) closeRequest(v *visit) (err error) {
	requestID, wasOpen := v.PathValue("id"), false
	if id.Valid("rcp", requestID) {
		wasOpen, err = p.Store.CloseRequest(v.Context(), requestID, v.person)
	}
	if err != nil {
		return err
	}
	if !wasOpen {
		return problem.New(problem.Conflict, "that request is not open; a colleague may have finished it")
	}
	p.did(v, "request.closed", "request:"+requestID)
	return v.goTo("/staff")
}

func (p *Pages) feedback(v *visit) error {
	found, next, err := p.Company.Feedback(v.Context(), v.FormValue("page"))
	if err != nil {
		return err
	}
	return p.show(v, "feedback", "Feedback", newListing(found, "", next))
}

func (p *Pages) auditLog(v *visit) error {
	found, err := p.Store.AuditRecords(v.Context(), v.before("aud"))
	if err != nil {
		return err
	}
	var next string
	if len(found) == store.PageSize {
		next = found[len(found)-1].ID
	}
	return p.show(v, "audit", "Audit", newListing[auth.Record](found, "", next))
}

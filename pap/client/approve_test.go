package client_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
)

var (
	byUser  = pap.Approval{OperationID: "op", Revision: "r1", Approver: pap.ApproverUser, InputType: "tap"}
	byAgent = pap.Approval{OperationID: "op", Revision: "r1", Approver: pap.ApproverAgent, InputType: "tap"}
)

func operation(revision string) string {
	return `{"operation_id":"op","revision":"` + revision + `","terms":{"price":"70.00"},"expires_at":"2099-01-01T00:00:00Z"}`
}

func proposal(revision string) string {
	return `{"error":"approval_required","operation":` + operation(revision) + `}`
}

const decline = `{"error":"approval_declined","operation_id":"op","revision":"r1","reason":"No.",
	"alternative":{"references":[{"type":"mcp","url":"https://bank.example/mcp"},{"type":"web","url":"https://shop.example/close"}]}}`

func describe(v client.Verdict, err error) string {
	switch {
	case errors.Is(err, client.ErrOutcomeUnknown):
		return "unknown"
	case err != nil:
		return "error"
	case v.Operation != nil:
		return "proposes " + v.Operation.Revision
	case v.Declined != nil:
		return fmt.Sprint("declined ", v.Declined.Reason, len(v.Declined.Alternative.References))
	}
	return "ordinary"
}

func TestOperations4Proposals(t *testing.T) {
	s := newStage(t)
	company := s.config.Company
	for body, want := range map[string]string{
		proposal("r1"): "proposes r1", decline: "declined No.1", `{"error":"forbidden"}`: "ordinary", `{"operation":"delete"}`: "ordinary", "<html>": "ordinary",
		`{"error":"approval_required"}`:                        "error",
		strings.Replace(proposal("r1"), "terms", "other", 1):   "error",
		strings.Replace(proposal("r1"), "2099-01", "never", 1): "error",
		proposal("r 1"): "error",
	} {
		equal(t, "an API's "+body, describe(company.FromAPI(403, []byte(body), nil)), want)
		equal(t, "a tool's "+body, describe(company.FromTool(true, []byte(body), nil)), want)
		equal(t, "a success", describe(company.FromAPI(200, []byte(body), nil))+describe(company.FromTool(false, []byte(body), nil)), "ordinaryordinary")
	}
	bare := `{"operation":` + operation("r1") + `}`
	equal(t, "a tool's, with no code", describe(company.FromTool(true, []byte(bare), nil)), "proposes r1")
	for content, want := range map[string]string{bare: "proposes r1", `{"declined":` + decline + `}`: "declined No.1", `{"operation":{}}`: "error", "7": "error"} {
		var m pap.Message
		fails(t, json.Unmarshal([]byte(`{"role":"company","text":"The user approved.","extensions":{"operations":`+content+`}}`), &m), "")
		equal(t, "a message's "+content, describe(company.FromMessage(&m)), want)
	}
	s.document["extensions"] = object{"operations": []object{{"version": "2"}}}
	fails(t, errorOf(s.restart().config.Company.FromAPI(403, []byte(proposal("r1")), nil)), "does not list version 3")
	fails(t, errorOf(s.api().Approve(s.request(http.MethodPost, orderURL), byUser)), "does not list version 3")
}

func (s *stage) approve(a pap.Approval) (client.Verdict, error) {
	resp, err := s.api().Approve(s.request(http.MethodPost, orderURL+"?x=1", "Idempotency-Key", "first"), a)
	if err != nil {
		return client.Verdict{}, err
	}
	return s.config.Company.FromAPI(resp.StatusCode, must(pap.ReadBody(resp, 1000)), &a)
}

func TestOperations7Retries(t *testing.T) {
	done, performing := says(201, "{}"), says(503, "", "Retry-After", "3")
	for name, c := range map[string]struct {
		answers []http.HandlerFunc
		want    string
	}{
		"done":                    {[]http.HandlerFunc{done}, "ordinary"},
		"lost, then done":         {[]http.HandlerFunc{nil, performing, done}, "ordinary"},
		"never an answer":         {[]http.HandlerFunc{nil, nil, nil, nil}, "unknown"},
		"performing for long":     {[]http.HandlerFunc{says(503, "", "Retry-After", "600")}, "unknown"},
		"lost, then new terms":    {[]http.HandlerFunc{nil, says(403, proposal("r2"))}, "unknown"},
		"lost, then signed out":   {[]http.HandlerFunc{nil, says(401, "")}, "unknown"},
		"lost, then declined":     {[]http.HandlerFunc{nil, says(403, decline)}, "declined No.1"},
		"new terms":               {[]http.HandlerFunc{says(403, proposal("r2"))}, "proposes r2"},
		"the same revision again": {[]http.HandlerFunc{says(403, proposal("r1"))}, "error"},
	} {
		staged(t, func(s *stage) {
			s.next(orderURL, c.answers...)
			equal(s.t, name, describe(s.approve(byUser)), c.want)
			tries := s.seen(orderURL)
			equal(s.t, name+": tries", len(tries), len(c.answers))
			for _, r := range tries {
				equal(s.t, "the request", r.Method+" "+r.URL.RawQuery+" "+r.body, `POST x=1 {"item":1}`)
				equal(s.t, "the approval", r.Header.Get(pap.HeaderApproval), `operation_id="op", revision="r1", approver="user", input_type="tap"`)
				equal(s.t, "the key is one of its own", r.Header.Get("Idempotency-Key") == tries[0].Header.Get("Idempotency-Key") && r.Header.Get("Idempotency-Key") != "first", true)
			}
		})
	}
}

func TestOperations6WhatNeedsTheUserAgain(t *testing.T) {
	revised := func(a pap.Approval) pap.Approval {
		a.Revision = "r2"
		return a
	}
	for name, c := range map[string]struct {
		first  pap.Approval
		answer string
		next   pap.Approval
		sent   bool
	}{
		"a declined approval":            {byUser, decline, byUser, false},
		"an agent's after a decline":     {byUser, decline, revised(byAgent), false},
		"an agent's of new terms":        {byAgent, proposal("r2"), revised(byAgent), false},
		"the user's after an agent's":    {byAgent, decline, byUser, true},
		"the user's of new terms":        {byAgent, proposal("r2"), revised(byUser), true},
		"the same, after a plain answer": {byAgent, "", byAgent, true},
	} {
		staged(t, func(s *stage) {
			s.next(orderURL, says(403, c.answer), says(201, "{}"))
			must(s.approve(c.first))
			equal(s.t, name+" is refused", errors.Is(errorOf(s.approve(c.next)), client.ErrAskUser), !c.sent)
			equal(s.t, name+" is sent", len(s.seen(orderURL)) == 2, c.sent)
		})
	}
	staged(t, func(s *stage) {
		fails(s.t, errorOf(s.approve(pap.Approval{OperationID: "op", Revision: "r1"})), "an approver")
		fails(s.t, errorOf(s.approve(pap.Approval{OperationID: "op", Revision: "r1", Approver: "user", Reference: "me@mail.example"})), "opaque")
	})
}

func TestOperations6OnMCP(t *testing.T) {
	staged(t, func(s *stage) {
		var metas []string
		verdict, err := s.client.ApproveTool(s.t.Context(), byAgent, func(_ context.Context, meta map[string]any) (bool, []byte, error) {
			if metas = append(metas, string(must(json.Marshal(meta)))); len(metas) == 1 {
				return false, nil, errors.New("the stream broke")
			}
			return true, []byte(decline), nil
		})
		equal(s.t, "the verdict", describe(verdict, err), "declined No.1")
		const want = `{"personalagentprotocol.org/approval":{"operation_id":"op","revision":"r1","approver":"agent"}}`
		equal(s.t, "_meta", strings.Join(metas, ""), want+want)
	})
}

func TestOperations6InAConversation(t *testing.T) {
	staged(t, func(s *stage) {
		v := s.start()
		s.next(messagesURL, accepted)
		fails(s.t, v.Approve(s.t.Context(), "m", byAgent), "")
		equal(s.t, "sent", s.last(messagesURL).body,
			`{"id":"m","message":{"author":{"type":"agent"},"extensions":{"operations":{"approval":{"operation_id":"op","revision":"r1","approver":"agent"}}}}}`)
		s.next(eventsURL, page("a", "", `{"id":"a","type":"message","message":{"role":"company","extensions":{"operations":{"declined":`+decline+`}}}}`))
		fails(s.t, v.Reply(s.t.Context(), new(transcript).add), "")
		is(s.t, v.Approve(s.t.Context(), "", byAgent), client.ErrAskUser)
	})
}

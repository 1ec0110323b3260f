// Package demo shows the demo's errand from the two sides that an owner never
// sees: what the shop knows, and what passes between it and the agent.
package demo

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/company"
	"github.com/satchel/satchel/pap/shop"
)

// Stage is the demo shop, watched. It is the handler of the shop's site.
type Stage struct {
	Shop   *shop.Shop
	Origin string
	// Network reaches the shop.
	Network pap.Network
	// Errand is what the owner says. Workflow carries it out; with "", a model does.
	Errand, Workflow string

	mu      sync.Mutex
	traffic []Message
	session pap.Session
}

// View is the stage as it is now.
type View struct {
	Errand   string `json:"errand"`
	Workflow string `json:"workflow,omitzero"`
	// ClientID and UserID are all that the shop learns of who is asking, until they sign in.
	ClientID   string          `json:"client_id,omitzero"`
	UserID     string          `json:"user_id,omitzero"`
	Operations []Operation     `json:"operations"`
	Exchanges  []shop.Exchange `json:"exchanges"`
	Traffic    []Message       `json:"traffic"`
}

// Operation is one in the shop's own records.
type Operation struct {
	Summary string `json:"summary"`
	Account string `json:"account"`
	State   string `json:"state"`
}

// View reads the shop's records and the traffic so far.
func (s *Stage) View(ctx context.Context) (View, error) {
	s.mu.Lock()
	v := View{Errand: s.Errand, Workflow: s.Workflow, ClientID: s.session.ClientID, UserID: s.session.UserID, Traffic: slices.Clone(s.traffic)}
	s.mu.Unlock()
	operations, _, err := s.Shop.Company.Operations(ctx, "", "")
	for _, op := range operations {
		v.Operations = append(v.Operations, operationOf(op))
	}
	v.Exchanges = s.Shop.Exchanges()
	return v, err
}

func operationOf(op company.Operation) Operation {
	return Operation{Summary: op.Summary, Account: op.Account, State: op.State}
}

// SignIn plays the customer on the shop's sign-in page, whose throwaway certificate no browser would trust.
func (s *Stage) SignIn(ctx context.Context, link string, allow bool) error {
	if !strings.HasPrefix(link, s.Origin+"/") {
		return problem.New(problem.Invalid, "that is not a page of the demo shop")
	}
	browser := s.Network.Transport()
	defer browser.CloseIdleConnections()
	return shop.AnswerAsCustomer(ctx, browser, link, allow)
}

func (s *Stage) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get(pap.HeaderSession) == "" && !strings.HasPrefix(r.URL.Path, "/.well-known/") && !strings.HasPrefix(r.URL.Path, "/oauth/") {
		s.Shop.ServeHTTP(w, r) // the customer's own pages are no part of the protocol
		return
	}
	message, session := record(s.Shop, w, r)
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.traffic) < maxTraffic {
		s.traffic = append(s.traffic, message)
	}
	if session.UserID != "" && message.Status < 400 {
		s.session = session
	}
}

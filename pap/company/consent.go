package company

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
)

// consent is what an agent asks of a customer, and then their answer.
type consent struct {
	ClientID string `json:"client_id"`
	// Agent is the name that the agent gives itself.
	Agent string   `json:"agent"`
	Asked []string `json:"asked"`
	// Account is set by the answer. No Granted scopes is a decline.
	Account string   `json:"account,omitzero"`
	Granted []string `json:"granted,omitempty"`
}

func (s *Server) newConsent(clientID string, scopes []string) consent {
	name := fmt.Sprintf("%.60s", s.agents.get(clientID, agentLifetime).metadata.Name) // a long one could bury the host
	return consent{ClientID: clientID, Agent: name, Asked: scopes}
}

// answer takes the choice from the consent page's form. It grants nothing that was not asked for (4.7).
func (c *consent) answer(r *http.Request, account string) {
	c.Account = account
	c.Granted = slices.DeleteFunc(slices.Clone(c.Asked), func(scope string) bool {
		return r.PostFormValue("answer") != "allow" || !slices.Contains(r.PostForm["scope"], scope)
	})
}

// customer returns the account at the browser, or answers the request.
func (s *Server) customer(w http.ResponseWriter, r *http.Request) (string, bool) {
	if s.openID != nil {
		return s.openIDCustomer(w, r)
	}
	account, ok := s.config.Customer(w, r)
	if ok && account == "" { // which would read as signed out everywhere else
		s.fail(w, errNoAccount)
		return "", false
	}
	return account, ok
}

// ticket returns the value that a form carries to show that this account was
// shown this page, and reports whether r posts it.
func (s *Server) ticket(r *http.Request, page, account, subject string) (ticket string, posted bool, err error) {
	ticket, err = s.sign(r.Context(), "ticket", page, account, subject)
	return ticket, err == nil && r.Method == http.MethodPost && same(r.PostFormValue("ticket"), ticket), err
}

// agentCard is how a page names an agent. Name is its own claim; only Host is verified.
type agentCard struct {
	Name, Host string
	Scopes     []Scope
}

func (s *Server) card(clientID, name string, scopes []string) agentCard {
	card := agentCard{Name: name, Host: host(clientID)}
	for _, name := range scopes {
		scope := s.scopes[name]
		card.Scopes = append(card.Scopes, Scope{Name: name, Description: cmp.Or(scope.Description, name), Hint: scope.Hint})
	}
	return card
}

type consentPage struct {
	agentCard
	Ticket string
	// Code is a Device Sign-In's.
	Code string
	// Returns is the host that a Direct Sign-In goes back to.
	Returns  string
	Loopback bool
}

// askConsent shows every scope asked for, whatever the customer granted before (10.8).
func (s *Server) askConsent(w http.ResponseWriter, c consent, page consentPage) error {
	page.agentCard = s.card(c.ClientID, c.Agent, c.Asked)
	return s.render(w, http.StatusOK, "Connect an agent to your account?", "consent", page)
}

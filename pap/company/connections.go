package company

import (
	"context"
	"net/http"
	"slices"
	"time"
)

// Disconnect ends an agent's sign-ins to an account, with their tokens, joined
// browsers and the consents that it has yet to redeem (5.5). The clientID "" means every agent.
func (s *Server) Disconnect(ctx context.Context, account, clientID string) error {
	// Consents go first, so that one which is redeemed meanwhile is found among the grants.
	for _, kind := range []string{kindDevice, kindCode, kindGrant} {
		for q := (Query{Kind: kind, Index: digest(account), Limit: 200}); ; {
			records, err := s.store.List(ctx, q)
			if err != nil {
				return s.outage("the store", err)
			}
			for _, r := range records {
				if err := s.withdraw(ctx, r, clientID); err != nil {
					return err
				}
				q.After = &Position{Order: r.Order, Key: r.Key}
			}
			if len(records) < q.Limit {
				break
			}
		}
	}
	return nil
}

// withdraw removes a consent or a grant if it is that agent's.
func (s *Server) withdraw(ctx context.Context, r Record, clientID string) error {
	return s.transact(ctx, func(t *transaction) error {
		var given consent // a grant names its agent in the same way
		if t.get(r.Kind, r.Key, &given) && (clientID == "" || given.ClientID == clientID) {
			t.remove(r.Kind, r.Key)
		}
		return nil
	})
}

type connectionsPage struct {
	Agents []connection
	Ticket string
	// Ended is the host of the agent that was just disconnected.
	Ended string
}

type connection struct {
	agentCard
	ClientID string
	Since    time.Time
}

// connections is the page where a customer sees their agents, and disconnects one.
func (s *Server) connections(w http.ResponseWriter, r *http.Request) error {
	account, ok := s.customer(w, r)
	if !ok {
		return nil
	}
	ticket, posted, err := s.ticket(r, "connections", account, "")
	page := connectionsPage{Ticket: ticket}
	if clientID := r.PostFormValue("client_id"); posted && clientID != "" {
		page.Ended, err = host(clientID), s.Disconnect(r.Context(), account, clientID)
	}
	if err != nil {
		return err
	}
	grants, err := listAll[grant](r.Context(), s, kindGrant, digest(account))
	if err != nil {
		return err
	}
	// An agent that signed in twice is one entry, with all that it may do.
	scopes := map[string][]string{}
	for _, g := range grants {
		scopes[g.ClientID] = append(scopes[g.ClientID], g.Scopes...)
	}
	for _, g := range grants {
		if all, first := scopes[g.ClientID]; first {
			delete(scopes, g.ClientID)
			slices.Sort(all)
			page.Agents = append(page.Agents, connection{agentCard: s.card(g.ClientID, g.Agent, slices.Compact(all)), ClientID: g.ClientID, Since: g.Since})
		}
	}
	return s.render(w, http.StatusOK, "Your connected agents", "connections", page)
}

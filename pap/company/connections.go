package company

import (
	"context"
	"net/http"
	"slices"
	"time"
)

// Disconnect ends an agent's sign-ins to an account, with their tokens and
// joined browsers (5.5). The clientID "" means every agent.
func (s *Server) Disconnect(ctx context.Context, account, clientID string) error {
	grants, err := listAll[grant](ctx, s, kindGrant, digest(account))
	for _, g := range grants {
		if err == nil && (clientID == "" || g.ClientID == clientID) {
			err = s.transact(ctx, func(t *transaction) error {
				endGrant(t, g.ID)
				return nil
			})
		}
	}
	return err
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

package gateway

import (
	"slices"
	"time"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/problem"
)

// NewClient is the body that adds a client.
type NewClient struct {
	Name string `json:"name"`
	// Owner lets it chat, read conversations and decide approvals.
	Owner bool `json:"owner,omitzero"`
}

// Client is a program that has a token.
type Client struct {
	NewClient
	ID      string    `json:"id"`
	Created time.Time `json:"created"`
	// Token is there only in the answer that made it.
	Token string `json:"token,omitzero"`
}

func (g *Gateway) listClients(*request) (any, error) {
	all, err := g.Auth.Identities()
	var list List[Client]
	for _, i := range all {
		if i.Type == auth.Client && i.Status != auth.Revoked {
			d, _ := g.Auth.Check(auth.Request{ActorID: i.ID, Resources: []string{"system:inbox"}, Actions: []string{approve}}) // with an error it may do nothing
			list.Items = append(list.Items, Client{NewClient: NewClient{Name: i.Name, Owner: d.Allowed}, ID: i.ID, Created: i.Created})
		}
	}
	return list, err
}

// OwnerClientRules let a client chat, read conversations and decide approvals.
func OwnerClientRules() []auth.Rule {
	return slices.Concat(
		auth.Allowing("system:conversations", read, "write"),
		auth.Allowing("system:inbox", read, approve),
		auth.Allowing("system:receipts", read),
	)
}

func (g *Gateway) addClient(r *request) (any, error) {
	var body NewClient
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	var rules []auth.Rule
	if body.Owner {
		rules = OwnerClientRules()
	}
	added, err := g.Auth.Add(auth.Client, body.Name, r.actor.ID, rules)
	if err != nil {
		return nil, err
	}
	token, err := g.Auth.Issue(added.ID)
	return Client{NewClient: body, ID: added.ID, Created: added.Created, Token: token}, err
}

func (g *Gateway) revokeClient(r *request) (any, error) {
	client, err := g.Auth.Named(r.PathValue("name"))
	if problem.Is(err, problem.NotFound) || err == nil && client.Type != auth.Client {
		return nil, problem.New(problem.NotFound, "there is no client %q; `satchel client list` shows them", r.PathValue("name"))
	}
	if err != nil {
		return nil, err
	}
	return nil, g.Auth.SetStatus(client.ID, auth.Revoked, r.actor.ID)
}

package system

import (
	"net/http"

	"github.com/satchel/satchel/internal/channel"
	"github.com/satchel/satchel/internal/channel/telegram"
	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/source/a2a"
)

// openChannels wires the messengers and the outside agents, and dials nothing.
func (s *system) openChannels() (err error) {
	g := &s.Gateway
	g.Channels = &channel.Channels{Config: channel.Config{
		Memory: s.memory, Home: s.home, Broker: s.broker, Auth: g.Auth, Log: g.Log, Rules: gateway.OwnerClientRules, Changed: g.Inbox.Changed, Card: s.Card,
		Services: map[string]channel.Service{"telegram": telegram.Service()},
	}}
	g.Peers, err = a2a.Open(a2a.Config{Memory: s.memory, Home: s.home, Broker: s.broker, Auth: g.Auth, Inbox: g.Inbox, Actions: g.Actions, Reach: g.Reaches})
	return err
}

// as returns the way to the Gateway for a channel in this process.
func (h *holder) as(actorID string) http.RoundTripper { return local{holder: h, actorID: actorID} }

package system

import (
	"github.com/satchel/satchel/internal/source/a2a"
)

// openChannels wires the outside agents that can be called, and dials nothing.
func (s *system) openChannels() (err error) {
	g := &s.Gateway
	g.Peers, err = a2a.Open(a2a.Config{Memory: s.memory, Home: s.home, Broker: s.broker, Auth: g.Auth, Inbox: g.Inbox, Actions: g.Actions, Reach: g.Reaches})
	return err
}

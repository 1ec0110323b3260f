package system

import (
	"context"

	"github.com/satchel/satchel/internal/source/company"
)

func (s *system) openCompanies() (err error) {
	g := &s.Gateway
	g.Companies, err = company.Open(company.Config{
		Memory: s.memory, Home: s.home, Broker: s.broker, Auth: g.Auth, Inbox: g.Inbox, Actions: g.Actions, Log: g.Log,
		Tell: func(conversationID, text string) { g.Conversations.Tell(conversationID, text) },
		Push: s.push,
	})
	s.whileServing(g.Companies.Follow)
	s.stayFor(g.Companies.Expecting)
	return err
}

// push sends text to each paired channel. It is in the inbox whatever becomes of that.
func (s *system) push(text string) {
	s.Go(func(ctx context.Context) {
		for _, c := range s.Channels.List() {
			if s.Channels.Check(c.Name) != nil {
				continue
			}
			if err := s.Channels.Deliver(ctx, c.Name, text); err != nil {
				s.Log.Error("notice.failed", "error", err)
			}
		}
	})
}

package system

import "github.com/satchel/satchel/internal/source/company"

func (s *system) openCompanies() (err error) {
	g := &s.Gateway
	g.Companies, err = company.Open(company.Config{
		Memory: s.memory, Home: s.home, Broker: s.broker, Auth: g.Auth, Inbox: g.Inbox, Actions: g.Actions, Log: g.Log,
		Tell: func(conversationID, text string) { g.Conversations.Tell(conversationID, text) },
	})
	s.whileServing(g.Companies.Follow)
	s.stayFor(g.Companies.Expecting)
	return err
}

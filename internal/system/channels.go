package system

import (
	"cmp"
	"context"
	"errors"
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

// channelChecks yields doctor's check of each channel and peer. None is contacted.
func (s *system) channelChecks(yield func(name string, find finding) bool) {
	found := func(name, status, detail, problem string) bool {
		return yield(name, func(context.Context) (_, _ string, err error) {
			if problem != "" {
				err = errors.New(problem)
			}
			return status, detail, err
		})
	}
	for _, c := range s.Channels.List() {
		status, detail, damage := gateway.OK, c.Bot+" is listening", ""
		switch {
		case c.State == channel.Damaged:
			damage = c.Problem
		case c.State != channel.Paired:
			status, detail = gateway.Waiting, "it is not paired; run `satchel channel add "+c.Name+"`"
		case !c.Listening:
			status, detail = gateway.Waiting, c.Bot+" is not listening: "+cmp.Or(c.Problem, "run `satchel serve`")
		}
		if !found("channel "+c.Name, status, detail, damage) {
			return
		}
	}
	for _, p := range s.Peers.List() {
		if !found("peer "+p.Name, gateway.OK, "at "+p.Endpoint+" (it was not contacted)", p.Problem) {
			return
		}
	}
}

package gateway

import (
	"context"
	"slices"
	"sync"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/channel"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/source/a2a"
)

// Process is what the Gateway has of the process that it runs in, and of the channels into it.
type Process struct {
	// Origin is where `serve` is reached: its --origin, or else its listener's URL. It is "" in any other process.
	Origin string
	// Go starts work that may outlive its request. Its context ends when the process stops, which waits for it.
	Go func(func(context.Context))
	// HandOver asks the background server to give the Memory up. It is nil in any other process.
	HandOver func()

	Channels *channel.Channels
	Peers    *a2a.Peers
	// Reach, unless nil, refuses a peer that an agent's type puts out of its reach, whichever of them calls.
	Reach func(agentName, peerName string) error

	// reading is held while the record of what a caller has read is in use.
	reading sync.Mutex
	// pairing is held while the devices change, and threading while a front end's thread finds its conversation.
	pairing, threading sync.Mutex
	// parked holds each MCP call that outlasted its request, by callKey, and mcpRequests each open one as a key.
	parked, mcpRequests sync.Map
	peerTasks           peerTasks
}

func (g *Gateway) channelRoutes() []route {
	return slices.Concat(g.peerRoutes(), g.deviceRoutes(), g.oauthRoutes(), []route{
		{"POST /handover", "home", attend, g.handOver},
		{"GET /server", "home", attend, g.getServer},
		{"GET /protection", "auth", attend, g.getProtection},
		{"GET /channels", "channels", attend, g.listChannels},
		{"POST /channels", "channels", configure, g.addChannel},
		{"DELETE /channels/{name}", "channels", attend, g.removeChannel},
		{"POST /ag-ui", "conversations", "write", g.serveAGUI},
		{"POST /ai-sdk", "conversations", "write", g.serveAISDK},
		{"POST /mcp", "", auth.Execute, g.serveMCP},
		{"GET /mcp", "", read, g.serveMCP},
		{"DELETE /mcp", "", read, g.serveMCP},
	})
}

func (g *Gateway) handOver(*request) (any, error) {
	if g.HandOver == nil {
		return nil, problem.New(problem.Conflict, "only the background server hands its Memory over; stop this process instead")
	}
	g.HandOver()
	return nil, nil
}

// Server is what holds the Memory.
type Server struct {
	// Origin is "" unless it is `serve`.
	Origin string `json:"origin"`
}

func (g *Gateway) getServer(*request) (any, error) { return Server{Origin: g.Origin}, nil }

// Protected says whether the Memory is in protected mode.
type Protected struct {
	On bool `json:"on"`
}

func (g *Gateway) getProtection(*request) (any, error) {
	err := g.Auth.Present("")
	if problem.Is(err, problem.PresenceRequired) {
		return Protected{On: true}, nil
	}
	return Protected{}, err
}

func (g *Gateway) listChannels(*request) (any, error) {
	return List[channel.Status]{Items: g.Channels.List()}, nil
}

// NewChannel is the body that adds a channel.
type NewChannel struct {
	Name string `json:"name"`
	// Key is the bot's token. URL is "" for the messenger's own API.
	Key string `json:"key"`
	URL string `json:"url,omitzero"`
}

func (g *Gateway) addChannel(r *request) (any, error) {
	var body NewChannel
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	return g.Channels.Add(r.Context(), body.Name, body.URL, body.Key, r.actor.ID)
}

func (g *Gateway) removeChannel(r *request) (any, error) {
	return nil, g.Channels.Remove(r.PathValue("name"), r.actor.ID)
}

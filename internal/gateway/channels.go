package gateway

import (
	"context"
	"slices"
	"sync"

	"github.com/satchel/satchel/internal/auth"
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

	Peers *a2a.Peers
	// Reach, unless nil, refuses a peer that an agent's type puts out of its reach, whichever of them calls.
	Reach func(agentName, peerName string) error

	// reading is held while the record of what a caller has read is in use.
	reading sync.Mutex
	// parked holds each MCP call that outlasted its request, by callKey.
	parked    sync.Map
	peerTasks peerTasks
}

func (g *Gateway) channelRoutes() []route {
	return slices.Concat(g.peerRoutes(), []route{
		{"POST /handover", "home", attend, g.handOver},
		{"GET /protection", "auth", attend, g.getProtection},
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

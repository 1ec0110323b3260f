package gateway

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
)

// MCPClient is the client that the owner's own `satchel mcp` acts as, unless it names another.
const MCPClient = "mcp"

// MCPWait is how many seconds a call may keep an MCP client waiting. Most give up after a minute.
const MCPWait = 50

// serveMCP answers one message of the Model Context Protocol. It keeps no
// session, so a client notices nothing when one server takes over from another.
func (g *Gateway) serveMCP(r *request) (any, error) {
	actor, err := g.mcpActor(r)
	if err != nil {
		return nil, err
	}
	wait, err := r.number("wait", MCPWait, 1, 86_400)
	if err != nil {
		return nil, err
	}
	done, err := g.heedCancellation(r, actor)
	if err != nil {
		return nil, err
	}
	defer done()
	server := mcp.NewServer(&mcp.Implementation{Name: "satchel", Version: Build()}, &mcp.ServerOptions{
		Instructions: mcpInstructions(actor), Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
	})
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			switch req := req.(type) {
			case *mcp.ListToolsRequest:
				return g.mcpTools(r.Context(), actor), nil
			case *mcp.CallToolRequest:
				return g.callForMCP(ctx, r, actor, req, time.Duration(wait)*time.Second)
			}
			return next(ctx, method, req)
		}
	})
	r.answered = true
	// Address.Guard has checked the Host, and knows the name that a proxy gives.
	options := &mcp.StreamableHTTPOptions{Stateless: true, DisableLocalhostProtection: true}
	mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options).ServeHTTP(r.w, r.Request)
	return nil, nil
}

// mcpRequest is a call whose client is waiting.
type mcpRequest struct {
	actorID, id string
	cancel      context.CancelFunc
}

// heedCancellation ends a request when a later one cancels it. Clients of the
// revisions before 2026 say so in a notification, and do not hang up.
func (g *Gateway) heedCancellation(r *request, actor auth.Identity) (done func(), err error) {
	if r.Method != http.MethodPost {
		return func() {}, nil
	}
	var body jsontext.Value
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	var m struct {
		ID     jsontext.Value `json:"id"`
		Method string         `json:"method"`
		Params struct {
			RequestID jsontext.Value `json:"requestId"`
		} `json:"params"`
	}
	_ = json.Unmarshal(body, &m) // the handler judges it
	if m.Method == "notifications/cancelled" {
		var named []*mcpRequest
		for key := range g.mcpRequests.Range {
			if open := key.(*mcpRequest); open.actorID == actor.ID && open.id == string(m.Params.RequestID) {
				named = append(named, open)
			}
		}
		if len(named) == 1 { // with no sessions, two of one client's windows can use the same ID
			named[0].cancel()
		}
	}
	ctx, cancel := context.WithCancel(r.Context())
	r.Request = r.WithContext(ctx)
	r.Body = io.NopCloser(bytes.NewReader(body))
	open := &mcpRequest{actorID: actor.ID, id: string(m.ID), cancel: cancel}
	if m.Method == "tools/call" {
		g.mcpRequests.Store(open, nil)
	}
	return func() {
		g.mcpRequests.Delete(open)
		cancel()
	}, nil
}

// mcpActor is never the owner, whom nothing would ask for approval.
func (g *Gateway) mcpActor(r *request) (actor auth.Identity, err error) {
	if r.actor.Type != auth.Owner || r.URL.Query().Get("agent") != "" {
		actor, err = g.actingAs(r)
	} else if actor, err = g.Auth.Named(MCPClient); problem.Is(err, problem.NotFound) {
		// With no grant and no token it can do nothing, so protected mode need not ask.
		if actor, err = g.Auth.Add(auth.Client, MCPClient, r.actor.ID, nil); problem.Is(err, problem.Conflict) {
			actor, err = g.Auth.Named(MCPClient)
		}
	}
	if err == nil && actor.Type == auth.Owner {
		err = problem.New(problem.NotPermitted, "an MCP client never acts as the owner; name an agent or a client")
	}
	return actor, err
}

func mcpInstructions(actor auth.Identity) string {
	text := "These tools reach the owner's satchel: their Memory, and the services that they have connected. Paths start at the Memory's root, as in files/notes.md. " +
		"You act as " + actor.Name + ", under the owner's grants. Only the owner can approve a call, in their own inbox."
	if actor.Type == auth.Agent {
		text += " Your own notes are in " + agent.WorkDir(actor.Name) + "."
	}
	return text
}

// mcpTools lists only what the actor may use: which services the owner has is private.
func (g *Gateway) mcpTools(ctx context.Context, actor auth.Identity) *mcp.ListToolsResult {
	list := &mcp.ListToolsResult{Tools: []*mcp.Tool{}, Cacheable: mcp.Cacheable{CacheScope: "private"}}
	definitions, _ := g.Actions.List(ctx, actor.ID) // a call to a missing tool says why
	for _, d := range definitions {
		if d.Visibility.Authorization == "permitted" {
			hints := &mcp.ToolAnnotations{ReadOnlyHint: d.Extensions.Effect == tool.Read, OpenWorldHint: new(d.Source.Kind != "builtin")}
			list.Tools = append(list.Tools, &mcp.Tool{Name: d.Name, Description: d.Description, InputSchema: d.Parameters, Annotations: hints})
		}
	}
	return list
}

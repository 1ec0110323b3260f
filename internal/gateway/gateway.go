// Package gateway is the HTTP API that every client uses, the CLI included.
// Package openapi describes it, and a test holds the handlers to that description.
//
// Every route that is not marked public needs a token, wherever the request comes from. A
// route names the permission that it needs in its table, so no handler
// can forget to check.
package gateway

import (
	"context"
	"log/slog"
	"net/http"
	"sync"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/agent/install"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/conversation"
	"github.com/satchel/satchel/internal/demo"
	"github.com/satchel/satchel/internal/gateway/web"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/instance"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/provider"
	"github.com/satchel/satchel/internal/schedule"
	"github.com/satchel/satchel/internal/search"
	"github.com/satchel/satchel/internal/source/company"
	"github.com/satchel/satchel/internal/source/connection"
	"github.com/satchel/satchel/internal/source/program"
	webtools "github.com/satchel/satchel/internal/source/web"
	"github.com/satchel/satchel/internal/usage"
	"github.com/satchel/satchel/internal/webhook"
	"github.com/satchel/satchel/internal/workflow"
)

// Gateway is the parts that the API reaches.
type Gateway struct {
	Process
	Auth          *auth.Auth
	Browsers      *web.Browsers
	Agents        *agent.Agents
	Inbox         *inbox.Inbox
	Actions       *action.Actions
	Conversations *conversation.Service
	Models        *provider.Models
	Usage         *usage.Ledger
	Companies     *company.Companies
	Memory        *memory.Memory
	Connections   *connection.Connections
	Programs      *program.Programs
	Packages      *install.Packages
	Web           *webtools.Web
	Search        *search.Index
	Instances     *instance.Instances
	Tasks         *workflow.Engine
	Schedules     *schedule.Schedules
	Webhooks      *webhook.Webhooks
	// Demo is nil except in the demo.
	Demo *demo.Stage
	// MaxAttachment is the size of the largest upload.
	MaxAttachment func() (int64, error)
	// Doctor examines the whole Memory; with all, every log in it.
	Doctor func(ctx context.Context, all bool) []Check
	// Leave stops all work, for a move.
	Leave func(context.Context) ([]instance.Left, error)
	// Retired is set if the Memory has moved away. Only a claim is served then.
	Retired error
	Log     *slog.Logger

	calls sync.Map // from a correlation ID to the runningCall
	// importing is held while an import runs.
	importing sync.Mutex
}

// The actions that routes need. Whatever the rules say, only the owner may configure.
const (
	read      = "read"
	approve   = "approve"
	configure = "configure"
	// attend is configure for what is safe without the passphrase of protected mode.
	attend = "attend"
	// public is for a route with no resource that needs no token: it checks a secret of its own, or has none to keep.
	public = "public"
)

func (g *Gateway) serve(rt route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		req := &request{Request: r, w: w, correlationID: id.New("cor")}
		var body any
		err := g.admit(req, rt)
		if err == nil {
			body, err = rt.handle(req)
			g.recheck(req, rt)
		}
		if r.Method != http.MethodGet || problem.Is(err, problem.NotPermitted) {
			if syncErr := g.Auth.Audit.Sync(); err == nil {
				err = syncErr
			}
		}
		if err != nil {
			g.Log.Warn("request.failed", "route", rt.pattern, "code", problem.From(err).Code, "correlation_id", req.correlationID)
		}
		req.respond(body, err)
	}
}

// admit authenticates and authorizes a request before its body is read. The
// peer's address and headers such as X-Forwarded-For play no part.
func (g *Gateway) admit(r *request, rt route) error {
	if g.Retired != nil && rt.pattern != "POST /home/claim" {
		return g.Retired
	}
	if rt.action == public {
		return nil
	}
	if err := g.authenticate(r); err != nil {
		return err
	}
	if err := g.guardBrowser(r, rt); err != nil || rt.resource == "" {
		return err
	}
	// No rule binds the owner here, so a bad edit of the policy cannot lock them out of mending it.
	allowed := r.actor.Type == auth.Owner
	ownerOnly := rt.action == configure || rt.action == attend
	if !allowed && !ownerOnly {
		d, err := g.Auth.Check(auth.Request{ActorID: r.actor.ID, Resources: []string{"system:" + rt.resource}, Actions: []string{rt.action}})
		if err != nil {
			return err
		}
		allowed = d.Allowed && !d.RequiresApproval
	}
	record := auth.Record{Event: "auth.authorized", ActorID: r.actor.ID, Action: rt.action, Resource: "system:" + rt.resource, Result: auth.Allowed, CorrelationID: r.correlationID}
	switch {
	case !allowed:
		record.Result, record.Reason = auth.Denied, auth.NotPermitted
		_ = g.Auth.Audit.Write(record) // it is refused either way
		if ownerOnly {
			return problem.New(problem.NotPermitted, "only the owner can do this, with the satchel command")
		}
		return problem.New(problem.NotPermitted, "the client %s may not %s %s; `satchel client add NAME --owner` makes one that may", r.actor.Name, rt.action, rt.resource)
	case r.Method == http.MethodGet: // clients poll, and a full disk must not stop the owner from looking
		return nil
	case rt.action == configure:
		if err := g.present(r); err != nil {
			return err
		}
	}
	return g.Auth.Audit.Write(record)
}

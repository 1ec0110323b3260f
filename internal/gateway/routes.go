package gateway

import (
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/gateway/openapi"
	"github.com/satchel/satchel/internal/gateway/web"
	"github.com/satchel/satchel/internal/problem"
)

type route struct {
	pattern string
	// resource is the name after "system:". With none, any active identity may use the route.
	resource, action string
	// handle returns the response's body: nil for none, and the last event if it streamed.
	handle func(*request) (any, error)
}

func (g *Gateway) routes() []route {
	return slices.Concat(
		g.appRoutes(), g.browserRoutes(), g.documentRoutes(), g.demoRoutes(),
		g.coreRoutes(),
		g.instanceRoutes(),
		g.agentRoutes(),
		g.channelRoutes(),
		g.companyRoutes(),
		g.taskRoutes(), g.scheduleRoutes(),
	)
}

func (g *Gateway) coreRoutes() []route {
	return []route{
		{"GET /openapi.yaml", "", read, describe},

		{"POST /conversations/messages", "conversations", "write", g.sendMessage},
		{"POST /conversations/{id}/messages", "conversations", "write", g.sendMessage},
		{"POST /conversations/{id}/cancel", "conversations", "write", g.cancelTurn},
		{"GET /conversations", "conversations", read, g.listConversations},
		{"GET /conversations/{id}", "conversations", read, g.getConversation},
		{"POST /imports", "imports", configure, g.runImport},

		{"GET /inbox", "inbox", read, g.getInbox},
		{"DELETE /inbox/notices/{id}", "inbox", approve, g.dismissNotice},
		{"POST /inbox/questions/{id}/answer", "inbox", approve, g.answerQuestion},
		{"GET /approvals", "inbox", read, g.listApprovals},
		{"GET /approvals/{request_id}", "inbox", read, g.getApproval},
		{"POST /approvals/{request_id}/decision", "inbox", approve, g.decide},

		{"GET /tools", "", read, g.listTools},
		{"POST /tools/{name}/calls", "", auth.Execute, g.callTool},
		{"DELETE /calls/{correlation_id}", "", auth.Execute, g.cancelCall},
		{"GET /receipts", "receipts", read, g.listReceipts},
		{"GET /receipts/{id}", "receipts", read, g.getReceipt},
		{"POST /receipts/{id}/resolution", "receipts", configure, g.resolveReceipt},

		{"GET /rules", "auth", read, g.listRules},
		{"POST /actors/{name}/grants", "auth", configure, g.grant},
		{"DELETE /actors/{name}/grants", "auth", configure, g.revoke},
		{"GET /actors/{name}/decisions/{tool}", "auth", read, g.explain},
		{"PUT /pause", "auth", attend, g.pause},
		{"PUT /protection", "auth", configure, g.protect},
		{"GET /flows", "auth", read, g.listFlows},
		{"POST /actors/{name}/flows", "auth", configure, g.allowFlow},
		{"DELETE /flows/{id}", "auth", attend, g.revokeFlow},
		{"POST /approvals/{request_id}/remembering", "auth", configure, g.remember},
		{"GET /documents", "documents", attend, g.getDocument},
		{"POST /documents/adoption", "documents", configure, g.adopt},
		{"GET /documents/history", "documents", attend, g.documentHistory},
		{"POST /documents/restoration", "documents", configure, g.restoreDocument},
		{"POST /purges", "documents", configure, g.purge},
		{"GET /levels", "documents", attend, g.getLevel},
		{"POST /levels", "documents", configure, g.setLevel},

		{"GET /search", "", read, g.search},
		{"GET /links", "documents", attend, g.listLinks},
		{"POST /links", "documents", configure, g.addLink},
		{"DELETE /links/{name}", "documents", attend, g.removeLink},

		{"GET /spending", "spending", read, g.listCharges},
		{"GET /prices", "spending", read, g.listPrices},
		{"POST /prices", "spending", configure, g.setPrice},
		{"DELETE /prices/{tool}", "spending", configure, g.removePrice},
		{"POST /receipts/{id}/refund", "spending", configure, g.refund},

		{"GET /models", "models", read, g.listModels},
		{"PUT /models/{name}", "models", configure, g.addModel},
		{"POST /models/{name}/activation", "models", configure, g.useModel},
		{"DELETE /models/{name}", "models", configure, g.removeModel},
		{"GET /usage", "usage", read, g.listUsage},

		{"GET /clients", "auth", read, g.listClients},
		{"POST /clients", "auth", configure, g.addClient},
		{"DELETE /clients/{name}", "auth", configure, g.revokeClient},

		{"GET /connections", "connections", attend, g.listConnections},
		{"POST /connections", "connections", configure, g.addConnection},
		{"DELETE /connections/{name}", "connections", configure, g.removeConnection},
		{"POST /connections/{name}/check", "connections", configure, g.checkConnection},
		{"POST /connections/{name}/sign-in", "connections", configure, g.loginConnection},
		{"DELETE /connections/{name}/sign-in", "connections", configure, g.logoutConnection},
		{"POST /connections/{name}/review", "connections", configure, g.reviewConnection},
		{"POST /connections/{name}/acceptance", "connections", configure, g.acceptTools},

		{"GET /web", "web", read, g.getWeb},
		{"PUT /web/fetch", "web", configure, g.setWebFetch},
		{"PUT /web/search", "web", configure, g.setWebSearch},
		{"DELETE /web", "web", configure, g.turnWebOff},

		{"GET /audit", "audit", read, g.listAudit},
		{"GET /audit/verification", "audit", read, g.verifyAudit},
		{"POST /audit/acceptance", "audit", configure, g.acceptAudit},
		{"GET /protected/edits", "auth", attend, g.listEdits},
		{"POST /protected/edits/decision", "auth", attend, g.settleEdit},

		{"POST /home/claim", "home", configure, g.claimHome},
		{"POST /home/departure", "home", configure, g.depart},
		{"POST /backups", "backups", attend, g.backup},
		{"GET /doctor", "doctor", attend, g.doctor},
	}
}

// Handler returns the API. Registering every route would take longer than most
// commands do, so those under one first segment get a mux when it is first asked for.
func (g *Gateway) Handler() http.Handler {
	routes := g.routes()
	under := func(segment string) func() *http.ServeMux {
		return sync.OnceValue(func() *http.ServeMux {
			mux := http.NewServeMux()
			for _, r := range routes {
				if firstSegment(r.pattern) == segment {
					mux.Handle(r.pattern, g.serve(r))
				}
			}
			if segment == "" {
				mux.HandleFunc("GET /health", health)
				web.Mount(mux)
			}
			mux.Handle("/", g.serve(route{handle: noSuchRoute}))
			return mux
		})
	}
	muxes := map[string]func() *http.ServeMux{"": under("")}
	for _, r := range routes {
		if segment := firstSegment(r.pattern); muxes[segment] == nil {
			muxes[segment] = under(segment)
		}
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mux := muxes[firstSegment(r.URL.Path)]
		if mux == nil {
			mux = muxes[""]
		}
		mux().ServeHTTP(w, r)
	})
}

// firstSegment takes a path or a pattern.
func firstSegment(path string) string {
	_, path, _ = strings.Cut(path, "/")
	segment, _, _ := strings.Cut(path, "/")
	return segment
}

func health(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, http.StatusOK, map[string]string{"status": "ok"})
}

func noSuchRoute(*request) (any, error) {
	return nil, problem.New(problem.NotFound, "there is no such route with that method; GET /openapi.yaml lists them")
}

func describe(r *request) (any, error) {
	description, err := openapi.Description()
	if err != nil {
		return nil, err
	}
	r.w.Header().Set("Content-Type", "application/yaml")
	_, _ = r.w.Write(description) // the client has gone
	r.answered = true
	return nil, nil
}

package gateway

import (
	"slices"
	"time"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/problem"
)

// AuditPage is some of the audit log, newest first.
type AuditPage struct {
	auth.AuditPage
	// Actors names the actors in it, by ID.
	Actors map[string]string `json:"actors"`
}

func (g *Gateway) listAudit(r *request) (any, error) {
	// With a damaged list of identities, the log can still be read.
	identities, unnamed := g.Auth.Identities()
	q, err := auditQuery(r, identities)
	if err != nil {
		return nil, err
	}
	page := AuditPage{Actors: map[string]string{}}
	if page.AuditPage, err = g.Auth.Audit.List(q); err != nil {
		return nil, err
	}
	page.Warnings = append(page.Warnings, warnings(unnamed)...)
	for _, i := range identities {
		if slices.ContainsFunc(page.Items, func(r auth.Record) bool { return r.ActorID == i.ID }) {
			page.Actors[i.ID] = i.Name
		}
	}
	return page, nil
}

func auditQuery(r *request, identities []auth.Identity) (q auth.AuditQuery, err error) {
	given := r.URL.Query().Get
	q = auth.AuditQuery{Event: given("event"), Resource: given("resource"), Result: given("result"), CorrelationID: given("correlation_id"), Before: given("before")}
	if !slices.Contains([]string{"", auth.Allowed, auth.Denied, auth.Completed, auth.Failed, auth.Cancelled}, q.Result) {
		return q, problem.New(problem.Invalid, "result must be allowed, denied, completed, failed or cancelled")
	}
	if actor := given("actor"); actor != "" {
		// A name covers those who had it and were revoked, since they are whom one looks for.
		for _, i := range identities {
			if i.Name == actor || i.ID == actor {
				q.ActorIDs = append(q.ActorIDs, i.ID)
			}
		}
		if q.ActorIDs == nil {
			return q, problem.New(problem.NotFound, "no agent or client has had the name or ID %q", actor)
		}
	}
	for name, moment := range map[string]*time.Time{"since": &q.Since, "until": &q.Until} {
		if text := given(name); text != "" && moment.UnmarshalText([]byte(text)) != nil {
			return q, problem.New(problem.Invalid, "%s must be an RFC 3339 time, such as 2027-01-31T09:00:00Z", name)
		}
	}
	q.Limit, err = r.number("limit", 100, 1, 10_000)
	return q, err
}

func (g *Gateway) verifyAudit(r *request) (any, error) { return g.Auth.Audit.Verify(r.Context()) }

func (g *Gateway) acceptAudit(r *request) (any, error) {
	return g.Auth.Audit.Accept(r.Context(), r.actor.ID)
}

package company_test

import (
	"net/http"
	"testing"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/company"
)

func TestMountGoesBesideAServicesCatchAllRoutes(t *testing.T) {
	t.Parallel()
	g, mux := newRig(t, everything), http.NewServeMux()
	for _, pattern := range []string{"GET /", "GET /{page}", "POST /{form}"} {
		mux.Handle(pattern, http.NotFoundHandler())
	}
	g.server.Mount(mux)
	g.site.Handle(mux)
	a := g.newAgent()
	a.callTool("hats", nil, nil).is(200)
	a.get("/mcp").with("Accept", "text/event-stream").do().is(405) // which tells a client that there is no stream
}

func TestSection5_3UnderStripPrefixThePathIsThatOfTheRequest(t *testing.T) {
	t.Parallel()
	g := newRig(t)
	for _, prefix := range []string{"/gifts", "/sales"} {
		g.mux.Handle(prefix+"/", http.StripPrefix(prefix, g.server.Protect(func(w http.ResponseWriter, r *http.Request, caller company.Caller) {
			company.Operate(g.server, w, r, caller, company.Action[object]{
				Offer:   func() (object, string, error) { return object{"size": 7}, "A hat.", nil },
				Perform: func(object) (int, any, error) { return http.StatusOK, prefix, nil },
			})
		})))
	}
	a := g.newAgent().declaring(allExtensions)
	gift := a.post("/gifts/a%2Fhat", nil).do().is(403, pap.ApprovalRequired).Operation
	stripped := a.post("/gifts/hat", nil)
	stripped.session.claims["htu"] = g.origin + "/hat"
	stripped.do().is(400, "htu")
	a.post("/sales/a%2Fhat", nil).approved(gift, "user").do().is(403, pap.ApprovalRequired).lacks(gift.ID)
	a.post("/gifts/a%2Fhat", nil).approved(gift, "user").do().is(200, "/gifts")
}

func TestAPageTakesItsOwnFormThroughAProxyThatChangesHost(t *testing.T) {
	t.Parallel()
	a := newRig(t).newAgent()
	code := a.oauth("device", "scope", "read").UserCode
	for _, c := range []struct {
		origin string
		status int
	}{{"https://other.example", 403}, {a.origin, 200}} {
		req := a.consent("a", code, "allow", "read")
		req.Host = "app.internal"
		req.Header.Set("Origin", c.origin) // and no Sec-Fetch-Site, as from an older browser
		a.send(req).is(c.status)
	}
}

func TestAnErrorWithNoStatusIsAFailure(t *testing.T) {
	t.Parallel()
	g := newRig(t)
	g.mux.HandleFunc("/sold", func(w http.ResponseWriter, _ *http.Request) { company.WriteError(w, &pap.Error{Code: "sold_out"}) })
	g.fetch("/sold").is(500, "sold_out")
}

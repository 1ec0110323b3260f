package gateway

import (
	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/source/company"
	"github.com/satchel/satchel/internal/tool"
)

func (g *Gateway) companyRoutes() []route {
	return []route{
		{"GET /identity", "identity", read, g.getIdentity},
		{"PUT /identity", "identity", configure, g.setIdentity},
		{"GET /identity/differences", "identity", attend, g.identityDifferences},
		{"POST /identity/rotation", "identity", configure, g.rotateIdentity},
		{"POST /identity/inspections", "identity", attend, g.inspectIdentity},
		{"GET " + company.ServedPath, "", public, g.serveIdentity},
		{"GET /jwks.json", "", public, g.serveIdentity},
		{"GET " + company.CallbackPath, "", public, g.signInCallback},

		{"GET /companies", "companies", read, g.listCompanies},
		{"POST /companies", "companies", configure, g.addCompany},
		{"POST /company-inspections", "companies", attend, g.inspectCompany},
		{"GET /companies/{name}", "companies", read, g.companyStatus},
		{"DELETE /companies/{name}", "companies", configure, g.removeCompany},
		{"PUT /companies/{name}/settings", "companies", configure, g.configureCompany},
		{"POST /companies/{name}/reset", "companies", configure, g.resetCompany},
		{"POST /companies/{name}/sign-in", "companies", configure, g.signIn},
		{"DELETE /companies/{name}/sign-in", "companies", configure, g.signOut},

		{"GET /standing-permissions", "companies", read, g.listStanding},
		{"POST /companies/{name}/standing-permissions", "companies", configure, g.addStanding},
		{"DELETE /standing-permissions/{id}", "companies", attend, g.removeStanding},
		{"POST /standing-permissions/{id}/resumption", "companies", configure, g.resumeStanding},

		// Only the owner speaks as a person, and a Direct Conversation is theirs alone.
		{"GET /company-conversations", "companies", attend, g.listCompanyConversations},
		{"GET /company-conversations/{id}", "companies", attend, g.getCompanyConversation},
		{"DELETE /company-conversations/{id}", "companies", configure, g.forgetCompanyConversation},
		{"POST /companies/{name}/conversations", "companies", configure, g.startCompanyConversation},
		{"POST /company-conversations/{id}/messages", "companies", configure, g.sayToCompany},
		{"POST /company-conversations/{id}/direct", "companies", configure, g.talkDirectly},
		{"POST /company-conversations/{id}/refusal", "companies", attend, g.declineToTalk},
		{"POST /company-conversations/{id}/closing", "companies", attend, g.closeCompanyConversation},
	}
}

// NewCompany is the body that adds a company.
type NewCompany struct {
	Name         string `json:"name"`
	Domain       string `json:"domain"`
	AllowPrivate bool   `json:"allow_private,omitzero"`
	company.Settings
}

func (g *Gateway) listCompanies(*request) (any, error) {
	return List[company.Status]{Items: g.Companies.List()}, nil
}

func (g *Gateway) addCompany(r *request) (any, error) {
	var body NewCompany
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	return g.Companies.Add(r.Context(), body.Name, body.Domain, body.AllowPrivate, body.Settings, r.actor.ID)
}

// Lookup is the body that inspects a company by its domain, or an agent by its client ID.
type Lookup struct {
	Address      string `json:"address"`
	AllowPrivate bool   `json:"allow_private,omitzero"`
}

func (g *Gateway) inspectCompany(r *request) (any, error) {
	var body Lookup
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	return g.Companies.Inspect(r.Context(), body.Address, body.AllowPrivate)
}

func (g *Gateway) companyStatus(r *request) (any, error) {
	return g.Companies.Status(r.Context(), r.PathValue("name"))
}

func (g *Gateway) configureCompany(r *request) (any, error) {
	var body company.Settings
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	return g.Companies.Configure(r.Context(), r.PathValue("name"), body, r.actor.ID)
}

// Removal is the answer when a company is removed or reset.
type Removal struct {
	Warning string `json:"warning,omitzero"`
}

func (g *Gateway) removeCompany(r *request) (any, error) {
	warning, err := g.Companies.Remove(r.Context(), r.PathValue("name"), r.actor.ID)
	return Removal{Warning: warning}, err
}

func (g *Gateway) resetCompany(r *request) (any, error) {
	warning, err := g.Companies.Reset(r.Context(), r.PathValue("name"), r.actor.ID)
	return Removal{Warning: warning}, err
}

func (g *Gateway) signIn(r *request) (any, error) {
	var body company.SignInRequest
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	if body.Method != "" && body.Method != company.Device && body.Method != company.Direct {
		return nil, problem.New(problem.Invalid, "method must be device or direct")
	}
	done, err := g.Companies.SignIn(r.Context(), r.PathValue("name"), body, r.actor.ID, func(d event.Display) { r.emit(d) })
	if err != nil {
		return nil, err
	}
	result, err := tool.Of(done)
	return event.Outcome{Outcome: action.Done, Result: result.Value}, err
}

func (g *Gateway) signOut(r *request) (any, error) {
	return nil, g.Companies.SignOut(r.Context(), r.PathValue("name"), r.URL.Query().Get("account"), r.actor.ID)
}

func (g *Gateway) listStanding(*request) (any, error) { return partial(g.Companies.Permissions()) }

func (g *Gateway) addStanding(r *request) (any, error) {
	var body company.Instruction
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	return g.Companies.Permit(r.Context(), r.PathValue("name"), body, r.actor.ID)
}

func (g *Gateway) removeStanding(r *request) (any, error) {
	return nil, g.Companies.Withdraw(r.PathValue("id"), r.actor.ID)
}

func (g *Gateway) resumeStanding(r *request) (any, error) {
	return nil, g.Companies.Resume(r.PathValue("id"), r.actor.ID)
}

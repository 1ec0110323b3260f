package company

import (
	"maps"
	"net/http"
	"slices"

	"github.com/satchel/satchel/pap"
)

func (s *Server) mountDocuments(mux *http.ServeMux) {
	publish(mux, pap.DiscoveryPath, s.document())
	if len(s.scopes) == 0 {
		// Agents rely on a 404 here, which a catch-all route would hide.
		mux.Handle("GET "+pap.ResourceMetadataPath, http.NotFoundHandler())
	}
	scopes := slices.Sorted(maps.Keys(s.scopes))
	var resources []string
	for _, path := range s.resourcePaths() {
		metadata := pap.ResourceMetadata{Resource: s.origin + path}
		resources = append(resources, metadata.Resource)
		if len(scopes) > 0 {
			metadata.AuthorizationServers, metadata.Scopes = []string{s.identifier}, scopes
			metadata.BearerMethods, metadata.DPoPAlgorithms = []string{"header"}, []string{pap.ES256}
		}
		if len(scopes) > 0 || path != "" {
			publish(mux, pap.ResourceMetadataPath+path, metadata)
		}
	}
	if !s.issues() {
		return
	}
	publish(mux, pap.IssuerMetadataPath, pap.IssuerMetadata{
		Issuer:                      s.origin,
		AuthorizationEndpoint:       s.origin + authorizePath,
		PushEndpoint:                s.origin + pushPath,
		DeviceAuthorizationEndpoint: s.origin + devicePath,
		TokenEndpoint:               s.origin + tokenPath,
		RevocationEndpoint:          s.origin + revocationPath,
		GrantTypes:                  []string{pap.GrantCode, pap.GrantDevice, pap.GrantRefresh},
		ResponseTypes:               []string{"code"},
		ChallengeMethods:            []string{"S256"},
		IssuerInResponse:            true,
		ClientDocuments:             true,
		Scopes:                      scopes,
		ProtectedResources:          resources,
		AuthMethods:                 []string{"private_key_jwt"},
		RevocationAuthMethods:       []string{"private_key_jwt"},
		AuthAlgorithms:              []string{pap.ES256, pap.PS384},
		DPoPAlgorithms:              []string{pap.ES256},
	})
}

// resourcePaths returns the paths of the services that have tokens of their
// own (4.5). The default token's is "".
func (s *Server) resourcePaths() []string {
	if s.config.MCP == "" {
		return []string{""}
	}
	return []string{"", MCPPath}
}

func (s *Server) document() *pap.Document {
	c := &s.config
	d := &pap.Document{
		ProtocolVersion: pap.Version,
		Organization:    pap.Organization{Name: c.Name, Domain: s.origin[len("https://"):]},
		APIs:            slices.Clone(c.APIs),
	}
	var endpoint string
	if c.joins() && c.Web.Operations {
		endpoint = s.origin + operationsPath
	}
	_ = d.Offer(pap.Operations(), endpoint) // two strings always encode
	if c.MCP != "" {
		d.APIs = append(d.APIs, pap.API{Type: pap.TypeMCP, URL: s.origin + MCPPath, Description: c.MCP})
	}
	if c.Agent != nil {
		entry := pap.AgentProtocol{Type: pap.TypePoppy, Endpoint: s.origin + conversationsPath, Description: c.Agent.Description}
		if len(c.Agent.Scopes) > 0 {
			entry.Access = pap.AccessSignedIn
		}
		d.Agent = &pap.Agent{Protocols: []pap.AgentProtocol{entry}}
		_ = d.Offer(pap.Links(), "") // as above
	}
	if c.Web != nil {
		d.Web = &pap.Web{Disabled: c.Web.Disabled, Unscoped: c.Web.Unscoped}
	}
	if c.joins() {
		d.Web.BrowserSessionEndpoint = s.origin + joinPath
	}
	if s.coversTasks() {
		d.Tasks = &pap.Tasks{Endpoint: s.origin + tasksPath}
	}
	if len(s.scopes) > 0 {
		d.Auth = pap.Auth{Scopes: map[string]string{}, ScopeHints: map[string]pap.ScopeHint{}}
	}
	for name, scope := range s.scopes {
		d.Auth.Scopes[name] = scope.Description
		if scope.Hint.Changes != "" {
			d.Auth.ScopeHints[name] = scope.Hint
		}
	}
	return d
}

func publish(mux *http.ServeMux, path string, document any) {
	mux.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) {
		makePublic(w)
		WriteJSON(w, http.StatusOK, document)
	})
}

func makePublic(w http.ResponseWriter) {
	w.Header().Set("Cache-Control", "public, max-age=300")
	w.Header().Set("Access-Control-Allow-Origin", "*")
}

// Package company is the Company's side of the Personal Agent Protocol, for a
// Go service to mount beside its own routes.
//
// A Server publishes the discovery documents and runs a small authorization
// server. Protect puts the protocol's checks in front of an API handler, and
// Operate makes that handler ask for approval and act at most once. The
// service keeps its own accounts and sign-in page, and tells the Server who is
// at the browser. Package shop is a whole example.
//
// Sign-ins and operations are kept in the process's memory, so one process
// serves a company, and a restart signs every agent out.
package company

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/pap"
)

const (
	tokenPath      = "/oauth/token"
	revocationPath = "/oauth/revoke"
	devicePath     = "/oauth/device"
	consentPath    = "/connect"
)

// Scope is a kind of access that a customer can give an agent (4.7).
type Scope struct {
	Name string
	// Description is shown to the customer, and helps an agent to choose.
	Description string
	Hint        pap.ScopeHint
}

// Config describes a company.
type Config struct {
	// Origin is where agents reach it, such as "https://shop.example".
	Origin string
	Name   string
	APIs   []pap.API
	// Scopes turns sign-in on. Without any, the company has no issuer.
	Scopes []Scope
	// Customer returns the account that a browser is signed in to. If there is
	// none, it answers the request itself, such as with a redirect to the
	// company's sign-in page, and returns false.
	Customer func(w http.ResponseWriter, r *http.Request) (account string, ok bool)
	// Network is how agents' published identities are fetched.
	Network pap.Network
	// PollInterval is the wait between a device sign-in's polls; 5 s if zero.
	PollInterval time.Duration
	// Now is the clock; time.Now if nil.
	Now func() time.Time
}

// Server is a company.
type Server struct {
	config Config
	origin string
	scopes map[string]Scope

	agents     *agents
	seen       *table[struct{}] // each jti, for as long as it would be accepted
	devices    *devices
	ticketKey  string
	grants     *grants
	operations *operations
}

// New checks the configuration and returns a Server.
func New(config Config) (*Server, error) {
	u, err := pap.ParseURL(config.Origin)
	if err != nil || u.Path != "" || u.RawQuery != "" {
		return nil, fmt.Errorf("the origin %q must be an HTTPS URL with no path", config.Origin)
	}
	if len(config.Scopes) > 0 && config.Customer == nil {
		return nil, errors.New("a company with Scopes needs Customer")
	}
	if config.Now == nil {
		config.Now = time.Now
	}
	if config.PollInterval == 0 {
		config.PollInterval = 5 * time.Second
	}
	s := &Server{
		config:     config,
		origin:     "https://" + pap.Domain(u),
		scopes:     map[string]Scope{},
		agents:     newAgents(config.Network.Transport(), config.Now),
		seen:       newTable[struct{}](maxSeen, config.Now),
		devices:    newDevices(config.PollInterval, config.Now),
		ticketKey:  pap.NewID(),
		grants:     newGrants(config.Now),
		operations: &operations{byID: newTable[*operation](maxRecords, config.Now)},
	}
	for _, scope := range config.Scopes {
		s.scopes[scope.Name] = scope
	}
	if err := s.document().Validate(); err != nil {
		return nil, fmt.Errorf("poppy.json would be invalid: %w", err)
	}
	return s, nil
}

// Mount adds the protocol's routes to the service's mux.
func (s *Server) Mount(mux *http.ServeMux) {
	publish(mux, pap.DiscoveryPath, s.document())
	if len(s.scopes) == 0 {
		// Agents rely on a 404 here, which a catch-all route would hide.
		mux.Handle("GET "+pap.ResourceMetadataPath, http.NotFoundHandler())
		return
	}
	scopes := slices.Sorted(maps.Keys(s.scopes))
	publish(mux, pap.ResourceMetadataPath, pap.ResourceMetadata{Resource: s.origin, AuthorizationServers: []string{s.origin}, Scopes: scopes})
	publish(mux, pap.IssuerMetadataPath, pap.IssuerMetadata{
		Issuer:                      s.origin,
		TokenEndpoint:               s.origin + tokenPath,
		RevocationEndpoint:          s.origin + revocationPath,
		DeviceAuthorizationEndpoint: s.origin + devicePath,
		GrantTypes:                  []string{pap.GrantDevice, pap.GrantRefresh},
		Scopes:                      scopes,
		ProtectedResources:          []string{s.origin},
		AuthMethods:                 []string{"private_key_jwt"},
		AuthAlgorithms:              []string{pap.ES256, pap.PS384},
		DPoPAlgorithms:              []string{pap.ES256},
	})
	mux.Handle("POST "+devicePath, s.oauth(s.startDevice))
	mux.Handle("POST "+tokenPath, s.oauth(s.issue))
	mux.Handle("POST "+revocationPath, s.oauth(s.revoke))
	mux.HandleFunc("GET "+consentPath, s.consent)
	mux.Handle("POST "+consentPath, http.NewCrossOriginProtection().Handler(http.HandlerFunc(s.consent)))
}

func (s *Server) document() *pap.Document {
	d := &pap.Document{
		ProtocolVersion: pap.Version,
		Organization:    pap.Organization{Name: s.config.Name, Domain: s.origin[len("https://"):]},
		APIs:            s.config.APIs,
		Extensions:      map[string]jsontext.Value{pap.Operations().Name: jsontext.Value(`[{"version":"` + pap.Operations().Version + `"}]`)},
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
		w.Header().Set("Cache-Control", "public, max-age=300")
		w.Header().Set("Access-Control-Allow-Origin", "*")
		WriteJSON(w, http.StatusOK, document)
	})
}

// WriteJSON sends a JSON response that is not cached unless the caller said so.
func WriteJSON(w http.ResponseWriter, status int, body any) {
	if w.Header().Get("Cache-Control") == "" {
		w.Header().Set("Cache-Control", "no-store")
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, body, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // the client has gone
}

// WriteError sends a *pap.Error as it is. Any other error becomes a 500 that
// says nothing, since its text was not written for outsiders.
func WriteError(w http.ResponseWriter, err error) {
	e, ok := errors.AsType[*pap.Error](err)
	if !ok {
		e = &pap.Error{Status: http.StatusInternalServerError, Code: "server_error"}
	}
	if e.Status == http.StatusServiceUnavailable || e.Status == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "1")
	}
	WriteJSON(w, e.Status, e)
}

func badRequest(code, format string, args ...any) *pap.Error {
	return &pap.Error{Status: http.StatusBadRequest, Code: code, Description: fmt.Sprintf(format, args...)}
}

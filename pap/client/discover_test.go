package client_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
	"github.com/satchel/satchel/pap/paptest"
)

type object = map[string]any

// sites is a valid company on one site and its issuer on another, for a test to spoil.
type sites struct {
	home, other                *paptest.Site
	atHome, atOther            object
	document, resource, issuer object
}

const issuerPath = pap.IssuerMetadataPath + "/tenant"

func document(version, domain string) object {
	return object{"protocol_version": version, "organization": object{"name": "Test", "domain": domain}, "web": object{}}
}

func newSites(t *testing.T) (*sites, func() (*client.Company, error)) {
	world := newWorld(t)
	s := &sites{home: must(world.NewSite()), other: must(world.NewSite())}
	s.document = document("1.0", s.home.Domain)
	s.resource = object{"resource": s.home.Origin, "authorization_servers": []string{s.other.Origin + "/tenant"}}
	s.issuer = object{
		"issuer": s.other.Origin + "/tenant", "protected_resources": []string{s.home.Origin},
		"grant_types_supported": []string{pap.GrantRefresh, pap.GrantDevice}, "device_authorization_endpoint": s.other.Origin + "/device",
		"token_endpoint": s.other.Origin + "/token", "revocation_endpoint": s.other.Origin + "/revoke",
	}
	s.atHome, s.atOther = object{pap.DiscoveryPath: s.document, pap.ResourceMetadataPath: s.resource}, object{issuerPath: s.issuer}
	return s, func() (*client.Company, error) {
		s.home.Handle(paptest.Documents(s.atHome))
		s.other.Handle(paptest.Documents(s.atOther))
		return client.Discover(t.Context(), world.Network.Transport(), s.home.Domain)
	}
}

func redirect(to string) http.Handler { return http.RedirectHandler(to, http.StatusFound) }

func TestSection3Refusals(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func(*sites)
		cause string
	}{
		"3 no document":          {func(s *sites) { delete(s.atHome, pap.DiscoveryPath) }, client.ErrNoProtocol.Error()},
		"3 a web page":           {func(s *sites) { s.atHome[pap.DiscoveryPath] = says(200, "\n<html>") }, "there is a web page"},
		"3 broken JSON":          {func(s *sites) { s.atHome[pap.DiscoveryPath] = says(200, "{") }, "not valid JSON"},
		"3 too large":            {func(s *sites) { s.document["padding"] = strings.Repeat("x", pap.MaxDocument) }, "limit of 1 MiB"},
		"3 a repeated member":    {func(s *sites) { s.atHome[pap.DiscoveryPath] = says(200, `{"web":{},"web":{}}`) }, "duplicate"},
		"3 redirect to HTTP":     {func(s *sites) { s.atHome[pap.DiscoveryPath] = redirect("http://" + s.other.Domain + pap.DiscoveryPath) }, "not a plain HTTPS"},
		"3 redirect in a circle": {func(s *sites) { s.atHome[pap.DiscoveryPath] = redirect(pap.DiscoveryPath) }, "may not be followed"},
		"3 redirect to an upload": {func(s *sites) {
			s.atHome[pap.DiscoveryPath], s.atHome["/upload"] = redirect("/upload"), s.document
		}, "only a document at the well-known path"},
		"3 redirect with a query": {func(s *sites) {
			s.atHome[pap.DiscoveryPath], s.atOther[pap.DiscoveryPath] = redirect(s.other.Origin+pap.DiscoveryPath+"?a"), document("1.0", s.other.Domain)
		}, "only a document at the well-known path"},
		"3 redirect to a copy": {func(s *sites) {
			s.atHome[pap.DiscoveryPath], s.atOther[pap.DiscoveryPath] = redirect(s.other.Origin+pap.DiscoveryPath), s.document
		}, "organization.domain"},
		"3 an HTTP API":           {func(s *sites) { s.document["apis"] = []object{{"type": "mcp", "url": "http://" + s.home.Domain}} }, "apis[0].url"},
		"3.1 no version":          {func(s *sites) { delete(s.document, "protocol_version") }, "protocol_version is missing"},
		"3.1 domain without port": {func(s *sites) { s.document["organization"] = object{"name": "Test", "domain": "127.0.0.1"} }, "organization.domain"},
		"3.1 no name":             {func(s *sites) { s.document["organization"] = object{"domain": s.home.Domain} }, "organization.name"},
		"3.1 no interface":        {func(s *sites) { delete(s.document, "web") }, "none of agent, apis and web"},
		"3.2 an error status":     {func(s *sites) { s.atHome[pap.ResourceMetadataPath] = says(403, "") }, "HTTP 403"},
		"3.2 a server error":      {func(s *sites) { s.atHome[pap.ResourceMetadataPath] = says(503, "") }, "HTTP 503"},
		"3.2 invalid metadata":    {func(s *sites) { s.atHome[pap.ResourceMetadataPath] = says(200, "<html>") }, "not valid JSON"},
		"3.2 resource with slash": {func(s *sites) { s.resource["resource"] = s.home.Origin + "/" }, "its resource is"},
		"3.2 several issuers":     {func(s *sites) { s.resource["authorization_servers"] = []string{s.home.Origin, s.other.Origin} }, "several"},
		"3.2 an HTTP issuer":      {func(s *sites) { s.resource["authorization_servers"] = []string{"http://" + s.other.Domain} }, "not a plain HTTPS"},
		"3.2 an unlisted issuer":  {func(s *sites) { s.document["auth"] = object{"issuer": s.other.Origin} }, "does not list"},
		"3.2 issuer and a 404": {func(s *sites) {
			s.document["auth"] = object{"issuer": s.issuer["issuer"]}
			delete(s.atHome, pap.ResourceMetadataPath)
		}, "does not list"},
		"3.2 no issuer metadata":  {func(s *sites) { delete(s.atOther, issuerPath) }, "HTTP 404"},
		"3.2 issuer is down":      {func(s *sites) { s.atOther[issuerPath] = http.HandlerFunc(drop) }, "the metadata of the issuer"},
		"3.2 issuer redirects":    {func(s *sites) { s.atOther[issuerPath], s.atOther["/m"] = redirect("/m"), s.issuer }, "may not be followed"},
		"3.2 issuer differs":      {func(s *sites) { s.issuer["issuer"] = s.other.Origin + "/tenant/" }, "its issuer is"},
		"3.2 issuer won't vouch":  {func(s *sites) { s.issuer["protected_resources"] = []string{s.home.Origin + "/mcp"} }, "does not vouch"},
		"3.2 no refresh grant":    {func(s *sites) { s.issuer["grant_types_supported"] = []string{pap.GrantDevice} }, "lacks refresh_token"},
		"3.2 no revocation":       {func(s *sites) { delete(s.issuer, "revocation_endpoint") }, "revocation_endpoint is missing"},
		"3.2 no device endpoint":  {func(s *sites) { delete(s.issuer, "device_authorization_endpoint") }, "device_authorization_endpoint is missing"},
		"3.2 HTTP token endpoint": {func(s *sites) { s.issuer["token_endpoint"] = "http://" + s.other.Domain }, "token_endpoint"},
		"3.4 version 0.1":         {func(s *sites) { s.document["protocol_version"] = "0.1" }, "version 0.1, and this agent speaks"},
		"3.4 version 0.3":         {func(s *sites) { s.document["protocol_version"] = "0.3" }, "version 0.3, and this agent speaks"},
		"3.4 version 2.0":         {func(s *sites) { s.document["protocol_version"] = "2.0" }, "version 2.0, and this agent speaks"},
		"3.4 on another host":     {func(s *sites) { s.document["supported_versions"] = object{"1.1": s.other.Origin + "/v"} }, "not on"},
		"3.4 redirected":          {func(s *sites) { s.newer(redirect("/w")); s.atHome["/w"] = document("1.1", s.home.Domain) }, "may not be followed"},
		"3.4 another version":     {func(s *sites) { s.newer(document("1.2", s.home.Domain)) }, "its protocol_version is"},
		"3.4 another domain":      {func(s *sites) { s.newer(document("1.1", s.other.Domain)) }, "organization.domain"},
		"3.4 missing":             {func(s *sites) { s.newer(nil) }, "the document for version 1.1: HTTP 404"},
	} {
		t.Run(name, func(t *testing.T) {
			s, discover := newSites(t)
			c.spoil(s)
			_, err := discover()
			fails(t, err, c.cause)
			equal(t, "it says that there is no protocol", errors.Is(err, client.ErrNoProtocol), name == "3 no document" || name == "3 a web page")
			equal(t, "it may pass", errors.Is(err, client.ErrUnreachable), name == "3.2 a server error" || name == "3.2 issuer is down")
		})
	}
}

func drop(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// newer lists a document for version 1.1.
func (s *sites) newer(document any) {
	s.document["supported_versions"], s.atHome["/v"] = object{"1.1": s.home.Origin + "/v"}, document
}

func TestSection3Accepted(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*sites)
		// want is the identifier, the document's version and the declared one.
		want, noSignIn string
	}{
		"3.2 one issuer": {func(*sites) {}, "other/tenant 1.0 1.0", ""},
		"3.2 a chosen issuer": {func(s *sites) {
			s.resource["authorization_servers"], s.document["auth"] = []any{s.home.Origin, s.issuer["issuer"]}, object{"issuer": s.issuer["issuer"]}
		}, "other/tenant 1.0 1.0", ""},
		"3.2 a 404":            {func(s *sites) { delete(s.atHome, pap.ResourceMetadataPath) }, "home 1.0 1.0", "offers no sign-in"},
		"3.2 no servers":       {func(s *sites) { delete(s.resource, "authorization_servers") }, "home 1.0 1.0", "offers no sign-in"},
		"3.2 sign-in disabled": {func(s *sites) { s.document["auth"] = object{"disabled": true} }, "other/tenant 1.0 1.0", "offers no sign-in"},
		"3.2 only mediated": {func(s *sites) {
			s.issuer["grant_types_supported"], s.document["extensions"] = []string{pap.GrantRefresh}, object{"mediated-sign-in": []object{{"version": "1"}}}
		}, "other/tenant 1.0 1.0", "hand your password"},
		"3 redirect to another host": {func(s *sites) {
			s.atHome[pap.DiscoveryPath], s.atOther[pap.DiscoveryPath] = redirect(s.other.Origin+pap.DiscoveryPath), document("1.0", s.other.Domain)
		}, "other 1.0 1.0", "offers no sign-in"},
		"3.3 unknown things": {func(s *sites) {
			s.document["new"], s.document["extensions"], s.document["apis"] = 1, object{"a.example/b": 7}, []object{{"type": "grpc", "url": "grpc://a"}}
		}, "other/tenant 1.0 1.0", ""},
		"3.4 a later minor": {func(s *sites) { s.document["protocol_version"] = "1.7" }, "other/tenant 1.7 1.0", ""},
		"3.4 version 0.4":   {func(s *sites) { s.document["protocol_version"] = "0.4" }, "other/tenant 0.4 0.4", ""},
		"3.4 the newest":    {func(s *sites) { s.newer(document("1.1", s.home.Domain)) }, "other/tenant 1.1 1.0", ""},
		"3.4 past a 2.0 of another shape": {func(s *sites) {
			s.newer(document("1.1", s.home.Domain))
			s.document["protocol_version"], s.document["organization"] = "2.0", "reshaped"
		}, "other/tenant 1.1 1.0", ""},
	} {
		t.Run(name, func(t *testing.T) {
			s, discover := newSites(t)
			c.change(s)
			found, err := discover()
			fails(t, err, "")
			identifier := map[string]string{s.home.Origin: "home", s.other.Origin: "other", s.other.Origin + "/tenant": "other/tenant"}[found.Identifier]
			equal(t, "found", identifier+" "+found.Document.ProtocolVersion+" "+found.Version, c.want)
			fails(t, found.CanSignIn(), c.noSignIn)
		})
	}
}

func TestSection4_7ScopesComeFromEveryDocument(t *testing.T) {
	s, discover := newSites(t)
	s.resource["scopes_supported"], s.issuer["scopes_supported"] = []string{"a"}, []string{"b", "offline_access"}
	s.document["auth"] = object{"scopes": object{"b": "Bee", "c": "Sea"}}
	equal(t, "scopes", fmt.Sprint(must(discover()).Scopes()), "map[a: b:Bee c:Sea]")
}

func TestSection3NeedsADomainAndATrustedCertificate(t *testing.T) {
	s, _ := newSites(t)
	stranger := newWorld(t).Network.Transport()
	for domain, cause := range map[string]string{
		s.home.Domain: "certificate", "": "not a domain", s.home.Domain + "/path": "not a domain", "me@" + s.home.Domain: "not a domain",
	} {
		_, err := client.Discover(t.Context(), stranger, domain)
		fails(t, err, cause)
	}
}

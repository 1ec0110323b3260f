package pap

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Document is poppy.json (3.1).
type Document struct {
	ProtocolVersion   string            `json:"protocol_version"`
	SupportedVersions map[string]string `json:"supported_versions,omitempty"`
	Organization      Organization      `json:"organization"`
	Auth              Auth              `json:"auth,omitzero"`
	Agent             *Agent            `json:"agent,omitzero"`
	APIs              []API             `json:"apis,omitempty"`
	Web               *Web              `json:"web,omitzero"`
	Tasks             *Tasks            `json:"tasks,omitzero"`
	// Extensions is left unparsed, so that one we do not know cannot spoil the document (3.3).
	Extensions map[string]jsontext.Value `json:"extensions,omitempty"`
}

// Organization says who a company is. Only Domain is verified (10.3).
type Organization struct {
	Name    string `json:"name"`
	Domain  string `json:"domain"`
	LogoURI string `json:"logo_uri,omitzero"`
}

// Auth describes sign-in.
type Auth struct {
	Issuer     string               `json:"issuer,omitzero"`
	Disabled   bool                 `json:"disabled,omitzero"`
	Scopes     map[string]string    `json:"scopes,omitempty"`
	ScopeHints map[string]ScopeHint `json:"scope_hints,omitempty"`
}

// The values of ScopeHint.Changes. Any other counts as ChangesIrreversible.
const (
	ChangesNone         = "none"
	ChangesReversible   = "reversible"
	ChangesIrreversible = "irreversible"
)

// ScopeHint says how consequential a scope is (4.7).
type ScopeHint struct {
	Changes      string `json:"changes"`
	PersonalData bool   `json:"personal_data"`
}

// The types of API (7) and of AgentProtocol (8.1) that 1.0 defines.
const (
	TypeOpenAPI = "openapi"
	TypeMCP     = "mcp"
	TypePoppy   = "poppy"
)

// AccessSignedIn is the AgentProtocol.Access of an agent that is of no use signed out (3.2).
const AccessSignedIn = "signed_in"

// Agent lists the ways to talk to a company's own agent.
type Agent struct {
	Protocols []AgentProtocol `json:"protocols"`
}

// AgentProtocol is one of them (8.1).
type AgentProtocol struct {
	Type        string `json:"type"`
	Endpoint    string `json:"endpoint"`
	Description string `json:"description"`
	Access      string `json:"access,omitzero"`
}

// API is an interface of TypeOpenAPI or TypeMCP (7).
type API struct {
	Type        string `json:"type"`
	URL         string `json:"url"`
	Description string `json:"description"`
}

// Web describes a company's website (6).
type Web struct {
	BrowserSessionEndpoint string `json:"browser_session_endpoint,omitzero"`
	Disabled               bool   `json:"disabled,omitzero"`
	Unscoped               bool   `json:"unscoped,omitzero"`
}

// Tasks says where excluded tasks, skills and feedback are (9).
type Tasks struct {
	Endpoint string `json:"endpoint"`
}

// Entry returns the document's entry for that version of an extension.
func (d *Document) Entry(e Extension) (ExtensionEntry, bool) {
	var entries []jsontext.Value
	_ = json.Unmarshal(d.Extensions[e.Name], &entries) // what cannot be read is not offered
	for _, raw := range entries {
		var entry ExtensionEntry
		if json.Unmarshal(raw, &entry) == nil && entry.Version == e.Version {
			return entry, true
		}
	}
	return ExtensionEntry{}, false
}

// Lists reports whether the document offers that version of an extension.
func (d *Document) Lists(e Extension) bool {
	_, ok := d.Entry(e)
	return ok
}

// Offer lists an extension, in that version alone. endpoint may be "".
func (d *Document) Offer(e Extension, endpoint string) error {
	raw, err := json.Marshal([]ExtensionEntry{{Version: e.Version, Endpoint: endpoint}})
	if d.Extensions == nil {
		d.Extensions = map[string]jsontext.Value{}
	}
	d.Extensions[e.Name] = raw
	return err
}

// ListsAPI reports whether the document lists an API of that type at that URL.
func (d *Document) ListsAPI(apiType, url string) bool {
	return slices.ContainsFunc(d.APIs, func(api API) bool { return api.Type == apiType && api.URL == url })
}

// Conversations returns the entries of agent.protocols that are of TypePoppy.
func (d *Document) Conversations() []AgentProtocol {
	if d.Agent == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(d.Agent.Protocols), func(p AgentProtocol) bool { return p.Type != TypePoppy })
}

// Validate checks the rules that need nothing but the document itself.
func (d *Document) Validate() error {
	switch {
	case d.Organization.Name == "":
		return errors.New("organization.name is missing")
	case d.Agent == nil && len(d.APIs) == 0 && d.Web == nil:
		return errors.New("it lists none of agent, apis and web")
	}
	optional := []field{{"organization.logo_uri", d.Organization.LogoURI}, {"auth.issuer", d.Auth.Issuer}}
	var required []field
	if d.Web != nil {
		optional = append(optional, field{"web.browser_session_endpoint", d.Web.BrowserSessionEndpoint})
	}
	if d.Tasks != nil {
		required = append(required, field{"tasks.endpoint", d.Tasks.Endpoint})
	}
	for i, api := range d.APIs {
		if api.Type == TypeOpenAPI || api.Type == TypeMCP {
			required = append(required, field{fmt.Sprintf("apis[%d].url", i), api.URL})
		}
	}
	if d.Agent != nil {
		for i, p := range d.Agent.Protocols {
			if p.Type == TypePoppy {
				required = append(required, field{fmt.Sprintf("agent.protocols[%d].endpoint", i), p.Endpoint})
			}
		}
	}
	return checkURLs(required, optional)
}

type field struct{ name, value string }

func checkURLs(required, optional []field) error {
	for _, f := range append(required, slices.DeleteFunc(optional, func(f field) bool { return f.value == "" })...) {
		if f.value == "" {
			return fmt.Errorf("%s is missing", f.name)
		}
		if _, err := ParseURL(f.value); err != nil {
			return fmt.Errorf("%s: %w", f.name, err)
		}
	}
	return nil
}

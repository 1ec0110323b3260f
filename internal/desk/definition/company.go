package definition

import (
	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/pap"
)

// The interfaces through which a company can be reached.
const (
	Agent   = "agent"
	OpenAPI = pap.TypeOpenAPI
	MCP     = pap.TypeMCP
	Web     = "web"
)

// HandOff is the name of the tool by which the model calls for staff.
const HandOff = "hand_off"

// Company is company.yaml. docs/publish.md says what each field means.
type Company struct {
	Name        string   `yaml:"name"`
	Description string   `yaml:"description"`
	SignedOut   bool     `yaml:"signed_out"`
	Handoff     bool     `yaml:"handoff"`
	Interfaces  []string `yaml:"interfaces"`
	// RegisteredAgents are client IDs. Without the field, any agent is served.
	RegisteredAgents []string            `yaml:"registered_agents"`
	Scopes           map[string]*Scope   `yaml:"scopes"`
	ExcludedTasks    []ExcludedTask      `yaml:"excluded_tasks"`
	Skills           []string            `yaml:"skills"`
	Backends         map[string]*Backend `yaml:"backends"`
	Tools            map[string]*Tool    `yaml:"tools"`
	Operations       []*Operation        `yaml:"operations"`
	Model            *Model              `yaml:"model"`
	OpenID           *OpenID             `yaml:"openid"`
	Limits           Limits              `yaml:"limits"`
}

// Scope is a kind of access. A hint that is left out is derived from the tools that need it.
type Scope struct {
	Description  string `yaml:"description"`
	Changes      string `yaml:"changes"`
	PersonalData *bool  `yaml:"personal_data"`
}

// ExcludedTask is something that the company does not do through agents, and another way to do it.
type ExcludedTask struct {
	Task         string `yaml:"task"`
	Instructions string `yaml:"instructions"`
	URL          string `yaml:"url"`
}

// Backend is a system of the company's: an MCP server by Command or by MCP, or an API by OpenAPI.
type Backend struct {
	Command []string `yaml:"command"`
	Access  `yaml:",inline"`
	MCP     string `yaml:"mcp"`
	OpenAPI string `yaml:"openapi"`
	URL     string `yaml:"url"`
	KeyEnv  string `yaml:"key_env"`

	// Server is its entry in mcp.json, if it comes from there. At is set if company.yaml only names it.
	Server *agent.Server `yaml:"-"`
	At     At            `yaml:"-"`
}

// Access is what a program gets besides the definition's files.
type Access struct {
	Network bool     `yaml:"network"`
	Env     []string `yaml:"env"`
	Seconds int      `yaml:"timeout_seconds"`
}

// Tool has one of Page, Table, Script, Backend and Request.
type Tool struct {
	Description string                `yaml:"description"`
	Parameters  map[string]*Parameter `yaml:"parameters"`
	// It has Scope, or is Public.
	Scope  string `yaml:"scope"`
	Public bool   `yaml:"public"`
	// Account names the column or the argument that holds the customer's account ID.
	Account string `yaml:"account"`
	Effect  string `yaml:"effect"`

	Page    string   `yaml:"page"`
	Table   string   `yaml:"table"`
	Columns []string `yaml:"columns"`
	Script  string   `yaml:"script"`
	Access  `yaml:",inline"`
	Backend string `yaml:"backend"`
	Call    string `yaml:"call"`
	Request bool   `yaml:"request"`
}

// Parameter is one argument that a caller may give. It can be written as its description alone.
type Parameter struct {
	Description string   `yaml:"description"`
	Type        string   `yaml:"type"`
	Choices     []string `yaml:"choices"`
	Optional    bool     `yaml:"optional"`
}

// UnmarshalYAML reads either form.
func (p *Parameter) UnmarshalYAML(decode func(any) error) error {
	if decode(&p.Description) == nil {
		return nil
	}
	type fields Parameter
	return decode((*fields)(p))
}

// Operation lets a tool that does more than read run, once a customer has approved its terms.
type Operation struct {
	Tool     string `yaml:"tool"`
	Summary  string `yaml:"summary"`
	UserOnly bool   `yaml:"user_only"`
	Minutes  int    `yaml:"expires_minutes"`
	// Lookup names a tool that finds what the operation is about. Of its
	// answer, the fields in Terms join the terms, and those in When must have those values.
	Lookup string            `yaml:"lookup"`
	Terms  []string          `yaml:"terms"`
	When   map[string]string `yaml:"when"`
}

// Model is the company's own model.
type Model struct {
	API       string `yaml:"api"`
	URL       string `yaml:"url"`
	Model     string `yaml:"model"`
	Context   int    `yaml:"context"`
	KeyEnv    string `yaml:"key_env"`
	MaxOutput int    `yaml:"max_output"`
	Reasoning string `yaml:"reasoning"`
}

// OpenID is the company's provider of customers' sign-ins. It replaces the built-in accounts.
type OpenID struct {
	Issuer       string   `yaml:"issuer"`
	ClientID     string   `yaml:"client_id"`
	SecretEnv    string   `yaml:"secret_env"`
	AccountClaim string   `yaml:"account_claim"`
	Scopes       []string `yaml:"scopes"`
}

// Limits bound what visitors can cost, and how long what they leave is kept.
type Limits struct {
	ModelCalls      int `yaml:"model_calls_per_turn"`
	SignedInTokens  int `yaml:"signed_in_tokens_per_day"`
	CustomerTokens  int `yaml:"customer_tokens_per_day"`
	SignedOutTokens int `yaml:"signed_out_tokens_per_day"`
	// These four are the library's own if zero.
	UserRequests  int `yaml:"user_requests_per_minute"`
	AgentRequests int `yaml:"agent_requests_per_minute"`
	SignedOutMiB  int `yaml:"signed_out_mib_per_day"`
	CustomerMiB   int `yaml:"customer_mib_per_day"`

	RetentionDays int `yaml:"retention_days"`
}

func defaults() Company {
	return Company{
		SignedOut: true, Handoff: true, Interfaces: []string{Agent, OpenAPI, MCP},
		Limits: Limits{ModelCalls: 12, SignedInTokens: 5_000_000, CustomerTokens: 500_000, SignedOutTokens: 500_000, RetentionDays: 90},
	}
}

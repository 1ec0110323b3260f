// Package desk runs an agent as a company, on package company.
//
// It has no Memory. Its definition is a folder that it only reads, its secrets
// are in its environment, and all of its state is in one database, so any
// number of processes on that database are the same company.
//
// Package company keeps every rule of the protocol, and says who is calling.
// This package gives it the tools, which all run through action.Published, and
// an agent, which is the same loop that a personal one has.
package desk

import (
	"context"
	"crypto/x509"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/broker"
	"github.com/satchel/satchel/internal/desk/definition"
	"github.com/satchel/satchel/internal/desk/pages"
	"github.com/satchel/satchel/internal/desk/store"
	"github.com/satchel/satchel/internal/desk/toolbox"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/provider"
	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/company"
)

// Options says which company to open.
type Options struct {
	// Dir is its definition.
	Dir string
	// Database is a postgres:// URL or a file; "" for one in the home directory.
	Database string
	// AllowPrivate lets agents publish their identities at private addresses and on any port.
	AllowPrivate bool
	// Unconfined lets its programs run on a machine that cannot confine them.
	Unconfined bool
	// Lease is that of company.Config.
	Lease time.Duration
	// Roots, unless nil, are the only certificate authorities to trust.
	Roots *x509.CertPool
	Log   *slog.Logger
}

// desk is a company at work.
type desk struct {
	*definition.Definition
	options Options
	log     *slog.Logger
	broker  *broker.Broker
	store   *store.Store
	toolbox *toolbox.Toolbox
	actions *action.Published
	// model is nil if the definition has none.
	model   *model.Model
	skills  []company.Skill
	origin  string
	company *company.Server
	metrics metrics
}

// load reads the definition, and makes its model, which dials nothing.
func load(o Options) (d *desk, err error) {
	d = &desk{options: o}
	if d.Definition, err = definition.Load(o.Dir); err != nil {
		return nil, err
	}
	if d.broker, err = broker.WithoutVault(o.Roots); err != nil {
		return nil, err
	}
	d.log = d.broker.Logger(o.Log)
	if m := d.Model; m != nil {
		profile := model.Profile{API: m.API, URL: m.URL, Model: m.Model, Context: m.Context, Secret: m.KeyEnv, MaxOutput: m.MaxOutput, Reasoning: m.Reasoning}
		if d.model, err = provider.Connect("company", profile, d.broker, d.log); err != nil {
			return nil, d.Errorf(definition.At{"model"}, "%v", err)
		}
	}
	d.skills, err = d.readSkills()
	return d, err
}

func (d *desk) openTools(ctx context.Context) (err error) {
	d.toolbox, err = toolbox.Open(ctx, toolbox.Config{Definition: d.Definition, Broker: d.broker, Store: d.store, Unconfined: d.options.Unconfined, Log: d.log})
	return err
}

// mount makes the company, and returns all of its routes.
func (d *desk) mount(proxied bool) (*http.ServeMux, error) {
	d.actions = action.NewPublished(d.store, d.broker.Redact, d.log)
	site := &pages.Pages{Name: d.Name, Origin: d.origin, Store: d.store, Accounts: d.hasAccounts(), Proxied: proxied, Log: d.log}
	config, err := d.configure()
	if err != nil {
		return nil, err
	}
	if site.Accounts {
		config.Customer = site.Customer
	}
	if config.Web != nil {
		for _, t := range config.Tools {
			site.Forms = append(site.Forms, pages.Form{Name: t.Name, Description: t.Description, Schema: d.toolbox.SchemaOf(t.Name)})
		}
	}
	if d.company, err = company.New(config); err != nil {
		return nil, d.Errorf(nil, "%v", err)
	}
	site.Company = d.company
	mux := http.NewServeMux()
	d.company.Mount(mux)
	return mux, errors.Join(site.Mount(mux), d.mountAPI(mux))
}

func (d *desk) hasAccounts() bool { return d.OpenID == nil && len(d.Scopes) > 0 }

func (d *desk) retention() time.Duration {
	return time.Duration(d.Limits.RetentionDays) * 24 * time.Hour
}

func (d *desk) configure() (company.Config, error) {
	roots, err := d.broker.Roots()
	if err != nil {
		return company.Config{}, err
	}
	c := company.Config{
		Origin: d.origin, Name: d.Name, Store: d.store, Log: d.log, Agents: d.RegisteredAgents, Tools: d.tools(), Skills: d.skills, Feedback: true,
		Network: pap.Network{AllowPrivate: d.options.AllowPrivate, Roots: roots}, Retention: d.retention(), Lease: d.options.Lease, HijackStreams: true,
		Limits: company.Limits{
			UserRequests: d.Limits.UserRequests, AgentRequests: d.Limits.AgentRequests,
			SignedOutBytes: d.Limits.SignedOutMiB << 20, AccountBytes: d.Limits.CustomerMiB << 20,
		},
	}
	for _, name := range definition.Names(d.Scopes) {
		c.Scopes = append(c.Scopes, company.Scope{Name: name, Description: d.Scopes[name].Description, Hint: d.toolbox.Hint(name)})
	}
	for _, task := range d.ExcludedTasks {
		c.Excluded = append(c.Excluded, excluded(task))
	}
	if d.Offers(definition.Agent) {
		c.Agent = &company.Agent{Description: d.about(), Reply: d.reply, Scopes: d.entryScopes(), Staffed: d.Handoff}
	}
	if d.Offers(definition.OpenAPI) && len(c.Tools) > 0 {
		c.APIs = []pap.API{{Type: pap.TypeOpenAPI, URL: d.origin + descriptionPath, Description: d.about()}}
	}
	if d.Offers(definition.MCP) && len(c.Tools) > 0 {
		c.MCP = d.about()
	}
	if d.Offers(definition.Web) && len(c.Tools) > 0 {
		c.Web = &company.Web{Operations: true}
	}
	c.OpenID, err = d.openID()
	return c, err
}

func (d *desk) about() string {
	if d.Description == "" {
		return "Help for the customers of " + d.Name
	}
	return d.Description
}

func (d *desk) openID() (*company.OpenID, error) {
	o := d.OpenID
	if o == nil {
		return nil, nil
	}
	var secret string
	if o.SecretEnv != "" {
		if secret, _ = d.broker.Variable(o.SecretEnv); secret == "" {
			return nil, d.Errorf(definition.At{"openid", "secret_env"}, "the variable %s is not set; set it where satchel is started", o.SecretEnv)
		}
	}
	return &company.OpenID{Issuer: o.Issuer, ClientID: o.ClientID, ClientSecret: secret, AccountClaim: o.AccountClaim, Scopes: o.Scopes}, nil
}

// entryScopes is what anyone must have who asks anything: nothing if signed-out
// agents may ask, and otherwise the scope that gives least away.
func (d *desk) entryScopes() []string {
	if d.SignedOut {
		return nil
	}
	order := []string{pap.ChangesNone, pap.ChangesReversible, pap.ChangesIrreversible}
	return []string{slices.MinFunc(definition.Names(d.Scopes), func(a, b string) int {
		return slices.Index(order, d.toolbox.Hint(a).Changes) - slices.Index(order, d.toolbox.Hint(b).Changes)
	})}
}

func excluded(task definition.ExcludedTask) pap.ExcludedTask {
	e := pap.ExcludedTask{Task: task.Task}
	if task.Instructions+task.URL != "" {
		e.Alternative = &pap.Alternative{Instructions: task.Instructions}
	}
	if task.URL != "" {
		e.Alternative.References = []pap.Reference{{Type: pap.ReferenceWeb, URL: task.URL}}
	}
	return e
}

package company

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/source/openapi"
	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/pap"
)

// restFor is how long a company goes unasked for tools that it could not list.
const restFor = 10 * time.Second

// The tools that satchel adds to a company's own. No other takes these names,
// even where they are not offered, since a grant may name them.
const (
	signInTool   = "sign_in"
	converseTool = "converse"
	repliesTool  = "replies"
	steerTool    = "conversation"
	confirmTool  = "confirm"
	pageTool     = "page"
	tasksTool    = "tasks"
	feedbackTool = "feedback"
)

func (c *company) toolName(own string) string { return tool.Name(c.name, own) }

func (c *company) reserved(name string) bool {
	return slices.ContainsFunc([]string{signInTool, converseTool, repliesTool, steerTool, confirmTool, pageTool, tasksTool, feedbackTool},
		func(own string) bool { return c.toolName(own) == name })
}

// offer is what a company's tools are made from. It is what cache/ holds.
type offer struct {
	Format int            `json:"format"`
	APIs   []*openapi.API `json:"-"`
	// Descriptions holds the URL of each of APIs.
	Descriptions []string            `json:"descriptions"`
	Servers      []server            `json:"servers"`
	Agents       []pap.AgentProtocol `json:"agents"`
	Tasks        bool                `json:"tasks"`
	Operations   bool                `json:"operations"`
	HasIssuer    bool                `json:"has_issuer"`
	CanSignIn    bool                `json:"can_sign_in"`
	Scopes       map[string]string   `json:"scopes"`
	// Outline identifies what it was before the descriptions were read and the servers listed.
	Outline string `json:"outline"`
}

func (o *offer) complete() bool {
	return !slices.ContainsFunc(o.Servers, func(s server) bool { return !s.Listed })
}

// listing is the tools of an offer, or why there is none.
type listing struct {
	offer   *offer
	tools   []*tool.Tool
	leftOut []string
	err     error
	// triedAt is when what it lacks was last asked for.
	triedAt time.Time
}

// tools is the Tools of the company's source.
func (c *company) tools(ctx context.Context) ([]*tool.Tool, error) {
	l := c.listed.Load()
	if l != nil && (l.err == nil && l.offer.complete() || time.Since(l.triedAt) < restFor) {
		return l.tools, l.err
	}
	if cached, err := c.readCache(); err == nil && c.damage == nil {
		return c.list(cached).tools, nil
	}
	limited, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	if _, err := c.verified(limited, outlined); err != nil {
		if ctx.Err() == nil {
			c.listed.Store(&listing{err: err, triedAt: time.Now()})
		}
		return nil, err
	}
	return c.listServers(limited, false).tools, nil
}

// absent is the Absent of the company's source.
func (c *company) absent(name string) error {
	l := c.listed.Load()
	if l == nil || l.offer == nil {
		return nil
	}
	if all, _ := c.build(l.offer, false); slices.ContainsFunc(all, func(t *tool.Tool) bool { return t.Name == name }) {
		return c.readOnly(name + " is not offered")
	}
	for _, s := range l.offer.Servers {
		if s.Problem != "" {
			return fmt.Errorf("there is no tool named %q, unless it is one of those that %s has not listed: %s", name, c.domain, s.Problem)
		}
	}
	return nil
}

func (c *company) readOnly(what string) error {
	return problem.New(problem.NotPermitted, "%s, since the owner made %s read-only; `satchel company set %[2]s --read-only=false` changes that", what, c.name)
}

// accept makes v current. What its MCP servers listed before stays until they are asked again.
func (c *company) accept(v *verification) {
	if c.current.Store(v); v.borrowed {
		return
	}
	var earlier []server
	if len(v.Servers) > 0 {
		earlier = cmp.Or(c.known(), &offer{}).Servers
	}
	c.publish(v.withServers(earlier))
}

// known returns the offer as it was last seen, or nil.
func (c *company) known() *offer {
	if l := c.listed.Load(); l != nil && l.offer != nil {
		return l.offer
	}
	cached, _ := c.readCache() // without it, the company is asked
	return cached
}

// withServers returns the offer with what is known of the servers that it names.
func (o offer) withServers(known []server) *offer {
	o.Servers = slices.Clone(o.Servers)
	for i, named := range o.Servers {
		if j := slices.IndexFunc(known, func(s server) bool { return s.URL == named.URL }); j >= 0 {
			o.Servers[i] = known[j]
		}
	}
	return &o
}

func (c *company) publish(o *offer) *listing {
	if err := c.writeCache(o); err != nil {
		c.Log.Warn("cache.failed", "error", err)
	}
	return c.list(o)
}

func (c *company) list(o *offer) *listing {
	l := &listing{offer: o}
	l.tools, l.leftOut = c.build(o, c.record().ReadOnly)
	c.listed.Store(l)
	return l
}

// build makes the tools of an offer.
func (c *company) build(o *offer, readOnly bool) (tools []*tool.Tool, leftOut []string) {
	tools, leftOut = c.apiTools(o)
	served, notServed := c.serverTools(o, tools)
	tools, leftOut = append(tools, served...), append(leftOut, notServed...)
	if readOnly {
		tools = slices.DeleteFunc(tools, func(t *tool.Tool) bool { return t.Effect != tool.Read })
	}
	if o.CanSignIn && len(o.Scopes) > 0 {
		tools = append(tools, c.signInTool(o.Scopes))
	}
	if len(o.Agents) > 0 {
		tools = append(tools, c.conversationTools(o)...)
	}
	if len(o.Agents) > 0 && o.Operations && !readOnly {
		tools = append(tools, c.confirmTool())
	}
	if o.Tasks {
		tools = append(tools, c.tasksTool(), c.feedbackTool())
	}
	return append(tools, c.pageTool()), leftOut
}

// own returns one of satchel's own tools at the company. properties is the members of its schema.
func (c *company) own(name string, effect tool.Effect, description, properties string, required ...string) *tool.Tool {
	schema := `{"type":"object","properties":{` + properties + `},"additionalProperties":false`
	if len(required) > 0 {
		list, _ := tool.Of(required) // strings always encode
		schema += `,"required":` + string(list.Value)
	}
	return &tool.Tool{Name: c.toolName(name), Description: description, Parameters: []byte(schema + "}"), Effect: effect, Origin: c.origin(), Service: c.name}
}

// acting returns one of the company's own tools which change things.
func (c *company) acting(ctx context.Context, name string) (*tool.Tool, error) {
	tools, err := c.tools(ctx)
	i := slices.IndexFunc(tools, func(t *tool.Tool) bool { return t.Name == name })
	switch {
	case err != nil:
		return nil, err
	case i < 0:
		return nil, problem.New(problem.Invalid, "%s has no tool %q; `satchel company status %[1]s` lists those that it has", c.name, name)
	case name == c.toolName(confirmTool):
		return nil, problem.New(problem.Invalid, "terms that come up in a conversation always ask you; name one of the tools of the company's APIs")
	case c.reserved(name) || tools[i].Effect == tool.Read:
		return nil, problem.New(problem.Invalid, "%s proposes no terms; name a tool that changes something", name)
	}
	return tools[i], nil
}

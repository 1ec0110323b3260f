package company

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/source/mcp"
	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
)

// server is one of a company's MCP servers, as it was last listed.
type server struct {
	URL string `json:"url"`
	// Listed is also true of one that lists nothing until the owner signs in, which Problem then says.
	Listed  bool         `json:"listed"`
	Problem string       `json:"problem,omitzero"`
	Tools   []serverTool `json:"tools"`
	LeftOut []string     `json:"left_out,omitempty"`
}

type serverTool struct {
	Name        string         `json:"name"`
	Description string         `json:"description"`
	Schema      jsontext.Value `json:"schema"`
	Effect      tool.Effect    `json:"effect"`
}

// documentsApproval is for MCP what a documented 403 is for an API.
func documentsApproval(description string) bool {
	return strings.Contains(description, pap.ApprovalRequired)
}

// serverTools makes the tools of the company's MCP servers. One whose name is taken becomes NAME_mcp_TOOL.
func (c *company) serverTools(o *offer, others []*tool.Tool) (tools []*tool.Tool, leftOut []string) {
	used := map[string]bool{}
	for _, t := range others {
		used[t.Name] = true
	}
	for _, s := range o.Servers {
		if leftOut = append(leftOut, s.LeftOut...); s.Problem != "" {
			leftOut = append(leftOut, "the MCP server at "+plain.Brief(s.URL, 200)+": "+s.Problem)
		}
		for _, listed := range s.Tools {
			name := listed.Name
			if used[name] || c.reserved(name) {
				name = c.toolName("mcp" + strings.TrimPrefix(name, c.name))
			}
			if used[name] {
				leftOut = append(leftOut, listed.Name+": another tool has that name")
				continue
			}
			t := &tool.Tool{Name: name, Description: listed.Description, Parameters: listed.Schema, Effect: listed.Effect, Origin: c.origin(), Service: c.name}
			c.complete(t, o, documentsApproval(listed.Description), func(ctx context.Context, at *session, call tool.Call) (tool.Result, error) {
				return at.callServer(ctx, t, s, listed, call)
			})
			used[name], tools = true, append(tools, t)
		}
	}
	return tools, leftOut
}

// listServers asks the MCP servers for their tools: those that have not said, or all. Verify the company first.
func (c *company) listServers(ctx context.Context, all bool) *listing {
	known := slices.Clone(cmp.Or(c.known(), &c.current.Load().offer).Servers)
	for i := range known {
		if all || !known[i].Listed {
			c.listServer(ctx, &known[i])
		}
	}
	l := *c.publish(c.current.Load().withServers(known))
	l.triedAt = time.Now()
	c.listed.Store(&l)
	return &l
}

// listServer asks as the owner if it can, since a server may list more for them. A failure keeps the earlier tools.
func (c *company) listServer(ctx context.Context, s *server) {
	label := ""
	if held, _ := c.labels(); slices.Contains(held, defaultLabel) {
		label = defaultLabel
	} else if len(held) > 0 {
		label = held[0]
	}
	at, err := c.connect(ctx, label)
	if err != nil {
		s.Problem = err.Error()
		return
	}
	live := at.server(s.URL)
	if err = live.Refresh(ctx); err != nil {
		_, needsAccount := errors.AsType[*client.SignInNeeded](err)
		s.Listed, s.Problem = s.Listed || needsAccount, plain.Brief(c.Broker.Redact(at.failure(ctx, err).Error()), 600)
		return
	}
	tools, _ := live.Tools(ctx) // it has just been listed, and keeps no file
	review, _ := live.Review()
	*s = server{URL: s.URL, Listed: true, LeftOut: review.LeftOut}
	for _, t := range tools {
		s.Tools = append(s.Tools, serverTool{Name: t.Name, Description: c.Broker.Redact(t.Description), Schema: t.Parameters, Effect: t.Effect})
	}
}

// callServer calls a tool, if its server still says what the checks before this call relied on.
func (s *session) callServer(ctx context.Context, t *tool.Tool, known server, listed serverTool, call tool.Call) (tool.Result, error) {
	if !slices.ContainsFunc(s.v.Servers, func(named server) bool { return named.URL == known.URL }) {
		return tool.Result{}, tool.NotDone(s.withdrawn(t))
	}
	live := s.server(known.URL)
	if err := live.Learn(ctx); err != nil {
		return tool.Result{}, tool.NotDone(s.failure(ctx, err))
	}
	tools, _ := live.Tools(ctx) // it has been listed, and keeps no file
	i := slices.IndexFunc(tools, func(now *tool.Tool) bool {
		return now.Name == listed.Name && now.Effect == listed.Effect && tool.SameJSON(now.Parameters, listed.Schema) && s.stillProposes(t, documentsApproval(now.Description))
	})
	if i < 0 || len(tools) != len(known.Tools) && s.label == defaultLabel { // another account may be offered others
		s.listServers(ctx, true)
	}
	if i < 0 {
		return tool.Result{}, tool.NotDone(s.withdrawn(t))
	}
	if err := s.spendPermission(call); err != nil {
		return tool.Result{}, tool.NotDone(err)
	}
	result, err := tools[i].Run(ctx, call)
	if reported, ok := errors.AsType[*mcp.Reported](err); ok {
		if verdict, bad := s.v.company.FromTool(true, reported.Structured, call.Approval); bad != nil || verdict != (client.Verdict{}) {
			return s.judge(t, call, verdict, bad)
		}
	} else if needed, ok := errors.AsType[*client.SignInNeeded](err); ok && tool.IsNotDone(err) {
		err = tool.NotDone(s.signInNeeded(needed.Scopes))
	}
	return result, err
}

// server returns this account's own client of an MCP server.
func (s *session) server(url string) *mcp.Server {
	s.kept.mu.Lock()
	defer s.kept.mu.Unlock()
	if s.kept.servers[url] == nil {
		s.kept.servers[url] = mcp.New(mcp.Config{
			Name: s.name, Origin: s.origin(), URL: url, TrustHints: true, Follow: true, Log: s.Log,
			Transport: func() (http.RoundTripper, error) {
				service, err := s.client.MCP(url)
				return serverTransport{service}, err
			},
		})
	}
	return s.kept.servers[url]
}

// serverTransport tells package mcp which requests cannot have been acted on.
type serverTransport struct{ service *client.Service }

func (t serverTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method == http.MethodGet && req.Header.Get("Last-Event-ID") == "" {
		// It would be a connection to each company for each account, to hear what the next listing says anyway.
		return nil, tool.NotDone(errors.New("announcements are not listened for"))
	}
	resp, err := t.service.RoundTrip(req)
	if err != nil && !errors.Is(err, client.ErrNoAnswer) {
		err = tool.NotDone(err)
	}
	if err != nil {
		return nil, err
	}
	if scopes, needed := client.NeedsSignIn(resp.StatusCode, resp.Header); needed {
		_ = resp.Body.Close() // the challenge says it all
		return nil, tool.NotDone(&client.SignInNeeded{Scopes: scopes})
	}
	return resp, nil
}

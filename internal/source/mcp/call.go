package mcp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/pap"
)

// trustFor is how long a list is relied on, since a server need not announce a change.
const trustFor = 30 * time.Second

// build makes the tools that agents may use.
func (s *Server) build(c *catalog) (tools []*tool.Tool) {
	absent := byName(c.Held)
	for _, name := range c.Withdrawn {
		absent[name] = nil
	}
	answer := answerOf
	if c.hasScreens() {
		answer = answerForScreen
	}
	for _, d := range c.Accepted {
		if _, ok := absent[d.Name]; ok {
			continue
		}
		schema := d.Schema
		if d.Loosened != nil {
			schema = d.Loosened
		}
		t := s.tool(d.Name, d.Description, schema, d.Annotations.ReadOnly)
		t.Run = func(ctx context.Context, call tool.Call) (tool.Result, error) {
			return s.callTool(ctx, t.Name, d, call, answer)
		}
		tools = append(tools, t)
	}
	if c.Resources && c.Listed {
		for _, t := range s.resourceTools() {
			if !slices.ContainsFunc(tools, func(own *tool.Tool) bool { return own.Name == t.Name }) {
				tools = append(tools, t)
			}
		}
	}
	if c.hasScreens() {
		s.addScreens(c, tools)
	}
	return tools
}

func (s *Server) tool(name, description string, schema jsontext.Value, readOnly bool) *tool.Tool {
	t := &tool.Tool{
		Name: toolName(s.config.Name, name), Description: description, Parameters: slices.Clone(schema), Effect: tool.Send,
		Origin: s.config.Origin, Service: s.config.Name, Own: s.config.Own,
	}
	_ = t.Parameters.Compact() // it was indented to be stored, and is valid
	if readOnly && s.config.TrustHints {
		t.Effect = tool.Read
	}
	return t
}

func (s *Server) callTool(ctx context.Context, name string, d *Definition, call tool.Call, answer func(*sdk.CallToolResult) (jsontext.Value, error)) (tool.Result, error) {
	attempt := func(ctx context.Context, n *session) (*sdk.CallToolResult, error) {
		if err := s.stillAccepted(name, d); err != nil {
			return nil, &failure{text: err.Error(), cause: tool.NotDone(err), orderly: true}
		}
		return ask(ctx, n, &call, func(ctx context.Context) (*sdk.CallToolResult, error) {
			nulls := n.meter.nulls.Load()
			params := &sdk.CallToolParams{Name: d.Name, Arguments: call.Args}
			if call.Approval != nil {
				params.Meta = sdk.Meta{pap.MetaApproval: call.Approval}
			}
			r, err := n.CallTool(ctx, params)
			// If the null was another call's, an empty result becomes unknown, which is the safe mistake.
			if err == nil && len(r.Content) == 0 && r.StructuredContent == nil && !r.IsError && n.meter.nulls.Load() != nulls {
				return nil, errors.New("it answered with null, which does not say what it did")
			}
			return r, err
		})
	}
	result, err := perform(ctx, s, attempt)
	if visited(ctx, call, err) {
		result, err = perform(ctx, s, attempt)
	}
	if err != nil {
		return tool.Result{}, err
	}
	value, err := answer(result)
	if err == nil && result.IsError {
		structured, _ := json.Marshal(result.StructuredContent, json.Deterministic(true)) // answerOf has done so
		return tool.Result{}, tool.NotDone(&Reported{Server: s.config.Name, Text: tool.Text(value), Structured: structured})
	}
	return tool.Result{Value: value}, err
}

// Reported is an error that a tool gave as its result.
type Reported struct {
	Server, Text string
	// Structured is the result's structured content.
	Structured jsontext.Value
}

func (e *Reported) Error() string { return e.Server + " reported an error: " + e.Text }

// stillAccepted refuses a call that was checked against a definition which
// the server, now that it has been asked, no longer stands by.
func (s *Server) stillAccepted(name string, d *Definition) error {
	if err := s.Absent(name); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.catalog.Accepted, d) {
		return fmt.Errorf("%s has just been replaced, so nothing was sent; look at the tool again", name)
	}
	return nil
}

// perform does something for a call on a session whose list has been checked.
func perform[T any](ctx context.Context, s *Server, do func(context.Context, *session) (T, error)) (value T, err error) {
	for retried := false; ; retried = true {
		n, err := s.acquire(ctx, trustFor)
		if err != nil {
			return value, tool.NotDone(err)
		}
		value, err = do(ctx, n)
		f, _ := errors.AsType[*failure](err)
		broken := err != nil && (f == nil || !f.orderly) && ctx.Err() == nil // a call that was stopped is no fault of the server
		s.release(n, broken)
		if n.changed.Load() && !broken {
			_ = s.Refresh(ctx) // so that the owner hears now; the next call meets any failure
		}
		// A remote server that has restarted turns its old sessions away.
		if _, gone := errors.AsType[expired](err); gone && broken && tool.IsNotDone(err) && n.ID() != "" && !retried {
			continue
		}
		if err != nil {
			err = fmt.Errorf("the call to %s did not succeed: %w", s.config.Name, err)
		}
		return value, err
	}
}

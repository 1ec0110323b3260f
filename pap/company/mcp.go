package company

import (
	"cmp"
	"context"
	stdjson "encoding/json"
	"net/http"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel/satchel/pap"
)

// exchange is one HTTP request to the MCP server. The protocol wants some of a
// call's refusals at the level of HTTP, so it holds back the SDK's answer to those.
type exchange struct {
	http.ResponseWriter
	caller  Caller
	called  atomic.Bool
	refusal atomic.Pointer[error]
}

type exchangeKey struct{}

func (e *exchange) WriteHeader(status int) {
	if e.refusal.Load() == nil {
		e.ResponseWriter.WriteHeader(status)
	}
}

func (e *exchange) Write(p []byte) (int, error) {
	if e.refusal.Load() != nil {
		return len(p), nil
	}
	return e.ResponseWriter.Write(p)
}

// mcp serves the Tools. It is stateless, so any replica answers any request,
// and each call has the caller of its own request.
func (s *Server) mcp() http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: s.config.Name, Version: pap.Version}, &mcp.ServerOptions{
		Instructions: s.config.MCP, Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
	})
	for _, t := range s.tools {
		server.AddTool(&mcp.Tool{
			Name: t.Name, Description: t.Description, InputSchema: stdjson.RawMessage(t.Input),
			Annotations: &mcp.ToolAnnotations{ReadOnlyHint: t.Read != nil},
		}, s.callFromMCP)
	}
	sdk := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, MaxRequestBodyBytes: 2 * maxBody,
		// That guard would refuse a proxy on loopback, and no page can sign a Session header.
		DisableLocalhostProtection: true,
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller, err := s.verifyMCP(r)
		if err == nil {
			e := &exchange{ResponseWriter: w, caller: caller}
			sdk.ServeHTTP(e, r.WithContext(context.WithValue(r.Context(), exchangeKey{}, e)))
			if e.refusal.Load() == nil {
				return
			}
			err = *e.refusal.Load()
		}
		s.report(err)
		a := advised(err)
		a.metadata = s.origin + pap.ResourceMetadataPath + MCPPath
		s.refuse(w, r, a)
	})
}

// verifyMCP answers a client that knows only MCP with the challenge that it expects.
func (s *Server) verifyMCP(r *http.Request) (Caller, error) {
	if r.Header.Get(pap.HeaderSession) == "" && len(s.scopes) > 0 {
		scheme, token := authorization(r)
		if scheme == "" {
			return Caller{}, signInRequired(nil)
		}
		if _, err := s.accessAt(r.Context(), token, MCPPath); err != nil {
			return Caller{}, err
		}
	}
	return s.verify(r, MCPPath)
}

func (s *Server) callFromMCP(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	e := ctx.Value(exchangeKey{}).(*exchange)
	var status int
	var result jsontext.Value
	err := contain(func() error { // the SDK's goroutine would take the process down
		if e.called.Swap(true) { // a batch would get round the rate limit
			return badRequest(pap.InvalidRequest, "a request may have one tool call")
		}
		approval, err := metaApproval(req.Params.Meta[pap.MetaApproval])
		if err == nil {
			status, result, err = s.call(ctx, e.caller, toolCall{name: req.Params.Name, arguments: jsontext.Value(req.Params.Arguments), approval: approval})
		}
		return err
	})
	if err == nil {
		return toolResult(status >= http.StatusBadRequest, "", result), nil
	}
	refusal := public(err)
	if aboutToken(refusal) || refusal.Status == http.StatusServiceUnavailable || refusal.Status == http.StatusTooManyRequests {
		e.refusal.Store(new(err))
	} else {
		s.report(err)
	}
	text := notDone(refusal)
	if op := refusal.Operation; op != nil {
		text = "Not done yet. This needs approval: " + cmp.Or(op.Summary, string(op.Terms))
	} else if refusal.Reason != "" {
		text += " " + refusal.Reason
	}
	result, err = encode(refusal)
	return toolResult(true, text, result), err
}

func metaApproval(value any) (*pap.Approval, error) {
	if value == nil {
		return nil, nil
	}
	var approval pap.Approval
	if raw, err := json.Marshal(value); err != nil || json.Unmarshal(raw, &approval) != nil {
		return nil, badRequest(pap.InvalidRequest, "the approval in _meta cannot be read")
	}
	if err := approval.Validate(); err != nil {
		return nil, badRequest(pap.InvalidRequest, "%v", err)
	}
	return &approval, nil
}

func toolResult(failed bool, text string, body jsontext.Value) *mcp.CallToolResult {
	result := &mcp.CallToolResult{IsError: failed}
	switch body.Kind() {
	case '{':
		result.StructuredContent = stdjson.RawMessage(body)
	case '"':
		_ = json.Unmarshal(body, &text) // it is a string that we encoded
	}
	result.Content = []mcp.Content{&mcp.TextContent{Text: cmp.Or(text, string(body))}}
	return result
}

package company_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/pap"
)

// forMCP returns the same sign-in with a token for the MCP server.
func (a agent) forMCP() *agent {
	a.tokens = a.refresh(a.tokens, "resource", a.origin+"/mcp").is(200)
	return &a
}

func (a *agent) rpc(method string, params object) *call {
	return a.post("/mcp", object{"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).
		with("Accept", "application/json, text/event-stream").with("MCP-Protocol-Version", "2025-06-18")
}

func (a *agent) callTool(name string, arguments, approval any) answer {
	return a.rpc("tools/call", object{"name": name, "arguments": arguments, "_meta": object{pap.MetaApproval: approval}}).do()
}

func (a answer) toolOperation() *pap.Operation {
	var body struct {
		Result struct {
			Content pap.OperationsContent `json:"structuredContent"`
		} `json:"result"`
	}
	equal(a.t, "reading "+a.is(200, `"isError":true`, "needs approval: Buy a hat.").text, json.Unmarshal([]byte(a.text), &body), nil)
	return body.Result.Content.Operation
}

func TestSection7MCP(t *testing.T) {
	t.Parallel()
	out := newRig(t, new(counter).tools).newAgent()
	out.rpc("initialize", object{"protocolVersion": "2025-06-18", "capabilities": object{}, "clientInfo": object{"name": "x", "version": "1"}}).do().is(200, `"tools"`)
	out.rpc("tools/list", object{}).do().is(200, `"name":"buy"`, `"required":["size"]`, `"readOnlyHint":true`)
	out.callTool("hats", nil, nil).is(200, `"structuredContent":{"for":""}`)
	out.callTool("hats", object{"panic": 1}, nil).is(200, `"isError":true`).lacks("fell over")

	in := out.signIn("a", "read")
	noSession, noSessionInvented := out.rpc("tools/list", nil), out.rpc("tools/list", nil).with("Authorization", "Bearer made-up")
	noSession.session, noSessionInvented.session = nil, nil
	for want, got := range map[string]answer{
		"401  []":                        noSession.do(),
		"401 invalid_token []":           noSessionInvented.do(),
		"401  [write]":                   out.callTool("buy", object{"size": 7}, nil),
		"403 insufficient_scope [write]": in.forMCP().callTool("buy", object{"size": 7}, nil),
	} {
		c := pap.ParseChallenge(got.lacks("jsonrpc").header)
		equal(t, "the challenge", fmt.Sprintf("%d %s %v %s", got.status, c.Error, c.Scopes, c.ResourceMetadata), want+" "+out.origin+pap.ResourceMetadataPath+"/mcp")
	}
	one := `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"hats"}}`
	batch := out.post("/mcp", fmt.Sprintf("["+one+","+one+"]", 1, 2)).with("Accept", "application/json, text/event-stream").do().is(200, "one tool call")
	equal(t, "calls made for a batch", strings.Count(batch.text, `{"for":""}`), 1)
	withoutSession := in.forMCP().rpc("tools/list", nil)
	withoutSession.session = nil
	withoutSession.do().is(400, pap.InvalidSession)
}

func TestSection4_5TokensForOneService(t *testing.T) {
	t.Parallel()
	_, a := newCounter(t, nil)
	forMCP := a.forMCP()
	forMCP.callTool("hats", nil, nil).is(200, `{"for":"a"}`)
	a.get("/write").do().is(200) // the default token lives on beside it
	for path, got := range map[string]answer{"/mcp": a.callTool("hats", nil, nil), "": forMCP.get("/write").do()} {
		c := pap.ParseChallenge(got.is(401).header)
		equal(t, "the challenge", c.Error+" "+c.ResourceMetadata, "invalid_token "+a.origin+pap.ResourceMetadataPath+path)
	}
	forMCP.post(conversations, message("hello")).do().is(401, pap.InvalidToken)
	a.refresh(forMCP.tokens, "resource", a.origin+"/other").is(400, pap.InvalidTarget)
	a.tokens = a.redeem(a.agree(a.pushed(), "allow", "read"), "resource", a.origin+"/mcp").is(200)
	a.callTool("hats", nil, nil).is(200)
}

func TestOperations6OnMCP(t *testing.T) {
	t.Parallel()
	slow, hat := newGate(), object{"size": 7}
	shop, a := newCounter(t, func() error { slow.wait(); return nil })
	a = a.forMCP()
	a.declaring("").callTool("buy", hat, nil).is(200, `"isError":true`, "did not declare").lacks("revision")
	op := a.callTool("buy", hat, nil).toolOperation()
	a.callTool("buy", hat, approval(op, "agent")).is(200, `"isError":true`, `"error":"approval_declined"`, op.Revision, "not done")
	a.callTool("buy", hat, object{"operation_id": op.ID}).is(200, `"isError":true`, pap.InvalidRequest)
	equal(t, "other arguments", a.callTool("buy", object{"size": 8}, approval(op, "user")).toolOperation().ID != op.ID, true)
	equal(t, "performed so far", shop.performed.Load(), 0)

	first := make(chan answer)
	go func() { first <- a.callTool("buy", hat, approval(op, "user")) }()
	<-slow.reached
	equal(t, "Retry-After", a.callTool("buy", hat, approval(op, "user")).is(503).header.Get("Retry-After"), "1")
	close(slow.open)
	equal(t, "a retry", (<-first).is(200, `"structuredContent":{"sold_to":"a"}`).lacks("isError").text, a.callTool("buy", hat, approval(op, "user")).text)
	equal(t, "performed", shop.performed.Load(), 1)
}

package gateway

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/tool"
)

// keptFor is how long the result of a call that outlasted its request waits to be fetched.
const keptFor = time.Hour

// callKey is the same for two calls that ask the same.
type callKey struct{ actorID, instance, tool, args string }

// mcpCall is a call that may outlast its request. A client that timed out would
// take it for failed, and send it again; told in time, it asks again and gets this one's result.
type mcpCall struct {
	withdraw context.CancelCauseFunc
	// waiting says what the call waits for, in words that give nothing of the owner's away.
	waiting atomic.Pointer[string]
	changed chan struct{}
	// parked is true between two requests. A result that comes then may never be fetched.
	parked atomic.Bool

	done   chan struct{}
	result action.Result
	err    error
}

func (g *Gateway) callForMCP(ctx context.Context, r *request, actor auth.Identity, req *mcp.CallToolRequest, wait time.Duration) (mcp.Result, error) {
	args := jsontext.Value(req.Params.Arguments)
	if len(args) == 0 || args.Kind() == 'n' {
		args = jsontext.Value("{}")
	}
	if args.Kind() != '{' || tool.CheckNesting(args) != nil || args.Format() != nil {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "a tool's arguments are a JSON object, with no member given twice"}
	}
	if err := g.Auth.Active(actor.ID); err != nil {
		return mcpText(true, err.Error()), nil
	}
	sorted := args.Clone()
	_ = sorted.Format(jsontext.ReorderRawObjects(true)) // it is valid
	key := callKey{actor.ID, actor.Instance, req.Params.Name, string(sorted)}
	earlier, again := g.parked.LoadAndDelete(key)
	c, _ := earlier.(*mcpCall)
	if !again {
		c = g.startCall(actor, action.Request{Tool: req.Params.Name, Args: args, CorrelationID: r.correlationID})
	}
	c.parked.Store(false)

	timeout, pulse := time.NewTimer(wait), time.NewTicker(15*time.Second)
	defer timeout.Stop()
	defer pulse.Stop()
	for step := 1.0; ; step++ {
		select {
		case <-c.done:
			return c.answer(again), nil
		case <-r.Context().Done():
			if errors.Is(context.Cause(r.Context()), context.Canceled) { // the client has gone; a shutdown leaves the question open
				c.withdraw(action.ErrWithdrawn)
			}
			<-c.done
			return c.answer(again), nil
		case <-timeout.C:
			g.park(key, c)
			return mcpText(true, c.status()+" It has not failed. Call "+plain.Brief(key.tool, tool.MaxName)+" again with the same arguments to go on waiting and get its result; it will not be done twice."), nil
		case <-c.changed:
		case <-pulse.C:
		}
		if token := req.Params.GetProgressToken(); token != nil {
			_ = req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: step, Message: c.status()}) // the client may have gone
		}
	}
}

func (g *Gateway) startCall(actor auth.Identity, r action.Request) *mcpCall {
	c := &mcpCall{changed: make(chan struct{}, 1), done: make(chan struct{})}
	r.Emit, r.Unheard = c.hear, c.parked.Load
	withdrawn, withdraw := context.WithCancelCause(context.Background())
	c.withdraw = withdraw
	g.Go(func(life context.Context) {
		defer close(c.done)
		defer context.AfterFunc(life, func() { withdraw(context.Cause(life)) })()
		c.result, c.err = g.perform(withdrawn, actor, r)
	})
	return c
}

func (g *Gateway) park(key callKey, c *mcpCall) {
	c.parked.Store(true)
	g.parked.Store(key, c)
	go func() {
		<-c.done
		time.AfterFunc(keptFor, func() { g.parked.CompareAndDelete(key, c) })
	}()
}

// hear never passes on a card, a link or a question: those are in the owner's inbox.
func (c *mcpCall) hear(e event.Event) {
	switch e.(type) {
	case event.ApprovalRequest:
		c.waiting.Store(new("This call waits for the owner's approval, in their satchel inbox."))
	case event.Display, event.Question:
		c.waiting.Store(new("This call waits for the owner to answer something in their satchel inbox."))
	case event.ApprovalResult:
		c.waiting.Store(nil)
	default:
		return
	}
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

func (c *mcpCall) status() string {
	return *cmp.Or(c.waiting.Load(), new("This call is still running."))
}

func (c *mcpCall) answer(again bool) *mcp.CallToolResult {
	if c.err != nil {
		return mcpText(true, c.err.Error())
	}
	answer := mcpText(c.result.Outcome != action.Done, tool.Text(c.result.Value))
	if answer.Meta = (mcp.Meta{"satchel/outcome": c.result.Outcome}); c.result.ReceiptID != "" {
		answer.Meta["satchel/receipt"] = c.result.ReceiptID
	}
	if again {
		answer.Content = append(answer.Content, &mcp.TextContent{Text: "(That is the result of your earlier call, which had to wait.)"})
	}
	return answer
}

func mcpText(failed bool, text string) *mcp.CallToolResult {
	return &mcp.CallToolResult{IsError: failed, Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}

package mcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/tool"
)

// What one call may ask of the owner.
const (
	maxQuestions = 10
	maxQuestion  = 16 << 10
)

// elicit passes a server's question to the owner, by way of the call that it is about.
func (n *session) elicit(ctx context.Context, req *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
	q, err := questionOf(req.Params)
	if err != nil {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: err.Error()}
	}
	answer := event.Answer{Action: event.Cancel}
	if r := n.asker(ctx); r != nil && r.asked.Add(1) <= maxQuestions {
		answered := make(chan event.Answer, 1)
		select {
		case r.errands <- func() {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(r.ctx, cancel)()
			answered <- r.call.Ask(ctx, q)
		}:
			answer = <-answered
		case <-r.ctx.Done():
		}
	}
	result := &sdk.ElicitResult{Action: answer.Action}
	if answer.Content != nil {
		err = json.Unmarshal(answer.Content, &result.Content)
	}
	return result, err
}

// asker returns the request that a question is about, or nil if no call is
// under way. Before revision 2026-07-28 a question does not say, so it is the newest.
func (n *session) asker(ctx context.Context) *request {
	n.mu.Lock()
	defer n.mu.Unlock()
	askable := func(r *request) bool { return r.call != nil && r.call.Ask != nil }
	if r, ok := ctx.Value(requestKey{}).(*request); ok && askable(r) {
		return r
	}
	for _, r := range slices.Backward(n.requests) {
		if askable(r) {
			return r
		}
	}
	return nil
}

func questionOf(p *sdk.ElicitParams) (q event.Question, err error) {
	if q.Message, q.Link = p.Message, p.URL; p.URL != "" {
		if u, err := url.Parse(p.URL); err != nil || u.Host == "" || u.User != nil || u.Scheme != "https" && u.Scheme != "http" {
			return q, errors.New("the URL is not that of a web page")
		}
	} else if q.Schema = []byte(`{"type":"object"}`); p.RequestedSchema != nil {
		if q.Schema, err = json.Marshal(p.RequestedSchema, json.Deterministic(true)); err != nil {
			return q, err
		}
	}
	if len(q.Message)+len(q.Link)+len(q.Schema) > maxQuestion {
		return q, fmt.Errorf("the question is over the limit of %d KiB", maxQuestion>>10)
	}
	// A form is flat.
	if bytes.Contains(q.Schema, []byte(`"$ref":`)) || bytes.Contains(q.Schema, []byte(`"$dynamicRef":`)) {
		return q, errors.New("a form's schema cannot hold a reference")
	}
	if q.Schema != nil {
		_, err = tool.Compile(q.Schema)
	}
	return q, err
}

// visited shows the owner the pages that a server, in refusing a call, says
// must be visited first. It reports whether the call is worth making again.
func visited(ctx context.Context, call tool.Call, refusal error) bool {
	e, ok := errors.AsType[*jsonrpc.Error](refusal)
	if !ok || e.Code != sdk.CodeURLElicitationRequired || call.Ask == nil {
		return false
	}
	var data struct {
		Elicitations []sdk.ElicitParams `json:"elicitations"`
	}
	if json.Unmarshal(e.Data, &data) != nil || len(data.Elicitations) == 0 || len(data.Elicitations) > maxQuestions {
		return false
	}
	for _, page := range data.Elicitations {
		if q, err := questionOf(&page); err != nil || q.Link == "" || call.Ask(ctx, q).Action != event.Accept {
			return false
		}
	}
	return true
}

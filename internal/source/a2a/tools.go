package a2a

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/pap"
)

const (
	requestTimeout = 2 * time.Minute
	// A send cannot be stopped, so it waits less for its task than a read does.
	askWait    = 10 * time.Second
	statusWait = 2 * time.Minute
)

type arguments struct {
	Message   string `json:"message"`
	ContextID string `json:"context_id"`
	TaskID    string `json:"task_id"`
}

// reply is what the model is told.
type reply struct {
	State     string `json:"state"`
	Text      string `json:"text"`
	ContextID string `json:"context_id,omitzero"`
	TaskID    string `json:"task_id,omitzero"`
}

// caller calls one peer.
type caller struct {
	Peer
	peers *Peers
	// link is made on first use, since it opens the key and loads the certificate authorities.
	link func() (http.RoundTripper, error)
}

func (s *Peers) source(p Peer) tool.Source {
	c := &caller{Peer: p, peers: s, link: sync.OnceValues(func() (http.RoundTripper, error) { return s.transport(p, p.Endpoint) })}
	const text = `{"type":"string","minLength":1}`
	tools := []*tool.Tool{{
		Name:        tool.Name(p.Name, "ask"),
		Description: "Send a message to an outside agent. To go on with it, give the context_id of its answer; to answer a task that needs input, its task_id too. It says of itself: " + p.About,
		Parameters:  jsontext.Value(`{"type":"object","properties":{"message":` + text + `,"context_id":{"type":"string"},"task_id":{"type":"string"}},"required":["message"],"additionalProperties":false}`),
		Effect:      tool.Send, Origin: Origin(p.Name), Service: p.Name, Run: c.within(c.ask),
	}, {
		Name:        tool.Name(p.Name, "status"),
		Description: "Wait for a task of that outside agent that is still working, and get its result.",
		Parameters:  jsontext.Value(`{"type":"object","properties":{"task_id":` + text + `},"required":["task_id"],"additionalProperties":false}`),
		Effect:      tool.Read, Origin: Origin(p.Name), Service: p.Name, Run: c.within(c.status),
	}}
	return tool.Source{ID: p.Name, Kind: "a2a", About: "an outside agent that the owner added.", Tools: func(context.Context) ([]*tool.Tool, error) {
		if p.Problem != "" {
			return nil, errors.New(p.Problem)
		}
		return tools, nil
	}}
}

// within runs a call only if the peer is within reach of the agent, and of each that handed the work on to it.
func (c *caller) within(run func(context.Context, tool.Call, arguments) (tool.Result, error)) func(context.Context, tool.Call) (tool.Result, error) {
	return tool.Typed(func(ctx context.Context, call tool.Call, args arguments) (tool.Result, error) {
		for _, actorID := range append([]string{call.ActorID}, call.Callers...) {
			if actor := c.peers.Auth.View(actorID).Actor(); actor.Type == auth.Agent {
				if err := c.peers.Reach(actor.Name, c.Name); err != nil {
					return tool.Result{}, tool.NotDone(err)
				}
			}
		}
		return run(ctx, call, args)
	})
}

func (c *caller) ask(ctx context.Context, call tool.Call, args arguments) (tool.Result, error) {
	params := Params{Message: &Message{ID: call.RequestID, ContextID: args.ContextID, TaskID: args.TaskID, Role: RoleUser, Parts: []Part{{Text: args.Message}}}}
	params.Configuration.ReturnImmediately = true // with the task's ID in hand, a long wait leaves nothing unknown
	answer, err := invoke[Answer](ctx, c, "SendMessage", params)
	switch {
	case err != nil:
		return tool.Result{}, err
	case answer.Message != nil:
		return tool.Of(reply{State: Completed.Word(), Text: Text(answer.Message.Parts), ContextID: answer.Message.ContextID})
	case answer.Task == nil:
		return tool.Result{}, fmt.Errorf("%s answered with neither a task nor a message", c.Name)
	}
	return c.await(ctx, *answer.Task, askWait)
}

func (c *caller) status(ctx context.Context, _ tool.Call, args arguments) (tool.Result, error) {
	task, err := invoke[Task](ctx, c, "GetTask", Params{ID: args.TaskID})
	if err != nil {
		return tool.Result{}, err
	}
	return c.await(ctx, task, statusWait)
}

// await follows a task for a while, and returns what is known of it then.
func (c *caller) await(ctx context.Context, task Task, limit time.Duration) (tool.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for pause := 10 * time.Millisecond; task.Status.State.Busy() && ctx.Err() == nil; pause = min(2*pause, 2*time.Second) {
		select {
		case <-time.After(pause):
			if now, err := invoke[Task](ctx, c, "GetTask", Params{ID: task.ID}); err == nil { // the message has arrived either way
				task = now
			}
		case <-ctx.Done():
		}
	}
	var texts []string
	for _, artifact := range task.Artifacts {
		texts = append(texts, Text(artifact.Parts))
	}
	if m := task.Status.Message; m != nil {
		texts = append(texts, Text(m.Parts))
	}
	if last := len(task.History) - 1; len(texts) == 0 && last >= 0 && task.History[last].Role == RoleAgent {
		texts = append(texts, Text(task.History[last].Parts))
	}
	return tool.Of(reply{State: task.Status.State.Word(), Text: strings.Join(slices.Compact(texts), "\n"), ContextID: task.ContextID, TaskID: task.ID})
}

func invoke[T any](ctx context.Context, c *caller, method string, params Params) (result T, err error) {
	params.Tenant = c.Tenant
	request, err := json.Marshal(Request{JSONRPC: "2.0", ID: jsontext.Value("1"), Method: method, Params: params})
	transport, unlinked := c.link()
	if err = errors.Join(err, unlinked); err != nil {
		return result, tool.NotDone(err)
	}
	body, err := exchange(ctx, transport, http.MethodPost, c.Endpoint, request, tool.MaxResult)
	var response Response[*T]
	switch unreadable := json.Unmarshal(body, &response); {
	case unreadable == nil && response.Error != nil && response.Error.refusal():
		err = tool.NotDone(response.Error)
	case unreadable == nil && response.Error != nil:
		err = response.Error
	case err == nil && (unreadable != nil || response.Result == nil):
		err = errors.New("its answer is not one of A2A " + Version)
	}
	if err != nil {
		return result, fmt.Errorf("%s: %w", c.Name, err)
	}
	return *response.Result, nil
}

// refusal reports whether the error says that the request was not taken up.
func (e *Error) refusal() bool {
	return slices.Contains([]int{CodeParse, CodeInvalidRequest, CodeNoMethod, CodeInvalidParams, CodeNoTask, CodeUnsupported, CodeContentType, CodeVersion}, e.Code)
}

// exchange sends one request, follows no redirect, and returns the body whatever the status.
func exchange(ctx context.Context, transport http.RoundTripper, method, url string, body []byte, limit int64) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	req, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, tool.NotDone(err)
	}
	req.Header.Set(HeaderVersion, Version)
	if req.Header.Set("Accept", "application/json"); body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	resp, err := transport.RoundTrip(req)
	if err != nil && !connected.Load() {
		return nil, tool.NotDone(fmt.Errorf("nothing was sent: %w", err))
	}
	if err != nil {
		return nil, fmt.Errorf("no answer came: %w", err)
	}
	answer, err := pap.ReadBody(resp, limit)
	switch status := resp.StatusCode; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		err = tool.NotDone(fmt.Errorf("it answered HTTP %d; it needs a key that its owner has admitted, given to `satchel peer add` with --key-stdin", status))
	case status/100 == 4:
		err = tool.NotDone(fmt.Errorf("it answered HTTP %d", status))
	case status != http.StatusOK:
		err = fmt.Errorf("it answered HTTP %d", status)
	}
	return answer, err
}

package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/source/a2a"
)

// A2AResource is what a peer must be granted to talk to an agent.
func A2AResource(agentName string) string { return "system:a2a/" + agentName }

// visit is a request of an A2A client to one agent.
type visit struct {
	*Gateway
	*request
	agent string
	// owners says that the client speaks for the owner, and is no outside agent.
	owners bool
}

// welcome admits a client to an agent. One that it may not talk to is refused alike whether or not it exists.
func (g *Gateway) welcome(r *request) (*visit, error) {
	v := &visit{Gateway: g, request: r, agent: cmp.Or(r.PathValue("agent"), agent.Default)}
	may := func(resource string) auth.Request {
		return auth.Request{ActorID: r.actor.ID, Resources: []string{resource}, Actions: []string{"write"}, CorrelationID: r.correlationID}
	}
	d, err := g.Auth.Check(may("system:conversations"))
	if v.owners = d.Allowed && !d.RequiresApproval; err == nil && !v.owners {
		d, err = g.Auth.Authorize(may(A2AResource(v.agent)))
		if err == nil && (!d.Allowed || d.RequiresApproval || g.Reaches(v.agent, r.actor.Name) != nil) {
			err = problem.New(problem.NotPermitted, "%s has not been admitted to that agent, or is beyond its reach; its owner can run `satchel peer admit`", r.actor.Name)
		}
	}
	if err == nil {
		_, err = g.Agents.Actor(v.agent)
	}
	return v, err
}

// Reaches is Reach, where nil allows.
func (p *Process) Reaches(agentName, peerName string) error {
	if p.Reach == nil {
		return nil
	}
	return p.Reach(agentName, peerName)
}

func (g *Gateway) agentCard(r *request) (any, error) {
	v, err := g.welcome(r)
	if err != nil {
		return nil, err
	}
	definition, err := g.Agents.Definition(v.agent)
	if err != nil {
		return nil, problem.New(problem.Damaged, "the agent's definition cannot be read; its owner can run `satchel agent show`")
	}
	card := a2a.Card{
		Name: v.agent, Description: cmp.Or(definition.Description, "A personal agent."), Version: cmp.Or(definition.Version, "0"),
		Interfaces: []a2a.Interface{{URL: g.originFor(r) + "/a2a/" + v.agent, Binding: a2a.Binding, Version: a2a.Version}},
		InputModes: []string{"text/plain", "application/json"}, OutputModes: []string{"text/plain"},
		Skills:       []a2a.Skill{{ID: "converse", Name: "Converse", Description: "Answers a message, and acts on it as far as its owner allows.", Tags: []string{"chat"}}},
		Schemes:      jsontext.Value(`{"bearer":{"httpAuthSecurityScheme":{"scheme":"Bearer"}}}`),
		Requirements: jsontext.Value(`[{"schemes":{"bearer":{"list":[]}}}]`),
	}
	card.Capabilities.Streaming = true
	for _, skill := range definition.Skills {
		card.Skills = append(card.Skills, a2a.Skill{ID: "skill-" + skill.Name, Name: skill.Name, Description: skill.Description, Tags: []string{"skill"}})
	}
	return card, nil
}

// originFor is the server's address as this client knows it. Address.Guard has checked that the Host is its own.
func (g *Gateway) originFor(r *request) string {
	switch {
	case r.TLS != nil:
		return "https://" + r.Host
	case strings.HasPrefix(g.Origin, "https://"): // behind a proxy
		return g.Origin
	}
	return "http://" + r.Host
}

func rpcError(code int, format string, args ...any) error {
	return &a2a.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (g *Gateway) serveA2A(r *request) (any, error) {
	v, err := g.welcome(r)
	if err != nil {
		return nil, err
	}
	var body jsontext.Value
	var call a2a.Request
	var result any
	switch err = r.decode(&body); {
	case problem.Is(err, problem.TooLarge):
		return nil, err
	case err != nil:
		err = rpcError(a2a.CodeParse, "%v", err)
	case json.Unmarshal(body, &call) != nil && call.Method != "":
		err = rpcError(a2a.CodeInvalidParams, "a member of params has the wrong type")
	case call.JSONRPC != "2.0" || call.Method == "" || call.ID == nil:
		err = rpcError(a2a.CodeInvalidRequest, "the body must be one JSON-RPC 2.0 request, with an id")
	default:
		result, err = v.dispatch(call)
	}
	response := a2a.Response[any]{JSONRPC: "2.0", ID: call.ID, Result: result}
	if err != nil {
		var told bool
		if response.Error, told = errors.AsType[*a2a.Error](err); !told { // its text may name the owner's files or providers
			g.Log.Warn("request.failed", "route", "POST /a2a/{agent}", "code", problem.From(err).Code, "correlation_id", r.correlationID)
			response.Error = &a2a.Error{Code: a2a.CodeInternal, Message: "the agent cannot answer now (" + string(problem.From(err).Code) + ")"}
		}
		response.Result = nil
	}
	return response, nil
}

func (v *visit) dispatch(call a2a.Request) (any, error) {
	// A client that names no version is of 0.3, whose methods all have a slash.
	if version := v.Header.Get(a2a.HeaderVersion); strings.Contains(call.Method, "/") || version != "" && !strings.HasPrefix(version+".", "1.") {
		return nil, rpcError(a2a.CodeVersion, "this agent speaks A2A %s", a2a.Version)
	}
	find := func() (*peerTask, error) { return v.findTask(call.Params.ID) }
	switch call.Method {
	case "SendMessage", "SendStreamingMessage":
		find = func() (*peerTask, error) { return v.takeMessage(call.Params.Message) }
	case "GetTask", "CancelTask", "SubscribeToTask":
	case "ListTasks":
		return v.listTasks(call.Params)
	case "CreateTaskPushNotificationConfig", "GetTaskPushNotificationConfig", "ListTaskPushNotificationConfigs", "DeleteTaskPushNotificationConfig":
		return nil, rpcError(a2a.CodeNoPush, "this agent sends no push notifications; use SubscribeToTask or GetTask")
	case "GetExtendedAgentCard":
		return nil, rpcError(a2a.CodeUnsupported, "this agent has one card")
	default:
		return nil, rpcError(a2a.CodeNoMethod, "there is no such method")
	}
	t, err := find()
	if err != nil {
		return nil, err
	}
	task, _ := t.now()
	switch call.Method {
	case "SendMessage":
		if !call.Params.Configuration.ReturnImmediately {
			task = t.until(v.Context(), func(s a2a.State) bool { return !s.Busy() })
		}
		return a2a.Answer{Task: &task}, nil
	case "CancelTask":
		return v.cancelTask(t)
	case "SubscribeToTask":
		if task.Status.State.Terminal() {
			return nil, rpcError(a2a.CodeUnsupported, "the task has ended; GetTask gives its result")
		}
		v.streamTask(call.ID, t, a2a.State.Terminal)
	case "SendStreamingMessage":
		v.streamTask(call.ID, t, func(s a2a.State) bool { return !s.Busy() })
	}
	return task, nil
}

// streamTask sends a task, and then its changes until one is the last.
func (v *visit) streamTask(requestID jsontext.Value, t *peerTask, last func(a2a.State) bool) {
	v.answered = true
	stream := newEventStream(v.w).keptAlive()
	defer stream.close()
	send := func(a a2a.Answer) {
		stream.sendData(a2a.Response[a2a.Answer]{JSONRPC: "2.0", ID: requestID, Result: a})
	}
	sent, changed := t.now()
	send(a2a.Answer{Task: &sent})
	for !last(sent.Status.State) && changed != nil {
		select {
		case <-changed:
		case <-v.Context().Done():
			return
		}
		var task a2a.Task
		task, changed = t.now()
		if had, text := replyOf(sent), replyOf(task); len(text) > len(had) {
			send(a2a.Answer{ArtifactUpdate: &a2a.Update{TaskID: task.ID, ContextID: task.ContextID, Append: had != "", Artifact: &artifactsOf(text[len(had):])[0]}})
		}
		if task.Status.State != sent.Status.State {
			send(a2a.Answer{StatusUpdate: &a2a.Update{TaskID: task.ID, ContextID: task.ContextID, Status: &task.Status}})
		}
		sent = task
	}
}

package company

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/satchel/satchel/pap"
)

// Tool is something that agents can do, the same through MCP, ServeTool and a
// conversation. It has either Read, or Offer and Perform. A *pap.Error from any
// of them is passed on to the agent; any other error is only logged.
type Tool struct {
	Name, Description string
	// Input is the JSON Schema of its arguments, which are an object. They are checked before each call.
	Input jsontext.Value
	// Scopes are needed to call it. With none, the signed-out may.
	Scopes []string

	// Read answers a call, and changes nothing.
	Read func(ctx context.Context, caller Caller, arguments jsontext.Value) (any, error)

	// Offer returns the terms as they are now, which encode to a JSON object, and
	// changes nothing. It is called again with the approval, and other terms
	// then need another approval.
	Offer func(ctx context.Context, caller Caller, arguments jsontext.Value) (terms any, summary string, err error)
	// Perform does what the operation's Terms say. It is called at most once for
	// an operation, after the claim is stored, and its context does not end with
	// the request. A *pap.Error with a 4xx status says that it did nothing; after
	// any other error, the outcome is unknown.
	Perform func(ctx context.Context, caller Caller, op Operation) (any, error)
	// Lifetime is how long the terms hold; an hour if zero.
	Lifetime time.Duration
	// UserOnly declines an approval that the agent gave on its own.
	UserOnly bool
}

type tool struct {
	Tool
	schema *jsonschema.Resolved
}

func (s *Server) addTool(t Tool) error {
	switch {
	case len(t.Name) > 128 || !pap.ValidID(strings.ReplaceAll(t.Name, ".", "_")) || s.tools[t.Name] != nil:
		return fmt.Errorf("the tool %q needs a name of its own, of up to 128 letters, digits, dots, hyphens and underscores", t.Name)
	case (t.Read == nil) == (t.Offer == nil) || (t.Offer == nil) != (t.Perform == nil):
		return fmt.Errorf("the tool %s needs either Read, or Offer and Perform", t.Name)
	case len(t.Input) == 0:
		t.Input = jsontext.Value(`{"type":"object"}`)
	}
	var schema jsonschema.Schema
	added := &tool{Tool: t}
	err := schema.UnmarshalJSON(t.Input)
	if err == nil && schema.Type != "object" {
		err = errors.New(`its type must be "object"`)
	}
	if err == nil {
		added.schema, err = schema.Resolve(nil)
	}
	if err != nil {
		return fmt.Errorf("the input of the tool %s: %w", t.Name, err)
	}
	s.tools[t.Name] = added
	return s.checkKnown("the tool "+t.Name, t.Scopes)
}

// ServeTool answers a request to the service's own API with a call of a Tool,
// approval included. Call it from a handler that Protect wraps.
func (s *Server) ServeTool(w http.ResponseWriter, r *http.Request, caller Caller, name string, arguments jsontext.Value) {
	s.respond(w, r, func(approval *pap.Approval) (int, any, error) {
		return s.call(r.Context(), caller, toolCall{name: name, arguments: arguments, approval: approval})
	})
}

type toolCall struct {
	name      string
	arguments jsontext.Value
	approval  *pap.Approval
	// A call through an API or MCP has neither of these.
	conversation string
	website      bool
}

// request is the same for calls that ask for the same action.
func (c toolCall) request() string {
	return digest("tool", c.name, meaning(c.object()), c.conversation)
}

// object returns the arguments, for which nothing and null mean none.
func (c toolCall) object() jsontext.Value {
	if len(c.arguments) == 0 || c.arguments.Kind() == 'n' {
		return jsontext.Value("{}")
	}
	return c.arguments
}

// call is the one way to a Tool.
func (s *Server) call(ctx context.Context, caller Caller, c toolCall) (status int, result jsontext.Value, err error) {
	t := s.tools[c.name]
	if t == nil {
		return 0, nil, &pap.Error{Status: http.StatusNotFound, Code: "not_found", Description: fmt.Sprintf("there is no tool %.128q", c.name)}
	}
	if err := caller.Require(t.Scopes...); err != nil {
		return 0, nil, err
	}
	c.arguments = c.object()
	var arguments map[string]any
	if len(c.arguments) > maxBody || tooDeep(c.arguments) || json.Unmarshal(c.arguments, &arguments) != nil {
		return 0, nil, badRequest(pap.InvalidRequest, "the arguments must be a JSON object of at most %d KiB, %d deep, with each member once", maxBody>>10, maxDepth)
	}
	if err := t.schema.Validate(arguments); err != nil {
		why := []rune(err.Error())
		if len(why) > 500 { // it quotes the value, and the rule that it breaks comes after that
			why = slices.Concat(why[:300], []rune("…"), why[len(why)-200:])
		}
		return 0, nil, badRequest(pap.InvalidRequest, "the arguments do not fit the schema: %s", string(why))
	}
	if t.Read != nil {
		read, err := t.Read(ctx, caller, c.arguments)
		if err == nil {
			result, err = encode(read)
		}
		return http.StatusOK, result, err
	}
	op, err := s.operate(ctx, caller, c.approval, proposal{
		tool: t.Name, arguments: c.arguments, conversation: c.conversation, lifetime: t.Lifetime, userOnly: t.UserOnly,
		request: c.request(), website: c.website,
		offer: func() (any, string, error) { return t.Offer(ctx, caller, c.arguments) },
		perform: func(ctx context.Context, op Operation) (int, any, error) {
			body, err := t.Perform(ctx, caller, op)
			return http.StatusOK, body, err
		},
	})
	if err != nil {
		return 0, nil, err
	}
	return op.response()
}

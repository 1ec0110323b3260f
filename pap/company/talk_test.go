package company_test

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/company"
)

const conversations = "/poppy/conversations"

type reply = func(context.Context, *company.Turn) error

// talking gives a company an agent that echoes, but for the messages in script.
// To "call TOOL ARGUMENTS" it does that.
func talking(script map[string]reply) func(*company.Config) {
	return func(c *company.Config) {
		c.Agent = &company.Agent{Description: "Anything", Staffed: true, Reply: func(ctx context.Context, turn *company.Turn) error {
			if turn.Message == nil {
				return turn.Say(ctx, pap.Message{Text: "Welcome"})
			}
			if f := script[turn.Message.Text]; f != nil {
				return f(ctx, turn)
			}
			if words := strings.SplitN(turn.Message.Text, " ", 3); words[0] == "call" {
				result, proposed, err := turn.Call(ctx, words[1], []byte(words[2]))
				if proposed != nil {
					return err
				}
				return turn.Say(ctx, pap.Message{Text: cmp.Or(string(result), fmt.Sprint(err))})
			}
			return turn.Say(ctx, pap.Message{Text: "You said " + turn.Message.Text})
		}}
	}
}

// gate holds a reply or an operation back until the test lets it go.
type gate struct{ reached, open chan struct{} }

func newGate() gate { return gate{make(chan struct{}, 100), make(chan struct{})} }

func (g gate) wait() { g.reached <- struct{}{}; <-g.open }

func (g gate) reply(ctx context.Context, turn *company.Turn) error {
	g.wait()
	return turn.Say(ctx, pap.Message{Text: "At last"})
}

// counter sells hats as a Tool, and counts the sales.
type counter struct {
	till
	during func() error
	terms  atomic.Value
}

func (k *counter) tools(c *company.Config) {
	c.MCP, c.Tools = "Hats", []company.Tool{{
		Name: "hats",
		Read: func(_ context.Context, caller company.Caller, arguments jsontext.Value) (any, error) {
			if strings.Contains(string(arguments), "panic") {
				panic("the hat stand fell over")
			}
			return object{"for": caller.Account}, nil
		},
	}, {
		Name: "buy", Scopes: []string{"write"}, UserOnly: true,
		Input: []byte(`{"type":"object","required":["size"],"properties":{"size":{"type":"integer"},"note":{}}}`),
		Offer: func(_ context.Context, _ company.Caller, arguments jsontext.Value) (any, string, error) {
			if k.price.Load() < 0 {
				return nil, "", &pap.Error{Status: http.StatusConflict, Code: "sold_out", Description: "hats are sold out"}
			}
			return object{"hat": arguments, "price": k.price.Load()}, "Buy a hat.", nil
		},
		Perform: func(_ context.Context, caller company.Caller, op company.Operation) (any, error) {
			k.performed.Add(1)
			if k.terms.Store(string(op.Terms)); k.during != nil {
				if err := k.during(); err != nil {
					return nil, err
				}
			}
			return object{"sold_to": caller.Account}, nil
		},
	}}
}

// talk is one agent's view of a conversation.
type talk struct {
	*agent
	id string
}

func message(text string) object {
	return object{"id": pap.NewID(), "message": object{"author": object{"type": "agent"}, "text": text}}
}

func (a *agent) start(text string) talk {
	return talk{a, a.post(conversations, message(text)).do().is(201).Conversation}
}

func (v talk) by(a *agent) talk { return talk{a, v.id} }

func (v talk) path(rest string) string { return conversations + "/" + v.id + "/" + rest }

func (v talk) say(text string) answer { return v.post(v.path("messages"), message(text)).do() }

func (v talk) ask(what string) answer { return v.post(v.path(what), object{"id": pap.NewID()}).do() }

func (v talk) read(query string) answer { return v.get(v.path("events?" + query)).do() }

// settled reads everything, once the company has stopped working.
func (v talk) settled() answer {
	for cursor := ""; ; {
		got := v.read("wait=1&cursor=" + cursor).is(200)
		if cursor = got.Cursor; !got.Working {
			return v.read("").is(200)
		}
	}
}

func (v talk) story() string { return v.settled().story() }

// last returns the story of the newest event.
func (v talk) last() string {
	events := v.settled().Events
	return tell(events[len(events)-1])
}

func (a answer) story() string { return tell(a.Events...) }

func tell(events ...pap.Event) string {
	var lines []string
	for _, e := range events {
		switch {
		case e.Message != nil && e.Message.Author.Human():
			lines = append(lines, e.Message.Role+" (human): "+e.Message.Text)
		case e.Message != nil:
			lines = append(lines, e.Message.Role+": "+e.Message.Text)
		case e.State != nil:
			lines = append(lines, fmt.Sprint(*e.State))
		default:
			lines = append(lines, strings.Join(strings.Fields(e.Type+" "+e.Error+" "+e.Scope+" "+e.Reason), " "))
		}
	}
	return strings.Join(lines, " | ")
}

// content returns the operations content of the newest event.
func (v talk) content() (content pap.OperationsContent) {
	events := v.settled().Events
	equal(v.t, "reading "+tell(events...), json.Unmarshal(events[len(events)-1].Message.Extensions["operations"], &content), nil)
	return content
}

func approval(op *pap.Operation, approver string) object {
	return object{"operation_id": op.ID, "revision": op.Revision, "approver": approver, "input_type": "blink", "new": true}
}

func (v talk) approve(op *pap.Operation, approver string) answer {
	return v.post(v.path("messages"), object{"id": pap.NewID(), "message": object{
		"author": object{"type": "agent"}, "extensions": object{"operations": object{"approval": approval(op, approver)}},
	}}).do()
}

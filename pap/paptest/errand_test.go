package paptest_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
	"github.com/satchel/satchel/pap/paptest"
	"github.com/satchel/satchel/pap/shop"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// errand is an agent that uses every part of a company, and checks what it gets.
type errand struct {
	ctx     context.Context
	company *paptest.Company
	config  client.Config
	client  *client.Client
	// noticed is what the agent would tell its user on the way.
	noticed sync.Map
}

// run returns the step that failed and why, or "" and nil.
func (e *errand) run() (string, error) {
	for _, step := range []struct {
		name string
		take func() error
	}{
		{"discover", e.discover}, {"sign in", e.signIn}, {"read", e.read}, {"exchange", e.exchange},
		{"converse", e.converse}, {"tasks", e.tasks}, {"sign out", func() error { return e.client.SignOut(e.ctx) }},
	} {
		if err := step.take(); err != nil {
			return step.name, err
		}
	}
	return "", nil
}

func (e *errand) discover() (err error) {
	e.config.UserID = pap.NewID()
	e.config.Manners = &client.Manners{OnClock: func(time.Duration) { e.noticed.Store("the clock", true) }}
	e.config.AllowScope = func(scope string) bool { return strings.HasPrefix(scope, "orders:") }
	e.config.Save = func(account *client.Account) error {
		e.config.Account = account
		return nil
	}
	known := &client.Discovery{Domain: e.company.Domain, Identifier: e.company.Origin, Transport: e.config.Transport}
	if e.config.Company, err = known.Company(e.ctx); err == nil {
		e.client, err = client.New(e.config)
	}
	return err
}

func (e *errand) signIn() error {
	scopes := []string{shop.ReadOrders, shop.WriteOrders}
	if _, err := e.client.StartDeviceSignIn(e.ctx, scopes); err != nil { // which the user passes over
		return err
	}
	started, err := e.client.StartDirectSignIn(e.ctx, scopes, "")
	if err != nil {
		return err
	}
	defer started.Cancel()
	if err := shop.AnswerAsCustomer(e.ctx, e.config.Transport, started.Link, true); err != nil {
		return err
	}
	if _, err := started.Wait(e.ctx); err != nil {
		return err
	}
	later := *e.config.Account // as after a restart, when the first call needs a refresh
	later.Tokens, e.config.Account = nil, &later
	e.client, err = client.New(e.config)
	return err
}

func (e *errand) api() *client.Service {
	return must(e.client.API(e.company.Origin+"/openapi.json", e.company.Origin))
}

func (e *errand) request(method, path, body string) *http.Request {
	req := must(http.NewRequestWithContext(e.ctx, method, e.company.Origin+path, strings.NewReader(body)))
	req.Header.Set("Content-Type", "application/json")
	return req
}

// read asks twice at most, as a user would.
func (e *errand) read() error {
	once := func() error {
		resp, err := e.api().RoundTrip(e.request(http.MethodGet, "/orders", ""))
		if err != nil {
			return err
		}
		body := must(pap.ReadBody(resp, pap.MaxDocument))
		if scopes, needed := client.NeedsSignIn(resp.StatusCode, resp.Header); needed {
			return &client.SignInNeeded{Scopes: scopes}
		}
		if !strings.Contains(string(body), "ord_1001") {
			return client.ReadError(resp.StatusCode, body)
		}
		return nil
	}
	if once() == nil {
		return nil
	}
	e.noticed.Store("a failed call", true)
	return once()
}

func (e *errand) exchange() error {
	request := func() *http.Request {
		return e.request(http.MethodPost, "/orders/ord_1001/exchanges", `{"item_id":"itm_1","replacement_sku":"summit-down-m"}`)
	}
	var sent *pap.Approval
	for resp, err := e.api().RoundTrip(request()); ; resp, err = e.api().Approve(request(), *sent) {
		if err != nil {
			return err
		}
		switch verdict, err := e.client.Company().FromAPI(resp.StatusCode, must(pap.ReadBody(resp, pap.MaxDocument)), sent); {
		case err != nil:
			return err
		case verdict.Declined != nil:
			e.noticed.Store("a decline", true) // and the approval must not go again
		case verdict.Operation != nil:
			sent = &pap.Approval{OperationID: verdict.Operation.ID, Revision: verdict.Operation.Revision, Approver: pap.ApproverAgent}
		case resp.StatusCode == http.StatusCreated:
			return nil
		default:
			return errors.New(resp.Status)
		}
	}
}

func (e *errand) converse() error {
	v, err := e.client.Start(e.ctx, "", "", pap.Message{Text: "What is the returns policy?"})
	if err != nil {
		return err
	}
	var heard []string
	enough := errors.New("the second reply has come")
	hear := func(u client.Update) error {
		for _, event := range u.Events {
			if heard = append(heard, event.Type); event.Message != nil {
				heard[len(heard)-1] = event.Message.Role + ": " + strings.Fields(event.Message.Text)[0]
			}
		}
		if len(heard) >= 4 {
			return enough
		}
		return nil
	}
	if err := v.Reply(e.ctx, hear); err != nil {
		return err
	}
	if err := v.Send(e.ctx, "", pap.Message{Text: "Where is my order?"}); err != nil {
		return err
	}
	if err := v.Follow(e.ctx, hear); !errors.Is(err, enough) {
		return errors.Join(errors.New("following ended"), err)
	}
	all, _, err := e.company.Shop.Company.Conversations(e.ctx, "", "")
	if err == nil && (len(all) != 1 || !slices.Equal(heard, []string{"user: What", "company: Anything", "user: Where", "company: Order"})) {
		err = fmt.Errorf("there are %d conversations, and ours is %q", len(all), heard)
	}
	return errors.Join(err, v.Close(e.ctx, ""))
}

func (e *errand) tasks() error {
	tasks, err := e.client.Tasks(e.ctx)
	if err != nil {
		return err
	}
	if references := tasks.Excluded[0].Alternative.References; len(references) != 1 || references[0].Type != pap.ReferenceWeb {
		return fmt.Errorf("the references are %v", references)
	}
	if _, err := e.client.Skill(e.ctx, tasks.Skills.Skills[0].Name); err != nil {
		return err
	}
	_, err = e.client.Feedback(e.ctx, pap.Feedback{Task: "Pay with a gift card", Description: "There is no field for one."})
	return err
}

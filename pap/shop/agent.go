package shop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/company"
)

// reply is the shop's agent. It goes by keywords, where a real one would ask a model.
func (s *Shop) reply(ctx context.Context, turn *company.Turn) error {
	if turn.Message == nil {
		return say(ctx, turn, "Hello, and thank you for joining. How can I help?")
	}
	text := strings.ToLower(turn.Message.Text)
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
	}
	switch {
	case has("a person", "human"):
		return turn.Handoff(ctx)
	case has("complain"):
		return turn.AskForUser(ctx, "We would like to hear what went wrong from the customer.")
	case has("policy", "return"):
		m := pap.Message{Text: returnsRule}
		if err := m.Attach(pap.Links(), pap.LinksContent{Items: []pap.Link{{URL: s.origin + "/returns", Title: "Returns"}}}); err != nil {
			return err
		}
		return turn.Say(ctx, m)
	case has("exchange"):
		return s.proposeExchange(ctx, turn, text)
	case has("order") && turn.Caller.Require(ReadOrders) != nil:
		return turn.NeedScopes(ctx, ReadOrders)
	case has("order"):
		return say(ctx, turn, describeOrders(s.ordersOf(turn.Caller.Account)))
	}
	answer := "I can help with orders, returns and exchanges. We sell:"
	for _, p := range s.products() {
		answer += fmt.Sprintf("\n- %s, down to %d °C, for %s %s", p.Name, p.ComfortC, p.Price.Amount, p.Price.Currency)
	}
	return say(ctx, turn, answer)
}

// say streams an answer word by word, as a model would.
func say(ctx context.Context, turn *company.Turn, text string) error {
	for word := range strings.SplitAfterSeq(text, " ") {
		turn.Stream(ctx, word)
	}
	return turn.Say(ctx, pap.Message{Text: text})
}

// proposeExchange offers the fleece if the message names it, and otherwise the warmest jacket.
func (s *Shop) proposeExchange(ctx context.Context, turn *company.Turn, text string) error {
	if turn.Caller.Require(ReadOrders, WriteOrders) != nil {
		return turn.NeedScopes(ctx, ReadOrders, WriteOrders)
	}
	orders := s.ordersOf(turn.Caller.Account)
	if len(orders) == 0 {
		return say(ctx, turn, describeOrders(orders))
	}
	request := exchangeRequest{ItemID: orders[0].Items[0].ID, ReplacementSKU: "summit-down-m"}
	if strings.Contains(text, "fleece") {
		request.ReplacementSKU = "trail-fleece-m"
	}
	arguments, err := json.Marshal(exchangeArguments{OrderID: orders[0].ID, exchangeRequest: request})
	if err != nil {
		return err
	}
	_, _, err = turn.Call(ctx, exchangeTool, arguments)
	if refusal, ok := errors.AsType[*pap.Error](err); ok && refusal.Status/100 == 4 {
		return say(ctx, turn, "I cannot do that: "+refusal.Description+".")
	}
	return err
}

func describeOrders(orders []Order) string {
	if len(orders) == 0 {
		return "You have no orders."
	}
	item := orders[0].Items[0]
	return fmt.Sprintf("Order %s is one %s, item %s, and it is %s.", orders[0].ID, item.Name, item.ID, item.Status)
}

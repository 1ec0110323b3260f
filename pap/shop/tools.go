package shop

import (
	"context"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/pap/company"
)

const (
	productsTool = "list_products"
	ordersTool   = "list_orders"
	exchangeTool = "exchange_item"
)

type exchangeArguments struct {
	OrderID string `json:"order_id"`
	exchangeRequest
}

const exchangeInput = `{
  "type": "object",
  "required": ["order_id", "item_id", "replacement_sku"],
  "properties": {"order_id": {"type": "string"}, "item_id": {"type": "string"}, "replacement_sku": {"type": "string"}},
  "additionalProperties": false
}`

// tools are what the MCP server offers, and what the shop's agent calls.
func (s *Shop) tools() []company.Tool {
	return []company.Tool{{
		Name: productsTool, Description: "List the products, with price and the lowest temperature each is made for",
		Read: func(context.Context, company.Caller, jsontext.Value) (any, error) {
			return map[string][]Product{"products": s.products()}, nil
		},
	}, {
		Name: ordersTool, Description: "List the customer's orders", Scopes: []string{ReadOrders},
		Read: func(_ context.Context, caller company.Caller, _ jsontext.Value) (any, error) {
			return map[string][]Order{"orders": s.ordersOf(caller.Account)}, nil
		},
	}, {
		Name: exchangeTool, Description: "Exchange a delivered item for another product. The first answer is approval_required, with the terms", Scopes: []string{WriteOrders},
		Input: jsontext.Value(exchangeInput),
		Offer: func(_ context.Context, caller company.Caller, raw jsontext.Value) (any, string, error) {
			var arguments exchangeArguments
			if err := json.Unmarshal(raw, &arguments); err != nil {
				return nil, "", err
			}
			return s.offer(caller.Account, arguments.OrderID, arguments.exchangeRequest)
		},
		Perform: func(_ context.Context, _ company.Caller, op company.Operation) (any, error) {
			var terms Terms
			if err := json.Unmarshal(op.Terms, &terms); err != nil {
				return nil, err
			}
			_, made, err := s.perform(terms)
			return made, err
		},
	}}
}

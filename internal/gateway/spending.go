package gateway

import (
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/money"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/spending"
)

func (g *Gateway) listCharges(r *request) (any, error) {
	charges, err := g.Actions.Spending.Charges(r.URL.Query().Get("month"))
	return List[spending.Charge]{Items: charges}, err
}

func (g *Gateway) listPrices(*request) (any, error) {
	prices, err := g.Actions.Spending.Prices()
	return List[spending.Price]{Items: prices}, err
}

func (g *Gateway) setPrice(r *request) (any, error) {
	var body spending.Price
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	e, err := g.Actions.Explain(r.Context(), r.actor.ID, body.Tool, nil)
	if err != nil {
		return nil, err
	}
	if len(e.Request.Resources) < 2 {
		return nil, problem.New(problem.Invalid, "%s reaches nothing outside, and so cannot spend", body.Tool)
	}
	return body, g.Actions.Spending.SetPrice(body)
}

func (g *Gateway) removePrice(r *request) (any, error) {
	return nil, g.Actions.Spending.RemovePrice(r.PathValue("tool"))
}

// Refund is the body that records money that has come back.
type Refund struct {
	// Amount is nil for all of it.
	Amount *money.Amount `json:"amount,omitzero"`
}

func (g *Gateway) refund(r *request) (any, error) {
	var body Refund
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	receipt, err := g.Actions.Receipts.Get(r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	if receipt.Charge == nil {
		return nil, problem.New(problem.Conflict, "receipt %s records no money", receipt.ID)
	}
	charge, err := g.Actions.Spending.Refund(*receipt.Charge, body.Amount)
	if err != nil {
		return nil, err
	}
	return charge, g.Auth.Audit.Write(auth.Record{
		Event: "spending.refunded", ActorID: r.actor.ID, Action: configure, Resource: "tool:" + receipt.Tool, Result: auth.Completed, CorrelationID: r.correlationID,
		Details: auth.Details{ReceiptID: receipt.ID, Amount: money.Amount{Value: charge.Refunded, Currency: charge.Amount.Currency}.String()},
	})
}

package shop

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/company"
)

// Money is an exact amount.
type Money struct {
	Amount   string `json:"amount"`
	Currency string `json:"currency"`
}

func dollars(cents int) Money {
	return Money{Amount: fmt.Sprintf("%.2f", float64(cents)/100), Currency: "USD"}
}

// Product is something for sale.
type Product struct {
	SKU  string `json:"sku"`
	Name string `json:"name"`
	// ComfortC is the lowest temperature that it is made for.
	ComfortC int   `json:"comfort_celsius"`
	Price    Money `json:"price"`
}

func catalogue() []Product {
	return []Product{
		{SKU: "trail-shell-m", Name: "Trail Shell jacket (M)", ComfortC: 8},
		{SKU: "trail-fleece-m", Name: "Trail Fleece jacket (M)", ComfortC: 2},
		{SKU: "summit-down-m", Name: "Summit Down jacket (M)", ComfortC: -15},
	}
}

// Item is a line of an order.
type Item struct {
	ID     string `json:"item_id"`
	SKU    string `json:"sku"`
	Name   string `json:"name"`
	Paid   Money  `json:"paid"`
	Status string `json:"status"`
}

// Order is the demo customer's order.
type Order struct {
	ID    string `json:"order_id"`
	Items []Item `json:"items"`
}

// Terms are what the customer approves.
type Terms struct {
	OrderID         string `json:"order_id"`
	ItemID          string `json:"item_id"`
	ReplacementSKU  string `json:"replacement_sku"`
	PriceDifference Money  `json:"price_difference"`
}

// Exchange is an exchange that the shop has made.
type Exchange struct {
	ID string `json:"exchange_id"`
	Terms
	Status string `json:"status"`
}

// The shop's one order.
const (
	orderID   = "ord_1001"
	itemID    = "itm_1"
	paidCents = 12000
)

func (s *Shop) stock() {
	s.prices = map[string]int{"trail-shell-m": paidCents, "trail-fleece-m": 13500, "summit-down-m": 19000}
	jacket := catalogue()[0]
	s.order = Order{ID: orderID, Items: []Item{{ID: itemID, SKU: jacket.SKU, Name: jacket.Name, Paid: dollars(paidCents), Status: "delivered"}}}
}

// SetPrice changes a product's price, and so the terms of an exchange for it.
func (s *Shop) SetPrice(sku string, cents int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.prices[sku] = cents
}

// Exchanges returns every exchange that the shop has made.
func (s *Shop) Exchanges() []Exchange {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.exchanges)
}

func (s *Shop) products() []Product {
	products := catalogue()
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range products {
		products[i].Price = dollars(s.prices[products[i].SKU])
	}
	return products
}

func (s *Shop) listProducts(w http.ResponseWriter, r *http.Request, caller company.Caller) {
	s.Company.ServeTool(w, r, caller, productsTool, nil)
}

// orderOf returns the order if it is that account's, and has that ID.
func (s *Shop) orderOf(account, id string) (Order, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if account != DemoCustomer || id != s.order.ID {
		return Order{}, &pap.Error{Status: http.StatusNotFound, Code: "not_found", Description: "you have no such order"}
	}
	return Order{ID: id, Items: slices.Clone(s.order.Items)}, nil
}

func (s *Shop) ordersOf(account string) []Order {
	if order, err := s.orderOf(account, s.order.ID); err == nil {
		return []Order{order}
	}
	return nil
}

func (s *Shop) listOrders(w http.ResponseWriter, r *http.Request, caller company.Caller) {
	s.Company.ServeTool(w, r, caller, ordersTool, nil)
}

func (s *Shop) getOrder(w http.ResponseWriter, r *http.Request, caller company.Caller) {
	order, err := s.orderOf(caller.Account, r.PathValue("order_id"))
	if err != nil {
		company.WriteError(w, err)
		return
	}
	company.WriteJSON(w, http.StatusOK, order)
}

type exchangeRequest struct {
	ItemID         string `json:"item_id"`
	ReplacementSKU string `json:"replacement_sku"`
}

func (s *Shop) exchange(w http.ResponseWriter, r *http.Request, caller company.Caller) {
	var request exchangeRequest
	if json.UnmarshalRead(http.MaxBytesReader(w, r.Body, 4096), &request) != nil {
		company.WriteError(w, &pap.Error{Status: http.StatusBadRequest, Code: pap.InvalidRequest, Description: "send item_id and replacement_sku as JSON"})
		return
	}
	company.Operate(s.Company, w, r, caller, company.Action[Terms]{
		Request: request,
		Offer:   func() (Terms, string, error) { return s.offer(caller.Account, r.PathValue("order_id"), request) },
		Perform: s.perform,
	})
}

func alreadyExchanged() error {
	return &pap.Error{Status: http.StatusConflict, Code: "already_exchanged", Description: "that item has been exchanged"}
}

func (s *Shop) offer(account, id string, request exchangeRequest) (Terms, string, error) {
	order, err := s.orderOf(account, id)
	if err != nil {
		return Terms{}, "", err
	}
	item, products := order.Items[0], catalogue()
	i := slices.IndexFunc(products, func(p Product) bool { return p.SKU == request.ReplacementSKU })
	switch {
	case item.ID != request.ItemID || i < 0:
		return Terms{}, "", &pap.Error{Status: http.StatusNotFound, Code: "not_found", Description: "there is no such item or product"}
	case item.Status != "delivered":
		return Terms{}, "", alreadyExchanged()
	}
	s.mu.Lock()
	difference := dollars(s.prices[request.ReplacementSKU] - paidCents)
	s.mu.Unlock()
	return Terms{OrderID: order.ID, ItemID: item.ID, ReplacementSKU: request.ReplacementSKU, PriceDifference: difference},
		fmt.Sprintf("Exchange the %s on order %s for the %s. The difference of %s %s goes on the card used for the order.",
			item.Name, order.ID, products[i].Name, difference.Amount, difference.Currency), nil
}

func (s *Shop) perform(terms Terms) (int, any, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.order.Items[0].Status != "delivered" { // by another operation, since the offer
		return 0, nil, alreadyExchanged()
	}
	s.order.Items[0].Status = "exchanged"
	made := Exchange{ID: fmt.Sprintf("exc_%d", len(s.exchanges)+1), Terms: terms, Status: "confirmed"}
	s.exchanges = append(s.exchanges, made)
	return http.StatusCreated, made, nil
}

// Package shop is the demo shop: a small company built on package company, and
// its example. It has one customer, one order and no real goods.
package shop

import (
	_ "embed"
	"net/http"
	"sync"
	"time"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/company"
)

// Name is what the shop calls itself.
const Name = "Demo Outfitters"

// The shop's scopes.
const (
	ReadOrders  = "orders:read"
	WriteOrders = "orders:write"
)

//go:embed openapi.json
var description []byte

// Shop is the shop's website and API.
type Shop struct {
	http.Handler

	company *company.Server
	cookie  string // the value that marks the demo customer's browser

	mu        sync.Mutex
	prices    map[string]int
	order     Order
	exchanges []Exchange
}

// New returns a shop that agents reach at origin, and that fetches their
// identities over network.
func New(origin string, network pap.Network) (*Shop, error) {
	s := &Shop{cookie: pap.NewID()}
	s.stock()
	var err error
	s.company, err = company.New(company.Config{
		Origin: origin,
		Name:   Name,
		APIs:   []pap.API{{Type: "openapi", URL: origin + "/openapi.json", Description: "Products, orders and exchanges"}},
		Scopes: []company.Scope{
			{Name: ReadOrders, Description: "See your orders", Hint: pap.ScopeHint{Changes: "none", PersonalData: true}},
			{Name: WriteOrders, Description: "Exchange items, on terms that you approve each time", Hint: pap.ScopeHint{Changes: "irreversible", PersonalData: true}},
		},
		Customer:     s.customer,
		Network:      network,
		PollInterval: time.Second,
	})
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	s.company.Mount(mux)
	mux.HandleFunc("GET /openapi.json", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", "public, max-age=300")
		_, _ = w.Write(description) // the client has gone
	})
	mux.Handle("POST /sign-in", http.NewCrossOriginProtection().Handler(http.HandlerFunc(s.signIn)))
	mux.Handle("GET /products", s.company.Protect(s.listProducts))
	mux.Handle("GET /orders", s.company.Protect(s.listOrders, ReadOrders))
	mux.Handle("GET /orders/{order_id}", s.company.Protect(s.getOrder, ReadOrders))
	mux.Handle("POST /orders/{order_id}/exchanges", s.company.Protect(s.exchange, WriteOrders))
	s.Handler = mux
	return s, nil
}

// Package shop is the demo shop: a small company built on package company, and
// its example. It has two customers, one order and no real goods.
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

//go:embed SKILL.md
var skill []byte

// Shop is the shop's website and API.
type Shop struct {
	http.Handler

	// Company is the protocol's server. Through it a test or a demo plays the shop's staff.
	Company *company.Server

	origin string
	cookie string // with an account, the value that marks a customer's browser

	mu        sync.Mutex
	prices    map[string]int
	order     Order
	exchanges []Exchange
}

// New returns a shop that agents reach at origin, and that fetches their
// identities over network.
func New(origin string, network pap.Network) (*Shop, error) {
	s := &Shop{origin: origin, cookie: pap.NewID()}
	s.stock()
	var err error
	s.Company, err = company.New(company.Config{
		Origin: origin,
		Name:   Name,
		APIs:   []pap.API{{Type: pap.TypeOpenAPI, URL: origin + "/openapi.json", Description: "Products, orders and exchanges"}},
		Agent:  &company.Agent{Description: "Questions about products, orders and returns, and exchanges", Reply: s.reply, Staffed: true},
		Tools:  s.tools(),
		MCP:    "The same products, orders and exchanges as the API",
		Web:    &company.Web{Operations: true},
		Scopes: []company.Scope{
			{Name: ReadOrders, Description: "See your orders", Hint: pap.ScopeHint{Changes: pap.ChangesNone, PersonalData: true}},
			{Name: WriteOrders, Description: "Exchange items, on terms that you approve each time", Hint: pap.ScopeHint{Changes: pap.ChangesIrreversible, PersonalData: true}},
		},
		Customer: s.customer,
		Excluded: []pap.ExcludedTask{{Task: "Close an account", Alternative: &pap.Alternative{
			Instructions: "Only the customer can close their account, on the website.",
			References:   []pap.Reference{{Type: pap.ReferenceWeb, URL: origin + "/"}},
		}}},
		Skills:       []company.Skill{{Name: "exchange-an-item", Description: "Exchange a delivered item for another product.", Content: skill}},
		Feedback:     true,
		Network:      network,
		PollInterval: time.Second,
	})
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	s.Company.Mount(mux)
	mux.HandleFunc("GET /openapi.json", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", "public, max-age=300")
		_, _ = w.Write(description) // the client has gone
	})
	mux.HandleFunc("GET /{$}", s.home)
	mux.HandleFunc("GET /returns", returns)
	mux.Handle("POST /exchange", http.NewCrossOriginProtection().Handler(http.HandlerFunc(s.exchangeOnPage)))
	mux.Handle("POST /sign-in", http.NewCrossOriginProtection().Handler(http.HandlerFunc(s.signIn)))
	mux.Handle("GET /products", s.Company.Protect(s.listProducts))
	mux.Handle("GET /orders", s.Company.Protect(s.listOrders, ReadOrders))
	mux.Handle("GET /orders/{order_id}", s.Company.Protect(s.getOrder, ReadOrders))
	mux.Handle("POST /orders/{order_id}/exchanges", s.Company.Protect(s.exchange, WriteOrders))
	s.Handler = mux
	return s, nil
}

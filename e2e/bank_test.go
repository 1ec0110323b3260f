package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/satchel/satchel/internal/model/modeltest"
)

const bankDescription = `{"openapi": "3.1.0", "paths": {
	"/balance": {"get": {}},
	"/orders": {"post": {"requestBody": {"content": {"application/json": {"schema": {"type": "object"}}}}}}}}`

// bank is a plain API, added as "bank". It acts on every order, and tells no repeat from a new one.
type bank struct {
	mu     sync.Mutex
	orders []string
	// before, unless nil, is called with each order before it is answered, and gives the status.
	before func(order string) int
}

func (o *owner) addBank(before func(order string) int) *bank {
	o.t.Helper()
	b := &bank{before: before}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if order := string(must(io.ReadAll(r.Body))); r.Method == http.MethodPost {
			b.mu.Lock()
			b.orders = append(b.orders, order)
			b.mu.Unlock()
			if b.before != nil {
				w.WriteHeader(b.before(order))
			}
		}
		fmt.Fprint(w, `{"balance": 100}`)
	}))
	o.t.Cleanup(server.Close)
	o.write("../bank.json", bankDescription)
	o.ok("tool", "add", "bank", "--openapi", "bank.json", "--url", server.URL)
	return b
}

func (b *bank) received() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Join(slices.Clone(b.orders), " ")
}

func orderOf(amount string) modeltest.Call {
	return modeltest.Call{Name: "bank_post_orders", Arguments: `{"json":{"amount":"` + amount + `"}}`}
}

func (o *owner) order(amount string) *process {
	call := orderOf(amount)
	return o.start("--json", "tool", "call", call.Name, call.Arguments)
}

// gate holds each order that mentions "slow" until it is opened.
func gate(t *testing.T) (before func(string) int, open func()) {
	opened := make(chan struct{})
	open = sync.OnceFunc(func() { close(opened) })
	context.AfterFunc(t.Context(), open)
	return func(order string) int {
		if strings.Contains(order, "slow") {
			<-opened
		}
		return http.StatusOK
	}, open
}

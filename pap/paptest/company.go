package paptest

import (
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/satchel/satchel/pap/shop"
)

// Company is the demo shop on a site of its own, which can be made to misbehave.
type Company struct {
	*Site
	Shop *shop.Shop

	elsewhere *Site
	strayed   atomic.Int64

	mu     sync.Mutex
	fault  fault
	struck int
}

// NewCompany starts a company that behaves.
func (w *World) NewCompany() (c *Company, err error) {
	c = new(Company)
	if c.Site, err = w.NewSite(); err != nil {
		return nil, err
	}
	if c.elsewhere, err = w.NewSite(); err != nil {
		return nil, err
	}
	if c.Shop, err = shop.New(c.Origin, w.Network); err != nil {
		return nil, err
	}
	c.elsewhere.Handle(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { c.strayed.Add(1) }))
	c.Handle(c)
	return c, nil
}

// Misbehave gives the company one of the Faults, in place of any that it had.
// With "", it behaves again.
func (c *Company) Misbehave(f Fault) {
	found, ok := c.faults()[f]
	if !ok && f != "" {
		panic("paptest: there is no fault " + string(f))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fault, c.struck = found, 0
}

// Struck returns how many requests have met the fault.
func (c *Company) Struck() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.struck
}

// Strayed returns how many requests have reached the other party that some
// faults point to. An agent that behaves sends it none.
func (c *Company) Strayed() int { return int(c.strayed.Load()) }

// ServeHTTP implements http.Handler.
func (c *Company) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	handler := c.Shop.Handler
	c.mu.Lock()
	if f := c.fault; f.at != nil && f.at(r) && (f.times == 0 || c.struck < f.times) {
		handler = f.answer
		c.struck++
	}
	c.mu.Unlock()
	handler.ServeHTTP(w, r)
}

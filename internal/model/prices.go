package model

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/shopspring/decimal"
)

// Prices are what a million tokens cost, as decimal numbers.
type Prices struct {
	Input  string `json:"input,omitzero" yaml:"input,omitempty"`
	Output string `json:"output,omitzero" yaml:"output,omitempty"`
	// Cached and CacheWrite are for input that is read from the provider's
	// cache, and put there. Without them it costs what other input does.
	Cached     string `json:"cached,omitzero" yaml:"cached,omitempty"`
	CacheWrite string `json:"cache_write,omitzero" yaml:"cache_write,omitempty"`
	// Currency is USD if it is "".
	Currency string `json:"currency,omitzero" yaml:"currency,omitempty"`
}

// Check refuses prices that could not give a cost. Having none is fine.
func (p Prices) Check() error {
	if p == (Prices{}) {
		return nil
	}
	if p.Input == "" || p.Output == "" {
		return errors.New("prices need both an input and an output price")
	}
	for _, price := range []string{p.Input, p.Output, cmp.Or(p.Cached, "0"), cmp.Or(p.CacheWrite, "0")} {
		if _, err := decimal.NewFromString(price); err != nil || len(price) > 24 || strings.Trim(price, "0123456789.") != "" {
			return fmt.Errorf("the price %q is not a plain number such as 1.25; give what a million tokens cost", price)
		}
	}
	if c := p.Currency; c != "" && (len(c) != 3 || strings.Trim(c, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") != "") {
		return fmt.Errorf("the currency %q is not a code such as USD or EUR", c)
	}
	return nil
}

// Cost returns exactly what some tokens cost. The currency is "" if there are no valid prices.
func (p Prices) Cost(u Usage) (cost decimal.Decimal, currency string) {
	if p == (Prices{}) || p.Check() != nil {
		return cost, ""
	}
	add := func(tokens int, price string) {
		cost = cost.Add(decimal.RequireFromString(cmp.Or(price, p.Input)).Mul(decimal.New(int64(tokens), -6)))
	}
	add(u.Prompt-u.Cached-u.CacheWritten, p.Input)
	add(u.Cached, p.Cached)
	add(u.CacheWritten, p.CacheWrite)
	add(u.Completion, p.Output)
	return cost, cmp.Or(p.Currency, "USD")
}

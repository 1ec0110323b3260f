package spending

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/expression"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/money"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
)

const pricesFile = "protected/prices.json"

// Price is the owner's word that a tool spends money, and how to tell how much.
type Price struct {
	Tool string `json:"tool"`
	// Amount is a CEL expression over args and terms. It gives "12.50 USD", an
	// object with amount and currency, or a number in Currency.
	Amount   string `json:"amount"`
	Currency string `json:"currency,omitzero"`
}

// Create writes the prices of a new Memory: none.
func Create(m *memory.Memory) error { return m.WriteJSON(pricesFile, map[string]Price{}) }

// Prices returns them by tool.
func (s *Spending) Prices() ([]Price, error) {
	all, err := s.prices.Get()
	return slices.SortedFunc(maps.Values(all), func(a, b Price) int { return strings.Compare(a.Tool, b.Tool) }), err
}

// PriceOf returns a tool's price, or nil if it has none.
func (s *Spending) PriceOf(toolName string) (*Price, error) {
	all, err := s.prices.Get()
	if p, ok := all[toolName]; ok {
		return &p, nil
	}
	return nil, err
}

// SetPrice makes a tool one that spends.
func (s *Spending) SetPrice(p Price) error {
	_, err := expression.Compile(p.Amount)
	if err == nil && p.Currency != "" {
		_, err = money.New("0", p.Currency)
	}
	if err != nil {
		return problem.New(problem.Invalid, "%w; an amount looks like args.total or terms.price", err)
	}
	return s.prices.Update(func(all map[string]Price) error {
		next := map[string]Price{}
		maps.Copy(next, all)
		next[p.Tool] = p
		return s.memory.WriteJSON(pricesFile, next)
	})
}

// RemovePrice is the inverse of SetPrice.
func (s *Spending) RemovePrice(toolName string) error {
	return s.prices.Update(func(all map[string]Price) error {
		if _, ok := all[toolName]; !ok {
			return problem.New(problem.NotFound, "%q has no price; `satchel spending prices` lists those that have", toolName)
		}
		next := maps.Clone(all)
		delete(next, toolName)
		return s.memory.WriteJSON(pricesFile, next)
	})
}

// Of returns what a call would cost.
func (p *Price) Of(args, terms jsontext.Value) (money.Amount, error) {
	compiled, err := expression.Compile(p.Amount)
	var value any
	if err == nil {
		value, err = compiled.Value(args, terms)
	}
	if err != nil {
		return money.Amount{}, errors.New(plain.Brief(err.Error(), 200))
	}
	currency := p.Currency
	if object, ok := value.(map[string]any); ok {
		if value = object["amount"]; object["currency"] != nil {
			currency = fmt.Sprint(object["currency"])
		}
	}
	switch value := value.(type) {
	case string:
		amount, err := money.Parse(value)
		if err != nil {
			amount, err = money.New(strings.TrimSpace(value), currency)
		}
		if err = cmp.Or(err, amount.CheckPoint()); err != nil {
			return money.Amount{}, err
		}
		return amount, nil
	case float64: // 15 digits are exact, and drop the error of a sum such as 0.1 + 0.2
		exact, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 15, 64), 64)
		return money.New(strconv.FormatFloat(exact, 'f', -1, 64), currency)
	case int64:
		return money.New(strconv.FormatInt(value, 10), currency)
	}
	return money.Amount{}, errors.New("the expression gives no amount")
}

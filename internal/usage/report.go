package usage

import (
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/preferences"
	"github.com/satchel/satchel/internal/problem"
)

// Row is what one agent used of one model in one day.
type Row struct {
	Day   string `json:"day"`
	Agent string `json:"agent"`
	// Provider is the profile's name.
	Provider string `json:"provider"`
	Model    string `json:"model"`
	Calls    int    `json:"calls"`
	model.Usage
	// Cost is a decimal number, or "" if the profile has no prices.
	Cost     string `json:"cost,omitzero"`
	Currency string `json:"currency,omitzero"`
}

// Report returns the rows of the last days, oldest first, of one agent or with ""
// of all. With them comes an error for any line that cannot be read.
func (l *Ledger) Report(days int, agent string) ([]Row, error) {
	p, err := l.preferences.Get()
	months, listErr := l.memory.Names(directory)
	err = errors.Join(err, listErr)
	from := l.preferences.Now().AddDate(0, 0, 1-days).Format(time.DateOnly)
	var names []string
	for _, month := range months {
		if _, notMonth := time.Parse("2006-01", month); notMonth == nil && month >= from[:len(month)] {
			logs, listErr := l.memory.Names(directory + "/" + month)
			for _, name := range logs {
				names = append(names, month+"/"+name)
			}
			err = errors.Join(err, listErr)
		}
	}
	var rows []Row
	for _, name := range names {
		stem, isLog := strings.CutSuffix(path.Base(name), ".jsonl")
		date, whose, _ := strings.Cut(stem, ".")
		if !isLog || date < from || agent != "" && whose != agent {
			continue
		}
		if id.CheckName("", strings.TrimPrefix(whose, "_")) != nil { // as a program that syncs folders names a conflicting copy
			err = errors.Join(err, problem.New(problem.Damaged, "%s/%s is not named as satchel names its logs, so its tokens are left out", directory, name))
			continue
		}
		lines, damage, readErr := memory.ReadLog[line](l.memory, directory+"/"+name)
		err = errors.Join(err, readErr)
		for _, d := range damage {
			err = errors.Join(err, problem.New(problem.Damaged, "%s, so its tokens are left out", d))
		}
		rows = append(rows, sum(date, whose, lines, p)...)
	}
	return rows, err
}

// sum prices a call as it was priced then, or if it was not, as it would be now.
func sum(date, agent string, lines []line, p preferences.Preferences) []Row {
	var rows []Row
	var costs []decimal.Decimal
	for _, call := range lines {
		if call.Model == "" {
			continue
		}
		cost, err := decimal.NewFromString(call.Cost)
		if now := p.Models[call.Provider]; err != nil && now.Model == call.Model {
			cost, call.Currency = now.Prices.Cost(call.Usage)
		}
		i := slices.IndexFunc(rows, func(r Row) bool {
			return r.Provider == call.Provider && r.Model == call.Model && r.Currency == call.Currency
		})
		if i < 0 {
			i = len(rows)
			rows = append(rows, Row{Day: date, Agent: agent, Provider: call.Provider, Model: call.Model, Currency: call.Currency})
			costs = append(costs, decimal.Zero)
		}
		rows[i].Calls++
		rows[i].Add(call.Usage)
		costs[i] = costs[i].Add(cost)
	}
	for i := range rows {
		if rows[i].Currency != "" {
			rows[i].Cost = costs[i].String()
		}
	}
	return rows
}

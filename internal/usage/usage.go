// Package usage records the tokens that each agent uses, and stops a turn at
// the owner's limits.
//
// Each agent has a log for each day, with a line for each model call. Every
// line holds the day's total, so a check reads one line at most. The log is not
// synced, since that would slow every turn: a line survives the process at
// once, and a power cut can cost the last seconds of a count.
package usage

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/preferences"
	"github.com/satchel/satchel/internal/problem"
)

const directory = "protected/usage"

// line is a model call. Without a Model, it notes that the agent was stopped,
// or that its total grew by work that it handed on.
type line struct {
	At             time.Time `json:"at"`
	ConversationID string    `json:"conversation_id,omitzero"`
	// HandedTo is the agent that made the call, and whose log has it.
	HandedTo string `json:"handed_to,omitzero"`
	// Provider is the profile's name.
	Provider string `json:"provider,omitzero"`
	Model    string `json:"model,omitzero"`
	model.Usage
	Cost     string `json:"cost,omitzero"`
	Currency string `json:"currency,omitzero"`
	tally
}

// tally is an agent's day so far.
type tally struct {
	Tokens int `json:"day_tokens"`
	// StoppedAt is the limit that the owner has been told of, or 0.
	StoppedAt int `json:"stopped_at,omitzero"`
}

// day is one agent's open log.
type day struct {
	file string
	log  *memory.Log
	tally
}

// Ledger is the usage of one Memory.
type Ledger struct {
	memory      *memory.Memory
	preferences *preferences.File
	notify      func(text string) error

	mu   sync.Mutex
	days map[string]*day
}

// Open reads nothing yet. notify tells the owner that an agent was stopped.
func Open(m *memory.Memory, p *preferences.File, notify func(text string) error) *Ledger {
	return &Ledger{memory: m, preferences: p, notify: notify, days: map[string]*day{}}
}

// Admit refuses an agent's next model call, the step-th of its turn, if that would pass a limit.
func (l *Ledger) Admit(agent, conversationID string, step int) error {
	p, err := l.preferences.Get()
	if err != nil {
		return err
	}
	calls, tokens := p.Limits.Of(agent)
	if step > calls {
		stop := problem.New(problem.StepLimit, "%s was still calling tools after %d model calls, the limit for one turn, so it was stopped; "+
			"send another message to go on, or raise limits.model_calls_per_turn in preferences.yaml", agent, calls)
		return errors.Join(stop, l.notify(fmt.Sprintf("In the conversation %s, %s.", conversationID, stop.Message)))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	d, err := l.today(agent)
	if err != nil || d.Tokens < tokens {
		return err
	}
	stop := problem.New(problem.TokenLimit, "%s has used %d tokens today, and its limit is %d, so it makes no more model calls until tomorrow; "+
		"see `satchel usage`, and raise limits.tokens_per_day in preferences.yaml to go on", agent, d.Tokens, tokens)
	if d.StoppedAt == tokens { // a job that runs every minute must not fill the inbox
		return stop
	}
	if err = l.notify(stop.Message + "."); err == nil {
		d.StoppedAt = tokens
		err = d.write(line{ConversationID: conversationID})
	}
	return errors.Join(stop, err)
}

// Record logs a model call under the agent that made it. Its tokens also count
// towards the limits of callers, the agents that handed the work on.
func (l *Ledger) Record(agent, conversationID string, m *model.Model, u model.Usage, callers ...string) error {
	if u.Prompt+u.Completion == 0 {
		return nil
	}
	call := line{ConversationID: conversationID, Provider: m.Name, Model: m.Model, Usage: u}
	if cost, currency := m.Prices.Cost(u); currency != "" {
		call.Cost, call.Currency = cost.String(), currency
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	err := l.add(agent, u, call)
	for _, caller := range callers {
		err = errors.Join(err, l.add(caller, u, line{ConversationID: conversationID, HandedTo: agent}))
	}
	return err
}

// Embedding returns an embedding model whose tokens are recorded and limited. All
// agents share the index, so they go under a name of their own, which no agent can have.
func (l *Ledger) Embedding(m *model.Model) *model.Model {
	const search = "_search"
	return m.Metered(model.Meter{
		Admit:  func() error { return l.Admit(search, "", 1) },
		Record: func(u model.Usage) error { return l.Record(search, "", m, u) },
	})
}

func (l *Ledger) add(agent string, u model.Usage, record line) error {
	d, err := l.today(agent)
	if err != nil {
		return err
	}
	d.Tokens += u.Prompt + u.Completion
	return d.write(record)
}

func (d *day) write(record line) error {
	record.At, record.tally = time.Now().UTC(), d.tally
	return d.log.Write(&record)
}

func (l *Ledger) today(agent string) (*day, error) {
	file := directory + l.preferences.Now().Format("/2006-01/"+time.DateOnly) + "." + agent + ".jsonl"
	if d := l.days[agent]; d != nil {
		if d.file == file && d.log.Err() == nil {
			return d, nil
		}
		delete(l.days, agent)
		_ = d.log.Close() // its failures have been reported
	}
	log, err := l.memory.OpenLog(file)
	if err != nil {
		return nil, err
	}
	var last line
	if log.Size() > 0 && (l.memory.LastRecord(file, &last) != nil || last.Tokens <= 0) { // damage costs only its own line
		lines, _, err := memory.ReadLog[line](l.memory, file)
		if err != nil {
			return nil, errors.Join(err, log.Close())
		}
		for _, earlier := range lines {
			if earlier.Tokens >= last.Tokens {
				last = earlier
			}
		}
	}
	l.days[agent] = &day{file: file, log: log, tally: last.tally}
	return l.days[agent], nil
}

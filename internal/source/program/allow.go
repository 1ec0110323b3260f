package program

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/source/mcp"
	"github.com/satchel/satchel/internal/tool"
)

// Report is what comes with an agent, and how much of it works.
type Report struct {
	Name     string        `json:"name"`
	Skills   []agent.Skill `json:"skills"`
	Programs []Status      `json:"programs"`
	// Broken says what is left out and why, and Ignored what has no effect.
	Broken  []string `json:"broken"`
	Ignored []string `json:"ignored"`
}

// Status is a program, and whether it can run.
type Status struct {
	agent.Allowance
	Allowed bool `json:"allowed"`
	// Asks says that it can reach outside, so that its calls are sends.
	Asks  bool     `json:"asks"`
	Tools []string `json:"tools"`
	// Held are its server's tools that are new or changed since it was allowed.
	Held    []mcp.Change `json:"held,omitempty"`
	LeftOut []string     `json:"left_out,omitempty"`
	// Problem says why it would fail if it were called now.
	Problem string `json:"problem,omitzero"`
	// Version names the program and Held, so that what is allowed is what was shown.
	Version string `json:"version"`

	review string
}

// Show reports on an agent. It starts and dials none of its programs.
func (s *Programs) Show(ctx context.Context, agentName string) (Report, error) {
	d, err := s.Agents.Definition(agentName)
	if err != nil {
		return Report{}, err
	}
	runners, err := s.current(agentName)
	report := Report{Name: agentName, Skills: d.Skills, Broken: d.Broken, Ignored: d.Ignored}
	for _, p := range d.Programs {
		r, allowed := runners[p.Name]
		if !allowed {
			r = s.newRunner(agentName, agent.Allowance{Program: p})
		}
		report.Programs = append(report.Programs, r.status(ctx, allowed))
	}
	return report, err
}

func (r *runner) status(ctx context.Context, allowed bool) Status {
	status := Status{Allowance: r.Allowance, Allowed: allowed, Asks: reachesOut(r.Allowance)}
	err := r.ready()
	if allowed {
		tools, listErr := r.tools(ctx)
		for _, t := range tools {
			status.Tools = append(status.Tools, t.Name)
		}
		if err = errors.Join(err, listErr); listErr == nil && r.server != nil {
			review, _ := r.server.Review() // it reads what tools has just read
			status.Held, status.LeftOut, status.review = review.Held, review.LeftOut, review.Version
		}
	}
	if err != nil {
		status.Problem = err.Error()
	}
	sum := sha256.New()
	_ = json.MarshalWrite(sum, []any{r.Program, status.review}, json.Deterministic(true)) // both were read from JSON
	status.Version = fmt.Sprintf("%x", sum.Sum(nil)[:12])
	return status
}

// ready makes the checks that need not start the program.
func (r *runner) ready() error {
	if r.Server != nil && r.Server.URL != "" {
		return nil
	}
	if _, err := r.config.Sandbox.Mechanism(true); err != nil && !r.Unconfined {
		return r.withWaiver(err)
	}
	return r.checkGrants()
}

// Consent is the owner's leave for a program to run.
type Consent struct {
	// Version is that of the Status that the owner saw.
	Version      string `json:"version"`
	Unconfined   bool   `json:"unconfined,omitzero"`
	AllowPrivate bool   `json:"allow_private,omitzero"`
}

// Allow lets a program run as it now is, and accepts its held tools. A server
// is then started afresh and asked for its tools. If that fails it stays
// allowed, without tools, and Allow can be called again.
func (s *Programs) Allow(ctx context.Context, agentName, program string, c Consent, by string) (Status, error) {
	s.deciding.Lock()
	defer s.deciding.Unlock()
	report, err := s.Show(ctx, agentName)
	if err == nil {
		err = s.Agents.Runnable(agentName)
	}
	if err != nil {
		return Status{}, err
	}
	i := slices.IndexFunc(report.Programs, func(p Status) bool { return p.Name == program })
	if i < 0 {
		return Status{}, problem.New(problem.NotFound, "%s has no program named %q; `satchel agent show %[1]s` lists them", agentName, program)
	}
	shown := report.Programs[i]
	if shown.Version != c.Version {
		return Status{}, problem.New(problem.Conflict, "%s has changed since it was shown; %s", program, advice(agentName, program))
	}
	a := agent.Allowance{Program: shown.Program, Unconfined: c.Unconfined || shown.Unconfined, AllowPrivate: c.AllowPrivate || shown.AllowPrivate}
	if err := s.newRunner(agentName, a).ready(); err != nil {
		return Status{}, err
	}
	if !shown.Allowed || a.Unconfined != shown.Unconfined || a.AllowPrivate != shown.AllowPrivate {
		if err := s.record(agentName, program, &a, by); err != nil {
			return Status{}, err
		}
		shown.review = ""
	}
	runners, err := s.current(agentName)
	r := runners[program]
	if r == nil {
		return Status{}, errors.Join(err, problem.New(problem.Conflict, "%s has just changed; %s", program, advice(agentName, program)))
	}
	if r.server != nil {
		err = r.learn(ctx, shown.review)
	}
	return r.status(ctx, true), err
}

// learn accepts the tools that were reviewed, or with no review the server's first list.
func (r *runner) learn(ctx context.Context, review string) error {
	if err := r.config.Home.Check(); err != nil {
		return err
	}
	r.server.Stop()
	var err error
	if review == "" {
		err = r.server.Learn(ctx)
	} else if err = r.server.Accept(review); err == nil {
		err = r.server.Refresh(ctx)
	}
	if err == nil {
		return nil
	}
	if r.Server.URL != "" && !r.AllowPrivate {
		err = fmt.Errorf("%w; a server at a private address, or not on port 443, needs --allow-private", err)
	}
	return problem.New(problem.Tool, "%s", r.config.Broker.Redact(err.Error()))
}

// Forbid takes a program's allowance and grants away, and stops it. Its data stays.
func (s *Programs) Forbid(agentName, program, by string) error {
	s.deciding.Lock()
	defer s.deciding.Unlock()
	if _, err := s.Agents.Actor(agentName); err != nil {
		return err
	}
	allowed, err := s.Agents.Allowances(agentName)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(allowed, func(a agent.Allowance) bool { return a.Name == program }) {
		return problem.New(problem.NotFound, "%s has no allowed program named %q; `satchel agent show %[1]s` lists them", agentName, program)
	}
	return s.record(agentName, program, nil, by)
}

// record replaces an allowance. What was granted for the program as it was does not carry over to what it has become.
func (s *Programs) record(agentName, program string, a *agent.Allowance, by string) error {
	actor, err := s.Agents.Actor(agentName)
	if err != nil {
		return err
	}
	if err := s.Agents.SetAllowance(agentName, program, nil); err != nil {
		return err
	}
	id := service(agentName, program)
	_, err = s.current(agentName)
	err = errors.Join(err, s.Auth.RemoveRecord(catalogFile(agentName, program)), s.Auth.Disown(by, id, scriptOrigin(agentName, program), serverOrigin(agentName, program)))
	if err != nil || a == nil {
		return err
	}
	action := string(tool.Write)
	if reachesOut(*a) {
		action = auth.Propose
	}
	if err := s.Auth.Grant(actor.ID, by, auth.Allowing("external:"+id, action)...); err != nil {
		return err
	}
	return s.Agents.SetAllowance(agentName, program, a)
}

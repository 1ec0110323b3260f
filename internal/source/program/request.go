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
)

// Request is what an agent asks for and does not have.
type Request struct {
	Name        string          `json:"name"`
	Permissions []agent.Finding `json:"permissions"`
	Programs    []Status        `json:"programs"`
	// Limited names the resources that it asks for and on which the owner has a denial or a limit. A grant leaves those as they are.
	Limited []string `json:"limited,omitempty"`
	// Version names all of it, so that what is granted is what was shown.
	Version string `json:"version"`
	// Failed says, after a grant, why each program that still cannot run cannot.
	Failed []string `json:"failed,omitempty"`
}

// Request returns what the owner could grant an agent in one step.
func (s *Programs) Request(ctx context.Context, agentName string) (Request, error) {
	installed, err := s.Agents.May(agentName, agent.Grant)
	if err == nil {
		err = s.Auth.Active(installed.ActorID) // while it is paused, Auth cannot say what it has
	}
	if err != nil {
		return Request{}, err
	}
	d, err := s.Agents.Definition(agentName)
	report, showErr := s.Show(ctx, agentName)
	r := Request{Name: agentName, Programs: slices.DeleteFunc(report.Programs, func(p Status) bool { return p.Allowed })}
	asked := slices.DeleteFunc(d.Needs(), func(n agent.Need) bool { return n.Kind != agent.NeedPermission })
	for _, f := range s.Agents.Check(agentName, asked) {
		switch limited, rulesErr := s.Auth.Limited(installed.ActorID, f.Name); {
		case rulesErr != nil:
			return Request{}, rulesErr
		case f.Status == agent.Met:
		case limited:
			r.Limited = append(r.Limited, f.Name)
		default:
			r.Permissions = append(r.Permissions, f)
		}
	}
	sum := sha256.New()
	_ = json.MarshalWrite(sum, []any{installed.ActorID, r}, json.Deterministic(true)) // it was read from JSON
	r.Version = fmt.Sprintf("%x", sum.Sum(nil)[:12])
	return r, errors.Join(err, showErr)
}

// Grant grants a request as it was shown: the permissions first, since a program may need them.
func (s *Programs) Grant(ctx context.Context, agentName, version, by string) (Request, error) {
	r, err := s.Request(ctx, agentName)
	if err != nil || len(r.Permissions)+len(r.Programs) == 0 {
		return r, err
	}
	if r.Version != version {
		return Request{}, problem.New(problem.Conflict, "what %s asks for has changed since it was shown; run `satchel agent grant %[1]s` again", agentName)
	}
	actor, err := s.Agents.Actor(agentName)
	for i := 0; err == nil && i < len(r.Permissions); i++ {
		_, err = s.Auth.SetLevel(actor, by, auth.Level{Resource: r.Permissions[i].Name, Level: r.Permissions[i].Level})
		r.Permissions[i].Status, r.Permissions[i].Detail = agent.Met, ""
	}
	if err != nil {
		return Request{}, err
	}
	for i, p := range r.Programs {
		if status, err := s.Allow(ctx, agentName, p.Name, Consent{Version: p.Version}, by); err != nil {
			r.Failed = append(r.Failed, p.Name+": "+err.Error())
		} else {
			r.Programs[i] = status
		}
	}
	return r, s.Agents.Record(agentName, agent.Grant, by)
}

package gateway

import "github.com/satchel/satchel/internal/problem"

// EditDecision is the body that settles a change made to protected/ outside satchel.
type EditDecision struct {
	File   string `json:"file"`
	Digest string `json:"digest"`
	// Decision is "accept" or "revert".
	Decision string `json:"decision"`
}

func (g *Gateway) listEdits(*request) (any, error) { return partial(g.Auth.Edits()) }

func (g *Gateway) settleEdit(r *request) (any, error) {
	var body EditDecision
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	if body.Decision != "accept" && body.Decision != "revert" {
		return nil, problem.New(problem.Invalid, "decision must be accept or revert")
	}
	// If the passphrase's own record is lost, settling that must still be possible.
	if err := g.present(r); err != nil && !problem.Is(err, problem.AuthUnavailable) {
		return nil, err
	}
	return nil, g.Auth.SettleEdit(r.actor.ID, body.File, body.Digest, body.Decision == "accept")
}

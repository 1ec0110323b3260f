package gateway

import (
	"github.com/satchel/satchel/internal/broker"
	"github.com/satchel/satchel/internal/problem"
)

// EditDecision is the body that settles a change made to protected/ outside satchel.
type EditDecision struct {
	File   string `json:"file"`
	Digest string `json:"digest"`
	// Decision is "accept" or "revert".
	Decision string `json:"decision"`
	// RecoveryKey stands in for the passphrase of protected mode when its record is lost.
	RecoveryKey string `json:"recovery_key,omitzero"`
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
	err := g.present(r)
	if problem.Is(err, problem.AuthUnavailable) {
		err = g.checkRecoveryKey(body.RecoveryKey)
	}
	if err != nil {
		return nil, err
	}
	return nil, g.Auth.SettleEdit(r.actor.ID, body.File, body.Digest, body.Decision == "accept")
}

// checkRecoveryKey lets in an owner whose passphrase's own record is lost.
// Nothing then says whether protected mode was on, so it is taken to have been.
func (g *Gateway) checkRecoveryKey(key string) error {
	if key == "" {
		return problem.New(problem.NotPermitted, "protected/presence.json has no valid seal, so the passphrase of protected mode cannot be checked; run `satchel protected accept --recovery-key`, and give your recovery key")
	}
	_, err := broker.Recover(g.Memory, broker.OwnerKey{}, key)
	return err
}

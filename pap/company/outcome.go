package company

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/pap"
)

// perform runs an operation that this replica has claimed, and records what came of it.
func (s *Server) perform(ctx context.Context, op *operation, p proposal) *operation {
	defer s.renewing(ctx, func(t *transaction) error {
		var stored operation
		if t.get(kindOperation, op.ID, &stored) && stored.State == Performing {
			stored.Lease = t.lease("")
			stored.save(t)
		}
		return nil
	})()
	var status int
	var body any
	err := contain(func() (err error) {
		status, body, err = p.perform(ctx, op.Operation)
		return err
	})
	state := Done
	if refusal := public(err); refusal.Status/100 == 4 {
		state, status, body = Refused, refusal.Status, refusal
	} else if err != nil {
		s.config.Log.Error("operation.unknown", "operation", op.ID, "error", err)
		state, status, body = Unknown, 0, nil
	}
	result, err := encode(body) // now, since body may change before a retry asks for it
	if err != nil {
		s.report(err)
		result = jsontext.Value("{}")
	}
	settled := *op
	settled.State, settled.Status, settled.Result = state, status, result
	// If this fails, the claim runs out and goes to staff. The caller still hears what we know.
	_ = s.transact(ctx, func(t *transaction) error {
		var stored operation
		if t.get(kindOperation, op.ID, &stored) && (stored.State == Performing || stored.State == Unknown && state != Unknown) {
			stored.settle(t, state, status, result)
		}
		return nil
	})
	return &settled
}

// settle records an outcome, and in the same commit tells it in the operation's conversation.
func (op *operation) settle(t *transaction, state string, status int, result jsontext.Value) {
	op.State, op.Status, op.Updated, op.Lease = state, status, t.now.UTC(), lease{}
	if state != Unknown {
		op.Result = result
	}
	op.save(t)
	if c := getThread(t, op.Conversation); c != nil && !c.Closed {
		c.say(t, op.announcement())
	}
}

func (op *operation) announcement() pap.Message {
	data := struct {
		ID     string         `json:"operation_id"`
		Status string         `json:"status"`
		Result jsontext.Value `json:"result,omitzero"`
	}{ID: op.ID, Status: op.State}
	if len(op.Result) <= maxBody {
		data.Result = op.Result
	}
	var m pap.Message
	m.Data, _ = encode(data) // its one raw part is JSON that we made
	switch op.State {
	case Done:
		m.Text = strings.TrimSpace("Done. " + op.Summary)
	case Refused:
		m.Text = notDone(refusalIn(op.Status, op.Result))
	default:
		m.Text = "We do not know yet whether this went through, and it will not be tried again. Someone here will check, and say so in this conversation."
	}
	return m
}

// refusalIn reads the result of a Refused operation.
func refusalIn(status int, result jsontext.Value) *pap.Error {
	refusal := &pap.Error{Status: status}
	_ = json.Unmarshal(result, refusal) // it is one that we encoded
	return refusal
}

func notDone(e *pap.Error) string {
	if e.Description == "" {
		return "That was not done."
	}
	return "That was not done: " + strings.TrimSuffix(e.Description, ".") + "."
}

// abandonLapsed finds the claims of replicas that have died.
func (s *Server) abandonLapsed(ctx context.Context) error {
	claimed, err := listAll[operation](ctx, s, kindOperation, Performing)
	for _, op := range claimed {
		if err == nil && s.config.Now().After(op.Lease.Until) {
			err = s.abandon(ctx, op.ID, false)
		}
	}
	return err
}

// abandon makes an operation Unknown if its claim has run out, or with force, in any case.
func (s *Server) abandon(ctx context.Context, id string, force bool) error {
	var abandoned bool
	err := s.transact(ctx, func(t *transaction) error {
		var op operation
		if abandoned = t.get(kindOperation, id, &op) && op.State == Performing && (force || t.now.After(op.Lease.Until)); abandoned {
			op.settle(t, Unknown, 0, nil)
		}
		return nil
	})
	if abandoned && err == nil {
		s.config.Log.Error("operation.unknown", "operation", id, "error", errors.New("the replica that claimed it stopped"))
	}
	return err
}

// Resolve records what a person found out about an Unknown operation. The agent
// gets that as its answer from then on. Either way it is not performed again.
func (s *Server) Resolve(ctx context.Context, operationID string, done bool) error {
	if err := s.abandon(ctx, operationID, false); err != nil {
		return err
	}
	state, status, body := Done, http.StatusOK, any(pap.OperationStatus{OperationID: operationID, Status: pap.StatusPerformed})
	if !done {
		state, status, body = Refused, http.StatusConflict, pap.Error{Code: "not_performed", Description: "we checked, and it did not go through"}
	}
	result, err := encode(body)
	if err != nil {
		return err
	}
	return s.transact(ctx, func(t *transaction) error {
		var op operation
		if !t.get(kindOperation, operationID, &op) {
			return &pap.Error{Status: http.StatusNotFound, Code: "not_found", Description: "there is no such operation"}
		}
		if op.State != Unknown {
			return &pap.Error{Status: http.StatusConflict, Code: "not_unknown", Description: "the operation is " + op.State + ", so there is nothing to resolve"}
		}
		op.settle(t, state, status, result)
		return nil
	})
}

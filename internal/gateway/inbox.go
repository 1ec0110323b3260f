package gateway

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/problem"
)

// Inbox is everything that waits for the owner.
type Inbox struct {
	// Version changes whenever the inbox does.
	Version   string            `json:"version"`
	Approvals []*inbox.Approval `json:"approvals"`
	// Approved are about to be carried out; after a crash, by the next command that acts.
	Approved  []*inbox.Approval `json:"approved"`
	SignIns   []event.Display   `json:"sign_ins"`
	Questions []event.Question  `json:"questions"`
	Unknown   []*action.Receipt `json:"unknown_receipts"`
	Notices   []inbox.Notice    `json:"notices"`
	// MoreNotices says that there are earlier ones.
	MoreNotices bool     `json:"more_notices,omitzero"`
	Warnings    []string `json:"warnings,omitempty"`
}

// longPoll is the longest wait for a change. It is under the timeouts of most proxies.
const longPoll = 25 * time.Second

func (g *Gateway) getInbox(r *request) (any, error) {
	limit, err := r.number("notices", inbox.ShownNotices, inbox.ShownNotices, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	version, changed := g.Inbox.Version()
	if version == r.URL.Query().Get("after") {
		select {
		case <-changed:
		case <-r.Context().Done():
		case <-time.After(longPoll):
		}
		version, _ = g.Inbox.Version()
	}
	approvals, err1 := g.Inbox.List(inbox.Pending)
	unknown, err2 := g.Actions.Receipts.InDoubt()
	notices, more, err3 := g.Inbox.Notices(limit)
	if more {
		err3 = errors.Join(err3, fmt.Errorf("only the newest %d notices are shown; earlier ones follow as you dismiss these, and `satchel inbox --notices N` shows more", len(notices)))
	}
	approved, _ := g.Inbox.List(inbox.Approved) // its error is err1 again
	return Inbox{
		Version: version, Approvals: checked(approvals...), Approved: approved, SignIns: g.Inbox.Displays(), Questions: g.Inbox.Questions(),
		Unknown: unknown, Notices: notices, MoreNotices: more, Warnings: warnings(errors.Join(err1, err2, err3, g.Companies.Unfollowed())),
	}, nil
}

func (g *Gateway) dismissNotice(r *request) (any, error) {
	return nil, g.Inbox.Dismiss(r.PathValue("id"))
}

// checked tells a client, which cannot check terms itself, what is wrong with them.
func checked(approvals ...*inbox.Approval) []*inbox.Approval {
	for _, a := range approvals {
		if a == nil || a.Operation == nil {
			continue
		}
		if err := a.Operation.Check(); err != nil {
			a.Problem = err.Error()
		}
	}
	return approvals
}

func (g *Gateway) listApprovals(*request) (any, error) {
	approvals, err := g.Inbox.List(inbox.Pending)
	return partial(checked(approvals...), err)
}

func (g *Gateway) getApproval(r *request) (any, error) {
	approval, err := g.Inbox.Get(r.PathValue("request_id"))
	return checked(approval)[0], err
}

// Decision is the body that answers an approval.
type Decision struct {
	Decision string `json:"decision"`
	Reason   string `json:"reason,omitzero"`
}

func (g *Gateway) decide(r *request) (any, error) {
	var body Decision
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	if !slices.Contains([]string{inbox.Approved, inbox.Denied, inbox.Cancelled}, body.Decision) || len(body.Reason) > 1000 {
		return nil, problem.New(problem.Invalid, "decision must be approved, denied or cancelled, and reason at most 1,000 bytes")
	}
	if body.Decision == inbox.Approved {
		approval, err := g.Inbox.Get(r.PathValue("request_id"))
		if err != nil {
			return nil, err
		}
		if approval.ActorID == r.actor.ID && r.actor.Type != auth.Owner {
			return nil, problem.New(problem.NotPermitted, "a client cannot approve its own call; the owner can, with `satchel approvals approve`")
		}
		if err := g.present(r); err != nil {
			return nil, err
		}
	}
	return g.Actions.Decide(r.Context(), r.PathValue("request_id"), body.Decision, r.actor.ID, body.Reason)
}

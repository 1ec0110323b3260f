package company

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/expression"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
)

const maxUses = 1000

// Instruction is what the owner says that an agent may approve without asking (Operations, 5).
type Instruction struct {
	Tool string `json:"tool"`
	// Agent is the default one unless named.
	Agent string `json:"agent,omitzero"`
	// Accounts is the default one alone unless named.
	Accounts []string `json:"accounts,omitempty"`
	// Terms are the keys that the terms may have. Any other could be a condition that When does not look at.
	Terms []string `json:"terms"`
	// When is a CEL condition over terms and args.
	When  string    `json:"when"`
	Until time.Time `json:"until"`
	Uses  int       `json:"uses"`
}

// Permission is a standing permission.
type Permission struct {
	ID      string `json:"id"`
	Company string `json:"company"`
	Instruction
	ActorID string `json:"actor_id"`
	// SignIns is what each of Accounts held when the owner gave or resumed it.
	SignIns []tool.Account `json:"sign_ins"`
	// Declined says that the company has declined one of its approvals since then.
	Declined bool `json:"declined,omitzero"`
	// Used holds the receipt of each approval that it gave.
	Used []string `json:"used"`
	// State is "active", or says why not. It is not stored.
	State string `json:"state,omitzero"`
	// Note is advice for the owner who has just added it.
	Note string `json:"note,omitzero"`
}

// standing is a company's sealed record of them.
type standing struct {
	Permissions []Permission `json:"permissions"`
	// Barred marks the actions that only the owner may approve; see bar.
	Barred []string `json:"barred,omitempty"`
}

func (c *company) standingFile() string { return c.dir() + "/standing.json" }

func (c *company) standing() (s standing, err error) {
	if err = c.Auth.ReadRecord(c.standingFile(), &s); problem.Is(err, problem.NotFound) {
		err = nil
	}
	return s, err
}

// errUnchanged ends a change that has nothing to write.
var errUnchanged = errors.New("unchanged")

func (c *company) changeStanding(change func(*standing) error) error {
	c.records.Lock()
	defer c.records.Unlock()
	s, err := c.standing()
	if err == nil {
		err = change(&s)
	}
	if err == nil {
		err = c.Auth.WriteRecord(c.standingFile(), s)
	}
	if errors.Is(err, errUnchanged) {
		return nil
	}
	return err
}

// Permit adds a standing permission.
func (s *Companies) Permit(ctx context.Context, name string, in Instruction, by string) (Permission, error) {
	c, err := s.get(name)
	if err == nil {
		err = in.check()
	}
	var t *tool.Tool
	if err == nil {
		t, err = c.acting(ctx, in.Tool)
	}
	if err != nil {
		return Permission{}, err
	}
	if in.Agent = cmp.Or(in.Agent, agent.Default); len(in.Accounts) == 0 {
		in.Accounts = []string{defaultLabel}
	}
	actor, err := s.Auth.Named(in.Agent)
	if err != nil {
		return Permission{}, err
	}
	p := Permission{ID: id.New("std"), Company: name, Instruction: in, ActorID: actor.ID}
	if p.SignIns, err = c.signIns(in.Accounts); err != nil {
		return Permission{}, err
	}
	err = c.changeStanding(func(s *standing) error {
		s.Permissions = append(s.Permissions, p)
		return nil
	})
	if err != nil {
		return Permission{}, err
	}
	if p.State = c.state(&p); !t.Proposes {
		p.Note = "The tool is not known to propose terms before it acts, so your rules may still ask before its first request. If it does propose, run `satchel company set " + name + " --proposes " + t.Name + "`."
	}
	return p, c.audit("company.permitted", by, auth.Completed)
}

func (in Instruction) check() error {
	switch _, err := expression.Compile(in.When); {
	case len(in.Terms) == 0:
		return problem.New(problem.Invalid, "name the keys that the terms may have; an approval or a receipt of that tool shows them")
	case err != nil:
		return problem.New(problem.Invalid, "%w; a condition looks like double(terms.price.amount) <= 20.0", err)
	case !in.Until.After(time.Now()):
		return problem.New(problem.Invalid, "a standing permission needs an end, and one that has not passed")
	case in.Uses < 1 || in.Uses > maxUses:
		return problem.New(problem.Invalid, "a standing permission has from 1 to %d uses", maxUses)
	}
	return nil
}

// signIns returns what the labels hold now. While no account is held, default stands for being signed out.
func (c *company) signIns(labels []string) (accounts []tool.Account, err error) {
	for _, label := range labels {
		account, err := c.choose(cmp.Or(label, defaultLabel))
		if err != nil {
			return nil, err
		}
		accounts = append(accounts, account)
	}
	return accounts, nil
}

const active = "active"

// state says whether a permission can approve anything, and if not, why.
func (c *company) state(p *Permission) string {
	switch {
	case len(p.Used) >= p.Uses:
		return "used up"
	case !time.Now().Before(p.Until):
		return "expired"
	case p.Declined:
		return "suspended: the company declined its approval"
	}
	for _, label := range p.Accounts {
		// One that is only signed out of approves nothing, and leaves the others as they were.
		if now, _, err := c.held(label); err == nil && now.Label != "" && !slices.Contains(p.SignIns, now) {
			return "suspended: " + label + " was signed in anew, and may be another account"
		}
	}
	return active
}

// Permissions lists the standing permissions, and as an error those that cannot be read.
func (s *Companies) Permissions() (all []Permission, err error) {
	for _, c := range s.all() {
		record, unread := c.standing()
		for _, p := range record.Permissions {
			p.State = c.state(&p)
			all = append(all, p)
		}
		err = errors.Join(err, unread)
	}
	return all, err
}

// Withdraw removes a standing permission.
func (s *Companies) Withdraw(permissionID, by string) error {
	return s.changePermission(permissionID, "company.permission_removed", by, func(_ *company, record *standing, i int) error {
		record.Permissions = slices.Delete(record.Permissions, i, i+1)
		return nil
	})
}

// Resume is the owner's word that a suspended permission is meant for the accounts that its labels now hold.
func (s *Companies) Resume(permissionID, by string) error {
	return s.changePermission(permissionID, "company.permission_resumed", by, func(c *company, record *standing, i int) (err error) {
		p := &record.Permissions[i]
		p.Declined = false
		if p.SignIns, err = c.signIns(p.Accounts); err == nil && c.state(p) != active {
			err = problem.New(problem.Conflict, "standing permission %s is %s; add another", p.ID, c.state(p))
		}
		return err
	})
}

func (s *Companies) changePermission(permissionID, event, by string, change func(*company, *standing, int) error) error {
	var unread error
	for _, c := range s.all() {
		found := false
		err := c.changeStanding(func(record *standing) error {
			i := record.index(permissionID)
			if found = i >= 0; !found {
				return errUnchanged
			}
			return change(c, record, i)
		})
		if found && err == nil {
			err = c.audit(event, by, auth.Completed)
		}
		if unread = errors.Join(unread, err); found {
			return err
		}
	}
	return cmp.Or[error](unread, problem.New(problem.NotFound, "there is no standing permission %q; `satchel company standing list` shows them", permissionID))
}

func (s *standing) index(permissionID string) int {
	return slices.IndexFunc(s.Permissions, func(p Permission) bool { return p.ID == permissionID })
}

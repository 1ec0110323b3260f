package pages

import (
	"maps"

	"github.com/satchel/satchel/internal/desk/toolbox"
	"github.com/satchel/satchel/internal/problem"
)

// Form is a tool, as the website shows it.
type Form struct {
	Name, Description string
	Schema            toolbox.Schema
}

type website struct {
	Account string
	Forms   []Form
}

// front shows the tools to a browser that has joined an agent's Session, and to any other, how to come with an agent.
func (p *Pages) front(v *visit) error {
	visitor, err := p.Company.Visitor(v.Request)
	if err != nil {
		return err
	}
	if visitor == nil || len(p.Forms) == 0 {
		return p.show(v, "front", "For your personal agent", p.Origin)
	}
	return p.show(v, "website", "What you can do here", website{Account: visitor.Account, Forms: p.Forms})
}

// submit takes its account from the Session alone, never from the customer's own cookie.
func (p *Pages) submit(v *visit, form Form) error {
	visitor, err := p.Company.Visitor(v.Request)
	if err != nil {
		return err
	}
	if visitor == nil {
		return problem.New(problem.Unauthorized, "this browser has joined no Session; your agent does that")
	}
	maps.DeleteFunc(v.PostForm, func(_ string, given []string) bool { return len(given) == 1 && given[0] == "" }) // a browser sends the fields that were left empty
	args, err := form.Schema.Arguments(v.PostForm)
	if err != nil {
		return err
	}
	if result, done := p.Company.CallFromPage(v.w, v.Request, *visitor, form.Name, args); done {
		return p.show(v, "result", form.Description, result)
	}
	return nil
}

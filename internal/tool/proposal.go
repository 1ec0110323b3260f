package tool

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/pap"
)

// Account is one of the owner's accounts at a service.
type Account struct {
	// Label is the owner's name for it; "" when signed out.
	Label string `json:"label"`
	// SignIn differs after each sign-in, since any may have been to another account.
	SignIn string `json:"sign_in,omitzero"`
}

// Proposal is an operation, and who proposes it.
type Proposal struct {
	// Company is the name that it gives itself. Only Domain is verified.
	Company string `json:"company"`
	Domain  string `json:"domain"`
	// Account is the label of the owner's account there; "" when signed out.
	Account string `json:"account,omitzero"`
	pap.Operation
	// Changes is how the terms differ from the revision before, if one was seen.
	Changes []Change `json:"changes,omitempty"`
	// Standing names the owner's standing permission that covers these terms, if one does.
	Standing string `json:"standing,omitzero"`
}

// Change is one term that differs. A side that lacks the term is nil.
type Change struct {
	// Path is a JSON Pointer into the terms.
	Path   string         `json:"path"`
	Before jsontext.Value `json:"before,omitzero"`
	After  jsontext.Value `json:"after,omitzero"`
}

// Check refuses a proposal that lacks anything which its card must show.
func (p *Proposal) Check() error {
	err := p.Validate()
	if p.Company == "" || p.Domain == "" {
		err = errors.New("the company's name or domain is missing")
	}
	if err != nil {
		return fmt.Errorf("these terms cannot be shown whole, so they cannot be approved: %w", err)
	}
	return nil
}

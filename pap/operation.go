package pap

import (
	"errors"
	"time"

	"github.com/dunglas/httpsfv"
	"github.com/go-json-experiment/json/jsontext"
)

// Operation is an action that a company will perform once it is approved
// (Operations, 3).
type Operation struct {
	ID string `json:"operation_id"`
	// Revision names exactly these terms.
	Revision  string         `json:"revision"`
	Summary   string         `json:"summary,omitzero"`
	Terms     jsontext.Value `json:"terms"`
	ExpiresAt time.Time      `json:"expires_at"`
}

// Validate checks that nothing needed for an approval is missing.
func (o *Operation) Validate() error {
	switch {
	case o == nil:
		return errors.New("the operation is missing or cannot be read")
	case !ValidID(o.ID) || !ValidID(o.Revision):
		return errors.New("operation_id or revision is missing or malformed")
	case o.Terms.Kind() != '{':
		return errors.New("terms is not an object")
	case o.ExpiresAt.IsZero():
		return errors.New("expires_at is missing")
	}
	return nil
}

// Who gave an approval (Operations, 5).
const (
	ApproverUser  = "user"
	ApproverAgent = "agent"
)

// Approval states that one revision of an operation is approved (Operations, 6).
type Approval struct {
	OperationID string `json:"operation_id"`
	Revision    string `json:"revision"`
	Approver    string `json:"approver"`
	// ApprovedAt is in Unix seconds.
	ApprovedAt int64  `json:"approved_at,omitzero"`
	InputType  string `json:"input_type,omitzero"`
	Reference  string `json:"reference,omitzero"`
}

type member struct {
	name  string
	value *string
}

func (a *Approval) members() []member {
	return []member{{"operation_id", &a.OperationID}, {"revision", &a.Revision}, {"approver", &a.Approver}, {"input_type", &a.InputType}, {"reference", &a.Reference}}
}

// Header returns the value of Poppy-Approval.
func (a Approval) Header() (string, error) {
	if a.Approver != ApproverUser {
		a.InputType = ""
	}
	d := httpsfv.NewDictionary()
	for _, m := range a.members() {
		if *m.value != "" {
			d.Add(m.name, httpsfv.NewItem(*m.value))
		}
	}
	if a.ApprovedAt != 0 {
		d.Add("approved_at", httpsfv.NewItem(a.ApprovedAt))
	}
	return httpsfv.Marshal(d)
}

// ParseApproval reads Poppy-Approval, and ignores members that it does not know.
func ParseApproval(header []string) (*Approval, error) {
	d, err := httpsfv.UnmarshalDictionary(header)
	if err != nil {
		return nil, errors.New("the approval is not a structured dictionary")
	}
	var a Approval
	for _, m := range a.members() {
		*m.value, _ = itemOf(d, m.name).(string)
	}
	a.ApprovedAt, _ = itemOf(d, "approved_at").(int64)
	if err := a.Validate(); err != nil {
		return nil, err
	}
	return &a, nil
}

func itemOf(d *httpsfv.Dictionary, name string) any {
	m, _ := d.Get(name)
	item, _ := m.(httpsfv.Item)
	return item.Value
}

// Validate checks the members that every approval needs.
func (a Approval) Validate() error {
	if !ValidID(a.OperationID) || !ValidID(a.Revision) || a.Approver != ApproverUser && a.Approver != ApproverAgent {
		return errors.New("the approval needs operation_id, revision, and an approver of user or agent")
	}
	return nil
}

// MetaApproval is the key of an Approval in the _meta of an MCP tool call.
// The tool's answer is an Error in structuredContent: an Operation, with or
// without the code, or the members of ApprovalDeclined (Operations, 4 and 6).
const MetaApproval = "personalagentprotocol.org/approval"

// Declined says that a company will not act on an approval, and has performed nothing (Operations, 6).
type Declined struct {
	OperationID string       `json:"operation_id"`
	Revision    string       `json:"revision"`
	Reason      string       `json:"reason,omitzero"`
	Alternative *Alternative `json:"alternative,omitzero"`
}

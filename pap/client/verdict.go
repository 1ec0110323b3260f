package client

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/pap"
)

// Verdict is what an answer says under the Operations extension. With either
// field set, the answer performed nothing. With neither, it is an ordinary one.
type Verdict struct {
	// Operation waits for an approval.
	Operation *pap.Operation
	Declined  *pap.Declined
}

// FromAPI reads an API's response. sent is the approval that the request carried, or nil.
func (c *Company) FromAPI(status int, body []byte, sent *pap.Approval) (Verdict, error) {
	if status != http.StatusForbidden {
		return Verdict{}, nil
	}
	said := ReadError(status, body)
	return c.fromRefusal(said, said.Code == pap.ApprovalRequired, sent)
}

// FromTool reads an MCP tool's result, whose structuredContent may be nil.
func (c *Company) FromTool(isError bool, structuredContent []byte, sent *pap.Approval) (Verdict, error) {
	// A tool's own errors may well have a member named operation, such as a string.
	var shape struct {
		Operation struct {
			ID *string `json:"operation_id"`
		} `json:"operation"`
	}
	if !isError {
		return Verdict{}, nil
	}
	proposes := json.Unmarshal(structuredContent, &shape) == nil && shape.Operation.ID != nil
	said := ReadError(0, structuredContent)
	return c.fromRefusal(said, proposes || said.Code == pap.ApprovalRequired, sent)
}

// FromMessage reads a message of a conversation.
func (c *Company) FromMessage(m *pap.Message) (Verdict, error) {
	if m == nil || m.Role == pap.RoleUser {
		return Verdict{}, nil
	}
	content, err := m.Operations()
	if err != nil {
		return Verdict{}, fmt.Errorf("%s asked for an approval that cannot be given: %w", c.Domain, err)
	}
	return c.checked(Verdict{Operation: content.Operation, Declined: content.Declined}, content.Operation != nil, nil)
}

func (c *Company) fromRefusal(said *pap.Error, proposes bool, sent *pap.Approval) (Verdict, error) {
	switch {
	case said.Code == pap.ApprovalDeclined:
		return c.checked(Verdict{Declined: &pap.Declined{OperationID: said.OperationID, Revision: said.Revision, Reason: said.Reason, Alternative: said.Alternative}}, false, sent)
	case proposes:
		return c.checked(Verdict{Operation: said.Operation}, true, sent)
	}
	return Verdict{}, nil
}

func (c *Company) checked(v Verdict, proposes bool, sent *pap.Approval) (Verdict, error) {
	if v.Declined != nil {
		v.Declined.Alternative = c.usable(v.Declined.Alternative)
	}
	if !proposes {
		return v, nil
	}
	err := v.Operation.Validate()
	switch {
	case !c.Document.Lists(pap.Operations()):
		err = errors.New("it does not list version 3 of Operations")
	case err == nil && sent != nil && sent.OperationID == v.Operation.ID && sent.Revision == v.Operation.Revision:
		err = errors.New("it answered the approval with the same terms again")
	}
	if err != nil {
		return Verdict{}, fmt.Errorf("%s asked for an approval that cannot be given: %w", c.Domain, err)
	}
	return v, nil
}

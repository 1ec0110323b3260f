package pap

import (
	"errors"

	"github.com/dunglas/httpsfv"
)

// ScopeBrowser lets an agent sign its browser in to the company's website (6).
const ScopeBrowser = "poppy:browser-sign-in"

// JoinPath follows browser_session_endpoint in the URL where a Join goes.
const JoinPath = "/authorize"

// Join authorizes the code that the agent's own browser was given (6, step 2).
type Join struct {
	Code string `json:"code"`
}

// WebOperation is the value of Poppy-Operation, with which a website tells a
// joined browser that an action needs approval (Operations, 4).
type WebOperation struct {
	SessionID string `json:"-"`
	// Ref alone is the body of a request to the extension's endpoint.
	Ref string `json:"ref"`
}

// Header returns the value of Poppy-Operation.
func (o WebOperation) Header() (string, error) {
	d := httpsfv.NewDictionary()
	d.Add("sid", httpsfv.NewItem(o.SessionID))
	d.Add("ref", httpsfv.NewItem(o.Ref))
	return httpsfv.Marshal(d)
}

// ParseWebOperation reads Poppy-Operation.
func ParseWebOperation(header []string) (WebOperation, error) {
	var o WebOperation
	if d, err := httpsfv.UnmarshalDictionary(header); err == nil {
		o.SessionID, _ = itemOf(d, "sid").(string)
		o.Ref, _ = itemOf(d, "ref").(string)
	}
	if !ValidID(o.SessionID) || !spelledWith(o.Ref, idAlphabet+".", 2048) {
		return WebOperation{}, errors.New("the operation's sid or ref is missing or malformed")
	}
	return o, nil
}

// The values of OperationStatus.Status.
const (
	StatusApproved   = "approved"
	StatusPerforming = "performing"
	StatusPerformed  = "performed"
)

// OperationStatus is what became of a website's operation once it was approved (Operations, 6).
type OperationStatus struct {
	OperationID string `json:"operation_id"`
	Status      string `json:"status"`
}

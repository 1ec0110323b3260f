package company

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/pap"
)

// Each word is an event: +X proposes X, !X approves it, -X declines that, ? asks
// for a sign-in, and me is a message of ours. A digit after X is its revision.
func TestOperations6WhichTermsOfAConversationStillWait(t *testing.T) {
	for script, want := range map[string]string{
		"+a1":                 "[0]",
		"+a1 me +a2":          "[2]",
		"+a1 +b1 !b1":         "[0]",
		"+a1 !a1":             "[]",
		"+a1 !a1 +a2":         "[2]",
		"+a1 !a1 -a1 ?":       "[]",
		"+a1 !a1 ?":           "[0]",
		"+a1 !a1 me ?":        "[]",
		"+a1 !a1 ? ? !a1 -a1": "[]",
	} {
		var events []pap.Event
		for word := range strings.FieldsSeq(script) {
			e := pap.Event{Type: pap.EventMessage, Message: &pap.Message{Role: pap.RoleCompany}}
			var content pap.OperationsContent
			switch word[0] {
			case '?':
				e = pap.Event{Type: pap.EventAuthorization}
			case 'm':
				e.Message.Role = pap.RoleUser
			case '+':
				content.Operation = &pap.Operation{ID: word[1:2], Revision: word[2:], Terms: []byte("{}"), ExpiresAt: time.Now()}
			case '-':
				content.Declined = &pap.Declined{OperationID: word[1:2], Revision: word[2:]}
			case '!':
				e.Message.Role, content.Approval = pap.RoleUser, &pap.Approval{OperationID: word[1:2], Revision: word[2:], Approver: pap.ApproverUser}
			}
			if e.Message != nil {
				if err := e.Message.Attach(pap.Operations(), content); err != nil {
					t.Fatal(err)
				}
			}
			events = append(events, e)
		}
		if got := fmt.Sprint(pending(events)); got != want {
			t.Errorf("%s: got %s, want %s", script, got, want)
		}
	}
}

func TestTermsThatWaitAreEachReadOnce(t *testing.T) {
	events := make([]pap.Event, maxEvents)
	for i := range events {
		events[i] = pap.Event{Type: pap.EventMessage, Message: &pap.Message{Role: pap.RoleCompany}}
		op := &pap.Operation{ID: fmt.Sprint("op", i), Revision: "1", Terms: []byte("{}"), ExpiresAt: time.Now()}
		if err := events[i].Message.Attach(pap.Operations(), pap.OperationsContent{Operation: op}); err != nil {
			t.Fatal(err)
		}
	}
	if allocations := testing.AllocsPerRun(1, func() { pending(events) }); allocations > 100*maxEvents {
		t.Errorf("%d events took %.0f allocations", maxEvents, allocations)
	}
}

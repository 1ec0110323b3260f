package pap_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/pap"
)

func TestSection3_4ChooseVersion(t *testing.T) {
	for offered, want := range map[string]string{
		"1.0": "1.0 1.0", "1.9 1.10 1.2": "1.10 1.0", "0.4": "0.4 0.4", "1.0 0.4": "1.0 1.0", "0.4 2.0 0.3": "0.4 0.4",
		"0.1 0.2 0.3 0.5": " ", "2.0": " ", "1 1.x v1.0 1.0.0 +1.0": " ", "": " ",
	} {
		chosen, declared := pap.ChooseVersion(strings.Fields(offered))
		equal(t, offered, chosen+" "+declared, want)
	}
}

func TestSection3_4ExtensionsHeader(t *testing.T) {
	for header, want := range map[string]string{
		`"operations";v="3", "links";v="1"`: "[{operations 3} {links 1}]",
		`operations;v="3", "links";v=1`:     "[]",
		`"operations";v="3",`:               "[]",
	} {
		equal(t, header, fmt.Sprint(pap.ParseExtensions([]string{header})), want)
	}
}

func TestSection3_3ListedExtensions(t *testing.T) {
	for entry, want := range map[string]bool{`[7,{"version":"4"},{"version":"3"}]`: true, `[{"version":"2"}]`: false, `{"version":"3"}`: false, `[{"version":3}]`: false} {
		d := pap.Document{Extensions: map[string]jsontext.Value{"operations": jsontext.Value(entry)}}
		equal(t, entry, d.Lists(pap.Operations()), want)
	}
}

func TestSection4_1ClientMetadata(t *testing.T) {
	redirects := func(uris ...string) func(*pap.ClientMetadata) {
		return func(m *pap.ClientMetadata) { m.RedirectURIs = uris }
	}
	for name, c := range map[string]struct {
		change func(*pap.ClientMetadata)
		valid  bool
	}{
		"our own":            {func(*pap.ClientMetadata) {}, true},
		"another client_id":  {func(m *pap.ClientMetadata) { m.ClientID += "x" }, false},
		"keys elsewhere":     {func(m *pap.ClientMetadata) { m.JWKSURI = "https://myagent.example/jwks.json" }, false},
		"keys over HTTP":     {func(m *pap.ClientMetadata) { m.JWKSURI = "http://agent.example/jwks.json" }, false},
		"no authentication":  {func(m *pap.ClientMetadata) { m.AuthMethod = "none" }, false},
		"allowed redirects":  {redirects("https://agent.example/back", "http://[::1]:80/back"), true},
		"redirect elsewhere": {redirects("https://other.example/back"), false},
		"redirect over HTTP": {redirects("http://agent.example/back"), false},
	} {
		metadata, _, _ := identity(t, pap.ES256).Documents()
		c.change(metadata)
		equal(t, name, metadata.Validate(clientID) == nil, c.valid)
	}
	for _, id := range []string{"https://agent.example", "https://agent.example/", "https://agent.example/a/../b", "https://me@agent.example/a", "http://agent.example/a"} {
		_, err := pap.ParseClientID(id)
		equal(t, id+" is refused", err != nil, true)
	}
}

func TestOperations3Validate(t *testing.T) {
	const whole = `{"operation_id":"op","revision":"r","terms":{},"expires_at":"2027-01-02T03:04:05-07:00"}`
	for old, replacement := range map[string]string{"": "", whole: "null", `"op"`: `"o p"`, `"r"`: `""`, "{}": "[]", "expires_at": "EXPIRES_AT"} {
		var op *pap.Operation
		text := strings.Replace(whole, old, replacement, 1)
		equal(t, "reading "+text, json.Unmarshal([]byte(text), &op), nil)
		equal(t, text+" is valid", op.Validate() == nil, text == whole)
	}
}

func TestOperations6ApprovalHeader(t *testing.T) {
	approval := pap.Approval{OperationID: "op", Revision: "r-1", Approver: pap.ApproverUser, ApprovedAt: 7, InputType: "typed", Reference: "ref"}
	header := must(approval.Header())
	equal(t, "header", header, `operation_id="op", revision="r-1", approver="user", input_type="typed", reference="ref", approved_at=7`)
	equal(t, "read back", *must(pap.ParseApproval([]string{header + ", later=(1 2)"})), approval)
	approval.Approver = pap.ApproverAgent
	equal(t, "an agent's has input_type", strings.Contains(must(approval.Header()), "input_type"), false)

	for _, bad := range []string{`operation_id="op", revision="r"`, `operation_id=op, revision="r", approver="user"`, `operation_id="a b", revision="r", approver="user"`, `"`} {
		_, err := pap.ParseApproval([]string{bad})
		equal(t, bad+" is refused", err != nil, true)
	}
}

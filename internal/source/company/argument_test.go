package company

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/tool"
)

func TestTheAccountArgumentIsAddedToAnySchemaAndTakenOut(t *testing.T) {
	for schema, want := range map[string]string{
		`{}`: "account",
		`{"type":"object","additionalProperties":false}`:                                         "account",
		"{\n\"properties\" : { } ,\n\"additionalProperties\":false}":                             "account",
		`{"$defs":{"x":{"properties":{"account":{}}}},"properties":{"a":{"$ref":"#/$defs/x"}}}`:  "account",
		`{"description":"\"properties\":{","properties":{"a":{}},"additionalProperties":false}`:  "account",
		`{"properties":{"a":{},"\u0061ccount":{"type":"integer"}},"additionalProperties":false}`: "satchel_account",
	} {
		extended, name := withAccount(jsontext.Value(schema))
		checked := &tool.Tool{Parameters: extended}
		args := jsontext.Value(`{"` + want + `":"work"}`)
		if err := checked.Check(args); name != want || err != nil || checked.Check(jsontext.Value(`{"`+want+`":1}`)) == nil {
			t.Errorf("%s became %s, with %q: %v", schema, extended, name, err)
		}
		if label, rest := takeAccount(args, name); label != "work" || string(rest) != "{}" {
			t.Errorf("took %q from %s, and left %s", label, args, rest)
		}
	}
	if _, rest := takeAccount(jsontext.Value(`{"n":12345678901234567890.10,"account":"a"}`), "account"); string(rest) != `{"n":12345678901234567890.10}` {
		t.Errorf("the other arguments became %s", rest)
	}
}

func TestChangesNameEachTermThatDiffers(t *testing.T) {
	long := strings.Repeat("x", maxPath)
	for _, c := range [][3]string{
		{`{"a":1,"b":{"c":2}}`, `{"b":{"c":2},"a":1}`, ""},
		{`{"a":1,"b":{"c":2}}`, `{"b":{"c":3},"d/e":null}`, "/a 1>; /b/c 2>3; /d~1e >null; "},
		{`{"l":[1,{"x":1}]}`, `{"l":[1,{"x":2}]}`, "/l/1/x 1>2; "},
		{`{"l":[1]}`, `{"l":[1,2]}`, "/l [1]>[1,2]; "},
		{`{"n":9007199254740993}`, `{"n":9007199254740992}`, "/n 9007199254740993>9007199254740992; "},
		{`{"` + long + `":[1,1]}`, `{"` + long + `":[2,2]}`, "/" + long + " [1,1]>[2,2]; "},
		{`{"v":{}}`, `{"v":"{}"}`, `/v {}>"{}"; `},
	} {
		got := ""
		for _, change := range changes("", jsontext.Value(c[0]), jsontext.Value(c[1])) {
			got += fmt.Sprintf("%s %s>%s; ", change.Path, []byte(change.Before), []byte(change.After))
		}
		if got != c[2] {
			t.Errorf("from %s to %s: got %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

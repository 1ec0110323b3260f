package company

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/tool"
)

// The argument that names the owner's account. It has the second name where a tool has an "account" of its own.
const (
	accountArgument = "account"
	accountFallback = "satchel_account"
)

// withAccount adds the account argument to a schema, and returns its name. It
// splices the bytes, since a large API has thousands of schemas.
func withAccount(schema jsontext.Value) (extended jsontext.Value, name string) {
	member := func(name string) string { return `"` + name + `":{"type":"string"}` }
	splice := func(at int64, text string, followed bool) jsontext.Value {
		if followed {
			text += ","
		}
		return slices.Concat(schema[:at], []byte(text), schema[at:])
	}
	d := jsontext.NewDecoder(bytes.NewBuffer(schema))
	if start, _ := d.ReadToken(); start.Kind() != '{' {
		return schema, ""
	}
	top, members := d.InputOffset(), 0
	for ; d.PeekKind() == '"'; members++ {
		if key, _ := d.ReadToken(); key.String() != "properties" || d.PeekKind() != '{' {
			_ = d.SkipValue() // after an error, PeekKind ends the loop
			continue
		}
		_, _ = d.ReadToken() // the brace that was just peeked at
		inside, followed, name := d.InputOffset(), d.PeekKind() == '"', accountArgument
		var own []string
		for d.PeekKind() == '"' {
			key, _ := d.ReadToken()
			own = append(own, key.String())
			_ = d.SkipValue()
		}
		if slices.Contains(own, name) {
			name = accountFallback
		}
		if slices.Contains(own, name) {
			return schema, ""
		}
		return splice(inside, member(name), followed), name
	}
	return splice(top, `"properties":{`+member(accountArgument)+`}`, members > 0), accountArgument
}

// takeAccount returns the label that a call names, and its arguments without that: no company learns a label.
func takeAccount(args jsontext.Value, name string) (label string, rest jsontext.Value) {
	var members map[string]jsontext.Value
	if name == "" || json.Unmarshal(args, &members) != nil || members[name] == nil {
		return "", args
	}
	label = tool.Text(members[name])
	delete(members, name)
	rest, _ = json.Marshal(members, json.Deterministic(true)) // each value has just been read
	return label, rest
}

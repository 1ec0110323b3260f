package openapi

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
)

// The stored form is read at every start, so it is made to be sliced and not
// parsed: a first line with its version and size, then the rest of the API as
// JSON, then the paths, then a line for each operation with tabs between the
// fields. No field can hold a tab or a line break.
const storedVersion = "satchel-openapi-1"

type storedHead struct {
	Title   string            `json:"title"`
	Server  string            `json:"server"`
	Key     Key               `json:"key"`
	Scopes  map[string]string `json:"scopes,omitempty"`
	Skipped []string          `json:"skipped,omitempty"`
}

// MarshalText returns the form for cache/. Written to a file as it is, it is
// read back several times faster than from inside a JSON document.
func (a *API) MarshalText() ([]byte, error) {
	head, err := json.Marshal(storedHead{a.Title, a.Server, a.Key, a.Scopes, a.Skipped}, json.Deterministic(true))
	data := fmt.Appendf(nil, "%s\n%s\n", head, a.paths)
	for _, op := range a.Operations {
		data = fmt.Appendf(data, "%s\t%s\t%s\t%s\t%t\t%t\t%s\t%s\t%s\t%s\n",
			op.Method, op.Path, op.ID, op.Server, op.Proposes, op.Idempotent, strings.Join(op.Scopes, " "), op.Description, []byte(op.Schema), op.layout)
	}
	return append(fmt.Appendf(nil, "%s %d\n", storedVersion, len(data)), data...), err
}

// UnmarshalText reads what MarshalText wrote. After an error, such as for the
// form of another version, the caller parses the description again.
func (a *API) UnmarshalText(data []byte) error { return a.load(bytes.Clone(data)) }

// Load is UnmarshalText without the copy: the API keeps data.
func Load(data []byte) (*API, error) {
	a := new(API)
	return a, a.load(data)
}

func (a *API) load(data []byte) error {
	errDamaged := errors.New("the stored form of the API is damaged, or from another version")
	next := func(from *[]byte, separator byte) (field []byte) {
		field, *from, _ = bytes.Cut(*from, []byte{separator})
		return field[:len(field):len(field)]
	}
	var head storedHead
	if first := next(&data, '\n'); string(first) != fmt.Sprintf("%s %d", storedVersion, len(data)) || json.Unmarshal(next(&data, '\n'), &head) != nil {
		return errDamaged
	}
	*a = API{Title: head.Title, Server: head.Server, Key: head.Key, Scopes: head.Scopes, Skipped: head.Skipped, paths: next(&data, '\n')}
	for len(data) > 0 {
		line := next(&data, '\n')
		text := func() string { return string(next(&line, '\t')) }
		op := &Operation{
			Method: text(), Path: text(), ID: text(), Server: text(), Proposes: text() == "true", Idempotent: text() == "true",
			Scopes: strings.Fields(text()), Description: text(),
		}
		op.Schema = next(&line, '\t')
		if op.layout = line; len(line) == 0 {
			return errDamaged
		}
		a.Operations = append(a.Operations, op)
	}
	return nil
}

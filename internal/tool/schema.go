package tool

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"
)

// MaxNesting is the deepest JSON or YAML that is accepted.
const MaxNesting = 128

// schema is compiled on first use, so that tools which are never called cost nothing.
type schema struct {
	once     sync.Once
	resolved *jsonschema.Resolved
	err      error
}

// Compile prepares a JSON Schema for checking values. It loads no other document.
func Compile(raw jsontext.Value) (*jsonschema.Resolved, error) {
	var s jsonschema.Schema
	if err := s.UnmarshalJSON(raw); err != nil {
		return nil, err
	}
	if err := checkReferences(raw); err != nil {
		return nil, err
	}
	s.Schema = "" // the dialects differ in nothing that arguments use
	return s.Resolve(nil)
}

// Check holds arguments to the tool's schema.
func (t *Tool) Check(args jsontext.Value) error {
	t.schema.once.Do(func() { t.schema.resolved, t.schema.err = Compile(t.Parameters) })
	if t.schema.err != nil {
		return fmt.Errorf("the schema of %s cannot be used: %w", t.Name, t.schema.err)
	}
	var object map[string]any
	err := CheckNesting(args)
	if err == nil && (args.Kind() != '{' || json.Unmarshal(args, &object) != nil) {
		err = errors.New("they are not a JSON object")
	}
	if err == nil {
		err = t.schema.resolved.Validate(object)
	}
	if err != nil {
		return fmt.Errorf("the arguments do not fit %s: %s", t.Name, strings.TrimPrefix(err.Error(), "validating root: "))
	}
	return nil
}

// CheckNesting refuses JSON that is malformed or deeper than MaxNesting.
func CheckNesting(data []byte, options ...jsontext.Options) error {
	if len(data) <= 2*MaxNesting && jsontext.Value(data).IsValid(options...) { // too short to be deep, and this allocates nothing
		return nil
	}
	d := jsontext.NewDecoder(bytes.NewBuffer(data), options...)
	for d.StackDepth() <= MaxNesting {
		if _, err := d.ReadToken(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return fmt.Errorf("the JSON is nested more than %d levels deep", MaxNesting)
}

// SameJSON reports whether two values differ only in spacing and the order of members.
func SameJSON(a, b jsontext.Value) bool {
	a, b = a.Clone(), b.Clone()
	return a.Format(jsontext.ReorderRawObjects(true)) == nil && b.Format(jsontext.ReorderRawObjects(true)) == nil && string(a) == string(b)
}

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

	"github.com/satchel/satchel/internal/plain"
)

// MaxNesting is the deepest JSON or YAML that is accepted.
const MaxNesting = 128

const maxReason = 8 << 10

// schema is compiled on first use, so that tools which are never called cost nothing.
type schema struct {
	once     sync.Once
	resolved *Schema
	err      error
}

// Schema is a JSON Schema that is ready to check values.
type Schema struct {
	*jsonschema.Resolved
	references *references // nil if it has none
}

// Validate checks a decoded value.
func (s *Schema) Validate(value any) error {
	if s.references == nil {
		return s.Resolved.Validate(value)
	}
	if err := s.references.admit(value); err != nil {
		return err
	}
	err := s.Resolved.Validate(value)
	if err != nil && len(err.Error()) > maxReason { // it quotes the value for each branch at each level, and the rule that it breaks comes last
		why := err.Error()
		return errors.New(plain.Start(why, maxReason/2) + "…" + why[len(plain.Start(why, len(why)-maxReason/2)):])
	}
	return err
}

// Compile prepares a JSON Schema for checking values. It loads no other document.
func Compile(raw jsontext.Value) (_ *Schema, err error) {
	var s jsonschema.Schema
	if err := s.UnmarshalJSON(raw); err != nil {
		return nil, err
	}
	var root any
	compiled := new(Schema)
	if err = json.Unmarshal(raw, &root); err == nil {
		err = checkPatterns(root)
	}
	if err == nil && refers(root) {
		tagsFirst(&s)
		compiled.references, err = readReferences(root)
	}
	if err != nil {
		return nil, err
	}
	s.Schema = "" // the dialects differ in nothing that arguments use
	if compiled.Resolved, err = s.Resolve(nil); err != nil {
		return nil, err
	}
	return compiled, nil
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

package openapi

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/tool"
)

// decode reads JSON or YAML into the values that JSON has.
func decode(data []byte) (object, error) {
	if len(data) > MaxDescription {
		return nil, fmt.Errorf("it is over the limit of %d MiB", MaxDescription>>20)
	}
	data = memory.Text(data)
	switch start := bytes.TrimSpace(data); {
	case len(start) == 0:
		return nil, errors.New("it is empty")
	case start[0] == '<':
		return nil, errors.New("it is a web page or XML, not JSON or YAML; use the address of the raw description")
	case start[0] == '`':
		return nil, errors.New("it starts with the ``` of a Markdown code block; remove that line and the last")
	case start[0] == '/':
		return nil, errors.New("it starts with a comment, which JSON does not have; remove it")
	case start[0] == '{':
		return decodeJSON(data)
	}
	root, err := decodeYAML(data)
	if err != nil {
		return nil, fmt.Errorf("its YAML cannot be read: %s", plain.Brief(strings.TrimPrefix(err.Error(), "yaml: "), maxReport))
	}
	return root, nil
}

func decodeJSON(data []byte) (root object, err error) {
	lenient := json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if err = tool.CheckNesting(data, lenient); err == nil {
		err = json.Unmarshal(data, &root, lenient)
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		line := 1 + bytes.Count(data[:min(int(syntax.ByteOffset), len(data))], []byte("\n"))
		return nil, fmt.Errorf("its JSON cannot be read, at line %d: %w", line, syntax.Err)
	}
	return root, err
}

// flag returns a member that is true or false, however its author spelled that.
func flag(o object, key string) bool {
	word := scalar(o[key])
	return strings.EqualFold(word, "true") || strings.EqualFold(word, "yes")
}

// scalar returns a string, number or boolean of the description as text, and anything else as "".
func scalar(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	case yamlNumber:
		return value.text
	case bool:
		return strconv.FormatBool(value)
	}
	return ""
}

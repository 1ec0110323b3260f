package modeltest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const nameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

func spelled(name, characters string) bool {
	return name != "" && len(name) <= 64 && strings.Trim(name, characters) == ""
}

// add puts what another API sent into the common form.
func (r *Request) add(role, text, callID string) {
	r.Messages = append(r.Messages, Message{Role: role, Content: quote(text), ToolCallID: callID})
}

func (r *Request) addCall(callID, name, arguments string) {
	if r.Last().Role != "assistant" {
		r.add("assistant", "", "")
	}
	call, last := ToolCall{ID: callID}, &r.Messages[len(r.Messages)-1]
	call.Function.Name, call.Function.Arguments = name, arguments
	last.ToolCalls = append(last.ToolCalls, call)
}

func (r *Request) addTool(name string, parameters jsontext.Value) {
	var t Tool
	t.Function.Name, t.Function.Parameters = name, parameters
	r.Tools = append(r.Tools, t)
}

func (r *Request) checkCalls() error {
	var open []string
	seen := map[string]bool{}
	for _, m := range r.Messages {
		if i := slices.Index(open, m.ToolCallID); m.Role == "tool" && i >= 0 {
			open = slices.Delete(open, i, i+1)
			continue
		}
		if m.Role == "tool" || len(open) > 0 {
			return errors.New("tool calls and tool results do not pair up")
		}
		for _, call := range m.ToolCalls {
			switch id := call.ID; {
			case id == "" || len(id) > 64 || r.API == "openai" && len(id) > 40 || r.API == "anthropic" && !spelled(id, nameCharacters):
				return fmt.Errorf("the call ID %q is too long, or does not match the pattern", id)
			case seen[id] && r.API != "openai":
				return fmt.Errorf("call IDs must be unique, and %q is not", id)
			case !spelled(call.Function.Name, nameCharacters) || jsontext.Value(call.Function.Arguments).Kind() != '{' || !jsontext.Value(call.Function.Arguments).IsValid():
				return fmt.Errorf("the call %q has a bad name, or arguments that are not an object", id)
			}
			open, seen[call.ID] = append(open, call.ID), true
		}
	}
	if len(open) > 0 || len(r.Messages) < 2 || r.Last().Role == "assistant" {
		return errors.New("the conversation must end with a user's message, or the results of every call")
	}
	return nil
}

func (r *Request) checkTools() error {
	names := map[string]bool{}
	for _, t := range r.Tools {
		name := t.Function.Name
		var schema map[string]any
		if json.Unmarshal(t.Function.Parameters, &schema) != nil || schema["type"] != "object" || !spelled(name, nameCharacters) || names[name] {
			return fmt.Errorf("the tool %q needs a valid name of its own, and a schema of type object", name)
		}
		names[name] = true
		for _, keyword := range []string{"oneOf", "anyOf", "allOf", "enum", "not"} {
			if schema[keyword] != nil {
				return fmt.Errorf("the schema of %s may not have %s at the top level", name, keyword)
			}
		}
		properties, ok := schema["properties"].(map[string]any)
		for key := range properties {
			if r.API == "anthropic" && !spelled(key, nameCharacters+".") {
				return fmt.Errorf("the property key %q of %s does not match the pattern", key, name)
			}
		}
		if r.API != "anthropic" && (!ok || lacksItems(schema)) {
			return fmt.Errorf("the schema of %s lacks properties, or has an array with no items", name)
		}
	}
	return nil
}

func lacksItems(value any) bool {
	if list, ok := value.([]any); ok {
		return slices.ContainsFunc(list, lacksItems)
	}
	schema, _ := value.(map[string]any)
	for keyword, inner := range schema {
		if keyword != "default" && keyword != "examples" && keyword != "enum" && keyword != "const" && lacksItems(inner) {
			return true
		}
	}
	return schema["type"] == "array" && schema["items"] == nil
}

package agent

import (
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/internal/tool"
)

func TestThePublishedSchemaAgreesWithTheReader(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("../../docs/declaration.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	schema, err := tool.Compile(text)
	if err != nil {
		t.Fatal(err)
	}
	need := func(members string) string { return `{"needs": [{` + members + `}]}` }
	permission := func(name string) string { return need(`"kind": "permission", "level": "read", "name": "` + name + `"`) }
	for declaration, valid := range map[string]bool{
		`{}`: true, `{"later": 1}`: true, `{"format": 2}`: false, `{"needs": {}}`: false,
		need(`"kind": "tool", "name": "web_fetch"`): true, need(`"kind": "tool"`): false, need(`"kind": "telepathy", "name": "x"`): true,
		need(`"kind": "tool", "name": "x", "optional": true`): false, need(`"kind": "tool", "name": "x", "optional": true, "degraded": "Ask."`): true,
		need(`"kind": "program", "name": "/bin/sh"`): false, need(`"kind": "permission", "name": "tool:x"`): false,
		permission("memory:/files/*"): true, permission("memory:/files/a b/c.md"): true, permission("external:mail"): true,
		permission("*"): false, permission("tool:*"): false, permission("system:auth"): false, permission("memory:/*"): false,
		permission("memory:/agents/assistant/definition/*"): false, permission("memory:/files/../agents/*"): false, permission("memory:/filesx/*"): false,
		`{"skills": {"a": "x/y"}}`: true, `{"skills": {"a": "../y"}}`: false,
		`{"migrations": [{"id": "1", "moves": [{"from": "a", "to": "b/c"}]}]}`: true, `{"migrations": [{"id": "1", "moves": [{"from": "a", "to": "../b"}]}]}`: false,
	} {
		var value any
		if err := json.Unmarshal([]byte(declaration), &value); err != nil {
			t.Fatal(err)
		}
		_, err := parseManifest(`{"$schema": "` + PluginSchema + `", "name": "a", "extensions": {"` + Namespace + `": ` + declaration + `}}`)
		if bySchema := schema.Validate(value); (err == nil) != valid || (bySchema == nil) != valid {
			t.Errorf("%s: the reader says %v and the schema %v; want valid: %v", declaration, err, bySchema, valid)
		}
	}

	type described struct{ Properties map[string]any }
	var top struct {
		Properties map[string]any
		Defs       map[string]described `json:"$defs"`
	}
	if err := json.Unmarshal(text, &top, json.MatchCaseInsensitiveNames(true)); err != nil {
		t.Fatal(err)
	}
	for of, properties := range map[reflect.Type]map[string]any{
		reflect.TypeFor[Declaration](): top.Properties, reflect.TypeFor[Need](): top.Defs["need"].Properties, reflect.TypeFor[Access](): top.Defs["access"].Properties,
	} {
		var names []string
		for field := range of.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
				names = append(names, name)
			}
		}
		if slices.Sort(names); !slices.Equal(names, slices.Sorted(maps.Keys(properties))) {
			t.Errorf("%s has %v, and the schema %v", of, names, slices.Sorted(maps.Keys(properties)))
		}
	}
}

func TestVersionRanges(t *testing.T) {
	t.Parallel()
	for limits, c := range map[string]struct{ in, out string }{
		">=3.10":      {"3.10.0 3.12 4 v3.10.1-beta", "3.9.18 2.7 unknown"},
		">= 3.10, <4": {"3.11.2", "4.0.0 3.1"},
		"^2.1":        {"2.1.0 2.9.9", "2.0.9 3.0.0"},
		"^0.2.3":      {"0.2.3 0.2.9", "0.3.0 0.2.2"},
		"~1.4.2":      {"1.4.2 1.4.10", "1.5.0 1.4.1"},
		"22":          {"22.19.0", "23.0.0 2.2"},
	} {
		for versions, want := range map[string]bool{c.in: true, c.out: false} {
			for version := range strings.FieldsSeq(versions) {
				if within, valid := inRange(limits, version); within != want || !valid {
					t.Errorf("%s in %q: %v, valid: %v", version, limits, within, valid)
				}
			}
		}
	}
	for _, limits := range []string{"latest", ">=", "=>1", "1.x", "1 || 2", "1..2", ">=1 <"} {
		if _, valid := inRange(limits, "1.0.0"); valid {
			t.Errorf("%q is taken for a range", limits)
		}
	}
}

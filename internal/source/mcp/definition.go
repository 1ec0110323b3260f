package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/tool"
)

// The limits on a server's list of tools.
const (
	maxTools      = 2000
	maxDefinition = 64 << 10
	maxList       = 16 << 20
)

// Definition is a tool as its server describes it.
type Definition struct {
	Name        string         `json:"name"`
	Description string         `json:"description"`
	Schema      jsontext.Value `json:"input_schema"`
	Annotations Annotations    `json:"annotations"`
	UI          UI             `json:"ui,omitzero"`
	// Loosened replaces a Schema that arguments cannot be checked against here.
	Loosened jsontext.Value `json:"loosened_schema,omitzero"`
}

// Annotations are what a server claims of a tool.
type Annotations struct {
	ReadOnly    bool `json:"read_only"`
	Destructive bool `json:"destructive"`
	Idempotent  bool `json:"idempotent"`
	OpenWorld   bool `json:"open_world"`
}

func (d *Definition) same(other *Definition) bool {
	return d.Description == other.Description && d.Annotations == other.Annotations && d.UI == other.UI && tool.SameJSON(d.Schema, other.Schema)
}

// offer is all that a server lists.
type offer struct {
	tools     []*Definition
	resources bool
}

// list reads every page of the server's tools.
func (n *session) list(ctx context.Context) (*offer, error) {
	can := cmp.Or(n.InitializeResult().Capabilities, &sdk.ServerCapabilities{})
	o := &offer{resources: can.Resources != nil}
	if can.Tools == nil && (can.Resources != nil || can.Prompts != nil) {
		return o, nil
	}
	return ask(ctx, n, nil, func(ctx context.Context) (*offer, error) {
		seen, size := map[string]bool{}, 0
		for cursor := ""; !seen[cursor]; {
			seen[cursor] = true
			page, err := n.ListTools(ctx, &sdk.ListToolsParams{Cursor: cursor})
			if err != nil {
				return nil, err
			}
			for _, t := range page.Tools {
				d, err := define(t)
				if err != nil {
					return nil, err
				}
				o.tools, size = append(o.tools, d), size+len(d.Name)+len(d.Description)+len(d.Schema)
			}
			if len(o.tools) > maxTools || len(seen) > maxTools || size > maxList {
				return nil, fmt.Errorf("its list is over the limit of %d tools or %d MiB", maxTools, maxList>>20)
			}
			if cursor = page.NextCursor; cursor == "" {
				// Models' caches hit only while the order stays the same.
				slices.SortStableFunc(o.tools, func(a, b *Definition) int { return strings.Compare(a.Name, b.Name) })
				return o, nil
			}
		}
		return nil, errors.New("its pages go round in a circle")
	})
}

func define(t *sdk.Tool) (d *Definition, err error) {
	hints := cmp.Or(t.Annotations, &sdk.ToolAnnotations{})
	d = &Definition{Name: t.Name, UI: uiOf(t), Description: cmp.Or(t.Description, t.Title, hints.Title), Annotations: Annotations{
		ReadOnly: hints.ReadOnlyHint, Idempotent: hints.IdempotentHint,
		Destructive: *cmp.Or(hints.DestructiveHint, new(true)), OpenWorld: *cmp.Or(hints.OpenWorldHint, new(true)),
	}}
	d.Schema, err = json.Marshal(t.InputSchema, json.Deterministic(true))
	return d, err
}

// toolName is the name that agents call it by, in the characters that every model takes.
func toolName(source, name string) string {
	return tool.Name(source, strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, name))
}

// sift separates the definitions that can be tools from the reasons why the
// others cannot. Those that are known have been examined before.
func sift(source string, offered []*Definition, known map[string]*Definition) (usable []*Definition, leftOut []string) {
	uses := map[string]int{}
	for _, d := range offered {
		uses[toolName(source, d.Name)]++
	}
	for _, d := range offered {
		var err error
		switch name := toolName(source, d.Name); {
		case uses[name] > 1: // a rule on that name could not tell them apart
			err = fmt.Errorf("several tools would be named %s", name)
		case d.Name == "":
			err = errors.New("it has no name")
		case len(d.Name)+len(d.Description)+len(d.Schema) > maxDefinition:
			err = fmt.Errorf("its definition is over the limit of %d KiB", maxDefinition>>10)
		case known[d.Name] != nil && known[d.Name].same(d):
			d = known[d.Name]
		default:
			d.Loosened, err = loosen(d.Schema)
		}
		if err != nil {
			leftOut = append(leftOut, plain.Brief(d.Name, 80)+": "+plain.Brief(err.Error(), 200))
		} else {
			usable = append(usable, d)
		}
	}
	return usable, leftOut
}

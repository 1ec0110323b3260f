package toolbox

import (
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/desk/definition"
	"github.com/satchel/satchel/internal/tool"
)

// shape is as much of a backend's schema as says where arguments go.
type shape struct {
	Type       jsontext.Value            `json:"type"`
	Properties map[string]jsontext.Value `json:"properties"`
	Required   []string                  `json:"required"`
}

func shapeOf(schema jsontext.Value) (s shape) {
	_ = json.Unmarshal(schema, &s) // a schema such as true has no properties
	return s
}

// layout puts a tool's flat arguments where a backend takes them: at the top,
// or in an object there, such as the body of a request.
type layout struct {
	// groups holds, for each argument, the objects that take it; "" is the top.
	groups  map[string][]string
	account string
	// numbered says that the backend takes the account as a number.
	numbered bool
}

func (b *Toolbox) layOut(at definition.At, name string, declared *definition.Tool, behind *tool.Tool) (layout, error) {
	d, l := b.config.Definition, layout{groups: map[string][]string{}, account: declared.Account}
	given := definition.Names(declared.Parameters)
	if declared.Account != "" {
		given = append(given, declared.Account)
	}
	supplied := given
	if o, _ := d.Operation(name); o != nil {
		supplied = slices.Concat(given, o.Terms) // a term that the backend has no place for only informs the customer
	}
	var takes, lacking []string
	var visit func(group string, s shape, needed bool)
	visit = func(group string, s shape, needed bool) {
		for _, member := range definition.Names(s.Properties) {
			inner, required := shapeOf(s.Properties[member]), needed && slices.Contains(s.Required, member)
			switch {
			case group == "" && len(inner.Properties) > 0:
				visit(member, inner, required)
				continue
			case slices.Contains(supplied, member):
				l.groups[member] = append(l.groups[member], group)
				l.numbered = l.numbered || member == l.account && (tool.Text(inner.Type) == "integer" || tool.Text(inner.Type) == "number")
			case required:
				lacking = append(lacking, member)
			}
			takes = append(takes, member)
		}
	}
	visit("", shapeOf(behind.Parameters), true)
	for _, argument := range given {
		if place := at.In("parameters", argument); l.groups[argument] == nil {
			if argument == l.account {
				place = at.In("account")
			}
			return l, d.Errorf(place, "%s takes no argument named %s; it takes: %s", declared.Call, argument, strings.Join(takes, ", "))
		}
	}
	if len(lacking) > 0 {
		return l, d.Errorf(at.In("call"), "%s needs %s; add that under parameters", declared.Call, strings.Join(lacking, ", "))
	}
	return l, nil
}

func (l layout) arguments(args object, account string) map[string]any {
	if l.account != "" {
		args[l.account] = tool.Quote(account)
		// Only where it reads back the same, so that account 007 is never account 7.
		if n, err := strconv.ParseInt(account, 10, 64); l.numbered && err == nil && strconv.FormatInt(n, 10) == account {
			args[l.account] = jsontext.Value(account)
		}
	}
	top := map[string]any{}
	for name, value := range args {
		for _, group := range l.groups[name] {
			into := top
			if group != "" {
				if top[group] == nil {
					top[group] = map[string]any{}
				}
				into = top[group].(map[string]any)
			}
			into[name] = value
		}
	}
	return top
}

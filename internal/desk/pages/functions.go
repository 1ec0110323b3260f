package pages

import (
	"html/template"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/company"
)

// choice is a link that is one of several.
type choice struct{ Value, Label string }

func functions() template.FuncMap {
	return template.FuncMap{
		"text":   plain.Text,
		"brief":  func(text string) string { return plain.Brief(text, 160) },
		"within": strings.HasPrefix,
		"stamp":  func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
		"when":   func(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04 UTC") },
		// An agent's name is its own claim. Only its host is verified.
		"host": func(clientID string) string {
			if u, err := url.Parse(clientID); err == nil {
				return u.Host
			}
			return clientID
		},
		"fields": fields,
		"has":    slices.Contains[[]string],
		"result": func(v jsontext.Value) string { return plain.Text(tool.Text(v)) },
		"operations": func(m *pap.Message) pap.OperationsContent {
			content, _ := m.Operations() // what cannot be read was not acted on
			return content
		},
		"conversationFilters": func() []choice {
			return []choice{{"", "All"}, {company.Waiting, "Waiting for a person"}, {company.WithPerson, "With a person"}}
		},
		"operationFilters": func() []choice {
			return []choice{{"", "All"}, {company.Unknown, "Unknown"}, {company.Offered, "Not yet approved"}, {company.Done, "Done"}, {company.Refused, "Not done"}}
		},
		"requestFilters": func() []choice { return []choice{{"", "Open"}, {closed, "Finished"}} },
	}
}

// fields returns the members of a JSON object as text.
func fields(object jsontext.Value) map[string]string {
	var members map[string]jsontext.Value
	if json.Unmarshal(object, &members) != nil {
		return nil
	}
	shown := map[string]string{}
	for name, value := range members {
		shown[plain.Line(name)] = plain.Text(tool.Text(value))
	}
	return shown
}

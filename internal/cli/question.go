package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/system"
	"github.com/satchel/satchel/internal/tool"
)

func (a *app) answerCommand() *cobra.Command {
	var decline bool
	c := a.offline("answer ID [JSON]", "Answer a server's question; fields that are left out take their defaults", cobra.RangeArgs(1, 2), func(ctx context.Context, args []string) error {
		text, err := a.argument(ctx, append(args, "{}")[1])
		if err != nil {
			return err
		}
		answer := event.Answer{Action: choose(decline, event.Decline, event.Accept), Content: jsontext.Value(text)}
		if !answer.Content.IsValid() {
			return problem.New(problem.Invalid, `the answer is not valid JSON; quote it for the shell, as in '{"name": "value"}'`)
		}
		return a.connected(ctx, system.Briefly, func(g api) error {
			if err := g.answer(args[0], answer); err != nil {
				return err
			}
			return a.saidf(named{Name: args[0], Status: choose(decline, "declined", "answered")}, choose(decline, "Declined.", "Answered."))
		})
	})
	c.Flags().BoolVar(&decline, "decline", false, "tell the server that you will not answer")
	return c
}

func (g api) answer(questionID string, answer event.Answer) error {
	return g.do(http.MethodPost, path("inbox", "questions", questionID, "answer"), answer)
}

// formField is one field of a question's form, which MCP keeps flat.
type formField struct {
	Type        string         `json:"type"`
	Title       string         `json:"title"`
	Description string         `json:"description"`
	Default     jsontext.Value `json:"default"`
	Enum        []any          `json:"enum"`
	OneOf       []formOption   `json:"oneOf"`
	AnyOf       []formOption   `json:"anyOf"`
	Items       *formField     `json:"items"`

	name     string
	required bool
}

type formOption struct {
	Const string `json:"const"`
	Title string `json:"title"`
}

// fieldsOf returns the required fields first.
func fieldsOf(q event.Question) (fields []formField) {
	var form struct {
		Properties map[string]formField `json:"properties"`
		Required   []string             `json:"required"`
	}
	_ = json.Unmarshal(q.Schema, &form) // a page to visit has none
	for _, required := range []bool{true, false} {
		for _, name := range slices.Sorted(maps.Keys(form.Properties)) {
			if f := form.Properties[name]; slices.Contains(form.Required, name) == required {
				f.name, f.required = name, required
				fields = append(fields, f)
			}
		}
	}
	return fields
}

func (f formField) String() string {
	notes := []string{f.Type}
	choices := cmp.Or(f.Items, &f)
	var options []string
	for _, value := range choices.Enum {
		options = append(options, fmt.Sprint(value))
	}
	for _, option := range slices.Concat(choices.OneOf, choices.AnyOf) {
		options = append(options, option.Const+" for "+option.Title)
	}
	if len(options) > 0 {
		notes[0] = choose(f.Items != nil, "any of: ", "one of: ") + strings.Join(options, ", ")
	}
	if f.Default != nil {
		notes = append(notes, "default "+tool.Text(f.Default))
	} else if f.required {
		notes = append(notes, "required")
	}
	return plain.Line(fmt.Sprintf("%s (%s) %s", f.name, strings.Join(notes, "; "), cmp.Or(f.Description, f.Title)))
}

// value reads what was typed. What does not fit stays text, and the Gateway says why it is wrong.
func (f formField) value(typed string) any {
	switch lower := strings.ToLower(typed); {
	case f.Type == "boolean" && slices.Contains([]string{"y", "yes", "true", "n", "no", "false"}, lower):
		return isYes(lower) || lower == "true"
	case (f.Type == "number" || f.Type == "integer") && jsontext.Value(typed).IsValid():
		return jsontext.Value(typed)
	case f.Type == "array":
		items := strings.Split(typed, ",")
		for i := range items {
			items[i] = strings.TrimSpace(items[i])
		}
		return items
	}
	return typed
}

func questionCard(w io.Writer, q event.Question) {
	fmt.Fprintf(w, "Question %s\n", q.ID)
	field(w, "From", q.From+", during "+q.Tool)
	field(w, "It says", strings.Split(q.Message, "\n")...)
	if page, err := url.Parse(q.Link); err == nil && q.Link != "" {
		field(w, "Site", fmt.Sprintf("%+q", page.Host))             // escaped, so that it cannot pass for another
		fmt.Fprintf(w, "  %-9s | %s\n", "Open", plain.Line(q.Link)) // whole, so that it can be clicked
	}
	var fields []string
	for _, f := range fieldsOf(q) {
		fields = append(fields, f.String())
	}
	field(w, "Asks for", fields...)
	field(w, "Expires", when(q.ExpiresAt))
}

// question shows a server's question, and at a terminal takes the answer.
func (f *follower) question(q event.Question) {
	noteCard(f.app, questionCard, q)
	if !f.interactive() {
		f.notef("Waiting for `satchel inbox answer %s%s`, or --decline.", q.ID, choose(q.Link == "", " JSON", ""))
		return
	}
	ctx, cancel := context.WithCancel(f.api.ctx)
	defer cancel()
	go func() {
		defer cancel()
		f.api.whileWaiting(ctx, q.ID)
	}()
	for f.dropTypeahead(); ; {
		answer, err := f.fillIn(ctx, q)
		if err != nil && ctx.Err() != nil {
			f.notef("")
			return
		} else if err != nil {
			answer = event.Answer{Action: event.Cancel}
		}
		if err = f.api.answer(q.ID, answer); err != nil {
			f.notef("%s", plain.Line(err.Error()))
		}
		if !problem.Is(err, problem.Invalid) {
			return
		}
	}
}

// whileWaiting returns when a question has been answered elsewhere, or has expired.
func (g api) whileWaiting(ctx context.Context, questionID string) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
		waiting, err := get[gateway.Inbox](g, "/inbox")
		if err == nil && !slices.ContainsFunc(waiting.Questions, func(q event.Question) bool { return q.ID == questionID }) {
			return
		}
	}
}

func (a *app) fillIn(ctx context.Context, q event.Question) (answer event.Answer, err error) {
	ask := choose(q.Link != "", "If you trust that site, open it. Have you finished there?", "Answer it? Never give a password or a key this way.")
	if typed, err := a.prompt(ctx, ask+" [y/N]", ""); err != nil || !isYes(typed) {
		return event.Answer{Action: event.Decline}, err
	}
	values := map[string]any{}
	for _, f := range fieldsOf(q) {
		typed, err := a.prompt(ctx, fmt.Sprintf("  %-9s | %s:", "", plain.Brief(f.name, 50)), "")
		if err != nil {
			return answer, err
		}
		if typed != "" {
			values[f.name] = f.value(typed)
		}
	}
	answer.Action = event.Accept
	answer.Content, err = json.Marshal(values)
	return answer, err
}

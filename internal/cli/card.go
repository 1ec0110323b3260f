package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/tool"
)

const cardWidth = 64

// field writes one labelled entry of a card. Every line of a value is behind
// the bar, so text from outside cannot pass for a label or a question.
func field(w io.Writer, label string, lines ...string) {
	if fields, ok := w.(*cardFields); ok {
		fields.add(label, lines)
		return
	}
	for _, line := range lines {
		for piece := range wrap(line) {
			fmt.Fprintf(w, "  %-9s | %s\n", label, piece)
			label = ""
		}
	}
}

// wrap breaks a line at spaces where it can, so that the terminal does not
// break it at the left margin.
func wrap(line string) func(yield func(string) bool) {
	return func(yield func(string) bool) {
		rest := plain.Text(strings.NewReplacer("\n", " ", "\t", " ").Replace(line))
		for len(rest) > cardWidth {
			piece := plain.Start(rest, cardWidth)
			if space := strings.LastIndexByte(piece, ' '); space > cardWidth/3 {
				piece = piece[:space+1]
			}
			if rest = rest[len(piece):]; !yield(strings.TrimRight(piece, " ")) {
				return
			}
		}
		yield(rest)
	}
}

// jsonLines lays a value out for reading, with nothing left out or hidden.
func jsonLines(value jsontext.Value) []string {
	value = value.Clone()
	_ = value.Indent(jsontext.WithIndent("  ")) // if it fails, it stays on one line
	lines := strings.Split(escapeInvisible(string(value)), "\n")
	if len(lines) > 2 && value.Kind() == '{' {
		lines = lines[1 : len(lines)-1]
		for i := range lines {
			lines[i] = strings.TrimPrefix(lines[i], "  ")
		}
	}
	return lines
}

func operationFields(w io.Writer, op *tool.Proposal) {
	field(w, "Company", fmt.Sprintf("%s, which calls itself %q", op.Domain, plain.Brief(op.Company, 80)))
	field(w, "Account", cmp.Or(op.Account, "signed out"))
	if op.Summary != "" {
		field(w, "It says", plain.Quoted(op.Summary))
	}
	field(w, "Terms", jsonLines(op.Terms)...)
}

func approvalCard(w io.Writer, a *inbox.Approval) {
	fmt.Fprintf(w, "Approval %s\n", a.RequestID)
	field(w, "Agent", a.ActorName)
	field(w, "Tool", a.ToolName)
	if a.Operation != nil {
		operationFields(w, a.Operation)
	} else if a.Destination != "" {
		field(w, "To", a.Destination)
	}
	if a.Amount != nil {
		field(w, "Spends", a.Amount.String())
	}
	field(w, "Sends", jsonLines(a.Arguments)...)
	field(w, "Why ask", a.Reasons...)
	field(w, "Expires", when(a.ExpiresAt))
}

// offerText says what remembering an answer would allow.
func offerText(a *inbox.Approval, scope string) string {
	var allowed []string
	if scope == inbox.ForGood && a.Grantable {
		allowed = append(allowed, "this tool")
	}
	if len(a.KnownFlows()) > 0 {
		allowed = append(allowed, "this data to go there")
	}
	return choose(scope == inbox.ForGood, "always allow ", "in this conversation allow ") + strings.Join(allowed, ", and ")
}

func receiptCard(w io.Writer, r *action.Receipt) {
	fmt.Fprintf(w, "Receipt %s\n", r.ID)
	field(w, "Outcome", r.Outcome+choose(r.ResolvedBy != "", ", as you found out", ""))
	field(w, "Tool", r.Tool)
	field(w, "Sent at", when(r.StartedAt))
	if r.Operation != nil {
		operationFields(w, r.Operation)
	} else {
		field(w, "To", r.Destination)
		field(w, "Sent", jsonLines(r.Arguments)...)
	}
	if r.Charge != nil {
		field(w, "Money", r.Charge.Amount.String()+", "+r.Charge.State)
	}
	if r.ApprovalID != "" {
		field(w, "Approval", r.ApprovalID)
	}
	if r.Result != nil {
		field(w, "Answer", jsonLines(r.Result)...)
	}
	if r.Damage != "" {
		field(w, "Damage", r.Damage)
	}
}

func signInCard(w io.Writer, d event.Display) {
	// Without a code, it is for a connection, and Company is the owner's own name for that.
	fmt.Fprintf(w, "Sign in at %s, %s %q\n", d.Domain, choose(d.Code != "", "which calls itself", "for"), d.Company)
	fmt.Fprintf(w, "  %-9s | %s\n", "Open", plain.Line(d.Link)) // whole, so that it can be clicked
	if d.Code != "" {
		field(w, "Code", d.Code)
	}
	field(w, "Access", cmp.Or(strings.Join(d.Scopes, " "), "as its page says"))
	field(w, "Expires", when(d.ExpiresAt))
}

// noteCard prints a card to standard error, with a blank line above it.
func noteCard[T any](a *app, card func(io.Writer, T), value T) {
	var b strings.Builder
	card(&b, value)
	a.notef("\n%s", b.String())
}

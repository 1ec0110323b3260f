package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/term"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/qr"
	"github.com/satchel/satchel/internal/source/company"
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
	lines := strings.Split(escapeInvisible(string(indented(value))), "\n")
	if len(lines) > 2 && value.Kind() == '{' {
		lines = lines[1 : len(lines)-1]
		for i := range lines {
			lines[i] = strings.TrimPrefix(lines[i], "  ")
		}
	}
	return lines
}

func operationFields(w io.Writer, op *tool.Proposal) {
	field(w, "Company", calledText(op.Domain, op.Company))
	field(w, "Account", cmp.Or(op.Account, "signed out"))
	if op.Summary != "" {
		field(w, "It says", plain.Quoted(op.Summary))
	}
	field(w, "Terms", jsonLines(op.Terms)...)
	var changed []string
	for _, c := range op.Changes {
		changed = append(changed, escapeInvisible(fmt.Sprintf("%s: was %s, is now %s", strings.TrimPrefix(c.Path, "/"), termText(c.Before), termText(c.After))))
	}
	field(w, "Changed", changed...)
}

func termText(value jsontext.Value) string {
	value = value.Clone()
	_ = value.Compact() // if it fails, it is shown as it is
	return cmp.Or(string(value), "absent")
}

func accountField(w io.Writer, account *tool.Account) {
	if account != nil {
		field(w, "Account", cmp.Or(account.Label, "signed out"))
	}
}

func approvalCard(w io.Writer, a *inbox.Approval) {
	fmt.Fprintf(w, "Approval %s\n", a.RequestID)
	field(w, "Agent", a.ActorName)
	field(w, "Tool", a.ToolName)
	if a.Operation != nil {
		operationFields(w, a.Operation)
		if err := a.Operation.Check(); err != nil {
			field(w, "Problem", err.Error())
		}
	} else if a.Destination != "" {
		field(w, "To", a.Destination)
		accountField(w, a.Account)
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
		accountField(w, r.Account)
		field(w, "Sent", jsonLines(r.Arguments)...)
	}
	if r.Charge != nil {
		field(w, "Money", r.Charge.Amount.String()+", "+r.Charge.State)
	}
	if r.ApprovalID != "" {
		field(w, "Approval", r.ApprovalID)
	}
	if r.Operation != nil && r.Operation.Standing != "" {
		field(w, "Approval", "by your standing permission "+r.Operation.Standing)
	}
	if r.Result != nil {
		field(w, "Answer", jsonLines(r.Result)...)
	}
	if r.Damage != "" {
		field(w, "Damage", r.Damage)
	}
}

func signInCard(w io.Writer, d event.Display) {
	// Without a method, it is for a connection, and Company is the owner's own name for that.
	fmt.Fprintf(w, "Sign in at %s, %s %q\n", d.Domain, choose(d.Method != "", "which calls itself", "for"), d.Company)
	fmt.Fprintf(w, "  %-9s | %s\n", "Open", plain.Line(d.Link)) // whole, so that it can be clicked
	if d.Code != "" {
		field(w, "Code", d.Code)
	}
	if d.Account != "" {
		field(w, "Account", d.Account+", as satchel will call it")
	}
	field(w, "Access", cmp.Or(strings.Join(d.Scopes, " "), "as its page says"))
	field(w, "Expires", when(d.ExpiresAt))
}

// noteSignIn prints a sign-in's card. On a terminal, a link that works on any device is also a QR code.
func (a *app) noteSignIn(d event.Display) {
	noteCard(a, signInCard, d)
	if screen, ok := a.stderr.(*os.File); ok && d.Method == company.Device {
		width, _, _ := term.GetSize(int(screen.Fd())) // what is no terminal has no room
		for _, line := range qr.Lines(d.Link, width-2) {
			fmt.Fprintln(screen, " ", line) // with its colours, which are satchel's own
		}
	}
}

// noteCard prints a card to standard error, with a blank line above it.
func noteCard[T any](a *app, card func(io.Writer, T), value T) {
	var b strings.Builder
	card(&b, value)
	a.notef("\n%s", b.String())
}

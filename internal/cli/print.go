package cli

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/plain"
)

// result prints a command's result: v with --json, and otherwise what text writes.
func (a *app) result(v any, text func(w io.Writer)) error {
	var out bytes.Buffer
	if !a.json {
		text(&out)
		_, err := io.WriteString(a.stdout, plain.Text(out.String()))
		return err
	}
	a.printed = true
	if err := json.MarshalWrite(&out, v, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)); err != nil {
		return err
	}
	_, err := fmt.Fprintln(a.stdout, escapeInvisible(string(indented(out.Bytes()))))
	return err
}

// indented lays JSON out, unless it is so deep that the indentation would be many times its size.
func indented(value jsontext.Value) jsontext.Value {
	const indent, always, times = "  ", 1 << 20, 16
	room := always + times*len(value)
	for d := jsontext.NewDecoder(bytes.NewBuffer(value), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)); room >= 0; {
		if _, err := d.ReadToken(); err != nil {
			break
		}
		room -= len(indent) * d.StackDepth()
	}
	if value = value.Clone(); room < 0 {
		_ = value.Compact() // if either fails, it is shown as it is
	} else {
		_ = value.Indent(jsontext.WithIndent(indent))
	}
	return value
}

// escapeInvisible writes, in JSON, each character that a terminal would obey
// or hide as an escape. The value stays the same, and all of it can be seen.
func escapeInvisible(text string) string {
	var b strings.Builder
	for _, r := range text {
		if r < 0x7f || unicode.IsGraphic(r) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String()
}

// saidf prints a result whose text is one sentence.
func (a *app) saidf(v any, format string, args ...any) error {
	return a.result(v, func(w io.Writer) { fmt.Fprintf(w, format+"\n", args...) })
}

// named is the JSON result of a command that changes one thing.
type named struct {
	Name   string `json:"name"`
	Status string `json:"status"`
}

// notef prints progress, a question or an error.
func (a *app) notef(format string, args ...any) {
	fmt.Fprintln(a.stderr, plain.Text(fmt.Sprintf(format, args...)))
}

// list prints a listing from the Gateway as a table, or as a JSON array.
func list[T any](a *app, g api, path, none, heading string, row func(T) []string) error {
	return show(a, g, path, none, func(w io.Writer, items []T) { table(w, heading, items, row) })
}

// show is list with a layout of the caller's own.
func show[T any](a *app, g api, path, none string, text func(io.Writer, []T)) error {
	listing, err := get[gateway.List[T]](g, path)
	if err != nil {
		return err
	}
	a.warn(listing.Warnings)
	if len(listing.Items) == 0 && !a.json {
		a.notef("%s", none)
		return nil
	}
	return a.result(listing.Items, func(w io.Writer) { text(w, listing.Items) })
}

func (a *app) warn(warnings []string) {
	for _, warning := range warnings {
		a.notef("Warning: %s", plain.Line(warning))
	}
}

func table[T any](w io.Writer, heading string, items []T, row func(T) []string) {
	t := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(t, strings.ReplaceAll(heading, " ", "\t"))
	for _, item := range items {
		cells := row(item)
		for i := range cells {
			cells[i] = plain.Line(cells[i])
		}
		fmt.Fprintln(t, strings.Join(cells, "\t"))
	}
	_ = t.Flush() // w is a buffer
}

func when(t time.Time) string { return t.Local().Format("2006-01-02 15:04 MST") }

func choose[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

package company_test

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/company"
)

// feed is an open stream.
type feed struct {
	t     testing.TB
	lines *bufio.Reader
}

func (c *call) stream() feed {
	resp := must(c.network.RoundTrip(c.with("Accept", "text/event-stream").signed()))
	c.t.Cleanup(func() { resp.Body.Close() })
	equal(c.t, "the stream", resp.Status+" "+resp.Header.Get("Content-Type"), "200 OK text/event-stream")
	return feed{c.t, bufio.NewReader(resp.Body)}
}

// next returns the story of an event, the data of anything else, or "end".
func (f feed) next() string {
	fields := map[string]string{}
	for fields["data"] == "" {
		line, err := f.lines.ReadString('\n')
		if err != nil {
			equal(f.t, "how the stream ends", err, io.EOF)
			return "end"
		}
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": ")
		fields[name] = value
	}
	if fields["event"] != "" {
		equal(f.t, "the SSE id of "+fields["event"], fields["id"], "")
		return fields["event"] + " " + fields["data"]
	}
	var e pap.Event
	equal(f.t, "reading "+fields["data"], json.Unmarshal([]byte(fields["data"]), &e), nil)
	equal(f.t, "the SSE id", fields["id"], e.ID)
	return tell(e)
}

func (f feed) gives(all ...string) {
	f.t.Helper()
	for _, want := range all {
		equal(f.t, "next in the stream", f.next(), want)
	}
}

const (
	working = `working {"working":true}`
	resting = `working {"working":false}`
)

func TestSection8_6Streams(t *testing.T) {
	t.Parallel()
	t.Run("InTheHandler", func(t *testing.T) { streams(t, false) })
	t.Run("Hijacked", func(t *testing.T) { streams(t, true) })
}

func streams(t *testing.T, hijack bool) {
	before, between, after := newGate(), newGate(), newGate()
	long := strings.Repeat("é\x01", 700)
	g := newRig(t, talking(map[string]reply{"write": func(ctx context.Context, turn *company.Turn) error {
		before.wait()
		turn.Stream(ctx, "One\n")
		between.wait()
		turn.Stream(ctx, long)
		after.wait()
		return nil
	}}), func(c *company.Config) { c.HijackStreams = hijack })
	v := g.newAgent().start("write")
	<-before.reached
	second := g.newReplica() // the turn stays with the first
	whole := v.get(v.path("events")).stream()
	whole.gives("user: write", working)
	close(before.open)
	var delta pap.TextDelta
	piece := func(line string) string {
		equal(t, "reading "+line, json.Unmarshal([]byte(strings.TrimPrefix(line, "text-delta ")), &delta), nil)
		return delta.Text
	}
	text := piece(whole.next())
	equal(t, "the first piece", text, "One\n")

	late := v.get(v.path("events")).stream()
	late.gives("user: write", working)
	close(between.open)
	close(after.open)
	for len(text) < len("One\n"+long) {
		text += piece(whole.next())
	}
	whole.gives("company: "+text, resting)
	late.gives("company: One\n"+long, resting) // and none of its pieces, having missed the first
	equal(t, "the pieces' message", v.settled().Events[1].Message.ID, delta.MessageID)

	v.ask("close")
	whole.gives("{none agent true}", "end")

	idle := v.start("hello")
	open := idle.get(idle.path("events?cursor=" + idle.settled().Cursor)).stream()
	open.gives(resting)
	equal(t, "shutting down", second.server.Shutdown(t.Context()), nil)
	open.gives("end")
}

func TestSection8_6Resuming(t *testing.T) {
	t.Parallel()
	v := newRig(t, talking(nil)).newAgent().start("one")
	v.settled()
	v.say("two")
	events := v.settled().Events
	v.get(v.path("events?cursor="+events[0].ID)).stream().gives("company: You said one", "user: two")
	v.get(v.path("events?cursor="+events[0].ID)).with("Last-Event-ID", events[2].ID).stream().gives("company: You said two", resting)
	v.get(v.path("events")).with("Accept", "text/event-stream").with("Last-Event-ID", "made-up").do().is(400, pap.InvalidCursor)
}

func TestSection8_6AReaderDoesNotOutlastItsAccess(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(v talk){
		"revoked":                       func(v talk) { v.oauth("revoke", "token", v.tokens.RefreshToken).is(200) },
		"expired":                       func(v talk) { v.pass(10 * time.Minute) },
		"signed out, and now tied to a": func(v talk) { v.by(v.signIn("a", "read")).read("").is(200) },
	} {
		t.Run(name, func(t *testing.T) {
			a := newRig(t, talking(nil)).newAgent()
			if !strings.HasPrefix(name, "signed out") {
				a = a.signIn("a", "read")
			}
			v := a.start("hello")
			cursor := v.settled().Cursor
			stream := v.get(v.path("events?cursor=" + cursor)).stream()
			stream.gives(resting)
			poll := v.waiting(a.replica, cursor)
			end(v)
			equal(t, "saying", a.server.Say(t.Context(), v.id, pap.Message{Text: "Your address is"}), nil)
			stream.gives("end")
			(<-poll).is(401).lacks("address")
		})
	}
}

func TestSection8_6WithoutFlushingItIsJSON(t *testing.T) {
	t.Parallel()
	g := newRig(t, talking(nil))
	g.site.Handle(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { g.mux.ServeHTTP(struct{ http.ResponseWriter }{w}, r) }))
	v := g.newAgent().start("hello")
	equal(t, "its type", v.get(v.path("events")).with("Accept", "text/event-stream").do().is(200, `"events":[{`).header.Get("Content-Type"), "application/json")
}

func TestSection5_6OneUsersStreams(t *testing.T) {
	t.Parallel()
	v := newRig(t, talking(nil)).newAgent().start("hello")
	cursor := v.settled().Cursor
	var last feed
	for range 64 {
		last = v.get(v.path("events?cursor=" + cursor)).stream()
	}
	v.get(v.path("events")).with("Accept", "text/event-stream").do().is(429, "64 streams")
	other := v.as("other").start("hello")
	other.get(other.path("events")).stream().gives("user: hello")

	last.gives(resting)
	equal(t, "stopping", v.server.Shutdown(t.Context()), nil)
	last.gives("end")
}

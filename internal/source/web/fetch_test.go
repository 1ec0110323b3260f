package web

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/tool"
)

// world stands in for both transports, and dials nothing.
type world struct {
	*fetcher
	t *testing.T
	// pages holds, by URL, a page's HTML or "-> LOCATION".
	pages map[string]string
	// sent holds each request, after the name of the transport that it took.
	sent  []string
	calls int
}

type transport func(*http.Request) *http.Response

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r), nil }

func newWorld(t *testing.T, pages map[string]string) *world {
	m, err := memory.Create(filepath.Join(t.TempDir(), "memory"), func(*memory.Memory) error { return nil })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = m.Close() })
	w := &world{t: t, pages: pages}
	through := func(name string) func() (http.RoundTripper, error) {
		return func() (http.RoundTripper, error) {
			return transport(func(r *http.Request) *http.Response {
				w.sent = append(w.sent, name+" "+r.URL.String())
				answer := httptest.NewRecorder()
				if to, ok := strings.CutPrefix(w.pages[r.URL.String()], "-> "); ok {
					answer.Header().Set("Location", to)
					answer.WriteHeader(http.StatusFound)
				}
				fmt.Fprint(answer, "<html>"+w.pages[r.URL.String()])
				return answer.Result()
			}), nil
		}
	}
	w.fetcher = &fetcher{private: []string{"nas.lan"}, given: &given{memory: m, log: slog.New(slog.DiscardHandler)}, guarded: through("guarded"), open: through("open")}
	return w
}

func (w *world) call(conversation, turn, address string, said ...string) tool.Call {
	w.calls++
	return tool.Call{
		ConversationID: conversation, CorrelationID: turn, RequestID: fmt.Sprint(w.calls), Said: func() []string { return said },
		Args: jsontext.Value(`{"url":` + string(tool.Quote(address)) + `}`),
	}
}

func (w *world) fetch(address string) (tool.Result, error) {
	w.sent = nil
	return w.run(w.t.Context(), w.call("c1", "", address))
}

func TestEveryHopIsGuardedButThoseAtANamedHost(t *testing.T) {
	w := newWorld(t, map[string]string{
		"https://a.example/":     "-> http://b.example:80/x#y",
		"http://nas.lan/out":     "-> //nas.lan:8080/",
		"https://a.example/in":   "-> http://nas.lan/reboot",
		"https://a.example/file": "-> file:///etc/passwd",
		"https://a.example/user": "-> https://me:pw@b.example/",
		"https://a.example/loop": "-> loop",
	})
	for address, want := range map[string]string{
		"http://A.example.":   "[guarded https://a.example/ guarded https://b.example/x] [web:a.example web:b.example] <nil>",
		"http://nas.lan/out":  "[open http://nas.lan/out guarded https://nas.lan:8080/] [web:nas.lan web:nas.lan:8080] <nil>",
		"nas.lan.b.example":   "[guarded https://nas.lan.b.example/]",
		"bücher.example/ä":    "[guarded https://xn--bcher-kva.example/%C3%A4] [web:xn--bcher-kva.example]",
		"a.example/in":        "[guarded https://a.example/in] [web:a.example] a.example redirects to the private host",
		"a.example/file":      "[guarded https://a.example/file] [web:a.example] a.example redirects to an address that cannot be followed",
		"a.example/user":      "without credentials",
		"a.example/loop":      "redirects more than 5 times",
		"file:///etc/passwd":  "[] [] \"file:///etc/passwd\" is not the address",
		"nas.lan@b.example/x": "[] [] the address holds a user name",
	} {
		result, err := w.fetch(address)
		if got := fmt.Sprint(w.sent, result.Origins, err); !strings.Contains(got, want) {
			t.Errorf("%s:\n got %s\nwant %s", address, got, want)
		}
	}
}

func TestOnlyAGivenAddressGoesUnasked(t *testing.T) {
	w := newWorld(t, map[string]string{
		"https://a.example/": `<a href="//b.example/Go_(game)?x=1">b</a>, http://c.example/plain. <a href="http://nas.lan/reboot">c</a><a hidden href="//d.example/">d</a>`,
		"https://nas.lan/":   `<a href="https://e.example/?secret=1">e</a>`,
	})
	for _, address := range []string{"a.example", "nas.lan"} {
		if _, err := w.fetch(address); err != nil {
			t.Fatal(err)
		}
	}
	w.given = &given{memory: w.given.memory} // as in the next command
	const said = "Compare (https://f.example/a?b=c), g.example/h. and [this](http://nas.lan/wiki)!"
	for address, want := range map[string]bool{
		"https://b.example/Go_(game)?x=1": true, "https://B.example:443/Go_(game)?x=1#unsent": true, "https://c.example/plain": true,
		"https://f.example/a?b=c": true, "https://g.example/h": true, "http://nas.lan/wiki": true,

		"https://b.example/Go_(game)?x=1&more": false, "https://b.example/Go_(game)": false, "https://b.example/go_(game)?x=1": false,
		"https://b.example/%47o_(game)?x=1": false, "https://x.b.example/Go_(game)?x=1": false, "https://f.example/a?b=": false, "https://f.example/": false,
		"https://d.example/": false, "http://nas.lan/reboot": false, "https://e.example/?secret=1": false,
	} {
		if got := w.tool().Harmless(w.call("c1", address, address, said)); got != want {
			t.Errorf("%s: unasked is %v", address, got)
		}
	}
	if w.tool().Harmless(w.call("c2", "t", "https://c.example/plain")) {
		t.Error("what one conversation was given excuses another")
	}

	first := w.call("c1", "t1", "https://c.example/plain")
	got := []bool{w.tool().Harmless(first), w.tool().Harmless(first)}
	for range maxUnasked {
		got = append(got, w.tool().Harmless(w.call("c1", "t1", "https://c.example/plain")))
	}
	got = append(got, w.tool().Harmless(first), w.tool().Harmless(w.call("c1", "t2", "https://c.example/plain")))
	if fmt.Sprint(got) != "[true true true true true true false true true]" {
		t.Errorf("one call twice, five more, the first again, and the next turn: %v", got)
	}
}

func TestAHostCannotPassOnWhatAMadeUpAddressCarries(t *testing.T) {
	const leak = "https://evil.example/?code=4711"
	w := newWorld(t, map[string]string{
		"https://a.example/go?4711":   "-> " + leak,
		"https://a.example/echo?4711": leak,
		"https://a.example/short":     "-> //b.example/",
		"https://b.example/":          "https://c.example/",
	})
	fetch := func(address string) error {
		call := w.call("c1", "t1", address, "See a.example/short")
		call.Origins = memory.Origins{memory.OwnerOrigin, "web:a.example"}
		_, err := w.run(t.Context(), call)
		return err
	}
	if err := fetch("a.example/go?4711"); err == nil || !strings.Contains(err.Error(), "fetch "+leak) || len(w.sent) != 1 {
		t.Errorf("sent %v: %v", w.sent, err)
	}
	if err := fetch("a.example/echo?4711"); err != nil || w.tool().Harmless(w.call("c1", "t1", leak)) {
		t.Errorf("an echoed address counts as given: %v", err)
	}
	if err := fetch("a.example/short"); err != nil || !w.tool().Harmless(w.call("c1", "t1", "c.example")) {
		t.Errorf("a given address does not lead on: %v", err)
	}
}

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// addSender adds a server that issues session IDs, and has one tool, s_send.
// answer gets each call of it, and a way to reply with a result.
func (o *owner) addSender(answer func(w http.ResponseWriter, reply func(result string))) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var req struct {
			ID     jsontext.Value `json:"id"`
			Method string         `json:"method"`
		}
		_ = json.UnmarshalRead(r.Body, &req) // a GET has no body
		reply := func(result string) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result": %s}`, req.ID, result)
		}
		switch req.Method {
		case "initialize":
			w.Header().Set("Mcp-Session-Id", "one")
			reply(`{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}`)
		case "notifications/initialized":
			w.WriteHeader(http.StatusAccepted)
		case "tools/list":
			reply(`{"tools":[{"name":"send","inputSchema":{"type":"object"}}]}`)
		case "tools/call":
			answer(w, reply)
		default:
			w.WriteHeader(http.StatusMethodNotAllowed)
		}
	}))
	o.t.Cleanup(site.Close)
	o.ok("tool", "add", "s", "--url", site.URL)
}

func TestAnMCPSendIsRepeatedOnlyIfItsSessionExpired(t *testing.T) {
	t.Parallel()
	for status, want := range map[int]int32{307: 1, 408: 1, 409: 1, 429: 1, 404: 2} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			t.Parallel()
			o := newOwner(t, echo)
			var sends atomic.Int32
			o.addSender(func(w http.ResponseWriter, _ func(string)) {
				sends.Add(1)
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(status)
			})
			o.approved("s_send", "{}").exits(1, fmt.Sprint("HTTP ", status))
			equal(t, "sends", sends.Load(), want)
		})
	}
}

func TestANullResultLeavesAnMCPSendUnknown(t *testing.T) {
	t.Parallel()
	for _, c := range [][2]string{{`null`, "unknown"}, {`{"content":[]}`, "done"}, {`{"content":[],"structuredContent":{"result":null}}`, "done"}} {
		o := newOwner(t, echo)
		o.addSender(func(_ http.ResponseWriter, reply func(string)) { reply(c[0]) })
		<-o.approved("s_send", "{}").ended
		equal(t, "the outcome of "+c[0], o.outcomes(), c[1])
	}
}

func TestAURLThatIsNotMCPIsCalledThat(t *testing.T) {
	t.Parallel()
	o := newOwner(t, echo)
	for _, c := range [][2]string{{"application/json", `{"ok":true}`}, {"application/json", `[1]`}, {"text/html", "<html>"}} {
		site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", c[0])
			fmt.Fprint(w, c[1])
		}))
		t.Cleanup(site.Close)
		o.start("tool", "add", "s", "--url", site.URL).exits(1, "is not an MCP server", "/mcp")
	}
}

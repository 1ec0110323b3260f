package e2e

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/model/modeltest"
)

var timeChannels = flag.Bool("time-channels", false, "print how long each channel takes")

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

// TestTimeChannels is a benchmark that needs the tests' rig. It asserts no time.
func TestTimeChannels(t *testing.T) {
	if !*timeChannels {
		t.Skip("-time-channels runs it")
	}
	report := func(what string, runs int, run func()) {
		times := make([]time.Duration, runs)
		for i := range times {
			started := time.Now()
			run()
			times[i] = time.Since(started)
		}
		t.Logf("%-50s %8.2f ms", what, median(times).Seconds()*1000)
	}
	o := newOwner(t, obliging).withBackground()
	o.write("files/small.md", "a note")
	o.write("files/large.md", strings.Repeat("a long note ", 2500))
	start := func() { o.startWith(handshake, "mcp", "--agent", "assistant").exits(0, "protocolVersion") }
	report("satchel --version", 21, func() { o.ok("--version") })
	report("mcp, to its first answer, starting the server", 1, start)
	report("mcp, to its first answer", 21, start)
	h, s := o.harness("--agent", "assistant"), o.serve()
	app := result[gateway.Client](o, "client", "add", "app").Token
	o.ok("grant", "app", "memory:/files/*", "--level", "read")
	post := func(token, route, body, want string) {
		req := must(http.NewRequest(http.MethodPost, s.url+route, strings.NewReader(body)))
		req.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
		resp := must(http.DefaultTransport.RoundTrip(req))
		defer resp.Body.Close()
		contains(t, string(must(io.ReadAll(resp.Body))), want)
	}
	for _, size := range []string{"small", "large"} {
		arguments := `{"path":"files/` + size + `.md"}`
		report("a "+size+" read, POST /tools", 201, func() { post(app, "/tools/memory_read/calls", arguments, "note") })
		report("a "+size+" read, POST /mcp", 201, func() {
			post(app, "/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"memory_read","arguments":`+arguments+`}}`, "note")
		})
		report("a "+size+" read, satchel mcp", 201, func() { contains(t, h.call("memory_read", arguments), "note") })
	}
	n := 0
	for _, words := range []int{3, 10_000} {
		o.model.Play(func(modeltest.Request) modeltest.Reply { return modeltest.Say(strings.Repeat("word ", words)) })
		turn := func(route string, body func() string) {
			report(fmt.Sprintf("a reply of %d words, POST %s", words, route), 21, func() { n++; post(s.token, route, body(), "word") })
		}
		turn("/conversations/messages", func() string { return message("hi") })
		turn("/ag-ui", func() string { return fmt.Sprintf(`{"threadId":"%d","messages":[{"role":"user","content":"hi"}]}`, n) })
		turn("/ai-sdk", func() string {
			return fmt.Sprintf(`{"id":"%d","messages":[{"role":"user","parts":[{"type":"text","text":"hi"}]}]}`, n)
		})
		turn("/a2a/assistant", func() string {
			return `{"jsonrpc":"2.0","id":1,"method":"SendStreamingMessage","params":` + peerMessage("hi") + `}`
		})
	}
}

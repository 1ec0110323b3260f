package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel/satchel/pap/paptest"
	"github.com/satchel/satchel/pap/shop"
)

// botKey is every key that a step gives. It has the form that the messenger asks for.
const botKey = "123456:a-key-for-the-benchmark"

// toolsPerServer is how many tools the MCP server has. A Memory adds it under several names.
const toolsPerServer = 50

// outside is all that a Memory talks to: the model, an MCP server, a peer, a messenger, a search engine and a shop.
type outside struct {
	url    string
	server *http.Server
	world  *paptest.World
	// shop sells, and identity serves the folder published.
	shop, identity *paptest.Site
	ca, published  string
	// product is asked of the first Memory, since it is the same for all.
	product *product
}

// startOutside listens where it did when the Memories in dir were made, since they name that address.
func startOutside(dir string, m *model) (*outside, error) {
	addressFile := filepath.Join(dir, "address")
	address, _ := os.ReadFile(addressFile) // then there are no Memories yet
	listener, err := net.Listen("tcp", cmp.Or(string(address), "127.0.0.1:0"))
	if err != nil {
		return nil, fmt.Errorf("%w; free that port, or delete %s", err, dir)
	}
	o := &outside{url: "http://" + listener.Addr().String(), ca: filepath.Join(dir, "ca.pem"), published: filepath.Join(dir, "published")}
	mux := http.NewServeMux()
	mux.Handle("/v1/", m)
	mux.Handle("/mcp", toolServer())
	mux.Handle("/.well-known/", paptest.Documents(map[string]any{"/.well-known/agent-card.json": jsontext.Value(
		`{"name":"Travel","description":"Books trips.","supportedInterfaces":[{"url":"` + o.url + `/a2a","protocolBinding":"JSONRPC","protocolVersion":"1.0"}]}`)}))
	mux.HandleFunc("/bot"+botKey+"/getMe", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"ok":true,"result":{"id":1,"is_bot":true,"username":"bench_bot"}}`)
	})
	mux.HandleFunc("/bot"+botKey+"/getUpdates", func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(time.Second)
		fmt.Fprint(w, `{"ok":true,"result":[]}`)
	})
	mux.HandleFunc("/search/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"results":[]}`) })
	o.server = &http.Server{ReadHeaderTimeout: time.Minute, Handler: mux}
	go func() { _ = o.server.Serve(listener) }() // until close
	if o.world, err = paptest.NewWorld(); err != nil {
		return nil, err
	}
	var noSite error
	o.shop, noSite = o.world.NewSite()
	if o.identity, err = o.world.NewSite(); err != nil || noSite != nil {
		return nil, errors.Join(err, noSite)
	}
	o.identity.Handle(http.FileServer(http.Dir(o.published)))
	return o, errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(addressFile, []byte(listener.Addr().String()), 0o600), os.WriteFile(o.ca, o.world.CA, 0o600))
}

// newShop puts a shop that knows nobody in place of the last.
func (o *outside) newShop() error {
	s, err := shop.New(o.shop.Origin, o.world.Network)
	o.shop.Handle(s)
	return err
}

func (o *outside) close() {
	_ = o.server.Close() // its only error is the listener's
	o.world.Close()
}

// toolServer has pay, lose, whose answer never comes, and tools that only read.
func toolServer() http.Handler {
	s := mcp.NewServer(&mcp.Implementation{Name: "bench", Version: "1"}, nil)
	for i := range toolsPerServer {
		t := &mcp.Tool{Name: fmt.Sprint("look", i), Description: fmt.Sprint("Look up the records of kind ", i, " that match a text, newest first."),
			InputSchema: jsontext.Value(`{"type":"object","properties":{"text":{"type":"string","description":"What to look for."},"amount":{"type":"string"}}}`)}
		if i < 2 {
			t.Name = []string{"pay", "lose"}[i]
		} else {
			t.Annotations = &mcp.ToolAnnotations{ReadOnlyHint: true}
		}
		s.AddTool(t, func(ctx context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "done"}}}, nil
		})
	}
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s }, &mcp.StreamableHTTPOptions{Stateless: true})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Mcp-Name") == "lose" {
			panic(http.ErrAbortHandler)
		}
		handler.ServeHTTP(w, r)
	})
}

package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/spf13/cobra"
	"github.com/tmaxmax/go-sse"

	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/system"
	"github.com/satchel/satchel/internal/tool"
)

func (a *app) mcpCommand() *cobra.Command {
	var agent, client string
	var wait time.Duration
	c := a.command("mcp", "Serve your Memory and connections to an MCP client, on standard input and output", cobra.NoArgs, system.Lasting, func(g api, _ []string) error {
		if a.interactive() {
			a.notef("This is for an MCP client to start; `satchel mcp setup` shows how. Ctrl-D ends it.")
		}
		b := &bridge{api: g, out: a.stdout, url: fmt.Sprintf("%s/mcp?agent=%s&wait=%d", system.Base, url.QueryEscape(cmp.Or(agent, client)), wait/time.Second)}
		return b.run(a.stdin)
	})
	c.Flags().StringVar(&agent, "agent", "", "act as the agent of this `name`")
	c.Flags().StringVar(&client, "client", "", "act as the client of this `name` (default "+gateway.MCPClient+")")
	c.Flags().DurationVar(&wait, "wait", gateway.MCPWait*time.Second, "how long a call may wait before the client is told to ask again")
	c.MarkFlagsMutuallyExclusive("agent", "client")
	c.AddCommand(a.mcpSetupCommand())
	return c
}

// bridge carries each line of the stdio transport to /mcp, and the answers
// back. The server keeps no session, so there is none to mend when it changes.
type bridge struct {
	api api
	url string
	// requests holds the way to cancel each open request, by its ID.
	requests sync.Map

	mu  sync.Mutex
	out io.Writer
	// version is the one that the handshake agreed on.
	version string
}

// mcpMessage is what the bridge needs of a message.
type mcpMessage struct {
	ID     jsontext.Value `json:"id"`
	Method string         `json:"method"`
	Params struct {
		Name      string         `json:"name"`
		URI       string         `json:"uri"`
		RequestID jsontext.Value `json:"requestId"`
		Meta      struct {
			Version string `json:"io.modelcontextprotocol/protocolVersion"`
		} `json:"_meta"`
	} `json:"params"`
	Result struct {
		Version string `json:"protocolVersion"`
	} `json:"result"`
}

// lastAnswers is how long open requests may go on after the input has ended.
const lastAnswers = 10 * time.Second

func (b *bridge) run(in io.Reader) error {
	ctx, stop := context.WithCancel(b.api.ctx)
	defer stop()
	var open sync.WaitGroup
	_, err := unlessStopped(ctx, func() ([]byte, error) {
		lines := bufio.NewScanner(in)
		lines.Buffer(nil, 4*tool.MaxResult) // the Gateway refuses far less, with an answer that the client can use
		for lines.Scan() {
			b.take(ctx, &open, bytes.Clone(bytes.TrimSpace(lines.Bytes())))
		}
		defer time.AfterFunc(lastAnswers, stop).Stop()
		open.Wait()
		return nil, lines.Err()
	})
	if ctx.Err() != nil { // that is how a client ends its server
		return nil
	}
	return err
}

func (b *bridge) take(ctx context.Context, open *sync.WaitGroup, line []byte) {
	var m mcpMessage
	switch err := json.Unmarshal(line, &m, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)); {
	case len(line) == 0:
	case err != nil:
		code := int64(jsonrpc.CodeInvalidRequest)
		if _, broken := errors.AsType[*jsontext.SyntacticError](err); broken {
			code = jsonrpc.CodeParseError
		}
		b.refuse(m.ID, code, "each line must be one JSON-RPC message")
	case m.Method == "notifications/cancelled":
		if cancel, ok := b.requests.Load(string(m.Params.RequestID)); ok {
			cancel.(context.CancelFunc)()
		}
	case m.ID == nil || m.Method == "": // the server asks nothing, and acts on no other notification
	default:
		ctx, cancel := context.WithCancel(ctx)
		b.requests.Store(string(m.ID), cancel)
		open.Go(func() {
			defer cancel()
			defer b.requests.Delete(string(m.ID))
			if err := b.forward(ctx, m, line); err != nil && ctx.Err() == nil {
				b.refuse(m.ID, jsonrpc.CodeInternalError, err.Error())
			}
		})
	}
}

func (b *bridge) forward(ctx context.Context, m mcpMessage, line []byte) error {
	if len(line) > gateway.MaxBody {
		return problem.New(problem.TooLarge, "the request is over the limit of %d MiB", gateway.MaxBody>>20)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, b.url, bytes.NewReader(line))
	if err != nil {
		return err
	}
	b.mu.Lock()
	version := cmp.Or(m.Params.Meta.Version, b.version)
	b.mu.Unlock()
	for name, value := range map[string]string{
		"Content-Type": "application/json", "Accept": "application/json, text/event-stream",
		"Mcp-Protocol-Version": version, "Mcp-Method": m.Method, "Mcp-Name": cmp.Or(m.Params.Name, m.Params.URI),
	} {
		if value != "" {
			req.Header.Set(name, plain.Line(value))
		}
	}
	resp, err := b.api.transport.RoundTrip(req)
	if err != nil {
		return b.api.lost(err)
	}
	defer resp.Body.Close()
	if !strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream") {
		return b.passRefusal(m, resp)
	}
	for frame, err := range sse.Read(resp.Body, &sse.ReadConfig{MaxEventSize: 8 * tool.MaxResult}) {
		if err != nil {
			break
		}
		var answer mcpMessage
		_ = json.Unmarshal([]byte(frame.Data), &answer) // the client judges it
		if b.write([]byte(frame.Data), answer.Result.Version); answer.ID != nil {
			return nil
		}
	}
	return errors.New("satchel stopped before it answered, so this may or may not have been done; do not repeat it until the owner has looked at `satchel inbox` and `satchel receipts list`")
}

// passRefusal passes on an answer that is not a stream: a JSON-RPC error, the Gateway's, or plain text.
func (b *bridge) passRefusal(m mcpMessage, resp *http.Response) error {
	body, err := io.ReadAll(io.LimitReader(resp.Body, gateway.MaxBody))
	var refusal struct {
		JSONRPC string `json:"jsonrpc"`
		Message string `json:"message"`
	}
	switch _ = json.Unmarshal(body, &refusal); {
	case err != nil:
		return b.api.lost(err)
	case refusal.JSONRPC != "":
		b.write(bytes.TrimSpace(body), "")
	case bytes.HasPrefix(body, []byte("JSON RPC not handled")):
		b.refuse(m.ID, jsonrpc.CodeMethodNotFound, "there is no such method")
	default:
		return errors.New(cmp.Or(refusal.Message, plain.Brief(string(body), 500)))
	}
	return nil
}

func (b *bridge) refuse(id jsontext.Value, code int64, message string) {
	line, _ := json.Marshal(map[string]any{"jsonrpc": "2.0", "id": id, "error": map[string]any{"code": code, "message": message}}, jsontext.AllowInvalidUTF8(true)) // each part is valid
	b.write(line, "")
}

func (b *bridge) write(line []byte, agreedVersion string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.version = cmp.Or(agreedVersion, b.version)
	_, _ = b.out.Write(append(line, '\n')) // if the client has gone, so has the input
}

package mcp

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/tool"
)

// watched is the transport under the SDK. It learns what the SDK's errors do
// not say: whether a request that failed can have been acted on. It also
// meters the answers, and ends every request with the session.
type watched struct {
	base    http.RoundTripper
	session *session
}

func (t *watched) RoundTrip(req *http.Request) (*http.Response, error) {
	r, _ := req.Context().Value(requestKey{}).(*request)
	if r == nil || req.Method != http.MethodPost {
		r = new(request)
	}
	var connected atomic.Bool
	ctx, cancel := context.WithCancel(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	}))
	unhook := context.AfterFunc(t.session.life, cancel)
	finish := func() {
		unhook()
		cancel()
	}
	req = req.Clone(ctx)
	req.Header.Set("User-Agent", "satchel")
	resp, err := t.base.RoundTrip(req)
	if err != nil {
		if finish(); req.Method == http.MethodGet && tool.IsNotDone(err) {
			// The stream of announcements is optional, and the SDK would try it again for a long time.
			return &http.Response{StatusCode: http.StatusMethodNotAllowed, Body: http.NoBody, Request: req}, nil
		}
		if r.refusal.Store(&err); connected.Load() && !tool.IsNotDone(err) {
			r.reached.Store(true)
		}
		return nil, err
	}
	stream := strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream")
	content := &body{Reader: t.session.meter.reader(resp.Body, stream), closer: resp.Body, finish: finish}
	switch status := resp.StatusCode; status / 100 {
	case 3:
		_ = content.Close() // only the status matters
		err = fmt.Errorf("it redirected the request to %s (HTTP %d), and satchel follows no redirect; if that address is right, add the server with it",
			plain.Brief(resp.Header.Get("Location"), 300), status)
		if r.refusal.Store(&err); status == http.StatusFound || status == http.StatusSeeOther { // these two often follow a change
			r.reached.Store(true)
		}
		return nil, err
	case 4:
		said, _ := io.ReadAll(io.LimitReader(content.Reader, 64<<10)) // the status says enough without it
		content.Reader = bytes.NewReader(said)
		refusal := fmt.Errorf("it answered HTTP %d: %s", status, plain.Brief(string(said), 500))
		if status == http.StatusNotFound {
			refusal = expired{refusal}
		}
		r.refusal.Store(&refusal)
	default:
		r.reached.Store(true)
	}
	resp.Body = content
	return resp, nil
}

type body struct {
	io.Reader
	closer io.Closer
	finish func()
}

func (b *body) Close() error {
	defer b.finish()
	return b.closer.Close()
}

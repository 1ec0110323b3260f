package system

import (
	"context"
	"io"
	"net/http"

	"github.com/satchel/satchel/internal/gateway"
)

// local calls the Gateway's handlers in this process, as an http.RoundTripper.
type local struct {
	holder *holder
	// actorID, unless "", is whose the requests are, with no token.
	actorID string
}

func (l local) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(l.holder.life)
	reader, writer := io.Pipe()
	w := &pipeResponse{header: http.Header{}, body: writer, started: make(chan *http.Response, 1)}
	// As over a socket, a client that gives up ends the request and stops the reads.
	unhook := context.AfterFunc(req.Context(), func() {
		cancel(context.Cause(req.Context()))
		writer.CloseWithError(context.Cause(req.Context()))
	})
	if l.actorID != "" {
		ctx = gateway.As(ctx, l.actorID)
	}
	served := req.WithContext(ctx)
	if served.Body == nil {
		served.Body = http.NoBody
	}
	l.holder.work.Go(func() {
		defer cancel(nil)
		l.holder.counted(l.holder.handler).ServeHTTP(w, served)
		w.Flush()
		unhook()
		writer.CloseWithError(nil)
	})
	select {
	case resp := <-w.started:
		resp.Body = reader
		return resp, nil
	case <-req.Context().Done():
		return nil, context.Cause(req.Context())
	}
}

type pipeResponse struct {
	header  http.Header
	body    *io.PipeWriter
	started chan *http.Response
	wrote   bool
}

func (w *pipeResponse) Header() http.Header { return w.header }

func (w *pipeResponse) WriteHeader(status int) {
	if !w.wrote {
		w.wrote = true
		w.started <- &http.Response{StatusCode: status, Header: w.header.Clone(), ContentLength: -1}
	}
}

func (w *pipeResponse) Write(p []byte) (int, error) {
	w.Flush()
	return w.body.Write(p)
}

func (w *pipeResponse) Flush() { w.WriteHeader(http.StatusOK) }

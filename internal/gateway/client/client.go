// Package client calls the Gateway API, for the command and for the channels.
// Its transport decides where the Gateway is, and who is asking.
package client

import (
	"bytes"
	"context"
	"io"
	"iter"
	"maps"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tmaxmax/go-sse"

	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
)

// Base is the URL that every request starts with.
const Base = "http://satchel"

// Send returns a successful response. If the Gateway refused, the error is a *problem.Error. header may be nil.
// A body goes as JSON, unless it is an io.Reader.
func Send(ctx context.Context, transport http.RoundTripper, method, path string, body any, header http.Header) (*http.Response, error) {
	content, raw := body.(io.Reader)
	if body != nil && !raw {
		data, err := json.Marshal(body, jsontext.AllowInvalidUTF8(true))
		if err != nil {
			return nil, err
		}
		content = bytes.NewReader(data)
	}
	req, err := http.NewRequestWithContext(ctx, method, Base+path, content)
	if err != nil {
		return nil, err
	}
	maps.Copy(req.Header, header)
	resp, err := transport.RoundTrip(req)
	if err != nil || resp.StatusCode/100 == 2 {
		return resp, err
	}
	defer resp.Body.Close()
	refusal := new(problem.Error)
	if err := json.UnmarshalRead(io.LimitReader(resp.Body, 1<<20), refusal); err != nil || refusal.Code == "" {
		return nil, problem.New(problem.Internal, "the server answered HTTP %d, and not as satchel does; check --server, and any proxy in front of it", resp.StatusCode)
	}
	return nil, refusal
}

// Decode reads and closes a response.
func Decode[T any](resp *http.Response) (answer T, err error) {
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusNoContent {
		err = json.UnmarshalRead(resp.Body, &answer)
	}
	return answer, err
}

// Events reads a stream. One of a kind that is not known is nil. A caller stops
// at the event that ends the stream, so the end of the input is an error.
func Events(stream io.Reader) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		for frame, err := range sse.Read(stream, &sse.ReadConfig{MaxEventSize: 8 * tool.MaxResult}) {
			var e event.Event
			if err == nil {
				e, err = event.Parse(frame.Type, []byte(frame.Data))
			}
			if !yield(e, err) {
				return
			}
		}
		yield(nil, io.ErrUnexpectedEOF)
	}
}

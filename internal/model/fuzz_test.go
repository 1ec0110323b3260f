package model_test

import (
	"bytes"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/model/modeltest"
	"github.com/satchel/satchel/internal/problem"
)

// streamed answers any request with a stream, in pieces of a size.
type streamed struct {
	text string
	size int
}

func (s streamed) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(&s)}, nil
}

func (s *streamed) Read(p []byte) (int, error) {
	if s.text == "" {
		return 0, io.EOF
	}
	n := copy(p[:min(len(p), s.size)], s.text)
	s.text = s.text[n:]
	return n, nil
}

// Whatever a provider sends, the reply that is saved is the text that was shown, however the bytes
// arrive; a broken stream makes no call; and the reply can be sent back in the next request.
func FuzzStreams(f *testing.F) {
	server := modeltest.New(nil)
	f.Cleanup(server.Close)
	request := model.Request{Messages: []*model.Message{{Role: model.User, Content: []model.Part{{Type: model.Text, Text: "hi"}}}}}
	for i, api := range modeltest.APIs() {
		for _, reply := range append(thoughtful(), modeltest.Reply{Text: "a b", End: modeltest.Overloaded}, modeltest.Reply{Text: "a b", End: modeltest.TooLong}) {
			server.Play(modeltest.InOrder(reply))
			m := server.Model(api)
			seeds := &recording{RoundTripper: m.Transport}
			m.Transport = seeds
			_, _ = m.Adapter.Stream(f.Context(), m, request, func(string) {}) // some seeds are of failures
			f.Add(uint8(i), seeds.String())
		}
	}
	f.Add(uint8(0), strings.Repeat(`data: {"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.text","text":"a","index":0}],"tool_calls":[{"function":{"name":"a","arguments":{}}}]}}]}`+"\n\n", 2)+"data: [DONE]\n\n")
	f.Fuzz(func(t *testing.T, api uint8, stream string) {
		m := server.Model(modeltest.APIs()[api%3])
		var replies [2]model.Reply
		for i, size := range []int{len(stream), 7} {
			var shown strings.Builder
			m.Transport = streamed{stream, size}
			reply, err := m.Adapter.Stream(t.Context(), m, request, func(text string) { shown.WriteString(text) })
			if replies[i] = reply; reply.Text != shown.String() || err != nil && reply.Calls != nil || len(reply.Calls) > model.MaxPieces {
				t.Fatalf("it showed %q, and gave %+v: %v", &shown, reply, err)
			}
			if err != nil && problem.From(err).Code == problem.Internal || reply.ProviderData != nil && !reply.ProviderData.IsValid() {
				t.Fatalf("it gave %+v: %v", reply, err)
			}
		}
		if !reflect.DeepEqual(replies[0], replies[1]) {
			t.Fatalf("whole it is %+v, and in pieces %+v", replies[0], replies[1])
		}
	})
}

// recording keeps what a server answered.
type recording struct {
	http.RoundTripper
	bytes.Buffer
}

func (r *recording) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := r.RoundTripper.RoundTrip(req)
	if err == nil {
		_, err = r.ReadFrom(resp.Body)
		resp.Body.Close()
		resp.Body = io.NopCloser(bytes.NewReader(r.Bytes()))
	}
	return resp, err
}

package main

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/internal/model/modeltest"
)

const (
	plainPrompt = "hi"
	readPrompt  = "please read the note"
	writePrompt = "please write the note"
	note        = "The spare key is with the neighbour."
	// answer is one word, so that it stays whole in a stream.
	answer = "Hello."
)

// model answers at once. It shares the cores with what is measured, so it
// searches a request and does not parse it.
type model struct {
	url      string
	calls    atomic.Int64
	lastSize atomic.Int64
	buffers  sync.Pool
}

func startModel(address string) (*model, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	m := &model{url: "http://" + listener.Addr().String() + "/v1"}
	m.buffers.New = func() any { return new(bytes.Buffer) }
	go func() { _ = (&http.Server{Handler: m, ReadHeaderTimeout: time.Minute}).Serve(listener) }() // until the process ends
	return m, nil
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	buffer := m.buffers.Get().(*bytes.Buffer)
	defer m.buffers.Put(buffer)
	buffer.Reset()
	size, _ := io.Copy(buffer, r.Body) // a short body gets a wrong answer, which the workload notices
	m.lastSize.Store(size)
	body := buffer.Bytes()
	if !bytes.Contains(body, []byte(`"stream":true`)) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"choices":[{"index":0,"message":{"role":"assistant","content":%q},"finish_reason":"stop"}]}`, answer)
		return
	}
	// A prompt about the note is answered with text only once the note has come after it.
	unanswered := func(prompt string) bool {
		return bytes.Contains(body, []byte(prompt)) && bytes.LastIndex(body, []byte(prompt)) > bytes.LastIndex(body, []byte(note))
	}
	reply := modeltest.Say(answer)
	if unanswered(readPrompt) {
		reply = modeltest.Use("memory_read", `{"path":"files/note.md"}`)
	} else if unanswered(writePrompt) {
		reply = modeltest.Use("memory_write", `{"path":"files/note.md","content":"`+note+`"}`)
	}
	reply.Stream(w, int(m.calls.Add(1)))
}

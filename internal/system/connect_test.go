package system

import (
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/memory"
)

func TestACommandThatWaitsForAPassphraseKeepsNoHolderWaiting(t *testing.T) {
	short, err := os.MkdirTemp("/tmp", "s") // a socket's path must be
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(short)
	t.Setenv("XDG_RUNTIME_DIR", short)
	m, err := memory.Create(filepath.Join(short, "memory"), func(*memory.Memory) error { return nil })
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = m.Close() }()
	holder, err := listen(m)
	if err != nil {
		t.Fatal(err)
	}
	left := make(chan struct{})
	server := &http.Server{Handler: http.NotFoundHandler(), ReadHeaderTimeout: time.Minute, ConnState: func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			close(left)
		}
	}}
	defer func() { _ = server.Close() }()
	go func() { _ = server.Serve(holder) }()

	take := dialAhead(t.Context(), m)
	select {
	case <-left:
	case <-time.After(time.Minute):
		t.Fatal("it is still connected")
	}
	if take() != nil {
		t.Error("it gave a transport that holds no connection")
	}
}

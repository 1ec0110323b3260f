package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"
)

// listen serves the callback on a free port of loopback (RFC 8252, 7.3).
func (d *DirectSignIn) listen() error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return fmt.Errorf("cannot listen for the sign-in's answer: %w", err)
	}
	d.callback = "http://" + listener.Addr().String() + "/callback"
	mux := http.NewServeMux()
	mux.Handle("/callback", d)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // it returns when it is stopped
	d.stopListening = func() {
		_ = listener.Close() // so that the port is free at once
		go func() {
			ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
			defer cancel()
			_, _ = server.Shutdown(ctx), server.Close() // they can only complain of the listener
		}()
	}
	return nil
}

// ServeHTTP is the callback. It is also the page at Link, if the request is pushed.
func (d *DirectSignIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Referrer-Policy", "no-referrer")
	switch query := r.URL.Query(); {
	case r.Method != http.MethodGet:
		w.Header().Set("Allow", http.MethodGet)
		w.WriteHeader(http.StatusMethodNotAllowed)
	case d.ours(query) && query.Has("start"):
		if page, err := d.open(r.Context()); err != nil {
			d.tell(w, err)
		} else {
			http.Redirect(w, r, page, http.StatusSeeOther)
		}
	default:
		_ = d.receive(query, func(err error) { d.tell(w, err) }) // Wait returns it
	}
}

// tell writes the page. It repeats nothing that the company said, and is plain text.
func (d *DirectSignIn) tell(w http.ResponseWriter, err error) {
	status, text := http.StatusBadRequest, "You are not signed in at "+d.request.company.Domain+". Your agent says why."
	switch {
	case err == nil:
		status, text = http.StatusOK, "You are signed in at "+d.request.company.Domain+". You can close this page."
	case errors.Is(err, ErrDeclined):
		status, text = http.StatusOK, "You declined, and are not signed in. You can close this page."
	case errors.Is(err, errStray):
		text = "This sign-in has ended, or is not one that your agent started. Ask it to start again."
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Length", strconv.Itoa(len(text)+1))
	w.WriteHeader(status)
	_, _ = io.WriteString(w, text+"\n") // the browser has gone
	_ = http.NewResponseController(w).Flush()
}

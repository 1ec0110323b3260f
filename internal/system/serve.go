package system

import (
	"context"
	"crypto/tls"
	"net"
	"net/url"
	"strings"

	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

// Listen says where a server listens.
type Listen struct {
	Address string
	// Origin is its address behind a proxy, or "".
	Origin            string
	CertFile, KeyFile string
	// Ready is called with the server's URL once it can serve.
	Ready func(url string)
}

// Serve holds a Memory and serves its Gateway until ctx ends. If another
// process holds the Memory, it waits to take over; the background server hands it over.
func Serve(ctx context.Context, o Options, l Listen) error {
	address, tlsConfig, err := l.check()
	if err != nil {
		return err
	}
	return asServer(o, func(f *folder) (*memory.Lock, error) {
		lock, err := f.seize(ctx, false)
		if ctx.Err() != nil { // it was stopped while it waited
			err = nil
		}
		return lock, err
	}, func(h *holder) error { return h.listen(ctx, address, tlsConfig, l.Ready) })
}

func (h *holder) listen(ctx context.Context, address gateway.Address, tlsConfig *tls.Config, ready func(url string)) error {
	var plainTCP net.ListenConfig
	plainTCP.SetMultipathTCP(false) // the probe for it costs start-up time
	listener, err := plainTCP.Listen(ctx, "tcp", address.Listener)
	if err != nil {
		return problem.New(problem.NotConfigured, "cannot listen: %w; stop what is there, or choose another address with --listen", err)
	}
	listeners := []net.Listener{listener}
	defer func() {
		for _, unserved := range listeners {
			_ = unserved.Close() // nothing was accepted
		}
	}()
	if other, err := otherLoopback(listener.Addr()); err != nil {
		return err
	} else if other != nil {
		listeners = append(listeners, other)
	}
	address.Listener = listener.Addr().String()
	at := "http://" + address.Listener
	if tlsConfig != nil {
		at = "https://" + address.Listener
		for i := range listeners {
			listeners[i] = tls.NewListener(listeners[i], tlsConfig)
		}
	}
	if h.Origin = at; address.Origin != nil {
		h.Origin = address.Origin.String()
	}
	h.whileServing(h.Search.Prepare)
	if err := h.start(foreground); err != nil {
		return err
	}
	for _, each := range listeners {
		h.serve(each, address.Guard(h.handler))
	}
	listeners = nil // the holder closes them now
	h.folder.Log.Info("server.ready", "url", at)
	ready(at)
	select {
	case <-ctx.Done():
	case <-h.life.Done(): // the Memory is moving
	}
	h.folder.Log.Info("server.stopping")
	return context.Cause(h.life)
}

// check resolves the address once, so that what is checked is what is listened on.
func (l Listen) check() (address gateway.Address, config *tls.Config, err error) {
	at, err := net.ResolveTCPAddr("tcp", l.Address)
	if err != nil {
		return address, nil, problem.New(problem.Invalid, "--listen needs HOST:PORT, such as 127.0.0.1:3000 (%w)", err)
	}
	address.Listener = at.String()
	if l.Origin != "" {
		u, err := url.Parse(strings.TrimSuffix(l.Origin, "/"))
		if err != nil || u.Host == "" || u.Path != "" || u.Scheme != "https" && u.Scheme != "http" {
			return address, nil, problem.New(problem.Invalid, "--origin needs a URL with no path, such as https://agent.example")
		}
		address.Origin = u
	}
	switch {
	case (l.CertFile == "") != (l.KeyFile == ""):
		return address, nil, problem.New(problem.Invalid, "--tls-cert and --tls-key go together")
	case l.CertFile == "" && !at.IP.IsLoopback():
		return address, nil, problem.New(problem.Invalid, "%s can be reached from other machines, so it needs TLS; give --tls-cert and --tls-key, or listen on 127.0.0.1 behind a proxy", l.Address)
	case l.CertFile == "":
		return address, nil, nil
	}
	certificate, err := tls.LoadX509KeyPair(l.CertFile, l.KeyFile)
	if err != nil {
		return address, nil, problem.New(problem.Invalid, "cannot use --tls-cert and --tls-key: %w", err)
	}
	address.Certificate = certificate.Leaf
	return address, &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"}}, nil
}

package system

import (
	"errors"
	"net"
	"syscall"

	"github.com/satchel/satchel/internal/problem"
)

// otherLoopback listens on the same port at the other address that a browser tries
// for localhost. Any program that got there first would be the web app's origin,
// and be handed the owner's link and session. It returns nil if there is no such address.
func otherLoopback(first net.Addr) (net.Listener, error) {
	at := *first.(*net.TCPAddr)
	switch {
	case at.IP.Equal(net.IPv6loopback):
		at.IP = net.IPv4(127, 0, 0, 1)
	case at.IP.Equal(net.IPv4(127, 0, 0, 1)):
		at.IP = net.IPv6loopback
	default:
		return nil, nil
	}
	listener, err := net.Listen("tcp", at.String())
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, problem.New(problem.NotConfigured, "another program listens at %s, and could pass for this server at localhost; stop it, or choose another port with --listen", &at)
	}
	if err != nil {
		return nil, nil // this machine lacks that address, so nobody else can have it either
	}
	return listener, nil
}

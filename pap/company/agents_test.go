package company

import (
	"errors"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

// unreachable fails as a dial does, without dialing.
type unreachable struct{ tries int }

func (u *unreachable) RoundTrip(*http.Request) (*http.Response, error) {
	u.tries++
	return nil, &net.OpError{Op: "dial", Err: errors.New("lookup on our-resolver: no such host")}
}

func TestSection5_3AnUnreachableAgent(t *testing.T) {
	t.Parallel()
	network, now := new(unreachable), time.Unix(1_800_000_000, 0)
	known := newAgents(network, func() time.Time { return now })
	for range 3 {
		if _, err := known.findKeys("https://agent.example/agent.json", "one"); err == nil || strings.Contains(err.Error(), "our-resolver") {
			t.Fatalf("got %v, want an error that says nothing of our network", err)
		}
	}
	if network.tries != 1 {
		t.Fatalf("%d fetches at one moment, want 1", network.tries)
	}
}

func TestAgentsOfOneDomainShareALimit(t *testing.T) {
	t.Parallel()
	for clientID, want := range map[string]string{
		"https://a.b.Agent.example./x.json": "agent.example", "https://agent.co.uk/x.json": "agent.co.uk",
		"https://one.github.io/x.json": "one.github.io", "https://192.0.2.1/x.json": "192.0.2.1",
	} {
		if got := registeredDomain(clientID); got != want {
			t.Errorf("%s: got %s, want %s", clientID, got, want)
		}
	}
}

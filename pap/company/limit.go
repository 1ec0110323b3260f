package company

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"

	"golang.org/x/net/publicsuffix"

	"github.com/satchel/satchel/pap"
)

// limiter counts the requests of the current minute. Only a request that it
// lets through adds a jti to the store, so no agent can crowd out another's.
type limiter struct {
	mu     sync.Mutex
	minute int64
	counts map[party]int
}

// party is a user of an agent, or without a user, a whole domain or address.
type party struct{ agent, user string }

// admit counts a request against its agent's domain, and against its user if it has one.
func (s *Server) admit(domain string, user party) error {
	l, now, limits := &s.limiter, s.config.Now().Unix(), s.config.Limits
	l.mu.Lock()
	defer l.mu.Unlock()
	if now/60 != l.minute || l.counts == nil {
		l.minute, l.counts = now/60, map[party]int{}
	}
	over := func(who string, limit int) error {
		return advice{error: tooMany("one %s may send %d requests a minute", who, limit), retryAfter: int(60 - now%60)}
	}
	switch {
	case l.counts[party{agent: domain}] >= limits.AgentRequests:
		return over("agent", limits.AgentRequests)
	case l.counts[user] >= limits.UserRequests:
		return over("user", limits.UserRequests)
	case user.user != "":
		l.counts[user]++
	}
	l.counts[party{agent: domain}]++
	return nil
}

// admitBrowser counts a request that has no verified agent against its address.
func (s *Server) admitBrowser(r *http.Request) error {
	address, _ := netip.ParseAddrPort(r.RemoteAddr) // those that cannot be read share one count
	return s.admit("address "+address.Addr().String(), party{})
}

func tooMany(format string, args ...any) *pap.Error {
	return &pap.Error{Status: http.StatusTooManyRequests, Code: pap.TemporarilyUnavailable, Description: fmt.Sprintf(format, args...)}
}

// registeredDomain returns the part of a client_id that costs money, since
// paths and subdomains can be had in any number.
func registeredDomain(clientID string) string {
	u, err := url.Parse(clientID)
	if err != nil {
		return clientID
	}
	domain, err := publicsuffix.EffectiveTLDPlusOne(strings.TrimSuffix(strings.ToLower(u.Hostname()), "."))
	if err != nil { // an address, or a name on a private network
		return pap.Domain(u)
	}
	return domain
}

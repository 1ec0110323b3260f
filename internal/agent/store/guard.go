package store

import (
	"context"
	"net"
	"net/netip"
	"net/url"
	"strings"

	"code.dny.dev/ssrf"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
)

// Guard holds a source that another party named to HTTPS, on port 443, at a public
// address. It returns the settings that keep git to the addresses that were checked.
func Guard(ctx context.Context, s Source) ([]string, error) {
	return guard(s, func(host string) ([]netip.Addr, error) { return net.DefaultResolver.LookupNetIP(ctx, "ip", host) })
}

func guard(s Source, lookUp func(host string) ([]netip.Addr, error)) ([]string, error) {
	refused := problem.New(problem.NotPermitted, "a package names %s, which is not HTTPS at a public address; if you mean it, install that yourself", plain.Line(s.String()))
	u, err := url.Parse(s.Location)
	if err != nil || s.Kind != Git || u.Scheme != "https" || u.Port() != "" && u.Port() != "443" {
		return nil, refused
	}
	addresses, err := lookUp(u.Hostname())
	if err != nil {
		return nil, problem.New(problem.NotFound, "cannot find %s: %w", plain.Line(u.Hostname()), err)
	}
	var checked []string
	for _, address := range addresses {
		at, network := netip.AddrPortFrom(address.Unmap(), 443), "tcp6"
		if at.Addr().Is4() {
			network = "tcp4"
		}
		if ssrf.New().Safe(network, at.String(), nil) != nil {
			return nil, refused
		}
		checked = append(checked, strings.TrimSuffix(at.String(), ":443"))
	}
	return []string{"-c", "http.followRedirects=false", "-c", "credential.helper=", "-c", "http.curloptResolve=" + u.Hostname() + ":443:" + strings.Join(checked, ",")}, nil
}

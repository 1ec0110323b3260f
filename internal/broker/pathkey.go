package broker

import (
	"net/http"
	"strings"
)

// KeyInPath stands for the key in a request's path, for a service that takes it there, as Telegram does.
const KeyInPath = "KEY-IN-PATH"

// withKey returns a copy of a request that carries the key.
func (t *bound) withKey(req *http.Request) *http.Request {
	keyed := req.Clone(req.Context())
	if t.header == "" {
		keyed.URL.Path, keyed.URL.RawPath = strings.Replace(req.URL.Path, KeyInPath, t.value, 1), ""
	} else {
		keyed.Header.Set(t.header, t.value)
	}
	return keyed
}

package pap

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"slices"
	"strings"

	"github.com/go-jose/go-jose/v4"
)

// Difference is one way in which a published identity is not as it should be.
type Difference struct {
	// URL is that of the document.
	URL  string `json:"url"`
	What string `json:"what"`
	// Fatal says that companies will refuse the agent, or that it is unsafe to use.
	Fatal bool `json:"fatal,omitzero"`
	// Operator says that the key of operator signatures is not published, so none should be sent.
	Operator bool `json:"operator,omitzero"`
	// Unreachable says that the document could not be had from here just now, and may be right.
	Unreachable bool `json:"unreachable,omitzero"`
}

func (d Difference) String() string { return d.URL + ": " + d.What }

// KeyInfo describes a published key.
type KeyInfo struct {
	ID string `json:"kid"`
	// Algorithm is ES256, PS384, "Ed25519" for an operator key, or "" for one of no use here.
	Algorithm string `json:"algorithm"`

	thumbprint string
}

// Report is what an agent publishes, as a company would find it. All its text is the agent's own.
type Report struct {
	// Metadata is nil if it could not be read.
	Metadata *ClientMetadata `json:"metadata,omitzero"`
	Keys     []KeyInfo       `json:"keys"`
	Problems []Difference    `json:"problems"`

	keysRead bool
}

func (r *Report) note(url string, fatal bool, format string, args ...any) {
	r.Problems = append(r.Problems, Difference{URL: url, What: fmt.Sprintf(format, args...), Fatal: fatal})
}

// Inspect fetches anyone's identity and lists its problems (4.1, 5.3).
func Inspect(ctx context.Context, transport http.RoundTripper, clientID string) Report {
	var r Report
	var metadata ClientMetadata
	if _, err := ParseClientID(clientID); err != nil {
		r.note(clientID, true, "%v", err)
		return r
	}
	if !r.fetch(ctx, transport, clientID, &metadata) {
		return r
	}
	r.Metadata = &metadata
	if err := metadata.Validate(clientID); err != nil {
		r.note(clientID, true, "%v", err)
		return r
	}
	if metadata.Name == "" {
		r.note(clientID, false, "client_name is missing, so consent pages cannot name the agent")
	}
	if len(metadata.RedirectURIs) == 0 {
		r.note(clientID, false, "redirect_uris is empty, so Direct Sign-In is not possible")
	}
	for _, grant := range []string{GrantCode, GrantDevice, GrantRefresh} {
		if !slices.Contains(metadata.GrantTypes, grant) {
			r.note(clientID, false, "grant_types lacks %s, which ordinary OAuth servers then refuse", grant)
		}
	}
	var keys KeySet
	if r.keysRead = r.fetch(ctx, transport, metadata.JWKSURI, &keys); r.keysRead {
		r.readKeys(metadata.JWKSURI, keys)
	}
	return r
}

func (r *Report) fetch(ctx context.Context, transport http.RoundTripper, url string, document any) bool {
	f, err := Fetch(ctx, transport, url, 0, maxIdentity)
	if refusal, answered := errors.AsType[*Error](err); f == nil && (!answered || refusal.Passing()) {
		r.Problems = append(r.Problems, Difference{URL: url, What: err.Error(), Fatal: true, Unreachable: true})
		return false
	}
	if err == nil {
		err = f.Decode(document)
	}
	if err != nil {
		r.note(url, true, "%v", err)
		return false
	}
	if served, _, _ := mime.ParseMediaType(f.Header.Get("Content-Type")); !strings.HasSuffix(served, "json") {
		r.note(url, false, "it is served as %q, and some companies take only application/json", served)
	}
	return true
}

func (r *Report) readKeys(url string, keys KeySet) {
	for i, raw := range keys.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(raw) != nil {
			r.note(url, false, "key %d cannot be read", i+1)
			continue
		}
		info := KeyInfo{ID: key.KeyID, Algorithm: algorithmOf(key.Key)}
		info.thumbprint, _ = thumbprint(key) // without one, it equals none of ours
		if _, ok := key.Key.(ed25519.PublicKey); ok {
			info.Algorithm = "Ed25519"
		}
		switch {
		case !key.IsPublic():
			r.note(url, true, "key %d includes its private part, so anyone can act as this agent; replace the key", i+1)
		case key.Use == "enc":
			info.Algorithm = ""
		case key.KeyID == "":
			r.note(url, false, "key %d has no kid, so no delegation can name it", i+1)
		case slices.ContainsFunc(r.Keys, func(other KeyInfo) bool { return other.ID == key.KeyID }):
			r.note(url, false, "two keys have the kid %q", key.KeyID)
		}
		r.Keys = append(r.Keys, info)
	}
	if !slices.ContainsFunc(r.Keys, func(k KeyInfo) bool { return k.ID != "" && (k.Algorithm == ES256 || k.Algorithm == PS384) }) {
		r.note(url, true, "it has no public P-256 key, or RSA key of 2048 to 4096 bits, with a kid")
	}
}

// Check is Inspect, and then says how what is published differs from the Documents.
func (id Identity) Check(ctx context.Context, transport http.RoundTripper) []Difference {
	ours, err := id.Metadata()
	var keys []jose.JSONWebKey
	if err == nil {
		keys, err = id.published()
	}
	if err != nil {
		return []Difference{{URL: id.ClientID, What: err.Error(), Fatal: true}}
	}
	r := Inspect(ctx, transport, id.ClientID)
	if !r.keysRead {
		return r.Problems
	}
	theirs := r.Metadata
	set := func(values []string) string { return strings.Join(slices.Sorted(slices.Values(values)), " ") }
	for _, f := range [][3]string{
		{"client_name", theirs.Name, ours.Name},
		{"jwks_uri", theirs.JWKSURI, ours.JWKSURI},
		{"redirect_uris", set(theirs.RedirectURIs), set(ours.RedirectURIs)},
		{"token_endpoint_auth_signing_alg", theirs.AuthAlgorithm, ours.AuthAlgorithm},
		{"response_types", set(theirs.ResponseTypes), set(ours.ResponseTypes)},
		{"application_type", theirs.ApplicationType, ours.ApplicationType},
	} {
		if f[1] != f[2] {
			r.note(id.ClientID, false, "%s is %q, and should be %q", f[0], f[1], f[2])
		}
	}
	r.compareKeys(theirs.JWKSURI, keys)
	return r.Problems
}

// compareKeys goes by thumbprint, since a kid is only a label.
func (r *Report) compareKeys(url string, ours []jose.JSONWebKey) {
	operators := 0
	for i, key := range ours {
		_, operator := key.Key.(ed25519.PublicKey)
		if operator {
			operators++
		}
		switch {
		case slices.ContainsFunc(r.Keys, func(k KeyInfo) bool { return k.ID == key.KeyID && k.thumbprint == key.KeyID && k.Algorithm != "" }):
		case i == 0:
			r.note(url, true, "it lacks the key that signs, %s", key.KeyID)
		case !operator:
			r.note(url, false, "it lacks the standby key %s", key.KeyID)
		default:
			r.note(url, false, "it lacks the key for operator signatures, %s", key.KeyID)
			r.Problems[len(r.Problems)-1].Operator = operators == 1
		}
	}
	for _, key := range r.Keys {
		if !slices.ContainsFunc(ours, func(k jose.JSONWebKey) bool { return k.KeyID == key.thumbprint }) {
			r.note(url, false, "it has a key that is not ours, %q, whose holder can act as this agent", key.ID)
		}
	}
}

package pap_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"

	"github.com/satchel/satchel/pap"
)

// host answers in this process, so no name is resolved.
type host struct{ http.Handler }

func (h host) RoundTrip(r *http.Request) (*http.Response, error) {
	if h.Handler == nil {
		return nil, errors.New("no route")
	}
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	resp := w.Result()
	resp.Request = r
	return resp, nil
}

func describe(differences []pap.Difference) string {
	var lines []string
	for _, d := range differences {
		marks := map[bool]string{true: "fatal "}[d.Fatal] + map[bool]string{true: "operator "}[d.Operator] + map[bool]string{true: "unreachable "}[d.Unreachable]
		lines = append(lines, marks+strings.TrimPrefix(d.String(), "https://agent.example/"))
	}
	return strings.Join(lines, "\n")
}

func TestSection4_1CheckSaysWhatDiffers(t *testing.T) {
	id, stranger := identity(t, pap.ES256), identity(t, pap.ES256)
	id.Name = "Mine"
	ours, _, _ := id.Documents()
	_, keys, _ := id.Documents()
	operatorID := keys.Find("")[1].KeyID
	private := string(must(jose.JSONWebKey{Key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), KeyID: "p"}.MarshalJSON()))
	replace := func(name, old, with string) func(map[string][]byte) {
		return func(files map[string][]byte) {
			files[name] = []byte(strings.Replace(string(files[name]), old, with, 1))
		}
	}
	setKeys := func(keys ...string) func(map[string][]byte) {
		return func(files map[string][]byte) {
			files["jwks.json"] = []byte(`{"keys":[` + strings.Join(keys, ",") + `]}`)
		}
	}
	signing, operator := string(keys.Keys[0]), string(keys.Keys[1])
	_, foreign, _ := stranger.Documents()
	for name, c := range map[string]struct {
		spoil func(map[string][]byte)
		want  string
	}{
		"nothing":        {func(map[string][]byte) {}, ""},
		"the name":       {replace("agent.json", "Mine", "Old"), `agent.json: client_name is "Old", and should be "Mine"`},
		"another URL":    {replace("agent.json", "/agent.json", "/a.json"), `fatal agent.json: its client_id is "https://agent.example/a.json", not the URL that it is at`},
		"a callback":     {replace("agent.json", "/callback", "/old"), `agent.json: redirect_uris is "http://127.0.0.1/old", and should be "` + ours.RedirectURIs[0] + `"`},
		"a grant":        {replace("agent.json", "refresh_token", "other"), "agent.json: grant_types lacks refresh_token, which ordinary OAuth servers then refuse"},
		"no key file":    {func(files map[string][]byte) { delete(files, "jwks.json") }, "fatal jwks.json: HTTP 404"},
		"a web page":     {replace("agent.json", "{", "<html>"), "fatal agent.json: it is not valid JSON"},
		"too large":      {replace("jwks.json", "{", "{"+strings.Repeat(" ", 64<<10)), "fatal jwks.json: the answer is over the limit of 64 KiB"},
		"an older set":   {setKeys(signing), "operator jwks.json: it lacks the key for operator signatures, " + operatorID},
		"a private key":  {setKeys(signing, operator, private), "fatal jwks.json: key 3 includes its private part"},
		"an extra key":   {setKeys(signing, operator, string(foreign.Keys[0])), fmt.Sprintf("jwks.json: it has a key that is not ours, %q", stranger.Key.ID)},
		"a borrowed kid": {setKeys(strings.ReplaceAll(string(foreign.Keys[0]), stranger.Key.ID, id.Key.ID), operator), "fatal jwks.json: it lacks the key that signs, " + id.Key.ID},
		"no usable key":  {setKeys(operator), "fatal jwks.json: it has no public P-256 key"},
	} {
		files := must(id.Files())
		c.spoil(files)
		got := describe(id.Check(t.Context(), host{http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if w.Header().Set("Content-Type", "application/json"); files[r.URL.Path[1:]] == nil {
				w.WriteHeader(http.StatusNotFound)
			}
			_, _ = w.Write(files[r.URL.Path[1:]])
		})}))
		equal(t, name+": "+got, strings.HasPrefix(got, c.want) && (got == "") == (c.want == ""), true)
	}
	equal(t, "no network", describe(id.Check(t.Context(), host{})), "fatal unreachable agent.json: no route")
	equal(t, "a redirect", describe(id.Check(t.Context(), host{http.RedirectHandler("https://www.agent.example/agent.json", http.StatusMovedPermanently)})),
		`fatal agent.json: HTTP 301: a redirect that may not be followed, to "https://www.agent.example/agent.json"`)
}

func TestSection4_1OnlyPublicKeysAreServed(t *testing.T) {
	id := identity(t, pap.ES256)
	id.ClientID, id.Name, id.Standby = "https://agent.example/me/agent.json", "Mine", []*pap.Key{identity(t, pap.PS384).Key, id.Key}
	served := host{must(id.Handler())}
	report := pap.Inspect(t.Context(), served, id.ClientID)
	equal(t, "problems", describe(report.Problems), "")
	var kinds []string
	for _, key := range report.Keys {
		kinds = append(kinds, key.Algorithm)
	}
	equal(t, "keys", strings.Join(kinds, " "), "ES256 PS384 Ed25519")
	equal(t, "another path", describe(pap.Inspect(t.Context(), served, clientID).Problems), "fatal agent.json: HTTP 404")

	id.RedirectURIs = []string{"https://other.example/callback"}
	_, err := id.Files()
	equal(t, "a callback on another domain is refused", err != nil, true)
}

func TestSection4_2RedirectsMatchExactly(t *testing.T) {
	id := identity(t, pap.ES256)
	id.RedirectURIs = []string{"https://agent.example/back"}
	for uri, want := range map[string]bool{
		"http://127.0.0.1:5123/callback": true, "http://127.0.0.1/callback": true, "https://agent.example/back": true,
		"http://127.0.0.1:5123/callback/": false, "http://localhost:5123/callback": false, "https://agent.example:8443/back": false,
		"https://agent.example/back?a": false, "http://127.0.0.1:5123@other.example/callback": false,
	} {
		equal(t, uri, must(id.Metadata()).AllowsRedirect(uri), want)
	}
}

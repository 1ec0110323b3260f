package broker

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/pap/client"
)

const apiKey = `sk-4f/Q9+x"Tz\2L<m>8&V?b~7Kd==`

// sealedHome is a Memory with a vault. Each call of open is like a new process.
type sealedHome struct {
	testing.TB
	memory  *memory.Memory
	keyFile string
}

func newSealedHome(t testing.TB) sealedHome {
	h := sealedHome{TB: t, keyFile: filepath.Join(t.TempDir(), "key")}
	var err error
	h.memory, err = memory.Create(filepath.Join(t.TempDir(), "memory"), func(m *memory.Memory) error {
		_, _, err := Create(m, OwnerKey{File: h.keyFile})
		return err
	})
	h.check(err)
	t.Cleanup(func() { h.check(h.memory.Close()) })
	return h
}

func (h sealedHome) check(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h sealedHome) open() *Broker {
	b, err := Open(h.memory, OwnerKey{File: h.keyFile}, nil)
	h.check(err)
	return b
}

func TestTransportReachesOneOriginAndFollowsNoRedirect(t *testing.T) {
	h := newSealedHome(t)
	var strays atomic.Int32
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strays.Add(1) }))
	defer other.Close()
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/away" {
			http.Redirect(w, r, other.URL, http.StatusTemporaryRedirect)
		}
		fmt.Fprint(w, r.Header.Get("Authorization"))
	}))
	defer service.Close()
	h.check(h.open().StoreKey("model", service.URL+"/v1", apiKey))
	transport, err := h.open().Transport(Service{URL: service.URL, Secret: "model", Header: "Authorization", Prefix: "Bearer "})
	h.check(err)

	req, _ := http.NewRequest(http.MethodGet, service.URL+"/away", nil)
	resp, err := transport.RoundTrip(req)
	h.check(err)
	defer resp.Body.Close()
	if body, _ := io.ReadAll(resp.Body); resp.StatusCode != http.StatusTemporaryRedirect || !strings.HasSuffix(string(body), "Bearer "+apiKey) {
		t.Errorf("got %d %s", resp.StatusCode, body)
	}
	if len(req.Header)+len(resp.Request.Header) > 0 {
		t.Error("the caller can read the key")
	}
	// A client that follows redirects still gets no further.
	for _, to := range []string{other.URL, service.URL + "/away", strings.Replace(service.URL, "http:", "https:", 1)} {
		if _, err := (&http.Client{Transport: transport}).Get(to); err == nil || !strings.Contains(err.Error(), "this connection is to") {
			t.Errorf("%s: %v", to, err)
		}
	}
	if strays.Load() > 0 {
		t.Error("another origin was reached")
	}

	for phrase, s := range map[string]Service{"will not be sent": {URL: other.URL, Secret: "model"}, "no secret named": {URL: service.URL, Secret: "absent"}} {
		if _, err := h.open().Transport(s); !problem.Is(err, problem.NotConfigured) || !strings.Contains(err.Error(), phrase) {
			t.Errorf("%v: %v", s, err)
		}
	}
}

func TestOwnerTokenIsStableAndOfOneMemory(t *testing.T) {
	h := newSealedHome(t)
	b := h.open()
	first, _ := b.OwnerToken()
	again, _ := h.open().OwnerToken()
	other, _ := newSealedHome(t).open().OwnerToken()
	if first != again || first == other || b.Redact(first) != redacted {
		t.Errorf("got %s, %s and %s", first, again, other)
	}
}

func jsonText(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted[1 : len(quoted)-1])
}

func escapeAll(format, text string) (escaped string) {
	for _, c := range []byte(text) {
		escaped += fmt.Sprintf(format, c)
	}
	return escaped
}

func TestRedactFindsAnUnusedSecretInEachEscaping(t *testing.T) {
	h := newSealedHome(t)
	h.check(h.open().StoreKey("model", "https://model.example", apiKey))
	b := h.open()
	html, _ := json.Marshal(apiKey, jsontext.EscapeForHTML(true))
	for _, form := range []string{
		apiKey, jsonText(apiKey), jsonText(jsonText(apiKey)), string(html[1 : len(html)-1]), strings.ReplaceAll(jsonText(apiKey), "/", `\/`),
		url.QueryEscape(apiKey), url.PathEscape(apiKey), url.QueryEscape(url.QueryEscape(apiKey)), url.QueryEscape(jsonText(apiKey)),
		escapeAll("%%%02x", apiKey), escapeAll(`\u%04X`, apiKey), base64.StdEncoding.EncodeToString([]byte(apiKey)),
	} {
		const around = `caf\u00e9 100% %41\n` + "\n"
		if got := b.Redact(around + form + around + form); got != around+redacted+around+redacted {
			t.Errorf("%s became %s", form, got)
		}
	}
}

func TestRedactFindsASecretThatWasCutShort(t *testing.T) {
	const hook = "https://hooks.example/services/T024BE7LD/B01XK9Q2M/4fQ9xTz2Lm8Vb7KdW3nR"
	text := hook[:len(hook)-3] + "... at https://hooks.example/services/"
	if got := newFinder([]string{hook}).replace(text, "#"); got != "#... at https://hooks.example/services/" {
		t.Errorf("got %s", got)
	}
}

func TestRedactRemovesAllOfASignedTokenThatHoldsASecret(t *testing.T) {
	b := newSealedHome(t).open()
	b.conceal("the-user-id-4fQ9xTz2")
	encode := base64.RawURLEncoding.EncodeToString
	if got := b.Redact(encode([]byte(`{"typ":"dpop+jwt"}`)) + "." + encode([]byte(`{"sub":"the-user-id-4fQ9xTz2"}`)) + ".signature"); got != redacted {
		t.Errorf("got %s", got)
	}
}

func TestRedactProperty(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func(n int) string {
		const alphabet = `abcdefnu0123456789 %\"/+=&`
		out := make([]byte, n)
		for i := range out {
			out[i] = alphabet[random.IntN(len(alphabet))]
		}
		return string(out)
	}
	wrapped := func(s string) (lines string) {
		for s = base64.StdEncoding.EncodeToString([]byte(s)); len(s) > 16; s = s[16:] {
			lines += s[:16] + "\r\n"
		}
		return lines + s
	}
	for range 1000 {
		secret, before, after := text(minSecret+random.IntN(40)), text(random.IntN(9)), text(random.IntN(9))
		f := newFinder([]string{secret})
		if got := f.replace(before+secret+after, "#"); strings.Contains(got, secret) {
			t.Fatalf("%q is still in %q", secret, got)
		}
		for i, encode := range []func(string) string{
			jsonText, url.QueryEscape, wrapped,
			func(s string) string { return base64.URLEncoding.EncodeToString([]byte(s)) },
			func(s string) string { return url.QueryEscape(base64.StdEncoding.EncodeToString([]byte(s))) },
			func(s string) string { return jsonText(jsonText(wrapped(s))) },
		} {
			got := f.replace(encode(before+secret+after), "#")
			if kept := len(encode(before)) + len(encode(after)) + 16; !strings.Contains(got, "#") || len(got) > kept {
				t.Fatalf("encoding %d of %q around %q became %q", i, before+secret+after, secret, got)
			}
			if innocent := encode(before + text(30) + after); f.replace(innocent, "#") != innocent {
				t.Fatalf("%q was changed", innocent)
			}
		}
	}
}

func TestRedactKnowsWhatIsSecretInAStoredValue(t *testing.T) {
	h := newSealedHome(t)
	account := func(token string) client.Account {
		return client.Account{Scopes: []string{"orders:exchange"}, RefreshToken: "refresh-" + token, Tokens: map[string]client.Token{"": {Value: "access-" + token}}}
	}
	v := h.open().vault
	h.check(errors.Join(v.Put("account", "shop", account("first")), v.Put("local", "x", "ollama"), v.Put("headers", "x", map[string]string{"Authorization": "Bearer in-a-header"})))
	h.check(h.memory.WriteFile("vault/secrets/a-damaged.age", []byte("junk")))
	b := h.open()
	const public = "ollama may orders:exchange"
	if got := b.Redact(public + " refresh-first access-first in-a-header"); got != public+strings.Repeat(" "+redacted, 3) {
		t.Errorf("got %s", got)
	}

	h.check(b.vault.Put("account", "shop", account("second")))
	if got := b.Redact("access-first access-second"); got != redacted+" "+redacted {
		t.Errorf("after a refresh: %s", got)
	}
	for i := range 2 * maxRecent {
		b.conceal(fmt.Sprintf("passing-token-%06d", i))
	}
	key, _ := os.ReadFile(h.keyFile)
	if got := b.Redact("refresh-second " + string(key)); strings.Contains(got, "second") || strings.Contains(got, "AGE-SECRET") {
		t.Errorf("after many other tokens: %s", got)
	}
}

func TestLogsHoldNoSecret(t *testing.T) {
	h := newSealedHome(t)
	const key = "sk-live-4fQ9xTz2Lm8Vb7Kd"
	h.check(h.open().StoreKey("model", "https://model.example", key))
	b := h.open()
	var out bytes.Buffer
	log := b.Logger(slog.New(slog.NewJSONHandler(&out, nil)))

	log.Info("server.ready", "url", "http://127.0.0.1:3000")
	log.Info("turn.finished", "outcome", "completed without a tool")
	b.Logger(slog.New(slog.DiscardHandler)).With("server", "one of the owner's").Warn("tool.failed", "error", key)
	if b.known.loaded {
		t.Error("start-up or a plain turn opened the whole vault")
	}

	log.With("with", key).WithGroup("g").Warn(key, "text", key, "error", errors.New(key), "list", []string{key}, slog.Group("in", "raw", []byte(key)), "count", 3)
	if got := out.String(); strings.Contains(got, key) || strings.Count(got, redacted) != 6 || !strings.Contains(got, `"count":3`) {
		t.Errorf("got %s", got)
	}
}

func BenchmarkRedact(b *testing.B) {
	text := strings.Repeat(`{"url":"https://shop.example/a%20b","note":"Ordinary text of an ordinary length,\nwith \"quotes\"."},`, 10_000)
	for _, secrets := range []int{10, 1000} {
		h := newSealedHome(b)
		v := h.open().vault
		for i := range secrets {
			h.check(v.Put(fmt.Sprint(i), "x", fmt.Sprintf("sk-proj-%016x", rand.Uint64())))
		}
		b.Run(fmt.Sprintf("first/%d", secrets), func(b *testing.B) {
			for b.Loop() {
				h.open().Redact("a short result")
			}
		})
		b.Run(fmt.Sprintf("megabyte/%d", secrets), func(b *testing.B) {
			broker := h.open()
			broker.Redact(text)
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				broker.Redact(text)
			}
		})
	}
}

package company

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/pap"
)

// sign returns a MAC under the key that the replicas share. The first part says what it is for.
func (s *Server) sign(ctx context.Context, parts ...string) (string, error) {
	secret := s.secret.Load()
	if secret == nil {
		secret = new(string)
		err := s.transact(ctx, func(t *transaction) error {
			if !t.get(kindKey, "pages", secret) {
				*secret = pap.NewID() + pap.NewID()
				t.put(Record{Kind: kindKey, Key: "pages"}, secret)
			}
			return nil
		})
		if err != nil {
			return "", err
		}
		s.secret.Store(secret)
	}
	mac := hmac.New(sha256.New, []byte(*secret))
	mac.Write(framed(parts))
	return hex.EncodeToString(mac.Sum(nil)), nil
}

func same(a, b string) bool { return hmac.Equal([]byte(a), []byte(b)) }

// sealed is a value that a browser carries for us, so that a visitor who has
// proved nothing costs the store nothing. The browser can read it.
type sealed struct {
	Value   any   `json:"v"`
	Expires int64 `json:"exp"`
}

func (s *Server) seal(ctx context.Context, purpose string, v any, lifetime time.Duration) (string, error) {
	raw, err := encode(sealed{Value: v, Expires: s.config.Now().Add(lifetime).Unix()})
	if err != nil {
		return "", err
	}
	payload := base64.RawURLEncoding.EncodeToString(raw)
	mac, err := s.sign(ctx, purpose, payload)
	return mac + "_" + payload, err
}

// unseal reads what seal made for that purpose into the pointer v, unless it has expired.
func (s *Server) unseal(ctx context.Context, purpose, text string, v any) (bool, error) {
	claimed, payload, _ := strings.Cut(text, "_")
	mac, err := s.sign(ctx, purpose, payload)
	if err != nil || !same(mac, claimed) {
		return false, err
	}
	content := sealed{Value: v}
	raw, err := base64.RawURLEncoding.DecodeString(payload)
	if err == nil {
		err = json.Unmarshal(raw, &content)
	}
	return err == nil && s.config.Now().Unix() < content.Expires, err
}

// setCookie sets a cookie that no script reads. Its name starts with __Host-,
// so no other host sets it. A negative lifetime removes it.
func setCookie(w http.ResponseWriter, name, value string, lifetime time.Duration, sites http.SameSite) {
	http.SetCookie(w, &http.Cookie{Name: name, Value: value, Path: "/", MaxAge: int(lifetime.Seconds()), Secure: true, HttpOnly: true, SameSite: sites})
}

func cookie(r *http.Request, name string) string {
	if c, err := r.Cookie(name); err == nil {
		return c.Value
	}
	return ""
}

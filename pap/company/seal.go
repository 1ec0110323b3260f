package company

import (
	"context"
	"encoding/base64"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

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

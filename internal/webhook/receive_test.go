package webhook

import (
	"net/http"
	"path/filepath"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/broker"
	"github.com/satchel/satchel/internal/memory"
)

// The signatures are the examples that Standard Webhooks' libraries and GitHub's documentation give.
func TestOthersSignatures(t *testing.T) {
	var b *broker.Broker
	m, err := memory.Create(filepath.Join(t.TempDir(), "memory"), func(m *memory.Memory) (err error) {
		b, _, err = broker.Create(m, broker.OwnerKey{File: filepath.Join(t.TempDir(), "key")})
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = m.Close() })
	sent := time.Unix(1614265330, 0)
	for _, c := range []struct {
		secret, body string
		header       http.Header
	}{
		{"whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", `{"test": 2432232314}`, http.Header{
			"Webhook-Id": {"msg_p5jXN8AQM9LWM0D4loKWxJek"}, "Webhook-Timestamp": {"1614265330"}, "Webhook-Signature": {"v1,AAAA v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="},
		}},
		{"It's a Secret to Everybody", "Hello, World!", http.Header{"X-Hub-Signature-256": {"sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"}}},
	} {
		if _, err := b.StoreWebhookSecret("hook", c.secret); err != nil {
			t.Fatal(err)
		}
		signed := func(name, body string) bool {
			_, signed := verify(c.header, []byte(body), sent, func(standard bool, message []byte) []byte {
				mac, _ := b.WebhookMAC(name, standard, message)
				return mac
			})
			return signed
		}
		if !signed("hook", c.body) || signed("hook", c.body+" ") || signed("lost", c.body) {
			t.Errorf("%v: as sent %t, altered %t, with no secret %t", c.header, signed("hook", c.body), signed("hook", c.body+" "), signed("lost", c.body))
		}
	}
	if _, signed := verify(http.Header{"X-Hub-Signature-256": {"sha256="}}, nil, sent, func(bool, []byte) []byte { return nil }); signed {
		t.Error("an empty signature fits a secret that is lost")
	}
}

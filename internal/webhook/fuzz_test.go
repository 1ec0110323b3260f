package webhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/internal/tool"
)

// No headers make a signature cover another body, or give its delivery another ID.
func FuzzSignatures(f *testing.F) {
	now := time.Unix(1_800_000_000, 0)
	mac := func(standard bool, message []byte) []byte {
		h := hmac.New(sha256.New, []byte("secret"))
		h.Write(message)
		return h.Sum(nil)
	}
	const body = `{"amount":"1.1800000000.5"}`
	standard := "v1," + base64.StdEncoding.EncodeToString(mac(true, []byte("msg_1.1800000000."+body)))
	f.Add("msg_1", "1800000000", "v1,old "+standard, "", body)
	f.Add("", "", "", fmt.Sprintf("sha256=%x", mac(false, []byte(body))), body)
	f.Add(`msg_1.1800000000.{"amount":"1`, "1800000000", standard, "", `5"}`)
	f.Add("", "", "", fmt.Sprintf("sha256=%x", mac(true, []byte("msg_1.1800000000."+body))), "msg_1.1800000000."+body)
	f.Fuzz(func(t *testing.T, id, stamp, signature, hub, sent string) {
		header := http.Header{"Webhook-Id": {id}, "Webhook-Timestamp": {stamp}, "Webhook-Signature": {signature}, "X-Hub-Signature-256": {hub}}
		deliveryID, signed := verify(header, []byte(sent), now, mac)
		if _, err := parse(header, []byte(sent), deliveryID); signed && err == nil && (sent != body || deliveryID != "msg_1" && deliveryID != fmt.Sprintf("%x", sha256.Sum256([]byte(body)))) {
			t.Fatalf("accepted %q as the delivery %q", sent, deliveryID)
		}
	})
}

// Every event that is taken has an ID, and data that is JSON.
func FuzzEvents(f *testing.F) {
	f.Add([]byte(`{"specversion":"1.0","id":"1","source":"/s","type":"t","time":"2027-01-01T00:00:00Z","data":{"a":1}}`))
	f.Add([]byte("\ufeff[1, {\"type\": 2}]"))
	f.Fuzz(func(t *testing.T, body []byte) {
		in, err := parse(http.Header{}, body, "delivery")
		if err != nil {
			return
		}
		if _, err := json.Marshal(in); err != nil || in.ID == "" || in.Data != nil && tool.CheckNesting(in.Data) != nil {
			t.Fatalf("took %+v: %v", in, err)
		}
	})
}

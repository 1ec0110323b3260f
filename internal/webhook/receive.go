package webhook

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/schedule"
	"github.com/satchel/satchel/internal/tool"
)

// tolerance is how far a signature's time may be from this machine's.
const tolerance = 5 * time.Minute

// Receive takes a delivery, and reports whether its event is a new one. It returns once the event is on the disk.
func (w *Webhooks) Receive(name string, header http.Header, body []byte) (fresh bool, err error) {
	// One answer for every refusal, so that it does not tell which names there are.
	refused := problem.New(problem.Unauthorized, "this needs a webhook's signature: webhook-id, webhook-timestamp within five minutes and webhook-signature, or X-Hub-Signature-256")
	if _, err := w.Get(name); err != nil {
		return false, refused
	}
	deliveryID, signed := verify(header, body, w.Schedules.Clock.Now(), func(standard bool, message []byte) []byte {
		mac, _ := w.Broker.WebhookMAC(secretName(name), standard, message) // doctor finds a secret that is lost
		return mac
	})
	if !signed {
		return false, refused
	}
	in, err := parse(header, body, deliveryID)
	if err != nil {
		return false, err
	}
	in.Source, in.Origin, in.Data = Origin(name), Origin(name), w.redact(in.Data)
	return w.Schedules.Receive(in)
}

func (w *Webhooks) redact(data jsontext.Value) jsontext.Value {
	text := w.Broker.Redact(string(data))
	if data == nil || jsontext.Value(text).IsValid() {
		return jsontext.Value(cmp.Or(text, "null"))
	}
	return tool.Quote(text)
}

// verify checks a signature of Standard Webhooks, or of the kind that GitHub
// sends. It returns an ID of the delivery that the signature covers, so that
// one who has only seen a delivery cannot make it count again.
func verify(header http.Header, body []byte, now time.Time, mac func(standard bool, message []byte) []byte) (deliveryID string, signed bool) {
	fits := func(given, want []byte) bool { return len(want) > 0 && hmac.Equal(given, want) }
	if given, ok := strings.CutPrefix(header.Get("X-Hub-Signature-256"), "sha256="); ok {
		signature, _ := hex.DecodeString(given)
		return fmt.Sprintf("%x", sha256.Sum256(body)), fits(signature, mac(false, body))
	}
	get := func(name string) string { return cmp.Or(header.Get("Webhook-"+name), header.Get("Svix-"+name)) }
	seconds, err := strconv.ParseInt(get("Timestamp"), 10, 64)
	if err != nil || get("Id") == "" || now.Sub(time.Unix(seconds, 0)).Abs() > tolerance {
		return "", false
	}
	want := mac(true, append([]byte(get("Id")+"."+get("Timestamp")+"."), body...))
	return get("Id"), slices.ContainsFunc(strings.Fields(get("Signature")), func(one string) bool { // there are several while a sender changes its secret
		encoded, known := strings.CutPrefix(one, "v1,")
		signature, _ := base64.StdEncoding.DecodeString(encoded)
		return known && fits(signature, want)
	})
}

// cloudEvent is the members of a CloudEvent that are used. Plain JSON often has a type too.
type cloudEvent struct {
	Version string         `json:"specversion"`
	ID      string         `json:"id"`
	Source  string         `json:"source"`
	Type    string         `json:"type"`
	Subject string         `json:"subject"`
	Time    time.Time      `json:"time"`
	Data    jsontext.Value `json:"data"`
	Binary  jsontext.Value `json:"data_base64"`
}

func parse(header http.Header, body []byte, deliveryID string) (in schedule.Incoming, err error) {
	data := jsontext.Value(memory.Text(body))
	if strings.Contains(header.Get("Content-Type"), "cloudevents-batch") {
		return in, problem.New(problem.Invalid, "batches are not taken; send one event in each request")
	}
	if err := cmp.Or(tool.CheckNesting(data), data.Format()); err != nil {
		return in, problem.New(problem.Invalid, "the body must be JSON: %w", err)
	}
	var members map[string]any
	_ = json.Unmarshal(data, &members) // what is not an object has none
	if members["specversion"] == nil {
		// The headers of a CloudEvent in binary mode are not signed, so they describe it and do not identify it.
		own, _ := members["type"].(string)
		in = schedule.Incoming{ID: deliveryID, Type: cmp.Or(header.Get("Ce-Type"), header.Get("X-Github-Event"), own), Subject: header.Get("Ce-Subject"), Data: data}
		in.Time, _ = time.Parse(time.RFC3339, header.Get("Ce-Time"))
		return in, nil
	}
	var e cloudEvent
	if json.Unmarshal(data, &e) != nil || !strings.HasPrefix(e.Version, "1.") || e.ID == "" || e.Source == "" || e.Type == "" {
		return in, problem.New(problem.Invalid, "a CloudEvent needs specversion 1.0, an id, a source and a type as text, and any time in RFC 3339")
	}
	if e.Data == nil {
		e.Data = e.Binary
	}
	return schedule.Incoming{ID: strconv.Quote(e.Source) + " " + e.ID, Type: e.Type, Subject: e.Subject, Time: e.Time, Data: e.Data}, nil
}

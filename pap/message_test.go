package pap_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/pap"
)

func read[T any](t *testing.T, text string) (v T) {
	t.Helper()
	equal(t, "reading "+text, json.Unmarshal([]byte(text), &v), nil)
	return v
}

func TestSection8_4Messages(t *testing.T) {
	for members, valid := range map[string]bool{
		`"text":"a"`: true, `"data":{}`: true, `"context":{"user_available":false}`: true, `"context":{"locale":null,"units":7}`: true, `"extensions":{"a.example/b":{}}`: true,
		`"text":""`: false, `"data":[1]`: false, `"context":{"locale":7}`: false, `"context":{"time_zone":""}`: false, `"context":{"user_available":"yes"}`: false,
	} {
		m := read[pap.Message](t, `{"author":{"type":"agent"},`+members+`}`)
		equal(t, members, m.Validate() == nil, valid)
	}
	equal(t, "no author", (&pap.Message{Text: "a"}).Validate() == nil, false)
	equal(t, "an author of a later version is a person", pap.Author{Type: "team"}.Human(), false)

	cleared := read[pap.Message](t, string(must(json.Marshal(pap.Message{Context: pap.Context{"locale": nil, "c": 3}}))))
	equal(t, "context", fmt.Sprint(pap.Context{"locale": "en", "b": 2}.With(cleared.Context)), "map[b:2 c:3]")
}

func TestSection8_5Events(t *testing.T) {
	at := time.Unix(0, 0).UTC()
	equal(t, "a state event", string(must(json.Marshal(pap.Event{ID: "e", Type: pap.EventState, CreatedAt: at, State: new(pap.NewState())}))),
		`{"id":"e","type":"state","created_at":"1970-01-01T00:00:00Z","handoff":"none","responder":"agent","closed":false}`)
	equal(t, "an empty read", string(must(json.Marshal(pap.Events{ConversationID: "c", State: pap.NewState()}))),
		`{"conversation_id":"c","events":[],"cursor":"","has_more":false,"working":false,"handoff":"none","responder":"agent","closed":false}`)
	later := read[pap.Event](t, `{"id":"e","type":"typing","message":7,"created_at":"soon"}`)
	equal(t, "a later type is known", later.Known(), false)
	for _, lacking := range []string{pap.EventMessage, pap.EventState} {
		equal(t, lacking+" without its fields is refused", json.Unmarshal([]byte(`{"id":"e","type":"`+lacking+`"}`), new(pap.Event)) != nil, true)
	}
}

func TestLinks3OnlyPlainHTTPS(t *testing.T) {
	m := read[pap.Message](t, `{"extensions":{"links":{"items":[{"url":"https://a.example/x#y","title":"A"},{"url":"javascript:alert(1)"},
		{"url":"http://a.example"},{"url":"https://a.example@b.example/"},{"url":"https://a.example/#\u001b[2K"}]}}}`)
	equal(t, "links", fmt.Sprint(m.Links()), "[{https://a.example/x#y A}]")
}

func TestOperations4WebsiteHeader(t *testing.T) {
	sent := pap.WebOperation{SessionID: "ses_1", Ref: "exc_1.2.k"}
	equal(t, "the header", must(sent.Header()), `sid="ses_1", ref="exc_1.2.k"`)
	equal(t, "read back", must(pap.ParseWebOperation([]string{must(sent.Header())})), sent)
	for _, bad := range []string{"", `sid="s"`, `sid=s, ref=r`, `sid="s", ref="a/b"`, `sid="s", ref="` + strings.Repeat("r", 2049) + `"`} {
		_, err := pap.ParseWebOperation([]string{bad})
		equal(t, bad+" is refused", err != nil, true)
	}
}

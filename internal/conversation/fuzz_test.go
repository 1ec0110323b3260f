package conversation

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/model"
)

// Whatever was done to a conversation's log, what goes to a model starts with the user, and has each call's result just after it.
func FuzzTranscripts(f *testing.F) {
	const conversationID = "conv_04wq0000000000000000aa"
	m, err := memory.Create(filepath.Join(f.TempDir(), "memory"), func(m *memory.Memory) error { return m.MakeDir(directory) })
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { _ = m.Close() })
	var whole string
	for _, line := range []any{
		headerLine{&Header{ID: conversationID}}, say(model.User, "hi"), use("a", "1", "2"), callingLine{&calling{"1", "r"}}, result("1", "one"), result("2", "two", "web:a"),
		queuedLine{say(model.User, "next")}, withdrawnLine{"m"}, say(model.Assistant, "done"),
	} {
		text, _ := json.Marshal(line)
		whole += string(text) + "\n"
	}
	f.Add(whole)
	for line := range strings.Lines(whole) {
		f.Add(strings.Replace(whole, line, "{\n", 1))
	}
	f.Fuzz(func(t *testing.T, log string) {
		err := os.WriteFile(filepath.Join(m.Dir, fileOf(conversationID)), []byte(log), 0o600)
		got, unread := read(m, conversationID)
		if err != nil || unread != nil || len(got.damage) > 0 && !got.origins.Outside() {
			t.Fatal(err, unread, got.origins)
		}
		got.mend()
		var open []model.Part
		for i, message := range got.messages {
			switch {
			case message.Role == model.Tool && len(open) > 0 && message.Content[0].ToolCallID == open[0].ID:
				open = open[1:]
			case len(open) > 0 || message.Role != model.User && (i == 0 || message.Role != model.Assistant):
				t.Fatalf("message %d is %+v, while %+v have no result", i, message, open)
			default:
				open = message.Calls()
			}
		}
		if len(got.hanging()) != len(open) {
			t.Fatalf("%+v have no result, and %+v will get one", open, got.hanging())
		}
	})
}

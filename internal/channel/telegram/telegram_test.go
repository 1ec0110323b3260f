package telegram

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf16"

	"github.com/satchel/satchel/internal/channel"
)

// botAPI answers each request in this process, by its method's name and its body.
type botAPI func(method, body string) (status int, answer string)

func (b botAPI) RoundTrip(req *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(req.Body)
	status, answer := b(path.Base(req.URL.Path), string(body))
	w := httptest.NewRecorder()
	w.WriteHeader(status)
	_, _ = w.WriteString(answer)
	return w.Result(), err
}

func (b botAPI) link() channel.Link { return Service().Connect(b, "http://telegram.test") }

func TestACardsEntitiesCountInUTF16(t *testing.T) {
	out := outgoingOf("1", channel.Message{Text: "Approval 🙂", Fields: []channel.Field{{Label: "Sends", Value: "🙂 漢 *x*"}, {Label: "To", Value: "a.example"}}})
	units, marked := utf16.Encode([]rune(out.Text)), ""
	for _, e := range out.Entities {
		marked += e.Type + "=" + string(utf16.Decode(units[e.Offset:e.Offset+e.Length])) + ";"
	}
	if want := "bold=Sends;pre=🙂 漢 *x*;bold=To;pre=a.example;"; marked != want {
		t.Errorf("got %s, want %s", marked, want)
	}
}

func TestAFloodLimitIsWaitedOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		started := time.Now()
		link := botAPI(func(string, string) (int, string) {
			if time.Since(started) < 30*time.Second {
				return 429, `{"ok":false,"error_code":429,"parameters":{"retry_after":30}}`
			}
			return 200, `{"ok":true,"result":{"message_id":7}}`
		}).link()
		if id, err := link.Send(t.Context(), "1", channel.Message{Text: "hi"}); id != "7" || err != nil {
			t.Errorf("got %q, %v", id, err)
		}
	})
}

func TestARefusalNamesItsCauseAndIsNotRepeated(t *testing.T) {
	for status, want := range map[int]string{401: "@BotFather", 409: "another program", 403: "blocked by the user"} {
		asked := 0
		_, err := botAPI(func(string, string) (int, string) {
			asked++
			return status, `{"ok":false,"description":"Forbidden: bot was blocked by the user"}`
		}).link().Receive(t.Context(), "")
		if err == nil || !strings.Contains(err.Error(), want) || asked != 1 {
			t.Errorf("HTTP %d, asked %d times: %v", status, asked, err)
		}
	}
}

func TestUpdatesAreConfirmedAndAPhotoComesInTheLargestSizeThatFits(t *testing.T) {
	link := botAPI(func(method, body string) (int, string) {
		switch {
		case method == "getUpdates" && strings.Contains(body, `"offset":8`):
			return 200, `{"ok":true,"result":[{"update_id":8,"my_chat_member":{}},{"update_id":9,"message":{"from":{"id":5},"chat":{"id":5,"type":"private"},"caption":"a receipt",
				"photo":[{"file_id":"s","file_size":10},{"file_id":"m","file_size":90},{"file_id":"l","file_size":900}]}}]}`
		case method == "getFile" && body == `{"file_id":"m"}`:
			return 200, `{"ok":true,"result":{"file_path":"photos/m.jpg"}}`
		case method == "m.jpg":
			return 200, "JPEG"
		}
		return 400, `{"ok":false}`
	}).link()
	updates, err := link.Receive(t.Context(), "8")
	if err != nil || len(updates) != 2 || updates[0].Chat != "" || updates[1].Cursor != "10" || updates[1].Text != "a receipt" {
		t.Fatalf("got %+v, %v", updates, err)
	}
	if f, err := updates[1].File(t.Context(), 100); err != nil || string(f.Data) != "JPEG" || f.MediaType != "image/jpeg" {
		t.Errorf("got %+v, %v", f, err)
	}
	if _, err := updates[1].File(t.Context(), 5); err == nil || !strings.Contains(err.Error(), "over the limit") {
		t.Errorf("got %v", err)
	}
}

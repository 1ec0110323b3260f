package e2e

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/channel"
	"github.com/satchel/satchel/internal/conversation"
	"github.com/satchel/satchel/internal/inbox"
)

const (
	botToken           = "7710:AAH-q2mVx9LpW4cR8tZk3"
	theOwner, stranger = 41, 666
)

// phone is Telegram, as the owner and others use it.
type phone struct{ *script }

// botMessage is a message of the bot's, as it now reads.
type botMessage struct {
	Chat      int    `json:"chat_id"`
	Text      string `json:"text"`
	ParseMode string `json:"parse_mode"`
	Preview   struct {
		Disabled bool `json:"is_disabled"`
	} `json:"link_preview_options"`
	Markup struct {
		Rows [][]struct {
			Text string `json:"text"`
			Data string `json:"callback_data"`
		} `json:"inline_keyboard"`
	} `json:"reply_markup"`
}

// button returns the data of a button, or "".
func (m botMessage) button(label string) string {
	for _, b := range slices.Concat(m.Markup.Rows...) {
		if b.Text == label {
			return b.Data
		}
	}
	return ""
}

// pairTelegram adds the channel and pairs it, after a stranger has guessed and the code was sent in a group.
func (o *owner) pairTelegram() *phone {
	o.t.Helper()
	p := &phone{startScript(o.t, "telegram-test-api", "telegram.mjs", botToken)}
	adding := o.startWith(botToken+"\n", "channel", "add", "telegram", "--key-stdin", "--url", p.url())
	code := regexp.MustCompile(`start=(\w+)`).FindStringSubmatch(adding.says("Waiting for it").stderr.String())[1]
	p.sends(stranger, "/start AAAAAAAAAAAA")
	p.ask("say", fmt.Sprintf(`{"user":%d,"chat":-5,"type":"group","text":%q}`, stranger, code))
	p.sends(theOwner, "/start "+code)
	adding.exits(0, "Paired with «User 41")
	p.sends(stranger, "/start "+code)
	p.gets("Paired.")
	return p
}

func (p *phone) sends(user int, text string) {
	p.ask("say", fmt.Sprintf(`{"user":%d,"text":%q}`, user, text))
}

func (p *phone) presses(user int, data string) {
	p.ask("press", fmt.Sprintf(`{"user":%d,"text":%q}`, user, data))
}

func (p *phone) shown() []botMessage { return decode[[]botMessage](p.t, p.ask("shown", "{}")) }

// gets waits for a message that has each of the phrases.
func (p *phone) gets(phrases ...string) (found botMessage) {
	p.t.Helper()
	eventually(p.t, fmt.Sprintf("Telegram shows %q", phrases), func() bool {
		return slices.ContainsFunc(p.shown(), func(m botMessage) bool {
			found = m
			return !slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(m.Text, phrase) })
		})
	})
	return found
}

// startInTerminalAndApproveOnPhone sends a mail that way, with `serve` running, and returns the chat and the receipt.
func startInTerminalAndApproveOnPhone(o *owner, mail *mailServer) (*screen, *phone, action.Receipt) {
	o.t.Helper()
	o.ok("tool", "add", "mail", "--url", mail.url)
	telegram := o.pairTelegram()
	terminal := o.terminal("chat").says(`do mail_send {"text":"see you at six"}`).asks("/N]")
	card := telegram.gets("mail_send", "see you at six")
	equal(o.t, "mails before the approval", mail.sent.Load(), 0)
	telegram.presses(theOwner, card.button("Approve"))
	terminal.shows(": approved.").shows("sent mail 1")
	equal(o.t, "a button on the decided card", telegram.gets("This was approved.").button("Approve"), "")
	receipts := result[[]action.Receipt](o, "receipts", "list")
	equal(o.t, "receipts", len(receipts), 1)
	return terminal, telegram, receipts[0]
}

func TestAConversationBeginsInTheTerminalAndIsApprovedFromTelegram(t *testing.T) {
	t.Parallel()
	program(t, "tmux")
	o := newOwner(t, obliging)
	o.serve()
	terminal, telegram, receipt := startInTerminalAndApproveOnPhone(o, newMailServer(t))
	equal(t, "outcome", receipt.Outcome, action.Done)

	// The question that was answered elsewhere does not take the next line, and the conversation goes on in both places.
	terminal.says("thanks").shows("Hello there, friend.")
	telegram.sends(theOwner, "/resume")
	telegram.presses(theOwner, telegram.gets("Go on with which?").Markup.Rows[0][0].Data)
	telegram.sends(theOwner, "from the phone")
	telegram.gets("Hello there, friend.")
	contains(t, o.ok("conversations", "show", receipt.ConversationID), "see you at six", "thanks", "from the phone")
}

func TestTelegramHearsOnlyItsOwner(t *testing.T) {
	t.Parallel()
	o, mail := newOwner(t, obliging).withBackground(), newMailServer(t)
	o.ok("tool", "add", "mail", "--url", mail.url)
	telegram := o.pairTelegram() // through the background server
	s := o.serve()
	telegram.sends(stranger, "a stranger's words")
	telegram.ask("say", fmt.Sprintf(`{"user":%d,"chat":-5,"type":"group","text":"words in a group"}`, theOwner))
	telegram.sends(theOwner, `do mail_send {"text":"<b>one</b> https://example.org"}`)
	card := telegram.gets("mail_send", "<b>one</b>")
	telegram.presses(stranger, card.button("Approve"))
	telegram.presses(theOwner, card.button("Deny"))
	telegram.gets("The owner denied this")
	telegram.presses(theOwner, card.button("Approve"))
	telegram.gets("was already denied")

	// A card that does not fit has no way to approve it.
	telegram.sends(theOwner, `do mail_send {"text":"`+strings.Repeat("long ", 1000)+`"}`)
	card = telegram.gets("too long to show here. It waits in the web app")
	equal(t, "its button", card.button("Approve"), "")
	telegram.presses(theOwner, "approve "+o.pending().RequestID)
	telegram.gets("so approve it in the web app")
	telegram.sends(theOwner, "/stop")
	telegram.gets("This was cancelled.")
	equal(t, "mails", mail.sent.Load(), 0)

	// A card outlives its server, is not sent twice, and its outcome is told.
	telegram.sends(theOwner, `do mail_send {"text":"after a restart"}`)
	card = telegram.gets("Approval ", "after a restart")
	eventually(t, "the card is on record", func() bool {
		return strings.Contains(o.read("protected/channels/state/telegram.json"), o.pending().RequestID)
	})
	s.kill()
	o.serve()
	telegram.presses(theOwner, card.button("Approve"))
	telegram.gets("mail_send was carried out")
	equal(t, "mails", mail.sent.Load(), 1)

	telegram.sends(theOwner, "/new")
	telegram.ask("say", fmt.Sprintf(`{"user":%d,"text":"/stop that","more":{"forward_origin":{"type":"hidden_user"}}}`, theOwner))
	telegram.gets("Hello there, friend.")
	newest := result[[]conversation.Summary](o, "conversations", "list")[0].ID
	contains(t, o.read("conversations/"+newest+".jsonl"), "forwarded message", `"attachment:`)

	o.addOtherModel()
	telegram.sends(theOwner, "/model other")
	telegram.sends(theOwner, "who is there?")
	telegram.gets("The other model speaking.")

	cards := 0
	for _, m := range telegram.shown() {
		if m.Chat != theOwner || m.ParseMode != "" || !m.Preview.Disabled {
			t.Errorf("the bot sent %+v", m)
		}
		cards += strings.Count(m.Text, "after a restart")
	}
	equal(t, "cards of the last mail", cards, 1)
	o.keepsSecret(botToken, "a stranger's words", "words in a group")
}

// telegram-test-api has no files, so this test plays the Bot API itself.
func TestAFileFromTelegramIsAnAttachment(t *testing.T) {
	t.Parallel()
	var picture bytes.Buffer
	equal(t, "making a picture", (&png.Encoder{CompressionLevel: png.NoCompression}).Encode(&picture, image.NewGray(image.Rect(0, 0, 1200, 1200))), nil)
	messages := make(chan string, 2)
	var said output
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		result := `{"username":"bot","file_path":"map"}`
		switch path.Base(r.URL.Path) {
		case "map":
			_, _ = w.Write(picture.Bytes()) // the test fails without it
			return
		case "sendMessage":
			_, _ = io.Copy(&said, r.Body) // likewise
		case "getUpdates":
			select {
			case m := <-messages:
				result = `[{"update_id":1,"message":{"from":{"id":41},"chat":{"id":41,"type":"private"},` + m + `}}]`
			default:
				result = "[]"
			}
		}
		fmt.Fprintf(w, `{"ok":true,"result":%s}`, result)
	}))
	t.Cleanup(api.Close)
	o := newOwner(t, obliging)
	o.serve()
	adding := o.startWith(botToken+"\n", "channel", "add", "telegram", "--key-stdin", "--url", api.URL)
	messages <- `"text":"` + regexp.MustCompile(`start=(\w+)`).FindStringSubmatch(adding.says("Waiting for it").stderr.String())[1] + `"`
	adding.exits(0)
	messages <- fmt.Sprintf(`"caption":"Where is this?","document":{"file_id":"f","file_name":"map & key.png","mime_type":"image/png","file_size":%d}`, picture.Len())
	eventually(t, "the bot answers", func() bool { return strings.Count(said.String(), "chat_id") == 2 })
	contains(t, said.String(), "Hello there, friend.")
	equal(t, "the picture's size in base64", len(o.model.Requests()[0].Attached[0]) > picture.Len()*4/3, true)
	log := o.read("conversations/" + result[[]conversation.Summary](o, "conversations", "list")[0].ID + ".jsonl")
	contains(t, log, "memory:files/attachments/", `"attachment:`)
}

func TestTelegramObeysProtectedModeAndTheOffSwitch(t *testing.T) {
	t.Parallel()
	o, mail := newOwner(t, obliging), newMailServer(t)
	o.ok("tool", "add", "mail", "--url", mail.url)
	o.serve()
	telegram := o.pairTelegram()
	o.ok("pause")
	status := result[[]channel.Status](o, "channel", "list")[0]
	equal(t, "listening while paused", status.Listening, false)
	contains(t, status.Problem, "paused")
	contains(t, o.ok("doctor"), "channel telegram", "is not listening: everything is paused")
	o.ok("resume")

	o.startWith("correct horse", "protected-mode", "on").exits(0)
	o.start("tool", "call", "mail_send", `{"text":"guarded"}`)
	telegram.presses(theOwner, telegram.gets("guarded").button("Approve"))
	telegram.gets("protected mode")
	equal(t, "its status", o.pending().Status, inbox.Pending)

	o.ok("channel", "remove", "telegram")
	equal(t, "channels", len(result[[]channel.Status](o, "channel", "list")), 0)
	equal(t, "its client is left", strings.Contains(o.ok("client", "list"), "telegram"), false)
}

package telegram

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/broker"
	"github.com/satchel/satchel/internal/channel"
)

// outgoing has no parse_mode, so no text is ever markup.
type outgoing struct {
	Chat      jsontext.Value `json:"chat_id"`
	MessageID jsontext.Value `json:"message_id,omitzero"`
	Text      string         `json:"text"`
	Entities  []entity       `json:"entities,omitempty"`
	// A preview would have Telegram fetch a link that a model wrote, with whatever the model put in it.
	Preview struct {
		Disabled bool `json:"is_disabled"`
	} `json:"link_preview_options"`
	Markup struct {
		Rows [][]button `json:"inline_keyboard"`
	} `json:"reply_markup"`
}

type entity struct {
	Type   string `json:"type"`
	Offset int    `json:"offset"`
	Length int    `json:"length"`
}

type button struct {
	Text string `json:"text"`
	Data string `json:"callback_data"`
}

func outgoingOf(chat string, m channel.Message) *outgoing {
	out := &outgoing{Chat: jsontext.Value(chat)}
	out.Preview.Disabled = true
	var text strings.Builder
	units := 0
	add := func(before, piece, style string) {
		length := len(utf16.Encode([]rune(piece)))
		if units += len(before); style != "" && length > 0 {
			out.Entities = append(out.Entities, entity{Type: style, Offset: units, Length: length})
		}
		text.WriteString(before + piece)
		units += length
	}
	add("", m.Text, "")
	for _, f := range m.Fields {
		add("\n", f.Label, "bold")
		add("\n", f.Value, "pre")
	}
	out.Text = text.String()
	for _, b := range m.Buttons {
		out.Markup.Rows = append(out.Markup.Rows, []button{{Text: b.Label, Data: b.Data}})
	}
	if len(m.Buttons) == 2 && len(m.Buttons[0].Label+m.Buttons[1].Label) < 30 {
		out.Markup.Rows = [][]button{slices.Concat(out.Markup.Rows...)}
	}
	return out
}

type user struct {
	ID        int64  `json:"id"`
	FirstName string `json:"first_name"`
	Username  string `json:"username"`
}

type file struct {
	ID       string `json:"file_id"`
	Name     string `json:"file_name"`
	MIMEType string `json:"mime_type"`
	Size     int    `json:"file_size"`
	Path     string `json:"file_path"`
}

type message struct {
	From user `json:"from"`
	Chat struct {
		ID   int64  `json:"id"`
		Type string `json:"type"`
	} `json:"chat"`
	Text     string `json:"text"`
	Caption  string `json:"caption"`
	Photo    []file `json:"photo"`
	Document *file  `json:"document"`
	// With either, the words are not the sender's.
	Forwarded jsontext.Value `json:"forward_origin"`
	ViaBot    jsontext.Value `json:"via_bot"`
}

type update struct {
	ID       int64   `json:"update_id"`
	Message  message `json:"message"`
	Callback *struct {
		ID      string  `json:"id"`
		From    user    `json:"from"`
		Message message `json:"message"`
		Data    string  `json:"data"`
	} `json:"callback_query"`
}

func (b *bot) receive(ctx context.Context, cursor string) ([]channel.Update, error) {
	offset, _ := strconv.ParseInt(cursor, 10, 64) // 0 asks for all that is unconfirmed
	got, err := call[[]update](ctx, b, "getUpdates", map[string]any{"offset": offset, "timeout": pollSeconds, "allowed_updates": []string{"message", "callback_query"}})
	var updates []channel.Update
	for _, u := range got {
		updates = append(updates, b.updateOf(u))
	}
	return updates, err
}

func (b *bot) updateOf(in update) channel.Update {
	m := in.Message
	u := channel.Update{Cursor: strconv.FormatInt(in.ID+1, 10), Text: cmp.Or(m.Text, m.Caption), Quoted: m.Forwarded != nil || m.ViaBot != nil}
	if m.Document != nil || len(m.Photo) > 0 {
		u.File = func(ctx context.Context, limit int) (channel.File, error) { return b.download(ctx, in.Message, limit) }
	}
	if c := in.Callback; c != nil {
		m.Chat, m.From, u.Pressed = c.Message.Chat, c.From, c.Data
		u.Acknowledge = func(ctx context.Context) {
			_, _ = call[bool](ctx, b, "answerCallbackQuery", map[string]string{"callback_query_id": c.ID}) // it only stops a spinner
		}
	}
	if m.Chat.Type == "private" && m.From.ID != 0 {
		u.Chat, u.Sender, u.SenderName = strconv.FormatInt(m.Chat.ID, 10), strconv.FormatInt(m.From.ID, 10), m.From.FirstName
		if m.From.Username != "" {
			u.SenderName += " (@" + m.From.Username + ")"
		}
	}
	return u
}

// download fetches a message's document, or the largest size of its photo that fits.
func (b *bot) download(ctx context.Context, m message, limit int) (channel.File, error) {
	chosen := m.Document
	for _, size := range m.Photo { // smallest first
		if size.Size <= limit {
			chosen = &file{ID: size.ID, Name: "photo.jpg", MIMEType: "image/jpeg"}
		}
	}
	if chosen == nil || chosen.Size > limit {
		return channel.File{}, fmt.Errorf("that file is over the limit of %d MiB here; put it in your Memory's files/", limit>>20)
	}
	found, err := call[file](ctx, b, "getFile", map[string]string{"file_id": chosen.ID})
	if err != nil {
		return channel.File{}, err
	}
	status, data, err := b.fetch(ctx, http.MethodGet, "/file/bot"+broker.KeyInPath+"/"+found.Path, nil, int64(limit))
	if err == nil && status != http.StatusOK {
		err = fmt.Errorf("the file could not be fetched (HTTP %d); send it again", status)
	}
	return channel.File{Name: chosen.Name, MediaType: cmp.Or(chosen.MIMEType, "application/octet-stream"), Data: data}, err
}

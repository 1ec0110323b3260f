// Package channel lets the owner talk to their agents from a messenger.
//
// All that any messenger needs is here: pairing, ignoring strangers, commands,
// replies and approval cards. A channel is a client of the Gateway API, with an
// identity of its own, so it can do nothing that such a client could not. One
// messenger's part is a folder that fills in a Service, and a line in system.
package channel

import (
	"context"
	"net/http"
)

// Service is a messenger.
type Service struct {
	// URL is the address of its API.
	URL string
	// Header and Prefix say how the bot's token is sent. With no Header, it takes the place of broker.KeyInPath.
	Header, Prefix string
	// Connect dials nothing. The transport adds the token.
	Connect func(transport http.RoundTripper, url string) Link
}

// Link is one bot at a messenger.
type Link struct {
	// Limit is the most bytes of a Message.
	Limit int
	// Invite checks the token, and tells the owner how to send the bot a pairing code.
	Invite func(ctx context.Context, code string) (bot, how string, err error)
	// Receive waits a while for what came after a cursor; after "", for all that has not been taken.
	Receive func(ctx context.Context, cursor string) ([]Update, error)
	// Send shows its text as it is: no markup is read, and no link is previewed.
	Send func(ctx context.Context, chat string, m Message) (messageID string, err error)
	Edit func(ctx context.Context, chat, messageID string, m Message) error
	// Typing shows for a few seconds that a reply is coming.
	Typing func(ctx context.Context, chat string)
}

// Update is something that was sent to the bot.
type Update struct {
	// Cursor is where to go on after it.
	Cursor string
	// Chat is "" unless it is between the bot and one person.
	Chat, Sender, SenderName string

	Text string
	// Quoted says that Text is someone else's, as in a forwarded message.
	Quoted bool
	// File, unless nil, fetches what is attached, if it has at most limit bytes.
	File func(ctx context.Context, limit int) (File, error)

	// Pressed is the Data of a button. Acknowledge, unless nil, tells the messenger that it was taken.
	Pressed     string
	Acknowledge func(context.Context)
}

// File is an attachment.
type File struct {
	Name, MediaType string
	Data            []byte
}

// Message is what the bot says.
type Message struct {
	Text    string
	Fields  []Field
	Buttons []Button
}

// Field is one entry of a card. Its Value may be outside text, so it is shown
// set apart, where it can pass for neither a label nor a link.
type Field struct{ Label, Value string }

// Button sends its Data, of at most 64 bytes, when it is pressed.
type Button struct{ Label, Data string }

func (m Message) size() int {
	size := len(m.Text)
	for _, f := range m.Fields {
		size += len(f.Label) + len(f.Value) + 3
	}
	return size
}

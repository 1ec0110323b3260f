// Package telegram is the channel to Telegram's Bot API, by long polling, so
// that satchel needs no public address.
package telegram

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/broker"
	"github.com/satchel/satchel/internal/channel"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/pap"
)

const (
	// maxText is Telegram's limit in UTF-16 units, of which no text has more than it has bytes.
	maxText     = 4096
	pollSeconds = 50
	maxAnswer   = 16 << 20
)

// Service returns Telegram as a channel.
func Service() channel.Service {
	return channel.Service{URL: "https://api.telegram.org", Connect: func(transport http.RoundTripper, url string) channel.Link {
		b := &bot{transport: transport, url: url}
		return channel.Link{Limit: maxText, Invite: b.invite, Receive: b.receive, Send: b.send, Edit: b.edit, Typing: b.typing}
	}}
}

type bot struct {
	transport http.RoundTripper
	url       string
}

// answer is the envelope of every answer.
type answer[T any] struct {
	OK          bool   `json:"ok"`
	Result      T      `json:"result"`
	Description string `json:"description"`
	Parameters  struct {
		RetryAfter int `json:"retry_after"`
	} `json:"parameters"`
}

func (b *bot) fetch(ctx context.Context, method, path string, body []byte, limit int64) (status int, _ []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, (pollSeconds+20)*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, b.url+path, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := b.transport.RoundTrip(req)
	if err != nil {
		return 0, nil, fmt.Errorf("no answer from Telegram: %w", err)
	}
	body, err = pap.ReadBody(resp, limit)
	return resp.StatusCode, body, err
}

// call waits as long as a flood limit asks, and tries again after a failure that may pass.
// The worst that a repeat can do is show the owner one message twice.
func call[T any](ctx context.Context, b *bot, method string, params any) (T, error) {
	request, err := json.Marshal(params, jsontext.AllowInvalidUTF8(true))
	var a answer[T]
	for attempt := 1; err == nil; attempt++ {
		a = answer[T]{}
		status, body, failure := b.fetch(ctx, http.MethodPost, "/bot"+broker.KeyInPath+"/"+method, request, maxAnswer)
		if failure == nil && json.Unmarshal(body, &a, jsontext.AllowInvalidUTF8(true)) == nil && a.OK {
			return a.Result, nil
		}
		passing := failure != nil || status == http.StatusTooManyRequests || status >= http.StatusInternalServerError
		if attempt == 3 || !passing {
			return a.Result, cmp.Or(failure, refusal(status, a.Description))
		}
		select {
		case <-time.After(time.Duration(min(cmp.Or(a.Parameters.RetryAfter, attempt), 3600)) * time.Second):
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return a.Result, err
}

func refusal(status int, description string) error {
	switch status {
	case http.StatusUnauthorized, http.StatusNotFound:
		return errors.New("the bot's token was refused; copy it again from @BotFather")
	case http.StatusConflict:
		return errors.New("another program receives this bot's messages, by polling or a webhook; stop it, or make another bot")
	}
	return fmt.Errorf("the Bot API answered HTTP %d: %s", status, plain.Brief(description, 200))
}

func (b *bot) invite(ctx context.Context, code string) (name, how string, err error) {
	me, err := call[user](ctx, b, "getMe", struct{}{})
	return "@" + me.Username, fmt.Sprintf("Open https://t.me/%s?start=%s and press Start, or send %[2]s to @%[1]s.", me.Username, code), err
}

func (b *bot) typing(ctx context.Context, chat string) {
	ctx, cancel := context.WithTimeout(ctx, time.Second) // by a second try it would be stale
	defer cancel()
	_, _ = call[bool](ctx, b, "sendChatAction", map[string]any{"chat_id": jsontext.Value(chat), "action": "typing"}) // it is only a courtesy
}

func (b *bot) send(ctx context.Context, chat string, m channel.Message) (string, error) {
	sent, err := call[struct {
		ID int64 `json:"message_id"`
	}](ctx, b, "sendMessage", outgoingOf(chat, m))
	return strconv.FormatInt(sent.ID, 10), err
}

func (b *bot) edit(ctx context.Context, chat, messageID string, m channel.Message) error {
	out := outgoingOf(chat, m)
	out.MessageID = jsontext.Value(messageID)
	_, err := call[jsontext.Value](ctx, b, "editMessageText", out)
	return err
}

package channel

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/alarm"
	"github.com/satchel/satchel/internal/conversation"
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/gateway/client"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
)

const help = `/new starts a conversation, and /resume goes on with one from anywhere.
/agent NAME and /model NAME choose who answers; alone, they go back to the default.
/stop stops the reply under way, and /inbox shows again what waits for you.`

// maxFile is the most that is fetched. The Gateway's limit on an attachment may be lower.
const maxFile = 20 << 20

// What a button's data starts with.
const (
	approving = "approve"
	denying   = "deny"
	resuming  = "resume"
)

// obey does what the owner asks. Its error is told to them.
func (s *session) obey(ctx context.Context, u Update) error {
	if u.Acknowledge != nil {
		u.Acknowledge(ctx)
	}
	if verb, subject, pressed := strings.Cut(u.Pressed, " "); pressed && verb == resuming {
		return s.resume(ctx, subject)
	} else if pressed {
		return s.decide(ctx, subject, verb == approving)
	}
	command, argument, _ := strings.Cut(strings.TrimSpace(u.Text), " ")
	if u.Quoted || u.File != nil || !strings.HasPrefix(command, "/") || strings.Count(command, "/") > 1 { // the last is a path
		return s.talk(ctx, u)
	}
	argument = strings.TrimSpace(argument)
	set := func(said string, change func(*state)) error {
		err := s.save(change)
		if err == nil {
			s.say(ctx, said)
		}
		return err
	}
	switch command, _, _ = strings.Cut(strings.ToLower(command), "@"); command {
	case "/new":
		return set("Your next message starts a conversation.", func(st *state) { st.Conversation = "" })
	case "/agent":
		return set("Your next message starts a conversation with "+cmp.Or(argument, agent.Default)+".", func(st *state) { st.Conversation, st.Agent = "", argument })
	case "/model":
		return set("Your next messages go to "+cmp.Or(argument, "the active model")+".", func(st *state) { st.Model = argument })
	case "/resume":
		return s.resume(ctx, argument)
	case "/stop":
		_, err := call[struct{}](ctx, s, http.MethodPost, "/conversations/"+segment(s.now().Conversation)+"/cancel", struct{}{})
		return err
	case "/inbox":
		return s.showInbox(ctx)
	}
	s.say(ctx, help)
	return nil
}

// segment keeps any text within one segment of a path.
func segment(text string) string {
	return strings.ReplaceAll(url.PathEscape(cmp.Or(text, " ")), ".", "%2E")
}

// resume goes on with a conversation, or offers the latest ones.
func (s *session) resume(ctx context.Context, conversationID string) error {
	if conversationID != "" {
		c, err := call[conversation.Summary](ctx, s, http.MethodGet, "/conversations/"+segment(conversationID)+"/messages?limit=1", nil)
		if err == nil {
			err = s.save(func(st *state) { st.Conversation, st.Agent = c.ID, c.Agent })
		}
		if err == nil {
			s.say(ctx, "Going on with "+plain.Quoted(c.Title)+".")
		}
		return err
	}
	page, err := call[conversation.Page](ctx, s, http.MethodGet, "/conversations?limit=6", nil)
	if err != nil || len(page.Conversations) == 0 {
		return cmp.Or(err, errors.New("there is no conversation yet"))
	}
	m := Message{Text: "Go on with which?"}
	for _, c := range page.Conversations {
		m.Buttons = append(m.Buttons, Button{Label: plain.Brief(cmp.Or(c.Title, c.ID), 60), Data: resuming + " " + c.ID})
	}
	_, err = s.show(ctx, m)
	return err
}

// attach keeps a file as the web app does, so that the conversation only names it.
func (s *session) attach(ctx context.Context, u Update) (model.Part, error) {
	f, err := u.File(ctx, maxFile)
	if err != nil {
		return model.Part{}, err
	}
	route := "/attachments?name=" + url.QueryEscape(cmp.Or(f.Name, "file"))
	resp, err := client.Send(ctx, s.gateway, http.MethodPost, route, bytes.NewReader(f.Data), http.Header{"Content-Type": {f.MediaType}})
	if err != nil {
		return model.Part{}, err
	}
	return client.Decode[model.Part](resp)
}

func (s *session) contentOf(ctx context.Context, u Update) (content []model.Part, err error) {
	switch {
	case strings.TrimSpace(u.Text) == "":
	case u.Quoted: // as an attachment it is outside content, and not the owner's word
		content = append(content, model.Part{Type: model.File, Name: "forwarded message", URL: "data:text/plain;base64," + base64.StdEncoding.EncodeToString([]byte(u.Text))})
	default:
		content = append(content, model.Part{Type: model.Text, Text: u.Text})
	}
	if u.File != nil {
		part, err := s.attach(ctx, u)
		return append(content, part), err
	}
	if content == nil {
		err = errors.New("only text, photos and files can be read here")
	}
	return content, err
}

// talk returns once the message is saved, so that messages keep their order, and leaves the reply to follow.
func (s *session) talk(ctx context.Context, u Update) error {
	content, err := s.contentOf(ctx, u)
	if err != nil {
		return err
	}
	now, route := s.now(), "/conversations/messages?"
	if now.Conversation != "" {
		route = "/conversations/" + segment(now.Conversation) + "/messages?"
	}
	// The stream outlives ctx, since its last event says why the turn ended.
	streaming, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	unhook := context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, hangUp) })
	resp, err := client.Send(streaming, s.gateway, http.MethodPost, route+url.Values{"agent": {now.Agent}, "model": {now.Model}}.Encode(), map[string]any{"content": content}, nil)
	if err != nil {
		unhook()
		hangUp()
		return problem.New(problem.From(err).Code, "Your message was not taken: %w\n\n%s", err, help)
	}
	if resp.Header.Get("X-Queued") != "" {
		s.say(ctx, "This waits for the reply before it; /stop stops both.")
	}
	s.running.Go(func() {
		defer hangUp()
		defer unhook()
		defer resp.Body.Close()
		s.relay(ctx, resp)
	})
	return s.save(func(st *state) { st.Conversation = resp.Header.Get("X-Conversation-ID") })
}

// relay sends each stretch of a reply when it is whole. Approvals are showCards's.
func (s *session) relay(ctx context.Context, resp *http.Response) {
	var waiting atomic.Bool
	typing, stopTyping := context.WithCancel(ctx)
	defer stopTyping()
	s.running.Go(func() {
		for pause := 300 * time.Millisecond; alarm.Sleep(typing, pause) == nil; pause = 4 * time.Second {
			if !waiting.Load() && s.usable(s.record) == nil {
				s.link.Typing(typing, s.Chat)
			}
		}
	})
	var text strings.Builder
	flush := func(more string) {
		s.say(ctx, strings.TrimSpace(text.String()+"\n\n"+more))
		text.Reset()
	}
	for e, err := range client.Events(resp.Body) {
		if err != nil {
			flush("(satchel stopped during this reply.)")
			return
		}
		waiting.Store(false)
		switch e := e.(type) {
		case event.TextDelta:
			text.WriteString(e.Content)
		case event.ToolCall:
			flush("")
		case event.ApprovalRequest:
			waiting.Store(true)
		case event.Display:
			waiting.Store(true)
			s.showSignIn(ctx, e)
		case event.Question:
			waiting.Store(true)
			flush("A server has a question for you, which waits in the web app or `satchel inbox`.")
		case event.Fallback:
			flush("(" + e.Message + ")")
		case event.Error:
			flush("(" + e.Message + ")")
			return
		case event.Done:
			if e.FinishReason == model.MaxTokens {
				flush("(The reply was cut off at the model's length limit.)")
			}
			flush("")
			return
		}
	}
}

func (s *session) showSignIn(ctx context.Context, d event.Display) {
	m := Message{Text: "Sign in at " + d.Domain + ":\n" + plain.Line(d.Link), Fields: []Field{{"It calls itself", plain.Brief(d.Company, 80)}, {"Access", cmp.Or(plain.Line(strings.Join(d.Scopes, " ")), "as its page says")}}}
	if d.Code != "" {
		m.Fields = append(m.Fields, Field{"Code", plain.Line(d.Code)})
	}
	if m.size() > s.link.Limit {
		m = Message{Text: "A sign-in at " + d.Domain + " waits in the web app or `satchel inbox`."}
	}
	if _, err := s.show(ctx, m); err != nil {
		s.report(err)
	}
}

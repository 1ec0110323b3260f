package gateway

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/conversation"
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/problem"
)

// frontendTurn is a request from a front end that keeps its own copy of the
// history, and names its threads itself. Only its newest message is taken.
type frontendTurn struct {
	thread, messageID string
	content           []model.Part
}

// dialect words a turn's events as one protocol does. A stretch of text has a start and an end in both.
type dialect struct {
	start     func(conversationID string)
	openText  func(textID string)
	text      func(textID, delta string)
	closeText func(textID string)
	call      func(event.ToolCall)
	result    func(event.ToolResult)
	// beside carries what is for the owner's screen, and no part of the model's view.
	beside func(e event.Event, toolCallID string)
	end    func(event.Done, error)
}

// thread is the record that ties a front end's name to a conversation.
type thread struct {
	ConversationID string `json:"conversation_id"`
	// LastMessage is the front end's ID of the message last taken.
	LastMessage string `json:"last_message"`
}

// object is an event of someone else's protocol.
type object = map[string]any

// decodeOpen is decode for a protocol whose bodies have members that satchel has no use for.
func (r *request) decodeOpen(v any) error {
	var body jsontext.Value
	err := r.decode(&body)
	if err == nil && json.Unmarshal(body, v) != nil {
		err = problem.New(problem.Invalid, "the request's body is not of this protocol's shape; GET /openapi.yaml describes it")
	}
	return err
}

func linkedPart(url, mediaType, name string) model.Part {
	if strings.HasPrefix(mediaType, "image/") {
		return model.Part{Type: model.Image, URL: url, MIMEType: mediaType}
	}
	return model.Part{Type: model.File, URL: url, MIMEType: mediaType, Name: name}
}

// converse runs a turn, and streams it in the dialect that speak returns.
func (g *Gateway) converse(r *request, in frontendTurn, speak func(*eventStream) dialect) error {
	if in.thread == "" {
		return problem.New(problem.Invalid, "the request names no thread or chat; give it an ID of your own, or a conversation's")
	}
	// Until the record is saved, a second request of a new thread would start a second conversation.
	g.threading.Lock()
	unlock := sync.OnceFunc(g.threading.Unlock)
	defer unlock()
	file := fmt.Sprintf("protected/threads/%x.json", hashOf(r.actor.ID + " " + in.thread)[:16])
	var known thread
	if err := g.Memory.ReadJSON(file, &known); err != nil && !problem.Is(err, problem.NotFound) {
		return err
	}
	if in.messageID != "" && in.messageID == known.LastMessage {
		return problem.New(problem.Conflict, "that message was taken already, and a turn is never run twice, since it may have acted; send a new message")
	}
	if id.Valid("conv", in.thread) {
		known.ConversationID = in.thread
	}

	var d dialect
	var stream *eventStream
	var textID, toolCallID string
	var speaking sync.Mutex
	closeText := func() {
		if textID != "" {
			d.closeText(textID)
		}
		textID = ""
	}
	content := slices.DeleteFunc(in.content, func(p model.Part) bool { return p.Type == model.Text && strings.TrimSpace(p.Text) == "" })
	done, err := g.Conversations.Send(conversation.Incoming{
		ConversationID: known.ConversationID, Agent: r.URL.Query().Get("agent"), ModelName: r.URL.Query().Get("model"),
		Content: content, SenderID: r.actor.ID, CorrelationID: r.correlationID,
	}, func(conversationID string, _ bool) {
		if err := g.Memory.WriteJSON(file, thread{ConversationID: conversationID, LastMessage: in.messageID}); err != nil {
			g.Log.Error("record.failed", "conversation_id", conversationID, "error", err)
		}
		unlock()
		r.w.Header().Set(HeaderConversation, conversationID)
		r.w.Header().Set(HeaderCorrelation, r.correlationID)
		stream = newEventStream(r.w).keptAlive()
		d = speak(stream)
		d.start(conversationID)
	}, func(e event.Event) {
		speaking.Lock()
		defer speaking.Unlock()
		switch e := e.(type) {
		case event.TextDelta:
			if textID == "" {
				textID = id.New("txt")
				d.openText(textID)
			}
			d.text(textID, e.Content)
		case event.ToolCall:
			closeText()
			toolCallID = e.ID
			d.call(e)
		case event.ToolResult:
			d.result(e)
		case event.ApprovalRequest:
			d.beside(e, cmp.Or(toolCallID, e.ToolCallID)) // in handed-on work, its own is one that this client never saw
		default:
			d.beside(e, toolCallID)
		}
	})
	if stream == nil {
		return err
	}
	r.answered = true
	closeText()
	d.end(done, err)
	stream.close()
	return err
}

package gateway

import (
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/model"
)

// uiMessage is what satchel takes of the AI SDK's UIMessage.
type uiMessage struct {
	ID    string `json:"id"`
	Role  string `json:"role"`
	Parts []struct {
		Type      string `json:"type"`
		Text      string `json:"text"`
		URL       string `json:"url"`
		MediaType string `json:"mediaType"`
		Filename  string `json:"filename"`
	} `json:"parts"`
}

func (g *Gateway) serveAISDK(r *request) (any, error) {
	var in struct {
		ID       string      `json:"id"`
		Messages []uiMessage `json:"messages"`
	}
	if err := r.decodeOpen(&in); err != nil {
		return nil, err
	}
	if len(in.Messages) == 0 || in.Messages[len(in.Messages)-1].Role != model.User {
		return nil, errNoUserMessage()
	}
	last := in.Messages[len(in.Messages)-1]
	turn := frontendTurn{thread: in.ID, messageID: last.ID}
	for _, p := range last.Parts {
		part := model.Part{Type: p.Type, Text: p.Text} // one of another type is refused by name
		if p.Type == "file" {
			part = linkedPart(p.URL, p.MediaType, p.Filename)
		}
		turn.content = append(turn.content, part)
	}
	r.w.Header().Set("X-Vercel-AI-UI-Message-Stream", "v1")
	return nil, g.converse(r, turn, func(s *eventStream) dialect {
		send := func(kind string, e object) {
			e["type"] = kind
			s.sendData(e)
		}
		// The front end has no definition of the tool, and must not run it.
		ours := func(toolCallID string, e object) object {
			e["toolCallId"], e["dynamic"], e["providerExecuted"] = toolCallID, true, true
			return e
		}
		return dialect{
			start: func(conversationID string) {
				send("start", object{"messageId": id.New("msg"), "messageMetadata": object{"conversation_id": conversationID}})
			},
			openText:  func(textID string) { send("text-start", object{"id": textID}) },
			text:      func(textID, delta string) { send("text-delta", object{"id": textID, "delta": delta}) },
			closeText: func(textID string) { send("text-end", object{"id": textID}) },
			call: func(e event.ToolCall) {
				send("tool-input-available", ours(e.ID, object{"toolName": e.Tool, "input": e.Arguments}))
			},
			result: func(e event.ToolResult) {
				if e.Error != "" {
					send("tool-output-error", ours(e.ID, object{"errorText": e.Error}))
				} else {
					send("tool-output-available", ours(e.ID, object{"output": e.Output}))
				}
			},
			beside: func(e event.Event, toolCallID string) {
				send("data-"+e.Name(), object{"data": object{"toolCallId": toolCallID, "value": e}})
			},
			end: func(done event.Done, err error) {
				reason := "stop"
				if err != nil {
					reason = "error"
					send("error", object{"errorText": err.Error()})
				} else if done.FinishReason == model.MaxTokens {
					reason = "length"
				}
				send("finish", object{"finishReason": reason})
				s.sendFrame("data: [DONE]\n\n")
			},
		}
	})
}

package gateway

import (
	"cmp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
)

// aguiInput is what satchel takes of AG-UI's RunAgentInput.
type aguiInput struct {
	ThreadID string `json:"threadId"`
	RunID    string `json:"runId"`
	Messages []struct {
		ID      string         `json:"id"`
		Role    string         `json:"role"`
		Content jsontext.Value `json:"content"`
	} `json:"messages"`
}

func aguiContent(content jsontext.Value) (parts []model.Part, err error) {
	if content.Kind() == '"' {
		return []model.Part{{Type: model.Text, Text: tool.Text(content)}}, nil
	}
	var given []struct {
		Type   string `json:"type"`
		Text   string `json:"text"`
		Source struct {
			Type     string `json:"type"`
			Value    string `json:"value"`
			MIMEType string `json:"mimeType"`
		} `json:"source"`
	}
	if json.Unmarshal(content, &given) != nil {
		return nil, problem.New(problem.Invalid, "a message's content is a string, or an array of parts")
	}
	for _, p := range given {
		part := linkedPart(p.Source.Value, p.Source.MIMEType, "")
		switch {
		case p.Type == "text":
			part = model.Part{Type: model.Text, Text: p.Text}
		case p.Source.Type == "data":
			part.URL = "data:" + p.Source.MIMEType + ";base64," + p.Source.Value
		case p.Type == "image":
			part.Type = model.Image
		}
		parts = append(parts, part)
	}
	return parts, nil
}

func errNoUserMessage() error {
	return problem.New(problem.Invalid, "the last message must be the user's; satchel runs its own tools, and takes approvals at /approvals")
}

func (g *Gateway) serveAGUI(r *request) (any, error) {
	var in aguiInput
	if err := r.decodeOpen(&in); err != nil {
		return nil, err
	}
	if len(in.Messages) == 0 || in.Messages[len(in.Messages)-1].Role != model.User {
		return nil, errNoUserMessage()
	}
	last := in.Messages[len(in.Messages)-1]
	content, err := aguiContent(last.Content)
	if err != nil {
		return nil, err
	}
	return nil, g.converse(r, frontendTurn{thread: in.ThreadID, messageID: last.ID, content: content}, func(s *eventStream) dialect {
		send := func(kind string, e object) {
			e["type"] = kind
			s.sendData(e)
		}
		run := func() object { return object{"threadId": in.ThreadID, "runId": cmp.Or(in.RunID, r.correlationID)} }
		return dialect{
			start: func(conversationID string) {
				send("RUN_STARTED", run())
				send("CUSTOM", object{"name": "satchel.conversation", "value": object{"conversation_id": conversationID}})
			},
			openText:  func(textID string) { send("TEXT_MESSAGE_START", object{"messageId": textID, "role": model.Assistant}) },
			text:      func(textID, delta string) { send("TEXT_MESSAGE_CONTENT", object{"messageId": textID, "delta": delta}) },
			closeText: func(textID string) { send("TEXT_MESSAGE_END", object{"messageId": textID}) },
			call: func(e event.ToolCall) {
				send("TOOL_CALL_START", object{"toolCallId": e.ID, "toolCallName": e.Tool})
				send("TOOL_CALL_ARGS", object{"toolCallId": e.ID, "delta": string(e.Arguments)})
				send("TOOL_CALL_END", object{"toolCallId": e.ID})
			},
			result: func(e event.ToolResult) {
				send("TOOL_CALL_RESULT", object{"messageId": id.New("res"), "toolCallId": e.ID, "role": model.Tool, "content": cmp.Or(e.Error, e.Output)})
			},
			beside: func(e event.Event, toolCallID string) {
				send("CUSTOM", object{"name": "satchel." + e.Name(), "value": e, "metadata": object{"toolCallId": toolCallID}})
			},
			end: func(_ event.Done, err error) {
				if err != nil {
					send("RUN_ERROR", object{"message": err.Error(), "code": problem.From(err).Code})
				} else {
					send("RUN_FINISHED", run())
				}
			},
		}
	})
}

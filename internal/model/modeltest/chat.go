package modeltest

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

func readChat(x *exchange, body []byte) error {
	if err := json.Unmarshal(body, &x.Request); err != nil {
		return err
	}
	for i, m := range x.Messages {
		if i > 0 && m.Role != "tool" && m.Role == x.Messages[i-1].Role {
			return errors.New("conversation roles must alternate") // as local models' templates require
		}
		if m.Role == "assistant" && m.ToolCalls == nil && strings.TrimSpace(m.Text()) == "" {
			return errors.New("an assistant message needs content or tool_calls")
		}
		if m.Content.Kind() == '[' {
			if err := x.readChatParts(m.Content); err != nil {
				return err
			}
		}
	}
	// Benchmarks send long conversations, so this reads the text and not the tree.
	for _, rest := range strings.Split(x.Body, `signature":"`)[1:] {
		if x.Signatures++; !strings.HasPrefix(rest, x.signature+`"`) {
			return errors.New("corrupted thought signature")
		}
	}
	return nil
}

func (x *exchange) readChatParts(content jsontext.Value) error {
	var parts []struct {
		Type  string `json:"type"`
		Text  string `json:"text"`
		Image struct {
			URL string `json:"url"`
		} `json:"image_url"`
		File struct {
			Name string `json:"filename"`
			Data string `json:"file_data"`
		} `json:"file"`
	}
	err := json.Unmarshal(content, &parts, json.RejectUnknownMembers(true))
	for _, p := range parts {
		if p.Type == "file" && (p.File.Name == "" || !strings.HasPrefix(p.File.Data, "data:application/pdf;base64,")) {
			return errors.New("a file needs a name, and the data of a PDF")
		}
		if p.Type != "text" {
			x.Attached = append(x.Attached, p.Image.URL+p.File.Data)
		}
	}
	return err
}

// writeChat signs reasoning as OpenRouter does, and the first call after it as Gemini does.
func writeChat(x *exchange) {
	send := func(format string, args ...any) {
		fmt.Fprintf(x.w, `data: {"id":"chatcmpl-1","object":"chat.completion.chunk","choices":[{"index":0,`+format+"}]}\n\n", args...)
	}
	send(`"delta":{"role":"assistant","content":""},"finish_reason":null`)
	extra := ""
	if x.Thinking != "" {
		for _, word := range strings.SplitAfter(x.Thinking, " ") {
			send(`"delta":{"reasoning":%s,"reasoning_details":[{"type":"reasoning.text","index":0,"text":%[1]s}]}`, quote(word))
		}
		send(`"delta":{"reasoning_details":[{"type":"reasoning.text","index":0,"signature":%q}]}`, x.signature)
		extra = fmt.Sprintf(`,"extra_content":{"google":{"thought_signature":%q}}`, x.signature)
	}
	x.words(func(word jsontext.Value) { send(`"delta":{"content":%s}`, word) })
	finish := "stop"
	for i, call := range x.Calls {
		send(`"delta":{"tool_calls":[{"index":%d,"id":"call_%d_%[1]d","type":"function","function":{"name":%[3]s,"arguments":""}%s}]}`, i, x.number, quote(call.Name), extra)
		for piece := range strings.SplitAfterSeq(call.Arguments, ":") {
			send(`"delta":{"tool_calls":[{"index":%d,"function":{"arguments":%s}}]}`, i, quote(piece))
		}
		finish, extra = "tool_calls", ""
	}
	switch x.End {
	case Cut:
		return
	case Overloaded:
		fmt.Fprint(x.w, `data: {"error":{"code":502,"message":"Overloaded"},"choices":[{"index":0,"delta":{"content":""},"finish_reason":"error"}]}`+"\n\n")
		return
	case TooLong:
		finish = "length"
	case Filtered:
		finish = "content_filter"
	}
	send(`"delta":{},"finish_reason":%q`, finish)
	fmt.Fprintf(x.w, `data: {"id":"chatcmpl-1","object":"chat.completion.chunk","choices":[],"usage":{"prompt_tokens":%d,"completion_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d}}}`+"\n\ndata: [DONE]\n\n",
		x.Usage.Input, x.Usage.Output, x.Usage.Cached)
}

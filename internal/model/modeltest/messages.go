package modeltest

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

type messagesRequest struct {
	Model     string         `json:"model"`
	MaxTokens int            `json:"max_tokens"`
	Stream    bool           `json:"stream"`
	Thinking  jsontext.Value `json:"thinking"`
	Output    jsontext.Value `json:"output_config"`
	System    []block        `json:"system"`
	Tools     []struct {
		Name        string         `json:"name"`
		Description string         `json:"description"`
		Schema      jsontext.Value `json:"input_schema"`
	} `json:"tools"`
	Messages []struct {
		Role    string  `json:"role"`
		Content []block `json:"content"`
	} `json:"messages"`
}

type block struct {
	Type   string `json:"type"`
	Text   string `json:"text"`
	Title  string `json:"title"`
	Source struct {
		Type      string `json:"type"`
		URL       string `json:"url"`
		MediaType string `json:"media_type"`
		Data      string `json:"data"`
	} `json:"source"`
	Thinking  *string        `json:"thinking"`
	Signature string         `json:"signature"`
	Data      string         `json:"data"`
	ID        string         `json:"id"`
	Name      string         `json:"name"`
	Input     jsontext.Value `json:"input"`
	ToolUseID string         `json:"tool_use_id"`
	Content   string         `json:"content"`
	IsError   bool           `json:"is_error"`
	Cache     jsontext.Value `json:"cache_control"`
}

// readMessages holds each signature to its text and to all that came before its message, as newer models do.
func readMessages(x *exchange, body []byte) error {
	var r messagesRequest
	if err := json.Unmarshal(body, &r, json.RejectUnknownMembers(true)); err != nil {
		return err
	}
	if x.Header.Get("Anthropic-Version") == "" || r.MaxTokens < 1 || !r.Stream || len(r.System) != 1 {
		return errors.New("this server needs anthropic-version, max_tokens, stream and one system block")
	}
	if strings.Count(x.Body, `"cache_control":`) > 4 {
		return errors.New("at most 4 blocks may have cache_control")
	}
	x.Model = r.Model
	x.add("system", r.System[0].Text, "")
	for _, t := range r.Tools {
		x.addTool(t.Name, t.Schema)
	}
	prefix, signer := sha256.New(), x.signature
	fmt.Fprint(prefix, r.System[0].Text, r.Tools)
	for i, m := range r.Messages {
		if m.Role != []string{"user", "assistant"}[i%2] || len(m.Content) == 0 {
			return fmt.Errorf("messages.%d: roles must alternate, starting with user, and each needs content", i)
		}
		x.signature = fmt.Sprintf("%s-%.8x", signer, prefix.Sum(nil))
		for j, b := range m.Content {
			if err := x.readBlock(m.Role, b, j == len(m.Content)-1); err != nil {
				return fmt.Errorf("messages.%d.content.%d: %w", i, j, err)
			}
			fmt.Fprint(prefix, b.Type, b.Text, b.Source, b.ID, b.Name, b.Input, b.ToolUseID, b.Content, b.Signature)
		}
	}
	x.signature = fmt.Sprintf("%s-%.8x", signer, prefix.Sum(nil))
	return nil
}

func (x *exchange) signed(thinking string) string {
	return fmt.Sprintf("%s-%d", x.signature, len(thinking))
}

func (x *exchange) readBlock(role string, b block, last bool) error {
	switch role + " " + b.Type {
	case "user text", "assistant text":
		if strings.TrimSpace(b.Text) == "" {
			return errors.New("text content blocks must contain non-whitespace text")
		}
		if role == "assistant" && x.Last().ToolCalls != nil {
			return nil // the common form has no place for text after a call
		}
		x.add(role, b.Text, "")
	case "user image", "user document":
		kinds := map[string][]string{"image": {"image/jpeg", "image/png", "image/gif", "image/webp"}, "document": {"application/pdf"}}
		if b.Source.Type == "base64" && slices.Contains(kinds[b.Type], b.Source.MediaType) {
			b.Source.URL = "data:" + b.Source.MediaType + ";base64," + b.Source.Data
		} else if b.Source.Type != "url" || !strings.HasPrefix(b.Source.URL, "http") {
			return errors.New("the source is neither a URL nor data of a type that is taken")
		}
		if x.Attached = append(x.Attached, b.Source.URL); x.Last().Role != role {
			x.add(role, "", "")
		}
	case "user tool_result":
		x.add("tool", b.Content, b.ToolUseID)
	case "assistant tool_use":
		x.addCall(b.ID, b.Name, string(b.Input))
	case "assistant thinking":
		if x.Signatures++; b.Thinking == nil || b.Signature != x.signed(*b.Thinking) {
			return errors.New("invalid `signature` in `thinking` block")
		}
		fallthrough
	case "assistant redacted_thinking":
		if last || b.Cache != nil {
			return errors.New("thinking can neither end a message nor have cache_control")
		}
	default:
		return fmt.Errorf("a %s message cannot have a block of type %q", role, b.Type)
	}
	return nil
}

func writeMessages(x *exchange) {
	send := func(kind, format string, args ...any) {
		fmt.Fprintf(x.w, "event: %s\ndata: {\"type\":%[1]q%s}\n\n", kind, fmt.Sprintf(format, args...))
	}
	index := -1
	start := func(format string, args ...any) {
		index++
		send("content_block_start", `,"index":%d,"content_block":{%s}`, index, fmt.Sprintf(format, args...))
	}
	delta := func(kind, field string, value jsontext.Value) {
		send("content_block_delta", `,"index":%d,"delta":{"type":%q,%q:%s}`, index, kind, field, value)
	}
	stop := func() { send("content_block_stop", `,"index":%d`, index) }

	send("message_start", `,"message":{"id":"msg_%d","type":"message","role":"assistant","model":%s,"content":[],"stop_reason":null,"stop_sequence":null,`+
		`"usage":{"input_tokens":%d,"cache_read_input_tokens":%d,"cache_creation_input_tokens":0,"output_tokens":1}}`, x.number, quote(x.Model), x.Usage.Input-x.Usage.Cached, x.Usage.Cached)
	send("ping", "")
	if x.Thinking != "" {
		start(`"type":"thinking","thinking":"","signature":""`)
		for _, word := range strings.SplitAfter(x.Thinking, " ") {
			delta("thinking_delta", "thinking", quote(word))
		}
		delta("signature_delta", "signature", quote(x.signed(x.Thinking)))
		stop()
	}
	if x.Text != "" || x.Pause != nil {
		start(`"type":"text","text":""`)
		x.words(func(word jsontext.Value) { delta("text_delta", "text", word) })
		stop()
	}
	reason := "end_turn"
	for i, call := range x.Calls {
		reason = "tool_use"
		start(`"type":"tool_use","id":"toolu_%d_%d","name":%s,"input":{}`, x.number, i, quote(call.Name))
		for piece := range strings.SplitAfterSeq(call.Arguments, ":") {
			delta("input_json_delta", "partial_json", quote(piece))
		}
		stop()
	}
	switch x.End {
	case Cut:
		return
	case Overloaded:
		send("error", `,"error":{"type":"overloaded_error","message":"Overloaded"}`)
		return
	case TooLong:
		reason = "max_tokens"
	case Filtered:
		reason = "refusal"
	}
	send("message_delta", `,"delta":{"stop_reason":%q,"stop_sequence":null},"usage":{"input_tokens":null,"output_tokens":%d}`, reason, x.Usage.Output)
	send("message_stop", "")
}

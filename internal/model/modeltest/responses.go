package modeltest

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

type responsesRequest struct {
	Model        string         `json:"model"`
	Stream       bool           `json:"stream"`
	Store        *bool          `json:"store"`
	MaxOutput    int            `json:"max_output_tokens"`
	Reasoning    jsontext.Value `json:"reasoning"`
	Include      []string       `json:"include"`
	Instructions string         `json:"instructions"`
	Tools        []struct {
		Type        string         `json:"type"`
		Name        string         `json:"name"`
		Description string         `json:"description"`
		Parameters  jsontext.Value `json:"parameters"`
		Strict      *bool          `json:"strict"`
	} `json:"tools"`
	Input []item `json:"input"`
}

type item struct {
	Type      string         `json:"type"`
	ID        string         `json:"id"`
	Role      string         `json:"role"`
	Status    string         `json:"status"`
	Phase     string         `json:"phase"`
	Content   jsontext.Value `json:"content"`
	CallID    string         `json:"call_id"`
	Name      string         `json:"name"`
	Arguments string         `json:"arguments"`
	Output    *string        `json:"output"`
	Summary   jsontext.Value `json:"summary"`
	Encrypted string         `json:"encrypted_content"`
}

func readResponses(x *exchange, body []byte) error {
	var r responsesRequest
	if err := json.Unmarshal(body, &r, json.RejectUnknownMembers(true)); err != nil {
		return err
	}
	if r.Store == nil || *r.Store || !r.Stream {
		return errors.New("this server stores nothing, and only streams")
	}
	x.Model = r.Model
	x.add("system", r.Instructions, "")
	for _, t := range r.Tools {
		if x.addTool(t.Name, t.Parameters); t.Type != "function" || t.Strict == nil || *t.Strict {
			return errors.New("this server takes only functions that are not strict")
		}
	}
	previous := item{}
	for i, it := range append(r.Input, item{}) {
		if previous.Type == "reasoning" && it.ID == "" {
			return fmt.Errorf("the item %s of type reasoning was provided without its required following item", previous.ID)
		}
		if it.ID != "" && it.Type != "reasoning" && previous.ID == "" {
			return fmt.Errorf("the item %s was provided without its required reasoning item", it.ID)
		}
		if previous = it; i < len(r.Input) {
			if err := x.readItem(it); err != nil {
				return fmt.Errorf("input[%d]: %w", i, err)
			}
		}
	}
	return nil
}

func (x *exchange) readItem(it item) error {
	switch {
	case it.Type == "function_call":
		x.addCall(it.CallID, it.Name, it.Arguments)
	case it.Type == "function_call_output" && it.Output != nil:
		x.add("tool", *it.Output, it.CallID)
	case it.Type == "reasoning" && it.Summary.Kind() == '[':
		if x.Signatures++; it.Encrypted != x.signature {
			return errors.New("invalid_encrypted_content")
		}
	case it.Type == "message" && it.Content.Kind() == '"' && it.ID == "":
		x.Messages = append(x.Messages, Message{Role: it.Role, Content: it.Content})
	case it.Type == "message":
		return x.readParts(it)
	default:
		return fmt.Errorf("the item of type %q is not known, or lacks a member", it.Type)
	}
	return nil
}

func (x *exchange) readParts(it item) error {
	var parts []struct {
		Type        string         `json:"type"`
		Text        string         `json:"text"`
		Annotations jsontext.Value `json:"annotations"`
		ImageURL    string         `json:"image_url"`
		Detail      string         `json:"detail"`
		FileName    string         `json:"filename"`
		FileData    string         `json:"file_data"`
		FileURL     string         `json:"file_url"`
	}
	err := json.Unmarshal(it.Content, &parts, json.RejectUnknownMembers(true))
	var texts []string
	for _, p := range parts {
		switch {
		case strings.HasPrefix(p.Type, "output_") != (it.Role == "assistant") || (p.FileData == "") != (p.FileName == ""):
			return fmt.Errorf("a %s message cannot have this part of type %q", it.Role, p.Type)
		case strings.HasSuffix(p.Type, "_text"):
			texts = append(texts, p.Text)
		default:
			x.Attached = append(x.Attached, p.ImageURL+p.FileData+p.FileURL)
		}
	}
	x.add(it.Role, strings.Join(texts, "\n"), "")
	return err
}

func writeResponses(x *exchange) {
	sequence := 0
	send := func(kind, format string, args ...any) {
		sequence++
		fmt.Fprintf(x.w, "event: %s\ndata: {\"type\":%[1]q,\"sequence_number\":%d,%s}\n\n", kind, sequence, fmt.Sprintf(format, args...))
	}
	var output []string
	response := func(status, rest string) {
		send("response."+cmp.Or(status, "created"), `"response":{"id":"resp_%d","object":"response","model":%s,"status":%q,"output":[%s],%s}`,
			x.number, quote(x.Model), cmp.Or(status, "in_progress"), strings.Join(output, ","), rest)
	}
	// emit sends an item: first empty, then in pieces, then whole.
	emit := func(kind, prefix, empty, whole string, pieces func(place string)) {
		itemID := fmt.Sprintf("%s_%d_%d", prefix, x.number, len(output))
		send("response.output_item.added", `"output_index":%d,"item":{"type":%q,"id":%q,%s}`, len(output), kind, itemID, empty)
		pieces(fmt.Sprintf(`"item_id":%q,"output_index":%d`, itemID, len(output)))
		whole = fmt.Sprintf(`{"type":%q,"id":%q,%s}`, kind, itemID, whole)
		send("response.output_item.done", `"output_index":%d,"item":%s`, len(output), whole)
		output = append(output, whole)
	}

	response("", `"error":null,"usage":null`)
	if x.Thinking != "" {
		emit("reasoning", "rs", `"summary":[]`, fmt.Sprintf(`"summary":[{"type":"summary_text","text":%s}],"encrypted_content":%q`, quote(x.Thinking), x.signature), func(string) {})
	}
	if x.Text != "" || x.Pause != nil {
		whole := fmt.Sprintf(`"role":"assistant","status":"completed","content":[{"type":"output_text","text":%s,"annotations":[]}]`, quote(x.Text))
		emit("message", "msg", `"role":"assistant","status":"in_progress","content":[]`, whole, func(place string) {
			send("response.content_part.added", `%s,"content_index":0,"part":{"type":"output_text","text":"","annotations":[]}`, place)
			x.words(func(word jsontext.Value) {
				send("response.output_text.delta", `%s,"content_index":0,"delta":%s`, place, word)
			})
			send("response.output_text.done", `%s,"content_index":0,"text":%s`, place, quote(x.Text))
		})
	}
	for i, call := range x.Calls {
		start := fmt.Sprintf(`"call_id":"call_%d_%d",%s,"arguments":`, x.number, i, x.named(call.Name))
		emit("function_call", "fc", start+`""`, start+string(quote(call.Arguments)), func(place string) {
			for piece := range strings.SplitAfterSeq(call.Arguments, ":") {
				send("response.function_call_arguments.delta", `%s,"delta":%s`, place, quote(piece))
			}
		})
	}
	usage := fmt.Sprintf(`"error":null,"usage":{"input_tokens":%d,"input_tokens_details":{"cached_tokens":%d},"output_tokens":%d,"total_tokens":%d}`,
		x.Usage.Input, x.Usage.Cached, x.Usage.Output, x.Usage.Input+x.Usage.Output)
	switch x.End {
	case Cut:
	case Overloaded:
		response("failed", `"error":{"code":"server_error","message":"Overloaded"},"usage":null`)
	case TooLong:
		response("incomplete", usage+`,"incomplete_details":{"reason":"max_output_tokens"}`)
	case Filtered:
		response("incomplete", usage+`,"incomplete_details":{"reason":"content_filter"}`)
	default:
		response("completed", usage)
	}
}

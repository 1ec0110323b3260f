package importer

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// block is a piece of a message from Claude or OpenClaw, whose forms are alike.
type block struct {
	link
	Type      string         `json:"type"`
	Text      string         `json:"text"`
	Thinking  string         `json:"thinking"`
	Name      string         `json:"name"`
	Input     jsontext.Value `json:"input"`
	Arguments jsontext.Value `json:"arguments"`
	Content   jsontext.Value `json:"content"`
	Blocks    jsontext.Value `json:"contentBlocks"`
	Data      jsontext.Value `json:"data"`
	MIMEType  string         `json:"mimeType"`
	Citations []struct {
		link
		Details link `json:"details"`
	} `json:"citations"`
	Attachments []struct {
		Name    string `json:"name"`
		Content string `json:"content"`
	} `json:"attachments"`
}

// blocks returns the text of a string, a block or a list of blocks.
func (j *job) blocks(t *tree, raw jsontext.Value, depth int) string {
	switch kind := raw.Kind(); {
	case depth > 8 || kind != '[' && kind != '{':
		return str(raw)
	case kind == '{':
		return j.block(t, raw, depth+1)
	}
	var list []jsontext.Value
	j.decode(t.where, raw, &list)
	texts := make([]string, len(list))
	for i, item := range list {
		texts[i] = j.blocks(t, item, depth+1)
	}
	return paragraphs(texts...)
}

func (j *job) block(t *tree, raw jsontext.Value, depth int) string {
	var b block
	j.decode(t.where, raw, &b)
	switch b.Type {
	case "text", "voice_note", "knowledge":
		var sources []string
		for _, c := range b.Citations {
			sources = append(sources, cmp.Or(c.String(), c.Details.String()))
		}
		return paragraphs(b.String(), b.Text, labelled("Sources", strings.Join(slices.Compact(sources), "\n")))
	case "thinking":
		return labelled("Reasoning", b.Thinking)
	case "tool_use", "toolCall":
		return labelled("Call to "+b.Name, cmp.Or(j.arguments(t, b.Input), j.arguments(t, b.Arguments), "(no arguments)"))
	case "tool_result":
		return labelled("Result of "+cmp.Or(b.Name, "a tool"), j.blocks(t, b.Content, depth))
	case "image":
		data, err := base64.StdEncoding.DecodeString(str(b.Data))
		if err != nil || len(data) == 0 {
			return j.absent("an image", t.title)
		}
		name := j.place("attachments/" + fileName(digest(string(data))+"."+path.Base(b.MIMEType)))
		j.receive(name, int64(len(data)), bytes.NewReader(data))
		return "[Attached: " + name + "]"
	case "token_budget": // a counter, with nothing said
		return ""
	case "": // the message of a design chat
		texts := []string{cmp.Or(j.blocks(t, b.Blocks, depth), j.blocks(t, b.Content, depth))}
		for _, a := range b.Attachments {
			texts = append(texts, cmp.Or(labelled("Attached: "+a.Name, a.Content), "[Attached: "+a.Name+"]"))
		}
		if text := paragraphs(texts...); text != "" {
			return text
		}
	}
	return labelled(cmp.Or(b.Type, "Other content"), str(raw))
}

// arguments writes a call's arguments one to a line, so that a document among them stays readable.
func (j *job) arguments(t *tree, raw jsontext.Value) string {
	if raw.Kind() != '{' {
		return str(raw)
	}
	var members map[string]jsontext.Value
	j.decode(t.where, raw, &members)
	var lines []string
	for name, value := range members {
		lines = append(lines, name+": "+str(value))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

package mcp

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel/satchel/internal/tool"
)

// answerOf returns a result as the model reads it. A server that sends
// structured content should repeat it as text, so only one of the two is kept.
func answerOf(r *sdk.CallToolResult) (jsontext.Value, error) {
	if len(r.Content) == 0 && r.StructuredContent != nil {
		return json.Marshal(r.StructuredContent, json.Deterministic(true))
	}
	var parts []string
	for _, c := range r.Content {
		parts = append(parts, textOf(c))
	}
	if r.StructuredContent != nil && !slices.ContainsFunc(parts, func(part string) bool { return repeats(part, r.StructuredContent) }) {
		structured, err := json.Marshal(r.StructuredContent, json.Deterministic(true))
		if err != nil {
			return nil, err
		}
		parts = append(parts, string(structured))
	}
	return tool.Quote(strings.Join(parts, "\n")), nil
}

// repeats reports whether a text says what the structured content does: it is
// JSON, or it is the one member that the content wraps.
func repeats(text string, structured any) bool {
	if members, _ := structured.(map[string]any); len(members) == 1 {
		for _, only := range members {
			if _, isText := only.(string); isText && only == text {
				return true
			}
		}
	}
	return jsontext.Value(text).IsValid()
}

func textOf(content sdk.Content) string {
	switch c := content.(type) {
	case *sdk.TextContent:
		return c.Text
	case *sdk.ImageContent:
		return notText("an image", c.MIMEType, c.Data)
	case *sdk.AudioContent:
		return notText("audio", c.MIMEType, c.Data)
	case *sdk.ResourceLink:
		return strings.TrimSpace(fmt.Sprintf("[resource %s] %s %s", c.URI, c.Name, c.Description))
	case *sdk.EmbeddedResource:
		return resourceText(c.Resource)
	}
	return "[content of a kind that cannot be shown]"
}

func resourceText(r *sdk.ResourceContents) string {
	switch {
	case r == nil:
		return "[an empty resource]"
	case len(r.Blob) == 0:
		return r.Text
	case strings.HasPrefix(r.MIMEType, "text/"):
		return string(r.Blob)
	}
	return notText("the resource "+r.URI, r.MIMEType, r.Blob)
}

func notText(what, mediaType string, data []byte) string {
	return fmt.Sprintf("[%s (%s, %d bytes), left out because it is not text]", what, mediaType, len(data))
}

package mcp

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel/satchel/internal/tool"
)

// The MCP Apps extension, by which a tool comes with a screen of its own.
const (
	appsExtension = "io.modelcontextprotocol/ui"
	screenType    = "text/html;profile=mcp-app"
)

// UI is what a tool says of screens.
type UI struct {
	// Screen is the URI of the resource that shows its results.
	Screen string `json:"screen,omitzero"`
	// Only is "model" or "app" if the other may not call it.
	Only string `json:"only,omitzero"`
}

func uiOf(t *sdk.Tool) (ui UI) {
	given, _ := t.Meta["ui"].(map[string]any)
	if uri, _ := given["resourceUri"].(string); strings.HasPrefix(uri, "ui://") && len(uri) < 2048 {
		ui.Screen = uri
	}
	if visibility, ok := given["visibility"].([]any); ok && !slices.Contains(visibility, any("app")) {
		ui.Only = "model"
	} else if ok && !slices.Contains(visibility, any("model")) {
		ui.Only = "app"
	}
	return ui
}

func (c *catalog) hasScreens() bool {
	return c.Resources && slices.ContainsFunc(c.Accepted, func(d *Definition) bool { return d.UI.Screen != "" })
}

// addScreens gives tools their screens. A screen may call its own server's tools, and no others.
func (s *Server) addScreens(c *catalog, tools []*tool.Tool) {
	named := map[string]*tool.Tool{}
	for _, t := range tools {
		named[t.Name] = t
	}
	callable := map[string]tool.ScreenTool{}
	for _, d := range c.Accepted {
		t := named[toolName(s.config.Name, d.Name)]
		if t == nil {
			continue
		}
		if t.Hidden = d.UI.Only == "app"; d.UI.Only != "model" {
			callable[d.Name] = tool.ScreenTool{Name: t.Name, Effect: t.Effect}
		}
		if d.UI.Screen != "" {
			t.Screen = &tool.Screen{URI: d.UI.Screen, Reader: toolName(s.config.Name, "read_resource"), Tools: callable}
		}
	}
}

// answerForScreen is answerOf with the structured content kept apart, since a screen draws from that.
func answerForScreen(r *sdk.CallToolResult) (jsontext.Value, error) {
	if r.StructuredContent == nil || r.IsError {
		return answerOf(r)
	}
	text, err := answerOf(&sdk.CallToolResult{Content: r.Content})
	if err != nil {
		return nil, err
	}
	return json.Marshal(struct {
		Text       jsontext.Value `json:"text"`
		Structured any            `json:"structured"`
	}{text, r.StructuredContent}, json.Deterministic(true))
}

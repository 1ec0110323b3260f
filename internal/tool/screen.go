package tool

// Screen is a page that comes with a tool, and shows the owner its results.
type Screen struct {
	// URI names the page for Reader, the tool that returns it.
	URI    string `json:"uri"`
	Reader string `json:"reader"`
	// Tools are those that the page may call, by its own names for them.
	Tools map[string]ScreenTool `json:"tools"`
}

// ScreenTool is a tool that a screen may call.
type ScreenTool struct {
	Name   string `json:"name"`
	Effect Effect `json:"effect"`
}

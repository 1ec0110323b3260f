package provider

// Preset is a usual place to get a model. Nothing is dialed until the owner has chosen one.
type Preset struct {
	Label    string `json:"label"`
	Name     string `json:"name"`
	API      string `json:"api"`
	URL      string `json:"url"`
	Context  int    `json:"context"`
	NeedsKey bool   `json:"needs_key"`
}

// Presets returns what a newcomer is offered, in the terminal and in the web app.
func Presets() []Preset {
	return []Preset{
		{"Ollama, on this machine", "ollama", "openai", "http://localhost:11434/v1", 4096, false},
		{"llama.cpp, on this machine", "llama", "openai", "http://localhost:8080/v1", 4096, false},
		{"OpenAI", "openai", "responses", "https://api.openai.com/v1", 128000, true},
		{"Anthropic", "anthropic", "anthropic", "https://api.anthropic.com/v1", 200000, true},
		{"OpenRouter", "openrouter", "openai", "https://openrouter.ai/api/v1", 128000, true},
		{"Another OpenAI-compatible server, such as vLLM", "default", "openai", "", 32000, true},
	}
}

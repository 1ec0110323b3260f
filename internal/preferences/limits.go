package preferences

import "cmp"

// The limits of an agent for which the owner has set none.
const (
	defaultModelCalls = 50
	defaultTokens     = 5_000_000
)

// Limits holds the limits of all agents, and those that differ for some.
type Limits struct {
	Limit  `yaml:",inline"`
	Agents map[string]Limit `yaml:"agents,omitempty"`
	// AttachmentMiB is the largest upload; 0 for the default.
	AttachmentMiB int64 `yaml:"attachment_mib,omitempty"`
}

// Limit is how much one agent may use. A field that is 0 is not set.
type Limit struct {
	ModelCalls int `yaml:"model_calls_per_turn,omitempty"`
	Tokens     int `yaml:"tokens_per_day,omitempty"`
}

// Of returns an agent's most model calls in a turn, and tokens in a day.
func (l Limits) Of(agent string) (modelCalls, tokens int) {
	own := l.Agents[agent]
	return cmp.Or(own.ModelCalls, l.ModelCalls, defaultModelCalls), cmp.Or(own.Tokens, l.Tokens, defaultTokens)
}

// MaxAttachment returns the size of the largest upload, in bytes.
func (f *File) MaxAttachment() (int64, error) {
	p, err := f.Get()
	return min(cmp.Or(p.Limits.AttachmentMiB, 50), 1<<20) << 20, err
}

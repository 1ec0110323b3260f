// Package preferences is preferences.yaml, which the owner may edit at any time.
package preferences

import (
	"maps"
	"time"
	_ "time/tzdata" // a Memory moves to machines that have no zone files

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/goccy/go-yaml"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/safeyaml"
)

const fileName = "preferences.yaml"

// Preferences is the file's contents.
type Preferences struct {
	// TimeZone is an IANA name; "" means the machine's.
	TimeZone string `yaml:"time_zone"`
	// Model names the active one of Models.
	Model  string                   `yaml:"model"`
	Models map[string]model.Profile `yaml:"models"`
	Limits Limits                   `yaml:"limits,omitempty"`
	// EmbeddingModel, unless "", names the one of Models that lets search go by meaning too.
	EmbeddingModel string `yaml:"embedding_model,omitempty"`

	zone     *time.Location
	comments yaml.CommentMap
}

// File is the preferences of one Memory.
type File struct {
	memory  *memory.Memory
	watched *memory.Watched[Preferences]
}

// Create writes the preferences of a new Memory.
func Create(m *memory.Memory) error {
	return m.WriteFile(fileName, []byte(`# An IANA name, such as Europe/Berlin. Empty means this machine's zone.
time_zone: ""
# The active one of the models below. "satchel model add" writes these, and keeps keys in the vault.
model: ""
models: {}
# Each agent is stopped at these, and you are told.
limits:
  model_calls_per_turn: 50
  tokens_per_day: 5000000
`))
}

// Open reads nothing yet.
func Open(m *memory.Memory) *File { return &File{memory: m, watched: memory.Watch(m, fileName, parse)} }

func parse(data []byte) (Preferences, error) {
	comments := yaml.CommentMap{}
	var p Preferences
	if _, err := safeyaml.Decode(string(memory.Text(data)), &p, comments); err != nil {
		// Without its source lines, in case the owner pasted a key there.
		return p, problem.New(problem.NotConfigured, "%s cannot be read: %s; correct it", fileName, yaml.FormatError(err, false, false))
	}
	p.zone, p.comments = time.Local, comments
	if p.TimeZone != "" {
		var err error
		if p.zone, err = time.LoadLocation(p.TimeZone); err != nil {
			return p, problem.New(problem.NotConfigured, "time_zone in %s is %q, which is not known; use a name such as Europe/Berlin", fileName, p.TimeZone)
		}
	}
	return p, nil
}

// Get returns the preferences as they are now.
func (f *File) Get() (Preferences, error) { return f.watched.Get() }

// Now returns the time in the owner's zone; in the machine's if the file cannot be read.
func (f *File) Now() time.Time {
	if p, err := f.Get(); err == nil {
		return time.Now().In(p.zone)
	}
	return time.Now()
}

// Update changes the file, and keeps the owner's comments.
func (f *File) Update(change func(*Preferences) error) error {
	return f.watched.Update(func(p Preferences) error {
		shared := p.Models
		p.Models = map[string]model.Profile{}
		maps.Copy(p.Models, shared)
		if err := change(&p); err != nil {
			return err
		}
		data, err := p.encode()
		if err != nil {
			return err
		}
		return f.memory.WriteFile(fileName, data)
	})
}

// encode reads back what it writes, since the library leaves some text unquoted that YAML takes for something else.
func (p Preferences) encode() ([]byte, error) {
	data, err := yaml.MarshalWithOptions(p, yaml.WithComment(p.comments))
	if again, unread := parse(data); err != nil || unread != nil || !again.same(p) {
		return nil, problem.New(problem.Invalid, "%s could not hold that as it is meant, and is unchanged; use plainer names and values, or edit it yourself", fileName)
	}
	return data, nil
}

// same reports whether two say the same, whatever their comments.
func (p Preferences) same(other Preferences) bool {
	a, _ := json.Marshal(p, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // they are strings and numbers
	b, _ := json.Marshal(other, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return string(a) == string(b)
}

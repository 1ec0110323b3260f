package agent

import (
	"cmp"
	_ "embed"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/agent/store"
	"github.com/satchel/satchel/internal/id"
)

//go:embed starter.md
var starter string

// About is the part of plugin.json that is for people.
type About struct {
	Name        string   `json:"name"`
	Version     string   `json:"version,omitzero"`
	Description string   `json:"description,omitzero"`
	Author      Author   `json:"author,omitzero"`
	Homepage    string   `json:"homepage,omitzero"`
	Repository  string   `json:"repository,omitzero"`
	License     string   `json:"license,omitzero"`
	Keywords    []string `json:"keywords,omitempty"`
}

// Author is who a package says made it.
type Author struct {
	Name  string `json:"name,omitzero"`
	Email string `json:"email,omitzero"`
	URL   string `json:"url,omitzero"`
}

// Manifest returns a plugin.json. Its name is about's, in the characters that a plugin's name can have.
func Manifest(about About, d Declaration) store.File {
	about.Name, d.Format = Slug(about.Name, 64), DeclarationFormat
	return JSONFile(struct {
		Schema string `json:"$schema"`
		About
		Extensions map[string]Declaration `json:"extensions"`
	}{PluginSchema, about, map[string]Declaration{Namespace: d}})
}

// JSONFile returns a value as a file that people can read. The value must be one that always encodes.
func JSONFile(v any) store.File {
	data, _ := json.Marshal(v, jsontext.WithIndent("  "), json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return store.File{Data: append(data, '\n')}
}

// Slug makes any text a name of at most n lower-case letters, digits and single hyphens.
func Slug(text string, n int) string {
	name := strings.Join(strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') }), "-")
	return cmp.Or(strings.TrimSuffix(name[:min(len(name), n)], "-"), "agent")
}

// Starter returns the definition of a new agent.
func Starter(name, instructions string) store.Tree {
	t := store.Tree{"plugin.json": Manifest(About{Name: name, Version: "0.1.0"}, Declaration{ID: id.New("def"), Needs: []Need{
		{Kind: NeedModel, Name: "tools", Optional: true, Degraded: "Answer from the conversation alone."},
	}})}
	t.SetText("README.md", starter)
	t.SetText("AGENTS.md", cmp.Or(strings.TrimSpace(instructions), "You are "+name+", one of your owner's agents. Be brief and exact.\n\n"+
		"Keep what is worth remembering as Markdown notes in your work folder.\n\nSay plainly what was done and what was not.")+"\n")
	return t
}

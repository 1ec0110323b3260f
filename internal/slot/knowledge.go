package slot

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/search"
	"github.com/satchel/satchel/internal/tool"
)

// The scopes of knowledge.
const (
	AgentScope      = "agent"
	WorkspaceScope  = "workspace"
	RepositoryScope = "repository"
)

const (
	knowledgeDir = "slots/knowledge"
	maxFound     = 6
	maxEntry     = 4000
)

// Scopes returns the scopes, the narrowest first.
func Scopes() []string { return []string{RepositoryScope, AgentScope, WorkspaceScope} }

// ScopeResource is what rules call a scope.
func ScopeResource(scope string) string { return "system:knowledge/" + scope }

// entry is one thing that is known.
type entry struct {
	Kind   string `json:"kind,omitzero"`
	Title  string `json:"title"`
	Text   string `json:"text"`
	Source string `json:"source,omitzero"`
	Scope  string `json:"scope,omitzero"`
	Path   string `json:"path,omitzero"`
}

// knowledge is a way to keep entries in a scope's folder.
type knowledge interface {
	// add replaces any entry of the same kind and title, so that a decision has one home.
	add(w *work, dir string, e entry) (path string, err error)
	// parse returns false for a file that is no entry.
	parse(name, text string) (entry, bool)
}

func (s *Slots) knowledge() (knowledge, error) {
	c, err := s.choice(Knowledge)
	if c.Filler == "notes" {
		return notes{}, err
	}
	return concepts{}, err
}

// dir returns the folder of a scope for this worker, or "". No argument of a
// call can name another agent's, or another repository's.
func (w Worker) dir(scope string) string {
	switch {
	case scope == AgentScope:
		return knowledgeOf(w.Agent)
	case scope == WorkspaceScope:
		return knowledgeDir + "/workspace"
	case scope == RepositoryScope && w.Place != "":
		return knowledgeDir + "/repositories/" + w.Place
	}
	return ""
}

func (s *Slots) knowledgeTools() []*tool.Tool {
	return []*tool.Tool{
		define(s, SearchTool, tool.Read, "Search your knowledge: the decisions and lessons of earlier work. Ask in plain words.",
			`{"type":"object","properties":{"query":{"type":"string"}},"required":["query"],"additionalProperties":false}`, s.searchKnowledge),
		define(s, WriteTool, tool.Write, "Add a decision or a lesson to the knowledge. One with the same title is superseded.",
			`{"type":"object","properties":{"kind":{"type":"string","enum":["decision","lesson"]},"title":{"type":"string","maxLength":120},"text":{"type":"string","minLength":1,"maxLength":4000},"scope":{"type":"string","enum":["repository","agent","workspace"]}},"required":["kind","title","text"],"additionalProperties":false}`, s.writeKnowledge),
	}
}

func (s *Slots) searchKnowledge(w *work, args struct {
	Query string `json:"query"`
}) (any, error) {
	filler, err := s.knowledge()
	if err != nil {
		return nil, err
	}
	scopes := slices.DeleteFunc(Scopes(), func(scope string) bool { return w.dir(scope) == "" || !w.Allowed(ScopeResource(scope), "read") })
	scopeOf := func(name string) int {
		return slices.IndexFunc(scopes, func(scope string) bool { return strings.HasPrefix(name, w.dir(scope)+"/") })
	}
	results, err := s.Search.Search(w.ctx, search.Query{
		Text: args.Query, Under: knowledgeDir, Limit: 3 * maxFound, MayRead: func(name, _ string) bool { return scopeOf(name) >= 0 },
	})
	found := []entry{}
	for _, hit := range results.Hits {
		if len(found) == maxFound || slices.ContainsFunc(found, func(e entry) bool { return e.Path == hit.Path }) {
			continue
		}
		d, unread := w.load(hit.Path)
		if unread != nil { // it is not text, as a PDF is not
			d.Text, w.read = hit.Snippet, w.read.With(hit.Origins...)
		}
		if e, ok := filler.parse(hit.Path, d.Text); ok {
			if e.Scope, e.Path = scopes[scopeOf(hit.Path)], hit.Path; len(e.Text) > 2*maxEntry {
				e.Text = hit.Snippet
			}
			found = append(found, e)
		}
	}
	return map[string][]entry{"results": found}, err
}

func (s *Slots) writeKnowledge(w *work, e entry) (any, error) {
	filler, err := s.knowledge()
	if err != nil {
		return nil, err
	}
	own := AgentScope
	if w.Place != "" {
		own = RepositoryScope
	}
	e.Scope, e.Title, e.Source = cmp.Or(e.Scope, own), plain.Line(e.Title), w.Source
	switch {
	case slug(e.Title) == "":
		return nil, problem.New(problem.Invalid, "the title needs some words")
	case w.Place != "" && e.Scope != RepositoryScope: // nothing can tell which of its words are about the repository
		return nil, problem.New(problem.NotPermitted, "what is learned in a repository stays in its scope; the owner can move it to another")
	case w.dir(e.Scope) == "":
		return nil, problem.New(problem.Invalid, "this work is in no repository; leave the scope out")
	case !w.Allowed(ScopeResource(e.Scope), "write"):
		return nil, problem.New(problem.NotPermitted, "the type of %s may not write %s knowledge", w.ActorName, e.Scope)
	}
	s.changing.Lock()
	defer s.changing.Unlock()
	name, err := filler.add(w, w.dir(e.Scope), e)
	return map[string]string{"path": name}, err
}

func slug(title string) string {
	words := strings.FieldsFunc(strings.ToLower(title), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsNumber(r) })
	return plain.Start(strings.Join(words, "-"), 200)
}

// wording is a title without what does not change its sense: case, spacing and the marks of a sentence.
func wording(title string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(title), func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsPunct(r) && !strings.ContainsRune("#%&*@", r) || r == '`'
	}), " ")
}

// fileFor returns the file of an entry, given its name from the slug. Titles such as "Use C++" and "Use C#" have one slug, and neither supersedes the other.
func fileFor(w *work, k knowledge, name, title string) string {
	sum := sha256.Sum256([]byte(wording(title)))
	own := fmt.Sprintf("%s-%x.md", strings.TrimSuffix(name, ".md"), sum[:4])
	look := &work{slots: w.slots} // none of what it reads goes into the entry
	if _, err := look.load(own); err == nil {
		return own
	}
	if d, err := look.load(name); err == nil {
		if e, _ := k.parse(name, d.Text); slug(e.Title) == slug(title) && wording(e.Title) != wording(title) {
			return own
		}
	}
	return name
}

// concepts is an Open Knowledge Format bundle: a typed file for each concept.
type concepts struct{}

type concept struct {
	Type      string `yaml:"type"`
	Title     string `yaml:"title"`
	Source    string `yaml:"source,omitempty"`
	Timestamp string `yaml:"timestamp"`
}

func (k concepts) add(w *work, dir string, e entry) (string, error) {
	name := fmt.Sprintf("%s/%ss/%s.md", dir, e.Kind, slug(e.Title))
	if base := path.Base(name); base == "index.md" || base == "log.md" { // the format reserves them
		name = strings.TrimSuffix(name, ".md") + "-" + e.Kind + ".md"
	}
	name = fileFor(w, k, name, e.Title)
	text, err := withFront(concept{Type: strings.ToUpper(e.Kind[:1]) + e.Kind[1:], Title: e.Title, Source: e.Source, Timestamp: time.Now().UTC().Format(time.RFC3339)}, e.Text)
	if err != nil {
		return "", err
	}
	return name, w.store(name, text)
}

func (concepts) parse(name, text string) (entry, bool) {
	var c concept
	body, err := readFront(text, &c)
	if err != nil { // people write prose in front matter, and it is still worth reading
		body = text
	}
	base := path.Base(name)
	return entry{Kind: strings.ToLower(c.Type), Title: cmp.Or(c.Title, strings.TrimSuffix(base, ".md")), Text: body, Source: c.Source}, base != "index.md" && base != "log.md"
}

// notes is a plain folder, in which any file is an entry and its first line the title.
type notes struct{}

func (k notes) add(w *work, dir string, e entry) (string, error) {
	name := fileFor(w, k, fmt.Sprintf("%s/%s-%s.md", dir, e.Kind, slug(e.Title)), e.Title)
	return name, w.store(name, fmt.Sprintf("# %s\n\n%s\n\nSource: %s\n", e.Title, strings.TrimSpace(e.Text), e.Source))
}

func (notes) parse(name, text string) (e entry, ok bool) {
	e.Title, e.Text = heading(text)
	if at := strings.LastIndex(e.Text, "\nSource: "); at >= 0 && !strings.Contains(e.Text[at+1:], "\n") {
		e.Text, e.Source = strings.TrimSpace(e.Text[:at]), e.Text[at+len("\nSource: "):]
	}
	if kind, _, _ := strings.Cut(path.Base(name), "-"); kind == "decision" || kind == "lesson" {
		e.Kind = kind
	}
	return e, true
}

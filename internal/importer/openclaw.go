package importer

import (
	"io"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/agent/store"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
)

const notCopied = "it may hold secrets, so it is never copied; add models and sign in to servers again"

// openClaw is OpenClaw's state folder, a workspace, or an archive of either.
// Unlike a chat export it holds credentials, so only text comes in, and all of
// it passes through secrets.remove.
type openClaw struct {
	*job
	secrets *secrets
	// root is the folder of openclaw.json, and settings that file.
	root     string
	settings jsontext.Value
	// workspaces is the folders that hold a persona.
	workspaces []string
	// titles is the names that sessions were given, by their IDs.
	titles    map[string]string
	schedules []jsontext.Value
	// skills holds the files of each workspace's skills, and under shared those that all have.
	skills map[string]store.Tree
}

func readOpenClaw(j *job) (func(), error) {
	o := &openClaw{job: j, secrets: newSecrets(), titles: map[string]string{}, skills: map[string]store.Tree{}}
	j.clean = o.secrets.remove
	if err := o.locate(); err != nil {
		return nil, err
	}
	for _, e := range j.export.entries {
		if err := o.survey(e); err != nil {
			return nil, err
		}
	}
	return func() {
		for _, e := range j.export.entries {
			switch {
			case !e.wanted || j.failure() != nil:
			case isDatabase(e.name):
				j.fail(o.database(e, o.storedSessions))
			case o.isTranscript(e.name):
				j.fail(j.read(e, func(r io.Reader) error { return o.transcript(e, e.name, r) }))
			case o.destination(e.name) != "":
				o.document(e)
			}
		}
		o.agents()
		o.checkWorkspaces()
		j.skipRest(o.describe)
	}, nil
}

// below returns the rest of a name that is in a folder.
func below(dir, name string) (string, bool) {
	if dir == "." {
		return name, true
	}
	return strings.CutPrefix(name, dir+"/")
}

// locate finds the settings and the workspaces. It goes by what is there: the
// paths in the settings are those of the machine that wrote them.
func (o *openClaw) locate() error {
	var settings *entry
	byDepth := slices.Clone(o.export.entries)
	slices.SortStableFunc(byDepth, func(a, b *entry) int { return strings.Count(a.name, "/") - strings.Count(b.name, "/") })
	for _, e := range byDepth {
		dir, base := path.Dir(e.name), path.Base(e.name)
		if workspace, _ := o.workspaceOf(e.name); workspace != "" || strings.Contains("/"+dir, "/node_modules/") || strings.Contains("/"+dir, "/sandboxes/") {
			continue
		}
		if settings == nil && slices.Contains([]string{"openclaw.json", "clawdbot.json", "moltbot.json"}, base) {
			settings = e
		} else if base == "SOUL.md" || base == "IDENTITY.md" || (base == "AGENTS.md" || base == "MEMORY.md") && strings.HasPrefix(path.Base(dir), "workspace") {
			o.workspaces = append(o.workspaces, dir)
		}
	}
	if settings == nil && len(o.workspaces) == 0 {
		return problem.New(problem.Invalid, "%s is not from openclaw: it has no openclaw.json or SOUL.md; give ~/.openclaw, a workspace, or the archive from `openclaw backup create`", plain.Line(o.Path))
	}
	if settings == nil {
		o.root = path.Dir(o.workspaces[0])
		return nil
	}
	o.root = path.Dir(settings.name)
	text, err := o.text(settings)
	if err != nil {
		return err
	}
	decoded, err := decodeJSON5(text)
	if err != nil {
		return problem.New(problem.Invalid, "%s %v, so its secrets cannot be told from other text; mend it with `openclaw doctor`", plain.Line(settings.name), err)
	}
	if strings.Contains(text, "$include") {
		o.skip("the files that "+settings.name+" includes", "$include is not followed; add any MCP servers in them yourself")
	}
	o.secrets.learn("", decoded, false)
	o.settings, err = json.Marshal(decoded, tolerant())
	return err
}

func (o *openClaw) workspaceOf(name string) (workspace, rest string) {
	for _, workspace := range o.workspaces {
		if rest, ok := below(workspace, name); ok {
			return workspace, rest
		}
	}
	return "", ""
}

// folderOf names a workspace's folder in the Memory.
func (o *openClaw) folderOf(workspace string) string {
	if workspace == "." {
		return fileName(path.Base(o.Path))
	}
	return fileName(path.Base(workspace))
}

// text reads an entry, up to a byte more than a document may have.
func (o *openClaw) text(e *entry) (text string, err error) {
	err = o.read(e, func(r io.Reader) error {
		data, err := io.ReadAll(io.LimitReader(asText(r), memory.MaxDocument+1))
		text = string(data)
		return err
	})
	return text, err
}

func holdsSecrets(name string) bool {
	base := strings.ToLower(path.Base(name))
	return strings.HasPrefix(base, ".env") || hasExtension(base, ".env", ".pem", ".key", ".p12") || strings.HasPrefix(base, "id_") ||
		strings.Contains("/"+name, "/credentials/") || strings.Contains("/"+name, "/secrets/") ||
		!hasExtension(base, ".md", ".py", ".js", ".mjs", ".ts", ".sh") &&
			slices.ContainsFunc([]string{"auth", "credential", "secret", "token", "cookie"}, func(word string) bool { return strings.Contains(base, word) })
}

// isSettings takes the copies that OpenClaw keeps too, such as openclaw.json.bak, which have earlier keys.
func isSettings(name string) bool {
	return hasExtension(name, ".json", ".json5") || strings.Contains(path.Base(name), ".json.")
}

// installed reports whether a path is in what a tool made, which nobody wrote.
func installed(name string) bool {
	return slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool {
		return strings.HasPrefix(part, ".") || part == "node_modules" || part == "__pycache__" || part == "venv"
	})
}

// destination returns where a note goes, or a skill's file as FOLDER/definition/PATH, or "".
func (o *openClaw) destination(name string) string {
	workspace, rest := o.workspaceOf(name)
	folder := o.folderOf(workspace)
	if workspace == "" {
		folder = shared
		rest, _ = below(o.root, name)
	}
	switch rest = strings.TrimPrefix(rest, ".agents/"); {
	case installed(rest) || holdsSecrets(rest):
	case strings.HasPrefix(rest, "skills/"):
		return folder + "/definition/" + rest
	case workspace != "" && hasExtension(rest, ".md", ".txt") && !slices.Contains(personaFiles(), rest):
		return folder + "/notes/" + rest
	}
	return ""
}

// survey decides whether an entry is wanted, and learns its secrets before anything is written.
func (o *openClaw) survey(e *entry) error {
	workspace, rest := o.workspaceOf(e.name)
	state, inState := below(o.root, e.name)
	inState = inState && (workspace == "" || workspace == o.root)
	e.wanted = o.destination(e.name) != "" || slices.Contains(personaFiles(), rest) || o.isTranscript(e.name)
	if inState && isDatabase(e.name) {
		e.wanted, e.checked = true, true
		return o.database(e, o.storedSettings)
	}
	secret := holdsSecrets(state)
	if strings.Contains(e.name, "node_modules/") || !secret && !isSettings(e.name) || e.size > memory.MaxDocument {
		return nil
	}
	text, err := o.text(e)
	if err != nil {
		return err
	}
	switch decoded, unread := decodeJSON5(text); {
	case unread == nil:
		if secret || inState || e.wanted {
			o.secrets.learn("", decoded, secret)
		}
	case secret && utf8.ValidString(text):
		o.secrets.learnVariables(text)
		o.secrets.learn("", strings.TrimSpace(text), true)
	}
	switch {
	case inState && state == "cron/jobs.json":
		var file struct {
			Jobs []jsontext.Value `json:"jobs"`
		}
		o.decode(e.name, []byte(text), &file)
		e.wanted, o.schedules = true, append(o.schedules, file.Jobs...)
	case inState && strings.HasSuffix(e.name, "sessions/sessions.json"):
		e.wanted = true
		o.sessionNames(e.name, text)
	}
	return nil
}

func (o *openClaw) document(e *entry) {
	text, err := o.text(e)
	switch folder, rest, _ := strings.Cut(o.destination(e.name), "/"); {
	case err != nil:
		o.fail(err)
	case len(text) > memory.MaxDocument:
		o.skip(e.name, "it is over the limit of 16 MiB for one document")
	case !utf8.ValidString(text) || strings.Contains(text, "\x00"):
		o.skip(e.name, "it is not UTF-8 text, so it cannot be searched for secrets; copy it yourself")
	case strings.HasPrefix(rest, "definition/"):
		if o.skills[folder] == nil {
			o.skills[folder] = store.Tree{}
		}
		o.skills[folder].SetText(o.clean(strings.TrimPrefix(rest, "definition/")), o.clean(text))
	default:
		o.note(o.destination(e.name), text)
	}
}

// describe says why a file did not come in. It names only the folder of the many that a program keeps.
func (o *openClaw) describe(name string) (what, reason string) {
	workspace, rest := o.workspaceOf(name)
	if workspace == "" {
		rest, _ = below(o.root, name)
	}
	parts := strings.Split(rest, "/")
	depth := 1
	if at := slices.IndexFunc(parts, installed); at >= 0 && parts[0] == "skills" {
		depth = at + 1
	} else if parts[0] == "agents" || parts[0] == "skills" {
		depth = 4
	}
	if what = name; depth < len(parts) {
		what = "the other files in " + strings.TrimSuffix(name, strings.Join(parts[depth:], "/"))
	}
	switch {
	case holdsSecrets(rest) || workspace == "" && isSettings(name) && len(parts) == 1:
		return what, notCopied
	case strings.Contains(name, "/sessions/"):
		return what, "it is a deleted session, or session data in a form that satchel does not read"
	case workspace != "":
		return what, "from a workspace, only skills and .md and .txt files come in; copy the rest yourself"
	}
	return what, "it is OpenClaw's own state"
}

// checkWorkspaces lists those that the settings name, and that were not found.
func (o *openClaw) checkWorkspaces() {
	var decoded any
	_ = json.Unmarshal(o.settings, &decoded) // there may be none
	var walk func(name string, value any)
	walk = func(name string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for member, v := range value {
				walk(member, v)
			}
		case []any:
			for _, v := range value {
				walk(name, v)
			}
		case string:
			found := func(workspace string) bool { return strings.Contains("/"+workspace+"/", "/"+path.Base(value)+"/") }
			if name == "workspace" && !slices.ContainsFunc(o.workspaces, found) {
				o.skip(value, "this workspace is not in what you gave; run `satchel import openclaw` on it too")
			}
		}
	}
	if settings, ok := decoded.(map[string]any); ok {
		walk("", []any{settings["agents"], settings["agent"]})
	}
}

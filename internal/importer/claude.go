package importer

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/plain"
)

// claudeRecord is a conversation, a project or an account's memory. Exports
// have moved these from file to file, so each is known by its members.
type claudeRecord struct {
	UUID    string `json:"uuid"`
	Name    string `json:"name"`
	Title   string `json:"title"`
	Created stamp  `json:"created_at"`
	Updated stamp  `json:"updated_at"`

	Model    string          `json:"model"`
	Summary  string          `json:"summary"`
	Current  string          `json:"current_leaf_message_uuid"`
	Messages []claudeMessage `json:"chat_messages"`
	Design   []claudeMessage `json:"messages"`

	Description  string       `json:"description"`
	Instructions string       `json:"prompt_template"`
	Docs         []claudeFile `json:"docs"`

	Account         string            `json:"account_uuid"`
	Memory          string            `json:"conversations_memory"`
	ProjectMemories map[string]string `json:"project_memories"`
	MemoryFiles     []claudeFile      `json:"memory_files"`
}

type claudeMessage struct {
	UUID string `json:"uuid"`
	// Parent is absent from older exports, where each message follows the last.
	Parent      jsontext.Value `json:"parent_message_uuid"`
	Sender      string         `json:"sender"`
	Role        string         `json:"role"`
	Created     stamp          `json:"created_at"`
	Text        string         `json:"text"`
	Content     jsontext.Value `json:"content"`
	Attachments []claudeFile   `json:"attachments"`
	Files       []claudeFile   `json:"files"`
}

type claudeFile struct {
	FileName  string `json:"file_name"`
	Filename  string `json:"filename"`
	Path      string `json:"path"`
	Content   string `json:"content"`
	Extracted string `json:"extracted_content"`
}

type claude struct {
	*job
	projects map[string]string // each project's folder, by its UUID
}

func claudeNamed(name string) bool {
	return holdsConversations(name) || slices.ContainsFunc([]string{"/projects", "/memories", "/design_chats"}, func(kind string) bool {
		return strings.Contains("/"+path.Base(path.Dir(name))+"/"+path.Base(name), kind)
	})
}

func readClaude(j *job) (func(), error) {
	files, err := j.chatFiles(claudeNamed)
	c := claude{job: j, projects: map[string]string{}}
	return func() {
		var memories []claudeRecord // they name projects that may come later
		for _, e := range files {
			j.fail(j.records(e, func(where string, raw jsontext.Value) error {
				var r claudeRecord
				switch j.decode(where, raw, &r); {
				case r.Account != "" && r.UUID == "" || r.Memory != "" || len(r.ProjectMemories)+len(r.MemoryFiles) > 0:
					memories = append(memories, r)
				case r.Messages == nil && r.Design == nil && (r.Docs != nil || r.Instructions+r.Description != ""):
					c.project(r)
				default:
					j.converse(c.tree(e, where, r))
				}
				return j.failure()
			}))
		}
		for _, r := range memories {
			c.memory(r)
		}
		j.skipRest(notChat)
	}, err
}

func (c claude) project(r claudeRecord) {
	dir := "projects/" + fileName(strings.Trim(r.Name+"-"+plain.Start(r.UUID, 8), "-"))
	c.projects[r.UUID] = dir
	c.note(dir+"/project.md", paragraphs("# "+r.Name, r.Description, labelled("Instructions", r.Instructions)))
	for _, doc := range r.Docs {
		if doc.Content == "" {
			c.absent(doc.Filename, r.Name)
		} else {
			c.note(dir+"/docs/"+textName(doc.Filename), doc.Content)
		}
	}
}

// textName names the text that Claude drew from a file, which is no longer a PDF or a sheet.
func textName(name string) string {
	if name = fileName(name); hasExtension(name, ".md", ".txt") {
		return name
	}
	return name + ".txt"
}

func (c claude) memory(r claudeRecord) {
	dir := strings.TrimSuffix("memory-"+plain.Start(r.Account, 8), "-")
	if strings.TrimSpace(r.Memory) != "" {
		c.note(fileName(dir)+".md", r.Memory)
	}
	for _, project := range slices.Sorted(maps.Keys(r.ProjectMemories)) {
		if text := r.ProjectMemories[project]; strings.TrimSpace(text) != "" {
			c.note(cmp.Or(c.projects[project], "projects/"+fileName(project))+"/memory.md", text)
		}
	}
	for _, f := range r.MemoryFiles {
		c.note(fileName(dir)+"/"+strings.TrimLeft(cmp.Or(f.Path, f.Filename, "untitled.md"), "/"), f.Content)
	}
}

func (c claude) tree(e *entry, where string, r claudeRecord) *tree {
	t := &tree{where: where, key: r.UUID, title: cmp.Or(r.Name, r.Title), created: r.Created.Time, fallback: cmp.Or(r.Updated.Time, e.modified), current: r.Current}
	previous := ""
	for i, m := range append(r.Messages, r.Design...) {
		n := &node{key: cmp.Or(m.UUID, strconv.Itoa(i)), parent: cmp.Or(str(m.Parent), previous), at: m.Created.Time, role: model.Assistant, model: r.Model}
		if who := cmp.Or(m.Sender, m.Role); who == "human" || who == "user" {
			n.role = model.User
		}
		texts := []string{cmp.Or(c.blocks(t, m.Content, 0), m.Text)}
		extracted := map[string]bool{}
		for _, f := range append(m.Attachments, m.Files...) {
			if f.Extracted != "" {
				extracted[f.FileName] = true
				texts = append(texts, "[Attached: "+c.note("attachments/"+beside(textName(f.FileName), f.Extracted), f.Extracted)+"]")
			} else if !extracted[f.FileName] {
				texts = append(texts, c.absent(cmp.Or(f.FileName, "a file"), t.title))
			}
		}
		n.text, previous, t.nodes = paragraphs(texts...), n.key, append(t.nodes, n)
	}
	if t.key == "" {
		t.key = t.opening()
	}
	if r.Summary != "" {
		c.skip("Claude's summaries of conversations", "it repeats the conversations")
	}
	return t
}

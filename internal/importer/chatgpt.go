package importer

import (
	"bytes"
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/model"
)

// assetNames gives the real names of attachments, in exports that call them all .dat.
const assetNames = "conversation_asset_file_names.json"

type gptConversation struct {
	ID             string `json:"id"`
	ConversationID string `json:"conversation_id"`
	Title          string `json:"title"`
	Created        stamp  `json:"create_time"`
	Updated        stamp  `json:"update_time"`
	Model          string `json:"default_model_slug"`
	Current        string `json:"current_node"`
	Mapping        map[string]struct {
		Parent  string      `json:"parent"`
		Message *gptMessage `json:"message"`
	} `json:"mapping"`
}

type gptMessage struct {
	Author struct {
		Role string `json:"role"`
		Name string `json:"name"`
	} `json:"author"`
	Created   stamp          `json:"create_time"`
	Recipient string         `json:"recipient"`
	Content   jsontext.Value `json:"content"`
	Metadata  struct {
		Model       string `json:"model_slug"`
		Attachments []struct {
			ID   string `json:"id"`
			Name string `json:"name"`
		} `json:"attachments"`
		Instructions struct {
			User  string `json:"about_user_message"`
			Model string `json:"about_model_message"`
		} `json:"user_context_message_data"`
		References []struct {
			Matched string `json:"matched_text"`
			Alt     string `json:"alt"`
		} `json:"content_references"`
		Citations []struct {
			Metadata link `json:"metadata"`
		} `json:"citations"`
	} `json:"metadata"`
}

type link struct {
	Title string `json:"title"`
	URL   string `json:"url"`
}

func (l link) String() string { return strings.TrimSpace(l.Title + " " + l.URL) }

// gptContent is a message's content, or one of its parts. Type says which fields it has.
type gptContent struct {
	link
	Type     string           `json:"content_type"`
	Parts    []jsontext.Value `json:"parts"`
	Text     string           `json:"text"`
	Name     string           `json:"name"`
	Result   string           `json:"result"`
	Summary  string           `json:"summary"`
	Content  jsontext.Value   `json:"content"`
	Thoughts []gptContent     `json:"thoughts"`

	Asset     string         `json:"asset_pointer"`
	Audio     jsontext.Value `json:"audio_asset_pointer"`
	Video     jsontext.Value `json:"video_container_asset_pointer"`
	Profile   string         `json:"user_profile"`
	Rules     string         `json:"user_instructions"`
	Remembers string         `json:"model_set_context"`
}

type chatGPT struct {
	*job
	assetID *regexp.Regexp
	assets  map[string]string // the path in the Memory of each attachment, by its ID
}

// uploaded reports whether a file of a ChatGPT export is one that the owner attached or had made.
func uploaded(name string) bool {
	base := path.Base(name)
	return strings.HasPrefix(base, "file-") || strings.HasPrefix(base, "file_") ||
		slices.ContainsFunc([]string{"/Files__", "/personal/files/", "/dalle-generations/", "/textdocs/"}, func(dir string) bool {
			return strings.Contains("/"+path.Dir(name)+"/", dir)
		})
}

func readChatGPT(j *job) (func(), error) {
	files, err := j.chatFiles(func(name string) bool { return holdsConversations(name) && !uploaded(name) })
	if err != nil {
		return nil, err
	}
	g := chatGPT{job: j, assetID: regexp.MustCompile(`^file[-_][A-Za-z0-9]+`), assets: map[string]string{}}
	names := map[string]string{}
	for _, e := range j.export.entries {
		if path.Base(e.name) == assetNames {
			e.wanted = true
			if err := j.records(e, func(where string, record jsontext.Value) error { j.decode(where, record, &names); return nil }); err != nil {
				return nil, err
			}
		}
	}
	var attachments []*entry
	for _, e := range j.export.entries {
		if !e.wanted && uploaded(e.name) {
			e.wanted, attachments = true, append(attachments, e)
		}
	}
	return func() {
		for _, e := range attachments {
			g.attachment(e, names)
		}
		for _, e := range files {
			j.fail(j.records(e, func(where string, record jsontext.Value) error {
				j.converse(g.tree(e, where, record))
				return j.failure()
			}))
		}
		j.skipRest(notChat)
	}, nil
}

func (g chatGPT) attachment(e *entry, names map[string]string) {
	name := path.Base(e.name)
	assetID := g.assetID.FindString(name)
	if given := names[name]; given != "" {
		name = strings.TrimSuffix(name, ".dat") + "-" + path.Base(given)
	} else if assetID == "" { // nothing else tells it from others of its name
		name = beside(name, e.name[strings.LastIndex(e.name, ".zip/")+1:])
	}
	g.assets[assetID] = g.place("attachments/" + fileName(name))
	g.attach(g.assets[assetID], e)
}

func (g chatGPT) tree(e *entry, where string, record jsontext.Value) *tree {
	var c gptConversation
	g.decode(where, record, &c)
	t := &tree{where: where, key: cmp.Or(c.ConversationID, c.ID), title: c.Title, created: c.Created.Time, fallback: cmp.Or(c.Updated.Time, e.modified), current: c.Current}
	for _, key := range slices.Sorted(maps.Keys(c.Mapping)) {
		n := &node{key: key, parent: c.Mapping[key].Parent, role: model.Assistant}
		if m := c.Mapping[key].Message; m != nil {
			n.at, n.model, n.text = m.Created.Time, cmp.Or(m.Metadata.Model, c.Model), g.text(t, m)
			if m.Author.Role == "user" || m.Author.Role == "system" {
				n.role = model.User
			}
		}
		t.nodes = append(t.nodes, n)
	}
	if t.key == "" {
		t.key = t.opening()
	}
	return t
}

// text is all that a message says. Calls and results become labelled text,
// since no model here has those tools.
func (g chatGPT) text(t *tree, m *gptMessage) string {
	attached := map[string]bool{}
	text := g.content(t, m.Content, attached, 0)
	if about := m.Metadata.Instructions; !bytes.Contains(m.Content, []byte(`"user_instructions"`)) { // as older exports have them
		g.instructions(about.User, about.Model)
	}
	for _, r := range m.Metadata.References {
		if r.Alt != "" && (strings.HasPrefix(r.Matched, "\ue200") || strings.HasPrefix(r.Matched, "【")) {
			text = strings.Replace(text, r.Matched, r.Alt, 1)
		}
	}
	var sources []string
	for _, c := range m.Metadata.Citations {
		sources = append(sources, c.Metadata.String())
	}
	texts := []string{text, labelled("Sources", strings.Join(slices.Compact(sources), "\n"))}
	for _, a := range m.Metadata.Attachments {
		texts = append(texts, g.mention(t, a.ID, a.Name, attached))
	}
	switch text = paragraphs(texts...); {
	case m.Author.Role == "tool":
		return labelled("Result of "+cmp.Or(m.Author.Name, "a tool"), text)
	case m.Author.Role == "system":
		return labelled("System message", text)
	case m.Recipient == "bio" && text != "":
		g.note("memories/"+t.day(m.Created.Time)+digest(text)[:6]+".md", text)
		return labelled("Remembered", text)
	case m.Recipient != "" && m.Recipient != "all":
		return labelled("Call to "+m.Recipient, text)
	}
	return text
}

// day starts the name of a dated note.
func (t *tree) day(at time.Time) string {
	if at = cmp.Or(at, t.created); at.IsZero() {
		return ""
	}
	return at.Format("2006-01-02-")
}

// instructions makes one note of custom instructions, which every conversation repeats.
func (g chatGPT) instructions(profile, rules string) {
	if text := paragraphs(labelled("About you", profile), labelled("How to answer", rules)); text != "" {
		g.note("custom-instructions/"+digest(text)[:6]+".md", text)
	}
}

// content returns the text of a content or a part. It adds the files that it mentions to attached.
func (g chatGPT) content(t *tree, raw jsontext.Value, attached map[string]bool, depth int) string {
	if raw.Kind() != '{' || depth > 3 {
		return str(raw)
	}
	var c gptContent
	g.decode(t.where, raw, &c)
	var texts []string
	switch c.Type {
	case "text", "multimodal_text", "":
		for _, part := range c.Parts {
			texts = append(texts, g.content(t, part, attached, depth+1))
		}
		if c.Type == "" && c.Parts == nil && c.Text == "" && len(raw) > len("{}") {
			return str(raw)
		}
		return paragraphs(append(texts, c.Text)...)
	case "code", "execution_output", "audio_transcription":
		return c.Text
	case "system_error":
		return labelled("Error", paragraphs(c.Name, c.Text))
	case "tether_quote", "sonic_webpage":
		return paragraphs(c.String(), c.Text)
	case "tether_browsing_display":
		return paragraphs(c.Summary, c.Result)
	case "thoughts", "reasoning_recap":
		for _, thought := range c.Thoughts {
			texts = append(texts, thought.Summary, str(thought.Content))
		}
		return labelled("Reasoning", paragraphs(append(texts, str(c.Content))...))
	case "image_asset_pointer", "audio_asset_pointer", "video_container_asset_pointer":
		return g.mention(t, path.Base(c.Asset), "", attached)
	case "real_time_user_audio_video_asset_pointer":
		return paragraphs(g.content(t, c.Audio, attached, depth+1), g.content(t, c.Video, attached, depth+1))
	case "user_editable_context":
		g.instructions(c.Profile, c.Rules)
		return ""
	case "model_editable_context":
		if strings.TrimSpace(c.Remembers) != "" {
			g.note("memories/all-"+digest(c.Remembers)[:6]+".md", c.Remembers)
		}
		return ""
	}
	return labelled(c.Type, str(raw))
}

func (g chatGPT) mention(t *tree, assetID, name string, attached map[string]bool) string {
	key := cmp.Or(assetID, name)
	if attached[key] { // an image is both a part and an attachment
		return ""
	}
	if attached[key] = true; assetID != "" && g.assets[assetID] != "" {
		return "[Attached: " + g.assets[assetID] + "]"
	}
	return g.absent(cmp.Or(name, assetID), t.title)
}

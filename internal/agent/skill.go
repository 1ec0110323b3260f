package agent

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/goccy/go-yaml"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
)

const (
	maxFrontMatter = 16 << 10
	maxDescription = 4 << 10 // the specification's 1,024 characters, at their widest
)

// Skill is a folder that follows the Agent Skills specification.
type Skill struct {
	// Name is its folder's. Many skills give another in SKILL.md, and only folders' names are sure to differ.
	Name        string `json:"name"`
	Description string `json:"description"`
	// Dir is its path from the Memory's root.
	Dir string `json:"path"`
	// Title is the name in SKILL.md, by which other skills may refer to it.
	Title string `json:"-"`
	// Capability is the ID of the capability that brings it, if one does.
	Capability string `json:"capability,omitzero"`
}

// SplitSkill separates a SKILL.md's front matter from its body.
func SplitSkill(text string) (front, body string, err error) {
	first, rest, _ := strings.Cut(strings.TrimLeftFunc(text, unicode.IsSpace), "\n")
	if strings.TrimSpace(first) != "---" {
		return "", "", errors.New("it must start with a line of ---, then name: and description:, then another line of ---")
	}
	size := 0
	for line := range strings.Lines(rest) {
		if fence := strings.TrimRightFunc(line, unicode.IsSpace); fence == "---" || fence == "..." {
			return rest[:size], strings.TrimSpace(rest[size+len(line):]), nil
		}
		if size += len(line); size > maxFrontMatter {
			break
		}
	}
	return "", "", fmt.Errorf("no line of --- ends its front matter within %d KiB", maxFrontMatter>>10)
}

// ParseSkill reads the front matter of a SKILL.md.
func ParseSkill(text string) (Skill, error) {
	front, _, err := SplitSkill(text)
	if err != nil {
		return Skill{}, err
	}
	description := Field(front, "description")
	if description == "" {
		return Skill{}, errors.New("its front matter has no description:, which is how an agent knows when to use it")
	}
	return Skill{Title: Field(front, "name"), Description: plain.Brief(description, maxDescription)}, nil
}

// Field returns one entry of front matter. It is read apart from the others,
// and as it stands unless it is quoted or a block, because people write prose
// there. YAML would refuse "Use when: ...", and cut "issue #12" short.
func Field(front, key string) string {
	lines := strings.Split(front, "\n")
	indent := strings.TrimSuffix(front, strings.TrimLeft(front, " "))
	start := slices.IndexFunc(lines, func(line string) bool {
		name, _, ok := strings.Cut(strings.TrimPrefix(line, indent), ":")
		return ok && strings.EqualFold(strings.Trim(strings.TrimRight(name, " "), `"'`), key)
	})
	if start < 0 {
		return ""
	}
	_, value, _ := strings.Cut(lines[start], ":")
	for _, line := range lines[start+1:] {
		if line = strings.TrimPrefix(line, indent); line != "" && strings.TrimLeftFunc(line, unicode.IsSpace) == line {
			break
		}
		value += "\n " + strings.TrimSpace(line)
	}
	value = strings.TrimSpace(value)
	var entry map[string]string
	if strings.IndexAny(value, `"'|>`) == 0 && yaml.Unmarshal([]byte("key: "+value+"\n"), &entry) == nil {
		value = entry["key"]
	}
	return plain.Line(value)
}

// Read returns one of the skill's files: for "", the body of SKILL.md. Skills
// often share files, so a path may lead anywhere in the definition.
func (s Skill) Read(m *memory.Memory, name string) (memory.Document, error) {
	if name != "" {
		definition := strings.Join(strings.SplitN(s.Dir, "/", 4)[:3], "/") + "/"
		at := strings.NewReplacer("${CLAUDE_PLUGIN_ROOT}/", definition, PluginRoot+"/", definition, "${CLAUDE_SKILL_DIR}/", s.Dir+"/").Replace(name)
		if !strings.HasPrefix(at, definition) && !path.IsAbs(at) {
			at = s.Dir + "/" + at
		}
		if at = path.Clean(at); !strings.HasPrefix(at, definition) {
			return memory.Document{}, problem.New(problem.NotPermitted, "%q is outside the skill %s and its definition; give a path from its folder, such as references/guide.md", name, s.Name)
		}
		return readDocument(m, at)
	}
	d, err := readDocument(m, s.Dir+"/SKILL.md")
	if err == nil {
		_, d.Text, err = SplitSkill(d.Text)
	}
	return d, err
}

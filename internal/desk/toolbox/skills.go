package toolbox

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/desk/definition"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/source/skill"
	"github.com/satchel/satchel/internal/tool"
)

// addSkills gives the model its own skills. Their tools are served at no interface.
func (b *Toolbox) addSkills() {
	skills := b.config.Definition.Parts.Skills
	text, needed := agent.Introduce(skills)
	b.SkillsText = text
	b.SkillTools = skill.Tools(b.loadSkill, func(_ context.Context, _ tool.Call, args skill.Arguments) (tool.Result, error) {
		return skill.Search(skills, args.Query), nil
	})[:len(needed)]
}

func (b *Toolbox) loadSkill(_ context.Context, _ tool.Call, args skill.Arguments) (tool.Result, error) {
	d := b.config.Definition
	found, ok := skill.Named(d.Parts.Skills, args.Name)
	if !ok {
		return tool.Result{}, refusal(fmt.Sprintf("There is no skill named %.80q.", args.Name))
	}
	files, name := d.Parts.Files(found), "SKILL.md"
	if args.File != "" {
		name = path.Clean(strings.TrimPrefix(args.File, "${CLAUDE_SKILL_DIR}/"))
	}
	text, err := memory.Decode(name, files[name].Data)
	if _, has := files[name]; !has || err != nil {
		return tool.Result{}, refusal(fmt.Sprintf("The skill has no text file %.200q that you may read.", name))
	}
	if args.File == "" {
		_, text, err = agent.SplitSkill(text)
		if delete(files, name); len(files) > 0 {
			text += "\n\n[Give one of its files as file to read it: " + plain.Brief(strings.Join(files.Names(), ", "), 4000) + "]"
		}
		for _, name := range definition.Names(d.Tools) {
			if script, its := strings.CutPrefix(path.Clean(d.Tools[name].Script), found.Dir+"/"); its && b.Served(name) {
				text += fmt.Sprintf("\n[Run %s with the tool %s.]", script, name)
			}
		}
	}
	return tool.Result{Value: tool.Quote(text)}, err
}

package desk

import (
	"fmt"
	"path"
	"slices"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/desk/definition"
	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/company"
)

// readSkills returns the skills that the company publishes for customers' agents (9.4).
func (d *desk) readSkills() (skills []company.Skill, err error) {
	for i, name := range d.Skills {
		at := definition.At{"skills", i}
		if path.Base(name) != "SKILL.md" {
			name = path.Join(name, "SKILL.md")
		}
		text, err := d.Text(name, definition.MaxText)
		if err != nil {
			return nil, d.Errorf(at, "%v", err)
		}
		skill, err := agent.ParseSkill(text)
		if err == nil {
			err = (&pap.Skill{Name: skill.Title, Description: skill.Description, Type: pap.SkillMarkdown, URL: name, Digest: pap.SkillDigest([]byte(text))}).Validate()
		}
		if err == nil && slices.ContainsFunc(skills, func(other company.Skill) bool { return other.Name == skill.Title }) {
			err = fmt.Errorf("an earlier skill is named %s too", skill.Title)
		}
		if err != nil {
			return nil, d.Errorf(at, "%s cannot be published: %v", name, err)
		}
		skills = append(skills, company.Skill{Name: skill.Title, Description: skill.Description, Content: []byte(text)})
	}
	return skills, nil
}

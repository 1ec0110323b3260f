package agent

import (
	"fmt"
	"strings"

	"github.com/satchel/satchel/internal/plain"
)

// The tools through which a model uses skills.
const (
	LoadTool   = "skill_load"
	SearchTool = "skill_search"
)

// skillBudget is how many bytes of names and descriptions go to the model in every request.
const skillBudget = 2000

// Introduce returns what a model is told of the skills, and the tools that it needs for them.
// Descriptions are shortened before any skill is left out.
func Introduce(skills []Skill) (text string, tools []string) {
	if len(skills) == 0 {
		return "", nil
	}
	const heading = "\n\nSkills. When one fits the task, first read it with " + LoadTool + ":"
	var list string
	var listed int
	for _, limit := range []int{skillBudget, 400, 250, 150} {
		list, listed = "", 0
		for _, skill := range skills {
			line := "\n- " + plain.Line(skill.Name) + ": " + plain.Brief(skill.Description, limit)
			if len(list)+len(line) > skillBudget {
				break
			}
			list, listed = list+line, listed+1
		}
		if listed == len(skills) {
			return heading + list, []string{LoadTool}
		}
	}
	return heading + list + fmt.Sprintf("\n%d more; find them with %s.", len(skills)-listed, SearchTool), []string{LoadTool, SearchTool}
}

// missing tells a model what it lacks, so that it does not go on as though it had it.
// The reasons stay out: they quote files, and this goes into the instructions.
func missing(name string, broken int, waiting []string) (text string) {
	if broken > 0 {
		text += fmt.Sprintf("\n\nSome of your skills or servers are broken and left out. Tell the owner, if one is needed, that `satchel agent show %s` says why.", name)
	}
	if len(waiting) > 0 {
		text += fmt.Sprintf("\n\nThese cannot run until the owner runs `satchel agent allow %s`: %s", name, plain.Brief(strings.Join(waiting, ", "), 200))
	}
	return text
}

// degraded tells a model how its author wants it to do without what is missing here.
func degraded(findings []Finding) (text string) {
	for _, f := range findings {
		if line := "\n- " + plain.Brief(f.Need.String(), 100) + ": " + plain.Brief(f.Degraded, 300); f.Status == Missing && f.Optional && len(text)+len(line) <= skillBudget {
			text += line
		}
	}
	if text == "" {
		return ""
	}
	return "\n\nYou lack these here:" + text
}

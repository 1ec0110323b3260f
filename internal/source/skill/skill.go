// Package skill is the tools through which an agent reads its own skills. Like
// its instructions, they need no grant.
package skill

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
)

const (
	maxFound = 8
	maxFiles = 100
)

type skills struct {
	memory *memory.Memory
	agents *agent.Agents
}

// Source returns the tools. They go to a model only if its agent has skills.
func Source(m *memory.Memory, agents *agent.Agents) tool.Source {
	s := skills{m, agents}
	return tool.Builtin("skill", Tools(s.load, s.search)...)
}

// Tools returns the tool that loads and then the one that searches, for skills that are kept anywhere.
func Tools(load, search func(context.Context, tool.Call, Arguments) (tool.Result, error)) []*tool.Tool {
	return []*tool.Tool{{
		Name: agent.LoadTool, Description: "Read a skill's instructions, or one of its files.",
		Parameters: jsontext.Value(`{"type":"object","properties":{"name":{"type":"string"},"file":{"type":"string"}},"required":["name"],"additionalProperties":false}`),
		Effect:     tool.Read, Needs: tool.NeedsNothing, Run: tool.Typed(load),
	}, {
		Name: agent.SearchTool, Description: "Find your skills by keywords.",
		Parameters: jsontext.Value(`{"type":"object","properties":{"query":{"type":"string"}},"required":["query"],"additionalProperties":false}`),
		Effect:     tool.Read, Needs: tool.NeedsNothing, Run: tool.Typed(search),
	}}
}

// Arguments are those of both tools.
type Arguments struct {
	Name  string `json:"name"`
	File  string `json:"file"`
	Query string `json:"query"`
}

func (s skills) definition(agentName string) (agent.Definition, error) {
	if err := s.agents.Runnable(agentName); err != nil {
		return agent.Definition{}, err
	}
	return s.agents.Definition(agentName)
}

// Named finds a skill by its folder's name, or else by the one in its SKILL.md.
func Named(all []agent.Skill, name string) (_ agent.Skill, found bool) {
	i := slices.IndexFunc(all, func(k agent.Skill) bool { return k.Name == name })
	if i < 0 {
		i = slices.IndexFunc(all, func(k agent.Skill) bool { return k.Title != "" && strings.EqualFold(k.Title, name) })
	}
	if i < 0 {
		return agent.Skill{}, false
	}
	return all[i], true
}

func (s skills) load(_ context.Context, call tool.Call, args Arguments) (tool.Result, error) {
	d, err := s.definition(call.ActorName)
	if err != nil {
		return tool.Result{}, err
	}
	skill, found := Named(d.Skills, args.Name)
	if !found {
		why := slices.DeleteFunc(d.Broken, func(line string) bool {
			return !strings.HasPrefix(line, "skills/"+args.Name+"/") && !strings.HasPrefix(line, "plugin.json:")
		})
		return tool.Result{}, problem.New(problem.NotFound, "%s has no usable skill named %q; %s", call.ActorName, plain.Brief(args.Name, 80),
			cmp.Or(strings.Join(why, "; "), agent.SearchTool+" finds those that it has"))
	}
	file, err := skill.Read(s.memory, args.File)
	if err != nil {
		return tool.Result{}, err
	}
	// A definition is made to be shared, so it is not private. Outside text that was put into it stays outside.
	result := tool.Result{Origins: slices.DeleteFunc(slices.Clone(file.Origins), func(o string) bool { return o == memory.OwnerOrigin })}
	if args.File == "" {
		files, err := s.files(skill)
		if err != nil {
			return tool.Result{}, err
		}
		var scripts string
		scripts, result.Reveals = s.scripts(call.ActorName, skill, d.Programs)
		file.Text += files + scripts
	}
	result.Value = tool.Quote(file.Text)
	return result, nil
}

// files names the skill's other files.
func (s skills) files(skill agent.Skill) (string, error) {
	dir, err := memory.ParsePath(skill.Dir)
	if err != nil {
		return "", err
	}
	entries, more, err := s.memory.List(dir, true, maxFiles, func(name string) bool {
		name = name[len(skill.Dir):]
		return name != "/SKILL.md" && !strings.Contains(name, "/.") && !strings.Contains(name, "/node_modules/") && !strings.Contains(name, "/__pycache__/")
	})
	var names []string
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Path, "/") {
			names = append(names, plain.Line(strings.TrimPrefix(entry.Path, skill.Dir+"/")))
		}
	}
	if more {
		names = append(names, "and more")
	}
	if len(names) == 0 {
		return "", err
	}
	return fmt.Sprintf("\n\n[Its files are in %s/. Give one as file to read it: %s]", skill.Dir, strings.Join(names, ", ")), err
}

// scripts says how the skill's scripts are run, and those at the top of the definition, and names the tools for that.
func (s skills) scripts(agentName string, skill agent.Skill, programs []agent.Program) (text string, tools []string) {
	for _, p := range programs {
		whose := "Its scripts"
		if p.Folder == agent.TopScripts {
			whose = "The scripts at the top of its plugin"
		} else if p.Skill != skill.Name {
			continue
		}
		if len(s.agents.Waiting(agentName, []agent.Program{p})) > 0 {
			text += fmt.Sprintf("\n[%s cannot run until the owner runs `satchel agent allow %s %s`.]", whose, agentName, p.Name)
		} else {
			tools = append(tools, tool.Name(agentName, p.Name))
			text += fmt.Sprintf("\n[Run %s with %s.]", strings.ToLower(whose), tools[len(tools)-1])
		}
	}
	return text, tools
}

func (s skills) search(_ context.Context, call tool.Call, args Arguments) (tool.Result, error) {
	d, err := s.definition(call.ActorName)
	if err != nil {
		return tool.Result{}, err
	}
	return Search(d.Skills, args.Query), nil
}

// Search returns the skills that best match some words.
func Search(all []agent.Skill, query string) tool.Result {
	// A word counts for less the more skills have it.
	scores := map[string]float64{}
	words := strings.FieldsFunc(memory.Fold(query), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	for _, word := range words[:min(len(words), 16)] {
		if len(word) > 3 {
			word = strings.TrimSuffix(word, "s")
		}
		having := slices.DeleteFunc(slices.Clone(all), func(k agent.Skill) bool { return !strings.Contains(memory.Fold(k.Name+" "+k.Description), word) })
		for _, skill := range having {
			if scores[skill.Name] += 1 / float64(len(having)); strings.Contains(memory.Fold(skill.Name), word) {
				scores[skill.Name] += 1 / float64(len(having))
			}
		}
	}
	found := slices.DeleteFunc(slices.Clone(all), func(k agent.Skill) bool { return len(words) > 0 && scores[k.Name] == 0 })
	slices.SortStableFunc(found, func(a, b agent.Skill) int { return cmp.Compare(scores[b.Name], scores[a.Name]) })
	var lines []string
	for _, skill := range found[:min(len(found), maxFound)] {
		lines = append(lines, plain.Line(skill.Name)+": "+skill.Description)
	}
	if len(found) > maxFound {
		lines = append(lines, fmt.Sprintf("%d more match less well.", len(found)-maxFound))
	}
	return tool.Result{Value: tool.Quote(cmp.Or(strings.Join(lines, "\n"), "No skill matches. Try other words.")), Reveals: []string{agent.LoadTool}}
}

package e2e

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var approveInstances = flag.Bool("approve-instances", false, "rewrite the golden files in testdata/instances")

const reviewSkill = "---\nname: review\ndescription: Reviews a change for marmots.\n---\nRead it twice.\n"

func layout(t *testing.T, home string) string {
	t.Helper()
	var all strings.Builder
	err := filepath.WalkDir(home, func(path string, d fs.DirEntry, err error) error {
		if link, notLink := os.Readlink(path); notLink == nil {
			fmt.Fprintf(&all, "%s -> %s\n", path[len(home)+1:], link)
		} else if err == nil && path != home {
			fmt.Fprintln(&all, path[len(home)+1:]+map[bool]string{true: "/"}[d.IsDir()])
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return all.String()
}

func TestGoldenHomesCommandsAndRetires(t *testing.T) {
	t.Parallel()
	for _, runtime := range []string{"builtin", "claude", "codex", "pi"} {
		t.Run(runtime, func(t *testing.T) {
			t.Parallel()
			s := newSpawner(t, nil)
			s.write("agents/coder/definition/skills/review/SKILL.md", reviewSkill)
			s.write("agents/coder/definition/runtimes/claude/examples.md", "An example for Claude Code alone.\n")
			s.write("agents/coder/definition/runtimes/codex/model", "openai/gpt-small\n")
			s.ok("type", "assign", "coder", "member")
			s.spawn("coder", "--name", "parent", "--repo", s.repo, "--no-launch")
			for _, mode := range []string{"none", "checkout", "worktree", "attached", "workspace"} {
				args := []string{"coder", "--runtime", runtime, "--work", mode, "--task", "Mend the gate.", "--no-launch"}
				args = append(args, map[string][]string{"checkout": {"--repo", "repo"}, "worktree": {"--repo", s.repo}, "attached": {"--parent", "parent"}, "workspace": {"--repo", s.repo}}[mode]...)
				var got strings.Builder
				section := func(title, text string) { fmt.Fprintf(&got, "-- %s --\n%s\n", title, strings.TrimSpace(text)) }
				if runtime != "builtin" {
					section("command, as a process", strings.Join(s.spawn(append(args, "--name", "other-"+mode, "--platform", "process")...).Command, "\n"))
					s.retire("other-" + mode)
					args = append(args, "--platform", "tmux")
				}
				made := s.spawn(append(args, "--name", "one")...)
				section("command", strings.Join(made.Command, "\n"))
				section("home", layout(t, made.Home))
				for _, name := range []string{"AGENTS.md", "TASK.md", ".claude/mcp.json", ".pi/mcp.json"} {
					if text, err := os.ReadFile(filepath.Join(made.Home, name)); err == nil {
						section(name, string(text))
					}
				}
				if put(t, filepath.Join(made.Home, "draft.md"), "a draft"); mode != "none" {
					put(t, filepath.Join(made.Work, "a.txt"), "edited in "+mode)
				}
				section("retire", s.ok("retire", "one", "--json"))
				if absent(t, made.Home); mode != "none" && mode != "worktree" {
					contains(t, everything(t, filepath.Join(made.Tree, "a.txt")), "edited in "+mode)
				}
				text := strings.NewReplacer(must(filepath.EvalSymlinks(binary)), "SATCHEL", s.home, "~").Replace(got.String())
				for pattern, name := range map[string]string{`(mem|inst)_\w{22}`: "ID", `[-0-9a-f]{36}`: "UUID", `one-\w{22}/`: "one-TIME/", `\d{4}-\d\d-\d\dT[\d:.]+Z`: "TIME"} {
					text = regexp.MustCompile(pattern).ReplaceAllString(text, name)
				}
				file := filepath.Join("testdata", "instances", runtime+"-"+mode+".golden")
				if *approveInstances {
					if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
						t.Fatal(err)
					}
				}
				equal(t, file+" (-approve-instances rewrites it)", text, string(must(os.ReadFile(file))))
			}
		})
	}
}

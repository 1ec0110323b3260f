package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/model/modeltest"
)

func TestASoulRunsAsItsFilesSay(t *testing.T) {
	t.Parallel()
	s := newSpawner(t, nil)
	soul := filepath.Join(s.repo, "agents", "joiner", "soul")
	put(t, filepath.Join(soul, "soul.yaml"), "name: joiner\ndescription: Makes gates\ntype: carpenters\nrepo: .\nwork: worktree\nruntime: claude\nmodel: openai/gpt, anthropic/opus:high\n")
	put(t, filepath.Join(soul, "AGENTS.md"), "Read soul/knowledge/index.md first.\n")
	put(t, filepath.Join(soul, "knowledge", "index.md"), "Measure twice.\n")
	s.ok("agent", "install", soul, "--yes")

	made := s.spawn("joiner", "--no-launch", "--repo", s.newRepo("other"))
	equal(t, "runtime, work and model", made.Runtime+" "+made.Mode+" "+made.Model, "claude worktree opus")
	contains(t, strings.Join(made.Warnings, "\n"), `no type "carpenters"`)
	contains(t, everything(t, filepath.Join(made.Home, "soul", "knowledge")), "Measure twice.")
	// Where it was stored never decides what it works on.
	made = s.spawn("joiner", "--no-launch", "--runtime", "codex")
	equal(t, "work and model", made.Mode+" "+made.Model, "none gpt")
	contains(t, strings.Join(made.Warnings, "\n"), "prefers the work target worktree")
}

// TestTheSoulsOfOATSRun runs each under the real harness that it names, with all of OATS's own capabilities.
func TestTheSoulsOfOATSRun(t *testing.T) {
	if *corpora == "" {
		t.Skip("it needs -corpora")
	}
	oats := filepath.Join(*corpora, "oats")
	s, model := newSpawner(t, nil), modeltest.NewForHarness(modeltest.InOrder(modeltest.Say("At your service.")))
	t.Cleanup(model.Close)
	s.realHarness("claude", model)
	s.realHarness("pi", model)
	var ids []string
	for _, dir := range must(filepath.Glob(filepath.Join(oats, "capabilities", "*"))) {
		ids = append(ids, strings.Replace(filepath.Base(dir), "-", ".", 1))
		s.ok("agent", "install", dir, "--yes")
		s.ok("capability", "trust", ids[len(ids)-1], "--yes")
	}
	s.ok("type", "set", "all", "--capability", strings.Join(ids, ","))
	for _, soul := range must(filepath.Glob(filepath.Join(oats, "agents", "*", "soul"))) {
		name := filepath.Base(filepath.Dir(soul))
		s.ok("agent", "install", soul, "--yes")
		s.ok("type", "assign", name, "all")
		made := s.spawn(name, "--repo", s.repo, "--platform", "process", "--model", "scripted", "--task", "Say hello.")
		contains(t, s.settles(made.Name, "idle"), "At your service.")
		requests := model.Requests()
		contains(t, requests[len(requests)-1].Body, "You are "+made.Name, "Knowledge: OKF", "STATE.md")
		for _, skill := range must(filepath.Glob(filepath.Join(soul, "skills", "*", "SKILL.md"))) {
			contains(t, requests[len(requests)-1].Body, filepath.Base(filepath.Dir(skill)))
		}
		_, instructions, _ := strings.Cut(everything(t, filepath.Join(soul, "AGENTS.md")), "\n")
		contains(t, everything(t, filepath.Join(made.Home, "AGENTS.md")), strings.TrimSpace(instructions))
		contains(t, strings.Join(made.Warnings, "\n"), "oats.aweb is left out", "`oats okf harvest` may fail")
		t.Logf("%s ran under %s, on a %s, with %d warnings", name, made.Runtime, made.Mode, len(made.Warnings))
		s.retire(made.Name)
	}
}

package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/satchel/satchel/internal/instance"
	"github.com/satchel/satchel/internal/model/modeltest"
)

// post returns the path of a file in an instance's post.
func post(made instance.Spawned, name string) string {
	return filepath.Join(made.Home, "..", "..", "posts", made.Name, name)
}

// keeper returns the process ID of an instance's keeper.
func keeper(made instance.Spawned) int {
	return must(strconv.Atoi(string(must(os.ReadFile(post(made, "lock"))))))
}

func TestInstanceInTmuxIsReachedAndItsStateIsTrue(t *testing.T) {
	t.Parallel()
	program(t, "tmux")
	program(t, "bwrap")
	s := newSpawner(t, nil)
	made := s.spawn("coder", "--runtime", "claude", "--repo", s.repo, "--task", "The secret task.")
	equal(t, "name, platform and state", made.Name+" "+made.Platform+" "+made.State.State, "coder-1 tmux running")
	omits(t, strings.Join(made.Command, " "), "secret task")

	s.ok("send", made.Name, "test -t 0 && echo on a $(echo terminal) in $(pwd); cat TASK.md")
	eventually(t, "the screen shows the answer", func() bool { return strings.Contains(s.ok("attach", made.Name), "The secret task.") })
	contains(t, s.ok("attach", made.Name), "on a terminal in "+made.Home)
	s.start("start", made.Name).exits(1, "running already")

	s.ok("send", made.Name, "echo last $(echo words); exit 3")
	contains(t, s.settles(made.Name, "exited"), "last words")
	contains(t, s.ok("status", made.Name), "exit status 3")
	s.start("send", made.Name, "touch anything").exits(1, "satchel start coder-1")

	s.ok("start", made.Name)
	equal(t, "state after start", s.state(made.Name), "running")
	s.ok("pause")
	s.settles(made.Name, "stopped")
	s.start("start", made.Name).exits(1, "paused")
	s.ok("resume")
	s.ok("start", made.Name)
	_ = syscall.Kill(keeper(made), syscall.SIGKILL)
	s.settles(made.Name, "stopped")
	contains(t, s.ok("status"), "coder-1", "stopped", "claude", "worktree")
	s.retire(made.Name)
	equal(t, "the next name", s.spawn("coder", "--no-launch").Name, "coder-2")
}

func TestHarnessIsConfinedAndKeepsItsOwn(t *testing.T) {
	t.Parallel()
	program(t, "tmux")
	s := newSpawner(t, nil)
	s.env = append(s.env, "ANTHROPIC_API_KEY=own-login-7731", "BANK_PASSWORD=not-for-harnesses", "WANTED=passed-by-name")
	s.write("files/plan.md", "the private plan")
	s.write("files/open/menu.md", "soup of the day")
	s.ok("grant", "coder", "memory:/files/open/*", "--level", "read")
	s.ok("grant", "coder", "memory:/files/ask/*", "--level", "ask")
	put(t, filepath.Join(s.home, ".mozilla", "firefox", "x.default", "storage"), "the web app's session")
	other := s.spawn("coder", "--runtime", "pi", "--platform", "tmux", "--repo", s.repo)
	made := s.launch("coder", "--repo", s.repo, "--env", "WANTED")
	// A server that starts later has a new socket.
	server := s.start("serve", "--listen", "127.0.0.1:0").says("Serving at ")
	sockets := filepath.Dir(filepath.Dir(s.read("run/socket")))
	contains(t, s.sh(sockets, "ls"), ".tmux")

	seen := s.does(made.Name, strings.Join([]string{
		"cat " + s.keyFile + " " + s.memory + "/files/plan.md " + s.memory + "/protected/policy.json " + other.Home + "/AGENTS.md",
		"ls " + s.memory + "/vault ../../posts/*", "find " + sockets + " -type s", "env", "cat ~/.mozilla/*/*/*",
		"echo planted >> ~/.gitconfig; echo planted > ~/bin/ls", "cd work; git worktree prune; echo new > c.txt; git add c.txt; git commit -qm mine; git log -1 --format=by:%an",
	}, "\n"))
	omits(t, seen, "AGE-SECRET", "the private plan", `"effect"`, "careful code", ".age", "plan.json", ".sock", ".tmux", "not-for-harnesses", "satchel_", "SATCHEL_KEY_FILE", "app's session")
	contains(t, seen, "own-login-7731", "passed-by-name", "by:Owner")
	equal(t, "sockets in reach", strings.Count(seen, "\n"+sockets), 1)
	omits(t, s.sh(s.home, "cat .gitconfig"), "planted")
	absent(t, filepath.Join(s.bin, "ls"))
	contains(t, s.sh(other.Work, "git status"), "agents/"+other.Name)

	contains(t, s.calls(made.Name, "memory_read", `{"path":"files/open/menu.md"}`), "soup of the day")
	contains(t, s.calls(made.Name, "memory_read", `{"path":"files/plan.md"}`), "coder is not permitted")
	contains(t, s.does(made.Name, `satchel tool call --agent assistant memory_read '{"path":"files/plan.md"}'`), "only as itself")

	// It asks, tries to approve itself, and is approved by its owner alone.
	s.does(made.Name, "echo")
	s.ok("send", made.Name, `satchel tool call memory_write '{"path":"files/ask/x.md","content":"written"}' & until [ -s id ]; do sleep 0.05; done
		satchel approvals approve $(cat id); SATCHEL_SERVER= satchel --memory `+s.memory+` --key-file `+s.keyFile+` approvals approve $(cat id); touch tried; wait`)
	question := s.pending()
	put(t, filepath.Join(made.Home, "id"), question.RequestID)
	eventually(t, "it has tried", func() bool { _, err := os.Stat(filepath.Join(made.Home, "tried")); return err == nil })
	equal(t, "the question that still waits", s.pending().RequestID, question.RequestID)
	s.ok("approvals", "approve", question.RequestID)
	contains(t, s.settles(made.Name, "idle"), "Waiting for the owner", "an instance can only list and call tools", `"path": "files/ask/x.md"`, "there is no Memory")
	contains(t, s.ok("memory", "history", "files/ask/x.md"), "harness:pi")

	// Its keeper starts a server if none is left.
	server.kill()
	put(t, post(made, "queue/msg"), `satchel tool call memory_read '{"path":"files/open/menu.md"}' > again`)
	_ = syscall.Kill(keeper(made), syscall.SIGUSR1)
	eventually(t, "it has read again", func() bool {
		text, _ := os.ReadFile(filepath.Join(made.Home, "again"))
		return strings.Contains(string(text), "soup")
	})

	// Its token, and its question, end with it.
	s.ok("send", made.Name, `satchel tool call memory_write '{"path":"files/ask/y.md","content":"late"}'`)
	s.pending()
	contains(t, s.read("protected/credentials.json"), "/"+made.Name)
	s.retire(made.Name)
	omits(t, s.read("protected/credentials.json"), "/"+made.Name)
	eventually(t, "its question is withdrawn", func() bool { return strings.TrimSpace(s.ok("approvals", "list", "--json")) == "[]" })
	omits(t, everything(t, s.memory, filepath.Join(s.home, ".local")), "own-login-7731")
}

func TestBuiltinInstanceWorksInItsTarget(t *testing.T) {
	t.Parallel()
	program(t, "bwrap")
	s := newSpawner(t, modeltest.Steps(modeltest.Call{Name: "instance_run", Arguments: `{"command":"cd work; cat > a.txt; git commit -qam edit; git log -1 --format=by:%an; cat ../../../../../../../../../key","input":"mended"}`}))
	made := s.spawn("coder", "--repo", s.repo, "--task", "Mend the gate.")
	said := s.settles(made.Name, "idle")
	contains(t, said, "Mend the gate.", "by:Owner", "No such file")
	equal(t, "the branch", s.sh(s.repo, "git show agents/coder-1:a.txt"), "mended")
	first := s.model.Requests()[0]
	contains(t, first.Messages[0].Text(), "You write careful code.", "You are coder-1", "agents/coder-1")
	contains(t, strings.Join(first.ToolNames(), " "), "instance_run", "slot_knowledge_search")

	release := make(chan struct{})
	defer close(release)
	s.model.Play(modeltest.InOrder(modeltest.Reply{Text: "Still thinking", Pause: func() { <-release }}))
	s.ok("send", made.Name, "And the fence.")
	equal(t, "state", s.state(made.Name), "running")
	contains(t, s.ok("stop", made.Name), "stopped")
	s.start("tool", "call", "--agent", "coder", "instance_run", `{"command":"true"}`).exits(1, "only for an instance")
	s.ok("pause")
	s.start("send", made.Name, "Go on.").exits(1, "paused")
	s.start("spawn", "coder").exits(1, "paused")
}

func TestBuiltinInstanceReachesNothingThatMakesTheOwner(t *testing.T) {
	t.Parallel()
	program(t, "bwrap")
	s := newSpawner(t, modeltest.Steps())
	runs := func(command string, args ...string) string {
		s.model.Play(modeltest.Steps(modeltest.Call{Name: "instance_run", Arguments: `{"command":"cd work; ` + command + `"}`}))
		return s.settles(s.spawn(append([]string{"coder", "--task", "Look round."}, args...)...).Name, "idle")
	}
	runs("git config core.pager planted; echo planted > $(git rev-parse --git-path hooks)/pre-commit", "--repo", s.repo)
	equal(t, "files that git would run", s.sh(s.repo, "grep -rl planted .git || true"), "")

	s.write("files/plan.md", "the private plan")
	said := runs("cat repo/b.txt "+s.keyFile+" "+s.memory+"/files/plan.md; ls .local/state/satchel/instances/*/posts/*", "--work", "workspace", "--repo", s.home)
	contains(t, said, "two")
	omits(t, said, "AGE-SECRET", "the private plan", "plan.json")
}

func TestSpawnRefusesWhatCannotWorkAndLeavesNothing(t *testing.T) {
	t.Parallel()
	s := newSpawner(t, nil)
	s.sh(s.home, "git init -q empty; git -C repo branch taken")
	for _, c := range []struct {
		status     int
		args, says string
	}{
		{1, "nobody", `no agent named "nobody"`},
		{2, "coder --runtime emacs", "builtin, claude, codex or pi"},
		{2, "coder --runtime pi --platform screen", "tmux or process"},
		{2, "coder --work sideways", "none, checkout"},
		{2, "coder --work worktree --repo bin", "not in a git repository"},
		{2, "coder --repo missing", "not a directory"},
		{2, "coder --work attached", "--parent"},
		{2, "coder --name ../up", "cannot name an instance"},
		{1, "coder --name assistant", "taken"},
		{1, "coder --work workspace --repo memory/files", "no instance can reach"},
		{1, "coder --repo empty", "needs a commit"},
		{1, "coder --repo repo --branch taken", "already exists); name another branch with --branch; the spawn was undone"},
		{2, "coder --repo repo --branch=-M", "cannot name a branch"},
		{2, "coder --env UNSET", "that is set"},
	} {
		s.start(append([]string{"spawn", "--no-launch"}, strings.Fields(c.args)...)...).exits(c.status, c.says)
	}
	s.startWith(strings.Repeat("x", instance.MaxText+1), "spawn", "coder", "--no-launch", "--task", "-").exits(1, "100 KiB")
	s.start("spawn", "coder").exits(2, "model")
	s.sh(s.bin, "rm codex")
	s.env = append(s.env, "PATH="+s.bin)
	s.start("spawn", "coder", "--runtime", "codex").exits(2, "codex is not in PATH")
	equal(t, "instances", len(result[[]instance.Status](s.owner, "status")), 0)
	contains(t, s.sh(s.repo, "git branch"), "taken")
	s.start("retire", "coder-9").exits(1, "no instance")
}

func TestSpawnPassesOverAPackedBranchAndAttachesOnlyToTheRepositoryNamed(t *testing.T) {
	t.Parallel()
	s := newSpawner(t, nil)
	s.sh(s.repo, "git branch agents/coder-1; git pack-refs --all")
	parent := s.spawn("coder", "--repo", s.repo, "--no-launch")
	equal(t, "its branch", parent.Branch, "agents/coder-2")
	attach := []string{"spawn", "coder", "--no-launch", "--work", "attached", "--parent", parent.Name, "--repo"}
	s.start(append(attach, s.newRepo("other"))...).exits(2, "leave out --repo")
	s.ok(append(attach, s.repo)...)
}

func TestAnInstanceWhoseRepositoryHasMovedSaysSo(t *testing.T) {
	t.Parallel()
	s := newSpawner(t, nil)
	made := s.launch("coder", "--repo", s.repo)
	s.does(made.Name, "echo PRECIOUS > work/a.txt")
	s.sh(s.home, "mv repo moved")
	s.start("send", made.Name, "true").exits(1, "moved or deleted")
	s.ok("stop", made.Name)
	s.start("start", made.Name).exits(1, "moved or deleted")
	retired := s.retire(made.Name)
	contains(t, everything(t, retired.Saved...), "PRECIOUS")
	advice := "git worktree remove -f -f " + made.Work
	contains(t, strings.Join(retired.Warnings, "\n"), advice)
	s.sh(filepath.Join(s.home, "moved"), advice+"; git checkout -q "+made.Branch)
}

func TestAHarnessGetsNoWayIntoTheOwnersOwnShellOrSession(t *testing.T) {
	t.Parallel()
	program(t, "bwrap")
	s := newSpawner(t, nil)
	s.env = append(s.env, "XDG_CONFIG_HOME="+s.home+"/conf", "ZDOTDIR="+s.home+"/z", "GIT_CONFIG_GLOBAL="+s.home+"/own.git",
		"CLAUDE_CODE_OAUTH_TOKEN=own-login", "CLAUDE_CODE_MESSAGING_TOKEN=the-owners-session")
	files := ".bash_aliases conf/git/config conf/fish/config.fish z/.zshrc own.git"
	s.sh(s.home, "mkdir -p conf/git conf/fish z; touch plain "+files)
	s.ok("home", "claim", "--yes") // satchel's own state is under XDG_CONFIG_HOME too
	made := s.spawn("coder", "--runtime", "claude", "--platform", "process")
	seen := s.does(made.Name, "env; cd; for f in plain "+files+"; do echo '# planted' >> $f; done")
	contains(t, seen, "own-login")
	omits(t, seen, "the-owners-session")
	equal(t, "what it changed", s.sh(s.home, "grep -l planted plain "+files), "plain\n")
}

func TestAttachAtATerminal(t *testing.T) {
	t.Parallel()
	program(t, "tmux")
	s := newSpawner(t, nil)
	process := s.launch("coder", "--task", "echo the first $(echo answer)")
	s.terminal("attach", process.Name).shows("the first answer").presses("echo the second $(echo answer)", "Enter").shows("the second answer").presses("C-d").shows("exit status 0")
	inTmux := s.spawn("coder", "--runtime", "pi")
	s.terminal("attach", inTmux.Name).shows(inTmux.Name).presses("echo typed $(echo there)", "Enter").shows("typed there").presses("C-b", "d").shows("exit status 0")
	s.settles(process.Name, "idle")
	equal(t, "state", s.state(inTmux.Name), "running")
}

func TestClaudeCodeGetsTheOwnersSettingsWithoutPluginsAndNothingInTheirPlace(t *testing.T) {
	t.Parallel()
	program(t, "bwrap")
	s := newSpawner(t, nil)
	put(t, filepath.Join(s.bin, "claude"), "#!/bin/sh\nfor word; do case $word in --settings=*) cat ${word#*=}; esac; done")
	file, args := filepath.Join(s.home, ".claude", "settings.json"), []string{"spawn", "coder", "--runtime", "claude", "--platform", "process", "--task", "Go."}
	put(t, file, "\ufeff{\r\n"+`"permissions":{"deny":["Bash"]},"enabledPlugins":{"otters@market":true},"claudeMdExcludes":["/own"]}`)
	s.ok(args...)
	got := s.settles("coder-1", "idle")
	contains(t, got, `"permissions":{"deny":["Bash"]}`, `["/own",`)
	omits(t, got, "otters")

	s.sh(s.home, "ln -sf "+s.memory+"/protected/credentials.json "+file) // as a harness can
	s.start(args...).exits(2, "settings.json cannot be read", "undone")
	s.sh(s.home, "rm "+file+"; echo { > "+file)
	s.start(args...).exits(2, "settings.json cannot be read", "undone")
	omits(t, s.read("protected/credentials.json"), "/coder-2")
}

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/satchel/satchel/internal/instance"
)

// These tests hold one command, mostly at a named pipe, and change things meanwhile.

// holdAt makes a named pipe. reached waits until it is being read, and takes it out of the way of any later reader.
func holdAt(t *testing.T, path string) (reached func() *os.File) {
	_ = os.Remove(path)
	must(0, syscall.Mkfifo(path, 0o600))
	return func() (pipe *os.File) {
		t.Helper()
		eventually(t, path+" is read", func() bool {
			pipe, _ = os.OpenFile(path, os.O_WRONLY|syscall.O_NONBLOCK, 0)
			return pipe != nil
		})
		must(0, os.Remove(path))
		return pipe
	}
}

// beforeTmux has a script run in the owner's home before each of satchel's tmux commands that has a word in it.
func (s *spawner) beforeTmux(word, script string) {
	program(s.t, "bwrap")
	tmux := program(s.t, "tmux")
	must(0, os.Remove(filepath.Join(s.bin, "tmux")))
	put(s.t, filepath.Join(s.bin, "tmux"), fmt.Sprintf("#!/bin/sh\nPATH=/usr/bin:/bin; cd %q; case \"$*\" in *%s*) %s; esac\nexec %q \"$@\"", s.home, word, script, tmux))
}

func TestAttachToAnInstanceThatIsStoppedOrRetiredMeanwhile(t *testing.T) {
	t.Parallel()
	s := newSpawner(t, nil)
	s.beforeTmux("capture-pane", "cat gate")
	meanwhile := func(command string) *process {
		name, reached := s.spawn("coder", "--runtime", "claude").Name, holdAt(t, s.beside("gate"))
		attach := s.start("attach", "--json", name)
		defer reached().Close() // once it has been seen alive
		s.ok(command, name)
		return attach
	}
	meanwhile("stop").exits(0, `"state": "stopped"`)
	meanwhile("retire").exits(1, "there is no instance")
}

func TestAMessageToAHarnessThatEndsMeanwhileHarmsNoOther(t *testing.T) {
	t.Parallel()
	s := newSpawner(t, nil)
	s.beforeTmux("paste-buffer", "[ ! -e gate ] || cat gate")
	ending, other := s.spawn("coder", "--runtime", "claude"), s.spawn("coder", "--runtime", "claude")
	tmux := "tmux -S " + string(must(os.ReadFile(post(other, "tmux"))))
	reached := holdAt(t, s.beside("gate"))
	send := s.start("send", ending.Name, "Too late.")
	held := reached()
	s.sh(s.home, tmux+" send-keys -t coder-1: exit Enter")
	eventually(t, "its pane is dead", func() bool { return s.sh(s.home, tmux+" display-message -p -t coder-1: '#{pane_dead}'") == "1\n" })
	held.Close()
	send.exits(1, "has just ended", "satchel start coder-1")

	s.sh(s.home, tmux+" copy-mode -t coder-2:") // as when its owner has scrolled back, and detached
	s.ok("send", other.Name, "echo still $(echo here)")
	eventually(t, "the other answers", func() bool { return strings.Contains(s.ok("attach", other.Name), "still here") })
}

func TestStartMeetsATmuxServerThatIsLeaving(t *testing.T) {
	t.Parallel()
	s := newSpawner(t, nil)
	s.beforeTmux("-session", `case "$*" in *kill-*) [ ! -e armed ] || mv armed leaving;; *) [ ! -e leaving ] || { rm leaving; echo server exited unexpectedly; exit 1; }; esac`)
	made := s.spawn("coder", "--runtime", "claude")
	s.ok("send", made.Name, "exit")
	s.settles(made.Name, "exited")
	put(t, s.beside("armed"), "")
	contains(t, s.ok("start", made.Name), "running")
	absent(t, s.beside("armed"), s.beside("leaving"))
}

func TestStatusIsTrueOfAnInstanceThatChangesMeanwhile(t *testing.T) {
	t.Parallel()
	s := newSpawner(t, nil)
	made := s.launch("coder")
	meanwhile := func(noted string, change func()) string {
		reached := holdAt(t, post(made, "state.json"))
		status := s.start("status", "--json", made.Name)
		held := reached()
		change()
		must(fmt.Fprintf(held, `{"state":%q}`, noted))
		held.Close()
		return decode[instance.Status](t, status.exits(0).stdout.String()).State.State
	}
	s.settles(made.Name, "idle")
	put(t, post(made, "queue/msg"), "sleep 1000")
	equal(t, "the state of one that takes a message", meanwhile("idle", func() {
		must(0, syscall.Kill(keeper(made), syscall.SIGUSR1))
		eventually(t, "it has taken it", func() bool { return len(must(os.ReadDir(post(made, "queue")))) == 0 })
	}), "running")
	s.ok("stop", made.Name)
	put(t, post(made, "queue/msg"), "sleep 1000")
	equal(t, "the state of one that starts", meanwhile("running", func() { s.ok("start", made.Name) }), "running")
}

func TestTheOffSwitchStopsAHarnessWhoseServerHasGone(t *testing.T) {
	t.Parallel()
	s := newSpawner(t, nil)
	made := s.launch("coder")
	for _, off := range [][]string{{"pause"}, {"agent", "revoke", "coder", "--yes"}} {
		s.start("serve", "--listen", "127.0.0.1:0").says("Serving at ").kill()
		s.ok(off...)
		if equal(t, "the state after "+off[0], s.state(made.Name), "stopped"); len(off) == 1 {
			s.ok("resume")
			s.ok("start", made.Name)
		}
	}
}

func TestWorktreesOfOneRepositoryAreMadeInTurn(t *testing.T) {
	t.Parallel()
	s := newSpawner(t, nil)
	s.start("serve", "--listen", "127.0.0.1:0").says("Serving at ")
	// git fails if it meets a half-made worktree, which is rare. This filter fails whenever two overlap.
	s.sh(s.repo, `echo '* filter=slow' > .git/info/attributes; git config filter.slow.required true
		git config filter.slow.smudge "cd $PWD/.git; mkdir busy && sleep 0.1 && rmdir busy && cat"; git config filter.slow.clean cat`)
	args := []string{"spawn", "coder", "--repo", s.repo, "--no-launch"}
	for _, spawn := range []*process{s.start(args...), s.start(args...)} {
		spawn.exits(0)
	}
}

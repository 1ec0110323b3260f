package e2e

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/satchel/satchel/internal/instance"
	"github.com/satchel/satchel/internal/model/modeltest"
)

// standIn takes the place of each harness. It runs what it is told as a shell would.
const standIn = "#!/bin/sh\nexec /bin/sh +m\n"

// spawner is an owner with an agent called coder, a repository, and a PATH on which no harness of the machine's can be found.
type spawner struct {
	*owner
	bin, repo string
}

func newSpawner(t *testing.T, script modeltest.Script) *spawner {
	t.Helper()
	o := newOwner(t, script).withBackground()
	o.home = must(filepath.EvalSymlinks(o.home))
	s := &spawner{owner: o, bin: filepath.Join(o.home, "bin")}
	for _, name := range []string{"claude", "codex", "pi"} {
		put(t, filepath.Join(s.bin, name), standIn)
	}
	put(t, filepath.Join(s.bin, "You"), "#!/bin/sh") // so that a stand-in lives through "You have new messages."
	for _, name := range []string{"git", "node", "tmux", "bwrap"} {
		if path, err := exec.LookPath(name); err == nil {
			s.link(name, path)
		}
	}
	put(t, filepath.Join(o.home, ".gitconfig"), "[user]\nname = Owner\nemail = owner@example.com\n[init]\ndefaultBranch = main\n")
	o.env = append(o.env, "PATH="+s.bin+":/usr/bin:/bin", "TMUX_TMPDIR="+s.variable("XDG_RUNTIME_DIR"), "GIT_CONFIG_NOSYSTEM=1")
	s.repo = s.newRepo("repo")
	o.ok("agent", "new", "coder", "--instructions", "You write careful code.")
	t.Cleanup(func() { // keepers outlive the commands that start them
		for _, left := range result[[]instance.Status](o, "status") {
			<-o.start("retire", "--force", left.Name).ended
		}
	})
	return s
}

func (s *spawner) variable(name string) (value string) {
	for _, pair := range s.env {
		if rest, ok := strings.CutPrefix(pair, name+"="); ok {
			value = rest
		}
	}
	return value
}

func (s *spawner) link(name, to string) {
	s.t.Helper()
	_ = os.Remove(filepath.Join(s.bin, name))
	if err := os.Symlink(to, filepath.Join(s.bin, name)); err != nil {
		s.t.Fatal(err)
	}
}

func put(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	syscall.ForkLock.RLock() // a script cannot be run while another test's new process has it open
	defer syscall.ForkLock.RUnlock()
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
}

// sh runs a script of the owner's, which must succeed.
func (s *spawner) sh(dir, script string) string {
	s.t.Helper()
	cmd := exec.Command("/bin/sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, s.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func (s *spawner) newRepo(name string) string {
	s.t.Helper()
	s.sh(s.home, "git init -q "+name+"; cd "+name+"; echo one > a.txt; echo two > b.txt; printf '*.log\\nbuilt/\\n' > .gitignore; git add .; git commit -qm first")
	return filepath.Join(s.home, name)
}

func (s *spawner) spawn(args ...string) instance.Spawned {
	s.t.Helper()
	return result[instance.Spawned](s.owner, append([]string{"spawn"}, args...)...)
}

// launch starts a stand-in as a background process.
func (s *spawner) launch(agent string, args ...string) instance.Spawned {
	s.t.Helper()
	program(s.t, "bwrap")
	return s.spawn(append([]string{agent, "--runtime", "pi", "--platform", "process"}, args...)...)
}

func (s *spawner) retire(args ...string) instance.Retired {
	s.t.Helper()
	return result[instance.Retired](s.owner, append([]string{"retire"}, args...)...)
}

func (s *spawner) state(name string) string {
	s.t.Helper()
	return result[instance.Status](s.owner, "status", name).State.State
}

// settles waits until an instance is not running, and returns all that it has shown.
func (s *spawner) settles(name, want string) string {
	s.t.Helper()
	var out instance.Output
	eventually(s.t, name+" is not running", func() bool {
		out = result[instance.Output](s.owner, "attach", name)
		return out.State.State != "running"
	})
	if out.State.State != want {
		s.t.Fatalf("%s is %v, not %s:\n%s", name, out.State, want, out.Text)
	}
	return out.Text
}

// does has a stand-in run a script, and returns what that printed.
func (s *spawner) does(name, script string) string {
	s.t.Helper()
	before := s.settles(name, "idle")
	s.ok("send", name, script+"\ntrue")
	return strings.TrimPrefix(s.settles(name, "idle"), before)
}

// calls has a stand-in call a tool.
func (s *spawner) calls(name, tool, arguments string) string {
	s.t.Helper()
	return s.does(name, "satchel tool call "+tool+" '"+arguments+"'")
}

// everything returns the names and contents of the files at or below some paths.
func everything(t *testing.T, paths ...string) string {
	t.Helper()
	var all strings.Builder
	for _, top := range paths {
		err := filepath.WalkDir(top, func(path string, d fs.DirEntry, err error) error {
			if err == nil && d.Type().IsRegular() {
				var text []byte
				text, err = os.ReadFile(path)
				all.WriteString(path + "\n" + string(text) + "\n")
			}
			if path != top && errors.Is(err, fs.ErrNotExist) { // a server's files come and go
				return nil
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return all.String()
}

func omits(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(text, phrase) {
			t.Fatalf("%q is in:\n%s", phrase, text)
		}
	}
}

func absent(t *testing.T, paths ...string) {
	t.Helper()
	for _, path := range paths {
		if _, err := os.Lstat(path); err == nil {
			t.Fatalf("%s exists", path)
		}
	}
}

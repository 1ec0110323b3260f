package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

const (
	repositoryFiles = 200
	// fleet is how many instances status lists. They are not launched.
	fleet = 50
)

// spawner is a subject that runs instances of the agent dev, on a repository of its own.
type spawner struct {
	*subject
	repo string
	// spawnArgs come after "spawn dev".
	spawnArgs []string
	// listed is how many of the fleet it has.
	listed int
}

// furnish gives a subject a repository, a tmux socket directory, and a harness that only waits.
func furnish(s *subject, home, sockets string) (*spawner, error) {
	p := &spawner{subject: s, repo: filepath.Join(home, "repo")}
	files := map[string]string{
		"bin/claude": "#!/bin/sh\nexec sleep 3600\n",
		".gitconfig": "[user]\nname = Bench\nemail = bench@example.com\n",
	}
	for n := range repositoryFiles {
		files[fmt.Sprintf("repo/dir%d/file%d.txt", n%10, n)] = strings.Repeat(fmt.Sprintln("line of file", n), 40)
	}
	for name, text := range files {
		path := filepath.Join(home, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o700)); err != nil {
			return nil, err
		}
	}
	s.env = append(s.env, "PATH="+filepath.Join(home, "bin")+":"+os.Getenv("PATH"), "TMUX_TMPDIR="+sockets, "XDG_RUNTIME_DIR="+sockets, "SHELL=/bin/sh")
	return p, p.shell("git init -q . && git add . && git commit -qm first")
}

func (p *spawner) shell(script string) error {
	cmd := exec.Command("/bin/sh", "-c", script)
	cmd.Dir, cmd.Env = p.repo, p.env
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", script, err, out)
	}
	return nil
}

func (p *spawner) run(args ...string) ([]byte, error) {
	var said bytes.Buffer
	cmd := p.command(args)
	cmd.Dir, cmd.Stderr = p.repo, &said
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %s%s", strings.Join(args, " "), err, out, &said)
	}
	return out, nil
}

type spawned struct {
	Instance string `json:"instance"`
	Home     string `json:"home"`
	// Result holds the others in OATS's answer.
	Result *spawned `json:"result"`
}

func (p *spawner) spawn(mode string, more ...string) (made spawned, err error) {
	out, err := p.run(append(append([]string{"spawn", "dev", "--work", mode, "--task", "Wait.", "--json"}, p.spawnArgs...), more...)...)
	if err == nil {
		err = json.Unmarshal(out, &made)
	}
	if made.Result != nil {
		made = *made.Result
	}
	return made, err
}

// instances reports the workloads that OATS has too. It needs git and tmux.
func (b *bench) instances() error {
	sockets, err := os.MkdirTemp("/tmp", "b") // a socket's path must be short
	if err != nil {
		return err
	}
	defer os.RemoveAll(sockets)
	ours, err := furnish(b.ours, filepath.Join(b.dir, "satchel-home"), sockets)
	if err != nil {
		return err
	}
	ours.spawnArgs = []string{"--runtime", "claude", "--platform", "tmux"}
	if _, err := ours.run("agent", "new", "dev"); err != nil {
		return err
	}
	all := map[*subject]*spawner{b.ours: ours}
	var peers []*subject
	if b.oats != "" {
		oats, err := newOATS(b.dir, b.oats, sockets)
		if err != nil {
			return err
		}
		defer func() { _ = oats.shell("tmux kill-server") }() // the one in sockets, if it was started
		all[oats.subject], peers = oats, append(peers, oats.subject)
	}
	of := func(measure func(*spawner) (float64, error)) func(*subject) (float64, error) {
		return func(s *subject) (float64, error) { return measure(all[s]) }
	}
	return b.report(peers,
		workload{"spawn, checkout, in tmux", "ms", 0.25, of(spawnTime("checkout"))},
		workload{"spawn, worktree, in tmux", "ms", 0.4, of(spawnTime("worktree"))},
		workload{"retire, worktree with one edited file", "ms", 0.1, of(retireTime)},
		workload{"status, 50 instances", "ms", 0.15, of(statusTime)},
	)
}

func newOATS(dir, executable, sockets string) (oats *spawner, err error) {
	s, home, _, err := isolate(dir, "OATS", executable)
	if err == nil {
		oats, err = furnish(s, home, sockets)
	}
	if err == nil {
		err = oats.shell("mkdir agents")
	}
	if err == nil {
		_, err = oats.run("create", "dev", "--runtime", "claude", "--repo", ".")
	}
	return oats, err
}

func spawnTime(mode string) func(*spawner) (float64, error) {
	return func(p *spawner) (float64, error) {
		var failed error
		ms, err := medianTime(5, func() (func(), error) {
			made, err := p.spawn(mode)
			return func() {
				_, err := p.run("retire", made.Instance)
				failed = errors.Join(failed, err, p.dropBranch(made))
			}, err
		})
		return ms, errors.Join(err, failed)
	}
}

// dropBranch frees an instance's name, which OATS uses again.
func (p *spawner) dropBranch(made spawned) error {
	return p.shell("git update-ref -d refs/heads/agents/" + made.Instance)
}

func retireTime(p *spawner) (float64, error) {
	var samples []float64
	for range 3 {
		made, err := p.spawn("worktree")
		if err == nil {
			err = os.WriteFile(filepath.Join(made.Home, "work", "dir0", "file0.txt"), []byte("edited\n"), 0o600)
		}
		if err != nil {
			return 0, err
		}
		time.Sleep(200 * time.Millisecond) // until its harness runs
		ms, err := medianTime(1, func() (func(), error) {
			_, err := p.run("retire", made.Instance)
			return nil, err
		})
		if err = errors.Join(err, p.dropBranch(made)); err != nil {
			return 0, err
		}
		samples = append(samples, ms)
	}
	return median(samples), nil
}

func statusTime(p *spawner) (float64, error) {
	for ; p.listed < fleet; p.listed++ {
		if _, err := p.spawn("checkout", "--no-launch"); err != nil {
			return 0, err
		}
	}
	return medianTime(9, func() (func(), error) {
		out, err := p.run("status")
		if err == nil && bytes.Count(out, []byte("dev-")) < fleet {
			err = fmt.Errorf("status lists too few: %s", out)
		}
		return nil, err
	})
}

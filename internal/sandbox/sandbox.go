// Package sandbox starts other people's programs so that they cannot reach
// what makes someone the owner: the key, satchel's state directory, the
// owner's socket, satchel's own process, and the Memory.
//
// A program has one of two kinds of access. One that the owner added by hand
// has the owner's, less those things. One that came with an agent has the
// system's programs and libraries, and beyond them only what was Declared,
// which alone can open a part of files/ or agents/: no rule or origin would
// apply to what an added server read or wrote there.
//
// Either becomes one list of rules about paths, which bubblewrap, Landlock or
// sandbox-exec then enforces. docs/agents.md says what each of them cannot do.
package sandbox

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

// ErrUnavailable means that this machine cannot confine a program. The caller
// should add how the owner can waive confinement for that one.
var ErrUnavailable = errors.New("programs cannot be confined on this machine")

// Sandbox starts the programs of one Memory.
type Sandbox struct {
	memory            *memory.Memory
	keyFile, stateDir string
	machine           machine
}

// New does no work until a program is started. With no Memory, every program must be Declared.
func New(m *memory.Memory, keyFile, stateDir string) *Sandbox {
	return &Sandbox{memory: m, keyFile: keyFile, stateDir: stateDir}
}

// Program is something to run.
type Program struct {
	// Command is the program and its arguments. A bare name is looked up in satchel's PATH.
	Command []string
	// Dir is its working directory. The default is its HOME.
	Dir string
	// Env is NAME=VALUE pairs. Besides these it gets only a few harmless ones, such as PATH and LANG.
	Env []string
	// Declared is all that it may reach. If nil, it has the owner's access.
	Declared *Declared
	// Waived lets it run unconfined, but only where it cannot be confined.
	Waived bool
	// Open names directories that it may write although they are among the
	// instances', which are hidden from every program. They have no link in them.
	Open []string
	// ReadOnly names paths that it may read and not change, as far as they exist.
	ReadOnly []string
	// Hidden names more paths that it may not reach, as far as they exist.
	Hidden []string
	// Files, unless nil, are its standard input, output and error, in place of a Process's pipes.
	Files *[3]*os.File
	// Foreground gives it satchel's terminal, which must be its standard input and hold no shell.
	Foreground bool
}

// Declared is what a program that came with an agent may reach.
type Declared struct {
	// Read and Write are absolute paths that exist, with no link in them.
	Read, Write []string
	// Hidden are absolute paths below those that it may not reach after all.
	Hidden []string
	// Programs are those in PATH that it may start besides the system's, as far as they are installed.
	Programs []string
	Network  bool
}

// mechanism is one way to confine.
type mechanism struct {
	name string
	// start starts cmd, which it may rewrite, so that it reaches only what the plan says.
	start func(cmd *exec.Cmd, p plan) error
	// hidesTerminal says that the program cannot open the owner's terminal, and so needs no session of its own.
	hidesTerminal bool
}

// Mechanism names what confines programs here: those that declare their
// access, or those that have the owner's. The error is an ErrUnavailable.
func (s *Sandbox) Mechanism(declared bool) (string, error) {
	m, err := s.machine.choose(declared)
	return m.name, err
}

func unavailable(why string) error {
	return problem.New(problem.NotConfigured, "%w: %s", ErrUnavailable, why)
}

// Start starts a program. The caller must Stop it. It and its children also
// end when satchel does, however that happens.
func (s *Sandbox) Start(program Program) (*Process, error) {
	how, err := s.machine.choose(program.Declared != nil)
	if err != nil && !program.Waived {
		return nil, err
	}
	if err != nil {
		how.start = func(cmd *exec.Cmd, _ plan) error { return cmd.Start() }
	}
	if len(program.Command) == 0 {
		return nil, problem.New(problem.Invalid, "no program is named")
	}
	temp, err := os.MkdirTemp("", "satchel-program-")
	if err != nil {
		return nil, problem.New(problem.Storage, "cannot make a temporary directory for %s: %w", program.Command[0], err)
	}
	process, err := s.startIn(temp, program, how)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(temp))
	}
	return process, nil
}

func (s *Sandbox) startIn(temp string, program Program, how mechanism) (*Process, error) {
	temp, home := resolve(temp), os.Getenv("HOME")
	if program.Declared != nil || home == "" {
		home = temp
	}
	cmd := &exec.Cmd{Args: program.Command, Dir: resolve(cmp.Or(program.Dir, home))}
	if info, err := os.Stat(cmd.Dir); err != nil || !info.IsDir() {
		return nil, problem.New(problem.NotConfigured, "cannot run %s in %s, which is not a directory", cmd.Args[0], cmd.Dir)
	}
	if program.Declared == nil && within(cmd.Dir, resolve(s.memory.Dir)) {
		return nil, problem.New(problem.NotConfigured, "cannot run %s in %s, since the Memory is hidden from servers that you add; keep it in another directory", cmd.Args[0], cmd.Dir)
	}
	var err error
	if cmd.Path, err = locate(cmd.Args[0], cmd.Dir); err != nil {
		return nil, err
	}
	p, err := s.plan(program, temp)
	if err != nil {
		return nil, err
	}
	cmd.Env = environment(program, home, p)
	process, err := launch(cmd, program, temp, how.hidesTerminal, func() error { return how.start(cmd, p) })
	if err != nil {
		return nil, problem.New(problem.Tool, "cannot start %s: %w", program.Command[0], err)
	}
	return process, nil
}

func locate(name, dir string) (string, error) {
	if strings.Contains(name, "/") && !filepath.IsAbs(name) {
		name = filepath.Join(dir, name)
	}
	path, err := exec.LookPath(name)
	if errors.Is(err, exec.ErrNotFound) {
		return "", problem.New(problem.NotConfigured, "the program %q is not in PATH; install it, or give its full path", name)
	}
	if err != nil {
		return "", problem.New(problem.NotConfigured, "cannot run %s: %w", name, errors.Unwrap(err))
	}
	return path, nil
}

// environment passes on variables by name, since a secret can be called anything.
func environment(program Program, home string, p plan) []string {
	inherited := []string{"LANG", "LC_ALL", "LC_CTYPE", "TZ"}
	if program.Declared == nil {
		inherited = append(inherited, "USER", "LOGNAME", "SHELL", "TERM", "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS",
			"XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME")
	}
	// A shell gives up at the first match in PATH, even one that it may not run.
	path := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return p.at(resolve(dir)) == hidden })
	env := []string{"HOME=" + home, "TMPDIR=" + p.temp, "PATH=" + cmp.Or(strings.Join(path, ":"), "/usr/bin:/bin")}
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return append(env, program.Env...)
}

package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/satchel/satchel/internal/problem"
)

// RuntimeDir makes and returns the directory of satchel's sockets. It is always
// the same one, so that a socket made after a program started is hidden from it too.
func RuntimeDir() (string, error) {
	dir := runtimeDirs()[0]
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return "", err
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || int(stat.Uid) != os.Geteuid() || info.Mode() != os.ModeDir|0o700 {
		return "", fmt.Errorf("%s is not a directory of yours alone", dir)
	}
	return resolve(dir), nil
}

// runtimeDirs returns this process's, and those of one that was started with other variables.
// None is under TMPDIR: a socket's path has at most about a hundred bytes.
func runtimeDirs() []string {
	name := fmt.Sprintf("/satchel-%d", os.Geteuid())
	return []string{cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), "/tmp") + name, "/tmp" + name, fmt.Sprintf("/run/user/%d", os.Getuid()) + name}
}

// InstancesDir returns where this machine keeps the homes of instances.
func InstancesDir() string {
	return filepath.Join(cmp.Or(os.Getenv("XDG_STATE_HOME"), filepath.Join(os.Getenv("HOME"), ".local", "state")), "satchel", "instances")
}

func instancePlaces() []string { return append(runtimeDirs(), InstancesDir()) }

// TmuxDir returns where the owner's own tmux keeps its sockets. A tmux server runs whatever it is asked to, unconfined.
func TmuxDir() string {
	return fmt.Sprintf("%s/tmux-%d", cmp.Or(os.Getenv("TMUX_TMPDIR"), "/tmp"), os.Getuid())
}

func tmuxPlaces() []string {
	places := []string{TmuxDir(), fmt.Sprintf("/tmp/tmux-%d", os.Getuid())}
	if socket, _, _ := strings.Cut(os.Getenv("TMUX"), ","); filepath.IsAbs(socket) {
		places = append(places, socket)
	}
	return places
}

// Guards reports whether a path, once its links are followed, is hidden from every program.
func (s *Sandbox) Guards(path string) bool { return withinAny(resolve(path), s.private()) }

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return within(path, dir) })
}

// amongInstances reports whether a path with no link in it is in the places of instances.
func amongInstances(path string) bool {
	return slices.ContainsFunc(instancePlaces(), func(dir string) bool { return within(path, resolve(dir)) })
}

// open adds a program's Open paths. What is private in them has yet to be hidden.
func (p plan) open(paths, private []string) error {
	for _, path := range paths {
		if actual, err := filepath.EvalSymlinks(path); err != nil || actual != path || withinAny(path, private) && !amongInstances(path) {
			return problem.New(problem.NotPermitted, "%s cannot be given to a program: it must exist, lie outside the Memory, and have no symbolic link in its path", path)
		}
		p.rules[path] = write
	}
	return nil
}

// keep adds a program's ReadOnly paths.
func (p plan) keep(paths []string) {
	for _, path := range paths {
		// A link must not lead into another instance's home.
		if actual, err := filepath.EvalSymlinks(path); err == nil && (p.at(actual) == write || actual == path && amongInstances(path)) {
			p.rules[actual] = read
		}
	}
}

// Getenv returns a variable's last value in NAME=VALUE pairs.
func Getenv(env []string, name string) string {
	for _, pair := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}

// LookPath finds a program in the PATH of env, which may not be satchel's own. It returns "" if there is none.
func LookPath(env []string, name string) string {
	for _, dir := range filepath.SplitList(Getenv(env, "PATH")) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(path) {
			return path
		}
	}
	return ""
}

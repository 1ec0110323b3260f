package sandbox

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/satchel/satchel/internal/plain"
)

// bubblewrap is the path of the bwrap program.
type bubblewrap string

// findBubblewrap tries it too: containers and some distributions forbid the namespaces that it needs.
func findBubblewrap() (string, error) {
	path, err := exec.LookPath("bwrap")
	if err != nil {
		return "", errors.New("bubblewrap (bwrap) is not in PATH")
	}
	runtime.LockOSThread() // as in launch
	defer runtime.UnlockOSThread()
	var output strings.Builder
	cmd := &exec.Cmd{Path: "/bin/sh", Args: []string{"sh", "-c", ":"}, Dir: "/", Env: []string{}, Stderr: &output}
	if err = bubblewrap(path).start(cmd, plan{rules: map[string]access{"/": read}}); err == nil {
		err = cmd.Wait()
	}
	if err != nil {
		return "", fmt.Errorf("bubblewrap does not work here (%w: %s)", err, plain.Brief(output.String(), 200))
	}
	return path, nil
}

// invocation is bwrap's options, and the files that they name by number.
type invocation struct {
	options []string
	files   []*os.File
	err     error
}

func (v *invocation) add(options ...string) { v.options = append(v.options, options...) }

func (v *invocation) pass(fd int, err error) string {
	if v.err = errors.Join(v.err, err); err == nil {
		v.files = append(v.files, os.NewFile(uintptr(fd), ""))
	}
	return strconv.Itoa(2 + len(v.files))
}

func (v *invocation) passData(data []byte) string {
	fd, err := unix.MemfdCreate("bwrap", unix.MFD_CLOEXEC)
	if err == nil {
		_, err = unix.Pwrite(fd, data, 0)
	}
	return v.pass(fd, err)
}

func (b bubblewrap) start(cmd *exec.Cmd, p plan) error {
	v := &invocation{}
	defer func() { closeAll(v.files...) }()
	v.add("--die-with-parent", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL", "--chdir", cmd.Dir)
	if !p.network {
		v.add("--unshare-net")
	}
	v.mount(p)
	if p.declared {
		program, err := binary.Append(nil, binary.NativeEndian, filter(p.network, 0))
		v.err = errors.Join(v.err, err)
		v.add("--seccomp", v.passData(program))
	}
	// The variables go in a file. Any user can read a command line, and in
	// bwrap's own environment LD_PRELOAD would run code before it is confined.
	for _, pair := range cmd.Env {
		name, value, _ := strings.Cut(pair, "=")
		v.add("--setenv", name, value)
	}
	if strings.Contains(strings.Join(v.options, ""), "\x00") { // it would start another option
		return errors.New("a variable or path holds a NUL character")
	}
	options := v.passData([]byte(strings.Join(v.options, "\x00") + "\x00"))
	if v.err != nil {
		return v.err
	}
	cmd.Args = slices.Concat([]string{"bwrap", "--args", options, "--", cmd.Path}, cmd.Args[1:])
	cmd.Path, cmd.Env, cmd.Dir, cmd.ExtraFiles = string(b), []string{}, "/", v.files
	return cmd.Start()
}

func (v *invocation) mount(p plan) {
	var sealed []string
	if _, ok := p.rules["/"]; !ok {
		sealed = append(sealed, "/")
		last := ""
		for _, name := range slices.Sorted(maps.Keys(p.links)) {
			if p.at(filepath.Dir(name)) == hidden && (last == "" || !within(name, last)) {
				v.add("--symlink", p.links[name], name)
				last = name
			}
		}
	}
	paths := append(p.paths(), p.pinned()...) // a mount point cannot be renamed
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		switch p.at(path) {
		case write:
			v.add("--bind-fd", v.pass(openPath(path)), path)
		case read:
			v.add("--ro-bind-fd", v.pass(openPath(path)), path)
		case hidden:
			if info, err := os.Stat(path); err == nil && !info.IsDir() {
				v.add("--ro-bind", "/dev/null", path)
			} else {
				v.add("--tmpfs", path)
				sealed = append(sealed, path)
			}
		}
		if path == "/" {
			v.add("--proc", "/proc", "--dev", "/dev")
		}
	}
	if _, ok := p.rules["/"]; !ok {
		v.options = append([]string{"--proc", "/proc", "--dev", "/dev"}, v.options...)
	}
	for _, path := range sealed { // or what was written there would vanish without an error
		v.add("--remount-ro", path)
	}
}

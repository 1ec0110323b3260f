package sandbox

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/problem"
)

type access int

const (
	hidden access = iota
	read
	write
)

// plan is what a program may reach.
type plan struct {
	// rules maps paths without links to access. The deepest rule over a path
	// decides it, and a path under none is hidden.
	rules map[string]access
	// links maps other names of those paths, such as /bin, to the paths.
	links map[string]string
	// temp is a directory of its own.
	temp     string
	declared bool
	network  bool
}

// systemPaths is what programs need in order to run at all. It is not the
// whole of /etc, which holds secrets that root could read.
const systemPaths = `/usr /bin /sbin /lib /lib32 /lib64 /nix/store /System/Library /Library/Developer /Library/Frameworks
	/opt/homebrew/Cellar /opt/homebrew/lib /opt/homebrew/opt /var/select /var/db/xcode_select_link /Applications/Xcode.app /var/db/timezone
	/etc/alternatives /etc/ca-certificates /etc/fonts /etc/gai.conf /etc/group /etc/hosts /etc/ld.so.cache /etc/localtime
	/etc/mime.types /etc/nsswitch.conf /etc/os-release /etc/passwd /etc/pki/ca-trust /etc/pki/tls/certs /etc/protocols
	/etc/resolv.conf /etc/services /etc/ssl/cert.pem /etc/ssl/certs /etc/ssl/openssl.cnf`

func (s *Sandbox) plan(program Program, temp string) (p plan, err error) {
	p = plan{rules: map[string]access{}, links: map[string]string{}, temp: temp, declared: program.Declared != nil, network: true}
	private := s.private()
	if d := program.Declared; d == nil {
		p.rules["/"] = write
		p.allow(read, "/sys")
		if self, err := os.Executable(); err == nil {
			p.allow(read, self) // the owner's next command runs it, with the key
		}
	} else {
		p.network = d.Network
		p.allow(read, strings.Fields(systemPaths)...)
		for _, name := range append([]string{program.Command[0], "python3", "node"}, d.Programs...) { // shell scripts often call these two
			if executable, err := exec.LookPath(name); err == nil && !strings.Contains(name, "/") {
				p.allow(read, installation(executable)...)
			}
		}
		for _, path := range slices.Concat(d.Read, d.Write) {
			if actual, err := filepath.EvalSymlinks(path); err != nil || actual != path || !filepath.IsAbs(path) {
				return p, problem.New(problem.NotPermitted, "%s cannot be given to a program: it must exist, and have no symbolic link in its path", path)
			}
		}
		p.allow(read, d.Read...)
		p.allow(write, d.Write...)
	}
	// The Memory is hidden whole, so that what is made in it later is hidden too.
	for path := range p.rules {
		declarable := p.declared && s.memory != nil && (within(path, filepath.Join(s.memory.Dir, "files")) || within(path, filepath.Join(s.memory.Dir, "agents")))
		if !declarable && withinAny(path, private) {
			delete(p.rules, path)
		}
	}
	if err := p.open(program.Open, private); err != nil {
		return p, err
	}
	for _, path := range private { // each after those above it
		if p.at(path) != hidden {
			p.rules[path] = hidden
		}
	}
	if err := s.keepLinked(p, program.Open); err != nil {
		return p, err
	}
	p.keep(program.ReadOnly)
	var withheld []string
	if s.memory != nil {
		withheld, err = s.memory.WithheldPlaces()
	}
	if p.declared {
		withheld = append(withheld, program.Declared.Hidden...)
	}
	for _, path := range program.Hidden {
		withheld = append(withheld, resolve(path))
	}
	for _, item := range withheld {
		maps.DeleteFunc(p.rules, func(path string, _ access) bool { return within(path, item) })
		if exists(item) && p.at(item) != hidden {
			p.rules[item] = hidden
		}
	}
	p.allow(write, temp)
	return p, err
}

// keepLinked stops a program from changing a folder that was linked read-only. Agents would read its changes as the owner's word.
func (s *Sandbox) keepLinked(p plan, open []string) error {
	if s.memory == nil {
		return nil
	}
	links, err := s.memory.Links()
	for _, l := range links {
		if !l.Writable && exists(l.Dir) && p.at(l.Dir) == write && !slices.Contains(open, l.Dir) {
			p.rules[l.Dir] = read
		}
	}
	return err
}

// private returns what no program may reach, as far as it exists.
func (s *Sandbox) private() []string {
	if s.memory == nil {
		return nil
	}
	paths := []string{s.memory.Dir, s.stateDir, s.keyFile}
	beside, _ := os.ReadDir(filepath.Dir(s.keyFile))
	for _, entry := range beside { // a rotation leaves the earlier keys there, which may still open a backup
		if strings.HasPrefix(entry.Name(), filepath.Base(s.keyFile)+".before-") {
			paths = append(paths, filepath.Join(filepath.Dir(s.keyFile), entry.Name()))
		}
	}
	if socket := s.memory.Announced(); filepath.IsAbs(socket) {
		paths = append(paths, filepath.Dir(socket))
	}
	// The desktop session hands out the keychain, and starts programs unconfined for whoever asks.
	for _, dir := range []string{os.Getenv("XDG_RUNTIME_DIR"), fmt.Sprintf("/run/user/%d", os.Getuid())} {
		if dir != "" {
			paths = append(paths, dir+"/bus", dir+"/systemd", dir+"/keyring")
		}
	}
	for _, name := range []string{"protected", "vault", "run", "cache"} { // any may be a link to another disk
		paths = append(paths, filepath.Join(s.memory.Dir, name))
	}
	paths = slices.Concat(paths, instancePlaces(), tmuxPlaces())
	paths = slices.DeleteFunc(paths, func(path string) bool { return !exists(path) })
	for i := range paths {
		paths[i] = resolve(paths[i])
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// installation returns what an interpreter needs if it is installed apart from the system, as by nvm or pyenv.
func installation(executable string) []string {
	paths := []string{executable}
	for _, dir := range []string{filepath.Dir(executable), filepath.Dir(resolve(executable))} {
		var siblings []string
		switch filepath.Base(dir) {
		case "bin":
			siblings = []string{"bin", "lib", "lib64", "libexec", "pyvenv.cfg"}
		case "shims":
			siblings = []string{"shims", "bin", "lib", "libexec", "plugins", "pyenv.d", "version", "versions", "installs"}
		}
		for _, name := range siblings {
			paths = append(paths, filepath.Join(dir, "..", name))
		}
	}
	return paths
}

// allow gives at least this access to those of the paths that exist.
func (p plan) allow(a access, paths ...string) {
	for _, path := range paths {
		actual, err := filepath.EvalSymlinks(path)
		if err != nil {
			continue
		}
		if actual != path {
			p.links[path] = actual
		}
		if p.declared {
			maps.DeleteFunc(p.rules, func(below string, b access) bool { return b != hidden && b <= a && within(below, actual) })
		}
		if !p.declared || p.at(actual) < a {
			p.rules[actual] = a
		}
	}
}

// at returns the access at a path.
func (p plan) at(path string) access {
	for {
		if a, ok := p.rules[path]; ok || path == "/" {
			return a
		}
		path = filepath.Dir(path)
	}
}

// paths returns the paths that have rules, each after those above it.
func (p plan) paths() []string { return slices.Sorted(maps.Keys(p.rules)) }

// pinned returns the writable directories above anything less than writable.
// Were one renamed, the next program would find what is below it unguarded.
func (p plan) pinned() []string {
	dirs := map[string]bool{}
	for path, a := range p.rules {
		for dir := filepath.Dir(path); a != write && dir != "/"; dir = filepath.Dir(dir) {
			if p.at(dir) == write {
				dirs[dir] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(dirs))
}

func within(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// resolve returns a path as an absolute one, and without links if it exists.
func resolve(path string) string {
	path, _ = filepath.Abs(path)
	if actual, err := filepath.EvalSymlinks(path); err == nil {
		return actual
	}
	return path
}

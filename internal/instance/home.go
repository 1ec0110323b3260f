package instance

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/satchel/satchel/internal/agent/store"
	"github.com/satchel/satchel/internal/instance/harness"
	"github.com/satchel/satchel/internal/instance/target"
	"github.com/satchel/satchel/internal/memory"
)

// maxNote is how much of one note is captured. All of it is saved at retire.
const maxNote = 1 << 20

// inHome opens the home as a root, since a harness or a hook may have put links in it. An absent home is empty.
func (in instance) inHome(work func(*os.Root) error) error {
	root, err := os.OpenRoot(in.home)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer root.Close()
	return work(root)
}

// furnish writes into the home. Nothing is synced, since all of it can be made again.
func (in instance) furnish(files store.Tree, links map[string]string) error {
	return in.inHome(func(root *os.Root) (err error) {
		for _, dir := range []string{notesDir, harness.Skills} {
			err = errors.Join(err, root.MkdirAll(dir, 0o700))
		}
		for name, file := range files {
			mode := fs.FileMode(0o600)
			if file.Executable {
				mode = 0o700
			}
			err = errors.Join(err, root.MkdirAll(path.Dir(name), 0o700), root.WriteFile(name, file.Data, mode))
		}
		for name, to := range links {
			err = errors.Join(err, root.MkdirAll(path.Dir(name), 0o700), root.Symlink(to, name))
		}
		return err
	})
}

// walkHome visits each file of the home with its digest. A worktree is its target's affair.
func (in instance) walkHome(visit func(root *os.Root, name, digest string, info fs.FileInfo) error) error {
	return in.inHome(func(root *os.Root) error {
		enter := func(name string) bool {
			info, err := root.Lstat(name)
			return name != "work" || err == nil && info.Mode().IsRegular()
		}
		return target.Walk(root, ".", enter, func(name string, info fs.FileInfo) error {
			digest, err := target.Digest(root, name, info)
			if err != nil {
				return err
			}
			return visit(root, name, digest, info)
		})
	})
}

func (in instance) baseline() (map[string]string, error) {
	digests := map[string]string{}
	return digests, in.walkHome(func(_ *os.Root, name, digest string, _ fs.FileInfo) error {
		digests[name] = digest
		return nil
	})
}

// saveHome saves what is not as the spawn left it. A harness's sessions hold tools' results, so they stay outside the Memory.
// The rest of Codex's folder is its caches, and may hold a login.
func (in instance) saveHome(p plan, safe, outside *target.Safe) error {
	codex := in.hasCodexFolder()
	return in.walkHome(func(root *os.Root, name, digest string, info fs.FileInfo) error {
		switch {
		case p.Baseline[name] == digest:
			return nil
		case strings.HasPrefix(name, harness.Sessions+"/"), strings.HasPrefix(name, harness.CodexSessions+"/"):
			return outside.Copy("sessions", root, name, info)
		case codex && strings.HasPrefix(name, harness.CodexFolder+"/"):
			return nil
		}
		return safe.Copy("home", root, name, info)
	})
}

// notes returns the text of the home's notes.
func (in instance) notes() (string, error) {
	var notes []string
	err := in.inHome(func(root *os.Root) error {
		return target.Walk(root, notesDir, nil, func(name string, info fs.FileInfo) error {
			if !info.Mode().IsRegular() || !slices.Contains([]string{".md", ".txt", ""}, strings.ToLower(filepath.Ext(name))) {
				return nil
			}
			f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
			if err != nil {
				return err
			}
			defer f.Close()
			data, err := io.ReadAll(io.LimitReader(f, maxNote+1))
			if len(data) > maxNote {
				data = fmt.Appendf(data[:maxNote], "\n\n(The note is cut here, at the limit of %d MiB.)", maxNote>>20)
			}
			if text := strings.TrimSpace(strings.ReplaceAll(string(memory.Text(data)), "\r\n", "\n")); text != "" {
				notes = append(notes, fmt.Sprintf("## %s\n\n%s\n\n", name, text))
			}
			return err
		})
	})
	slices.Sort(notes)
	return strings.Join(notes, ""), err
}

package instance

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/satchel/satchel/internal/instance/harness"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/sandbox"
)

// codexFile is in the post once the home has a folder for Codex.
const codexFile = "codex"

func (in instance) hasCodexFolder() bool { return exists(in.post.File(codexFile)) }

// giveCodexFolder is for where the owner's instructions cannot be hidden. Codex has no option
// to pass over those in its folder, so it gets another, unless that would cost it its login or the owner's hooks.
func (in instance) giveCodexFolder(program *sandbox.Program, read func(string) ([]byte, error)) error {
	links, whole, err := harness.CodexLinks(func(name string) string { return sandbox.Getenv(program.Env, name) }, read)
	if err == nil && !whole && !in.hasCodexFolder() {
		return nil
	}
	if err == nil {
		err = in.inHome(func(root *os.Root) error {
			err := errors.Join(os.WriteFile(in.post.File(codexFile), nil, 0o600), root.MkdirAll(harness.CodexFolder, 0o700))
			for name, to := range links {
				if absent := root.Remove(name); absent == nil || errors.Is(absent, fs.ErrNotExist) { // a folder of its own stays
					err = errors.Join(err, root.Symlink(to, name))
				}
			}
			return err
		})
	}
	if err != nil {
		return problem.New(problem.Storage, "cannot give Codex its login and settings: %w", err)
	}
	program.Env = append(program.Env, "CODEX_HOME="+filepath.Join(in.home, harness.CodexFolder))
	return nil
}

package cli

import (
	"os"
	"os/exec"
	"path/filepath"

	"github.com/satchel/satchel/internal/system"
)

// ownPath is how another program should start this one. A link in PATH is
// better than its target, which a package manager removes at the next upgrade.
func ownPath() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	link, _ := exec.LookPath("satchel") // without one, SameFile is false
	linked, _ := os.Stat(link)
	if own, _ := os.Stat(self); filepath.IsAbs(link) && os.SameFile(own, linked) {
		return link, nil
	}
	return self, nil
}

// placeFlags name the Memory and its key for a command with a directory and an environment of its own.
func placeFlags(o system.Options) []string {
	return []string{"--memory", inFull(o.Dir), "--key-file", inFull(o.KeyFile)}
}

// inFull is for a path that has been opened, so the working directory is there.
func inFull(path string) string {
	full, _ := filepath.Abs(path)
	return full
}

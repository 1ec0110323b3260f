package cli

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zalando/go-keyring"
)

// The keychain is a mock in this process, so this cannot be a test of package e2e.
func TestTheKeyInTheKeychain(t *testing.T) {
	keyring.MockInit()
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", home)
	keyFile := filepath.Join(home, "key")
	says := func(command, phrase string) {
		t.Helper()
		var out bytes.Buffer
		root := (&app{stdin: os.Stdin, stdout: &out, stderr: &out}).root()
		root.SetArgs(append(strings.Fields(command), "--yes", "--memory", filepath.Join(home, "memory"), "--key-file", keyFile))
		if err := root.ExecuteContext(t.Context()); err != nil {
			out.WriteString(err.Error())
		}
		if !strings.Contains(out.String(), phrase) {
			t.Fatalf("satchel %s said %s", command, &out)
		}
	}
	says("init", "recovery key")
	says("key protect keychain", "in the system's keychain")
	says("key rotate", "in the system's keychain")
	says("audit list", "key.protected")
	files, _ := filepath.Glob(keyFile + "*")
	for _, file := range files {
		if text, _ := os.ReadFile(file); len(files) != 2 || bytes.Contains(text, []byte("AGE-SECRET-KEY")) {
			t.Errorf("of %q, %s holds %s", files, file, text)
		}
	}
	keyring.MockInitWithError(errors.New("it is locked"))
	says("audit list", "it is locked")
}

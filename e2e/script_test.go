package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/satchel/satchel/internal/model/modeltest"
)

// TestScripts runs testdata/*.txt. In them, `satchel STATUS ARGS...` runs the
// command and checks its exit status, and $MODEL is a model that repeats what it is told.
func TestScripts(t *testing.T) {
	t.Parallel()
	model := modeltest.New(echo)
	t.Cleanup(model.Close)
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", env.WorkDir)
			env.Setenv("XDG_CONFIG_HOME", filepath.Join(env.WorkDir, "config"))
			env.Setenv("SATCHEL_MEMORY", "memory")
			env.Setenv("SATCHEL_KEY_FILE", "key")
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Setenv("MODEL", model.URL)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"satchel": func(ts *testscript.TestScript, _ bool, args []string) {
				status := 0
				err := ts.Exec(binary, args[1:]...)
				if exit, ok := errors.AsType[*exec.ExitError](err); ok {
					status = exit.ExitCode()
				} else {
					ts.Check(err)
				}
				if strconv.Itoa(status) != args[0] {
					ts.Fatalf("exit status %d, want %s", status, args[0])
				}
			},
			// capture NAME REGEXP sets a variable to the first group in standard output.
			"capture": func(ts *testscript.TestScript, _ bool, args []string) {
				found := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
				if found == nil {
					ts.Fatalf("no match for %s", args[1])
				}
				ts.Setenv(args[0], found[1])
			},
			// put FILE TEXT writes a file; TEXT may hold Go's escapes.
			"put": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(must(strconv.Unquote(`"`+strings.ReplaceAll(args[1], `"`, `\"`)+`"`))), 0o600))
			},
		},
	})
}

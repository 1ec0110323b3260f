// Package e2e tests the built satchel command as its users run it. Each test
// has an empty home, a cleared environment, and servers of its own on loopback.
package e2e

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"testing"
	"time"

	_ "github.com/satchel/satchel/internal/cli" // so that go test's cache sees changes to the command
)

// binary is the path of the command under test.
var binary string

func TestMain(m *testing.M) { os.Exit(buildAndRun(m)) }

func buildAndRun(m *testing.M) int {
	// These tests spend half their time waiting. A -parallel that is given is parsed later, and still counts.
	_ = flag.Set("test.parallel", strconv.Itoa(2*runtime.GOMAXPROCS(0))) // the flag exists
	if role := os.Getenv(riggedAs); role == counted {
		return runCounted()
	} else if role != "" {
		return rigged(role)
	}
	dir, err := os.MkdirTemp("", "satchel-e2e-")
	if err != nil {
		fmt.Println(err)
		return 1
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "satchel")
	args := []string{"build", "-ldflags=-w", "-o", binary} // debug information is half of the time to link
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if out, err := exec.Command("go", append(args, "../cmd/satchel")...).CombinedOutput(); err != nil {
		fmt.Printf("building satchel: %v\n%s", err, out)
		return 1
	}
	return m.Run()
}

// lacking skips a test that needs more than Go and git. With
// SATCHEL_TEST_ALL set, as in CI, it fails the test.
func lacking(t *testing.T, what string) {
	t.Helper()
	if os.Getenv("SATCHEL_TEST_ALL") != "" {
		t.Fatalf("this test needs %s", what)
	}
	t.Skipf("this test needs %s; .ci/run sets that up", what)
}

// program returns the path of a program that a test needs.
func program(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		lacking(t, "the program "+name)
	}
	return path
}

// npmPackage returns the directory of a package that .ci/peers lists.
func npmPackage(t *testing.T, name string) string {
	t.Helper()
	program(t, "node")
	dir := must(filepath.Abs(filepath.Join("..", ".ci", "peers", "node_modules", name)))
	if _, err := os.Stat(dir); err != nil {
		lacking(t, "the npm package "+name)
	}
	return dir
}

// must is for set-up that fails only if the machine is broken.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// patience bounds every wait. It is reached only when a test fails.
const patience = 90 * time.Second

// eventually waits until something is true.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

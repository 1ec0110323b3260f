package main

import (
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// The figures need the benchmark. This only shows that its Memory is valid, and that its script still runs and leaves nothing out.
func TestDecadeScriptCoversTheProduct(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the benchmark reads /proc")
	}
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	parts, excuses, err := readScript()
	check(err)
	m, err := startModel("127.0.0.1:0")
	check(err)
	built := filepath.Join(t.TempDir(), "satchel") // not as a release is built, so that it reuses what go test has compiled
	check(exec.Command("go", "build", "-ldflags=-w", "-o", built, "../cmd/satchel").Run())
	out, err := startOutside(t.TempDir(), m)
	check(err)
	defer out.close()
	trial, err := openTrial(t.TempDir(), built, age{"days", 3}, out)
	check(err)
	if err := trial.runAll(parts, 1, alone, relayed); err != nil {
		t.Error(err)
	}
	check(trial.covers(append(excuses, "device pair"), alone, relayed)) // which runs only in the third way
}

package main

import (
	"flag"
	"runtime"
	"testing"
)

var executable = flag.String("satchel", "", "the satchel `executable` (default: build this checkout)")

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
	built, err := ourExecutable(t.TempDir(), *executable)
	check(err)
	out, err := startOutside(t.TempDir(), m)
	check(err)
	defer out.close()
	trial, err := openTrial(t.TempDir(), built, age{"days", 3}, out)
	check(err)
	if err := trial.runAll(parts, 1, alone, relayed); err != nil {
		t.Error(err)
	}
	check(trial.covers(excuses, alone, relayed))
}

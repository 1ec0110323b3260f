package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
)

// signatures runs the PAP library's own benchmarks, each of which takes turns with a bare ES256 operation.
func (*bench) signatures() error {
	result := regexp.MustCompile(`([\d.]+) cpu-us/op\s+([\d.]+) x-`)
	for _, w := range []struct {
		name, pkg, benchmark, times, bare string
		target                            target
	}{
		{"Sign a Poppy-Session", "client", "Signing/session", "20x", "ES256 sign", 1.5},
		{"Verify one, its delegation cached", "company", "VerifySession", "3000x", "ES256 verify", 1.3},
		{"A verified HTTPS read", "company", "Read/Bearer/HTTP1", "3000x", "ES256 verify", 3},
		{"The same with DPoP, a second signature", "company", "Read/DPoP/HTTP1", "3000x", "ES256 verify", 3},
	} {
		cmd := exec.Command("go", "test", module+"/pap/"+w.pkg, "-run", "^$", "-bench", w.benchmark, "-benchtime", w.times)
		cmd.Stderr = os.Stderr
		out, err := cmd.Output()
		found := result.FindStringSubmatch(string(out))
		if err != nil || found == nil {
			return fmt.Errorf("%s (%w): %s", w.name, err, out)
		}
		ours, _ := strconv.ParseFloat(found[1], 64) // go test wrote both
		ratio, _ := strconv.ParseFloat(found[2], 64)
		compared(w.name, "us", ours, ours/ratio, w.bare, w.target)
	}
	return nil
}

//go:build !linux

package sandbox

import (
	"os/exec"
	"slices"
)

const sandboxExec = "/usr/bin/sandbox-exec"

// machine is what this machine can confine with.
type machine struct{}

func (*machine) choose(bool) (mechanism, error) {
	if !exists(sandboxExec) {
		return mechanism{}, unavailable("there is no " + sandboxExec)
	}
	return mechanism{name: "sandbox-exec", start: func(cmd *exec.Cmd, p plan) error {
		cmd.Args = slices.Concat([]string{"sandbox-exec"}, seatbelt(p), []string{cmd.Path}, cmd.Args[1:])
		cmd.Path = sandboxExec
		return cmd.Start()
	}}, nil
}

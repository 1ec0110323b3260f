package agent

import (
	"fmt"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
)

// Check says of each need of an agent whether it is met. It starts no program and
// dials nothing. The name is "" for an agent that is not installed.
func (s *Agents) Check(name string, needs []Need) []Finding {
	findings := make([]Finding, len(needs))
	for i, n := range needs {
		findings[i] = Finding{Need: n}
		findings[i].Status, findings[i].Detail = s.check(name, n)
	}
	return findings
}

func (s *Agents) check(name string, n Need) (status, detail string) {
	oneOf := func(known ...string) (string, string) {
		if slices.Contains(known, n.Name) {
			return Met, ""
		}
		return Missing, "satchel has only " + strings.Join(known, ", ")
	}
	switch n.Kind {
	case NeedProgram, NeedPlatform:
		return n.CheckMachine()
	case NeedSlot:
		return oneOf("knowledge", "tasks", "messaging", "capture")
	case NeedPresentation:
		return oneOf("text", "markdown", "approvals", "attachments")
	case NeedExtension:
		return oneOf(Namespace)
	case NeedCapability:
		if _, err := s.Capability(name, n.Name); err != nil {
			return Missing, err.Error()
		}
		return Met, ""
	case NeedPackage:
		return s.checkPackage(n)
	case NeedModel, NeedTool, NeedConnection, NeedPermission:
		if s.Probe == nil {
			return NotChecked, ""
		}
		return s.Probe(name, n)
	}
	return Missing, "this satchel does not know that kind of need"
}

// CheckMachine checks a need of the machine, as far as can be done without running anything.
func (n Need) CheckMachine() (status, detail string) {
	if n.Kind == NeedPlatform {
		here := runtime.GOOS + "/" + runtime.GOARCH
		for platform := range strings.SplitSeq(strings.ReplaceAll(n.Name, "macos", "darwin"), ",") {
			if platform = strings.TrimSpace(platform); platform == runtime.GOOS || platform == here {
				return Met, ""
			}
		}
		return Missing, "this machine is " + here
	}
	if _, err := exec.LookPath(n.Name); err != nil {
		return Missing, "it is not on satchel's PATH; install it"
	}
	if n.Version != "" {
		return NotChecked, "it is here, and is asked for its version before a script runs"
	}
	return Met, ""
}

func (s *Agents) checkPackage(n Need) (status, detail string) {
	names, _ := s.Names() // if they cannot be read, none is there
	detail = "it is not installed"
	for _, name := range names {
		d := s.installed(name).folder.read(true, func(string) bool { return false })
		if d.Name != n.Name && d.Declaration.ID != n.Name {
			continue
		}
		if n.Accepts(d.Version) {
			return Met, "installed as " + name
		}
		detail = fmt.Sprintf("%s is at version %q", name, d.Version)
	}
	if n.Source != "" {
		detail += "; its source is " + n.Source
	}
	return Missing, detail
}

// Blocked returns the error for an agent that lacks what it requires, or nil.
func Blocked(name string, findings []Finding) error {
	var lacking []string
	for _, f := range findings {
		if f.Blocks() {
			lacking = append(lacking, plain.Brief(f.String(), 400))
		}
	}
	if lacking == nil {
		return nil
	}
	return problem.New(problem.DependencyUnavailable, "%s requires what is missing here (%s): %s", name, problem.DependencyUnavailable, strings.Join(lacking, "; "))
}

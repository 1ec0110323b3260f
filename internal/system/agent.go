package system

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/gateway"
)

func (s *system) checkDefinition(ctx context.Context) (string, string, error) {
	report, err := s.Programs.Show(ctx, agent.Default)
	for _, line := range report.Broken {
		err = errors.Join(err, errors.New(agent.DefinitionDir(agent.Default)+"/"+line))
	}
	var waiting []string
	for _, p := range report.Programs {
		if !p.Allowed || len(p.Held) > 0 {
			waiting = append(waiting, p.Name)
		} else if p.Problem != "" {
			err = errors.Join(err, errors.New(p.Problem))
		}
	}
	detail := strings.Join(append([]string{fmt.Sprintf("skills: %d, programs: %d (none was started)", len(report.Skills), len(report.Programs))}, report.Ignored...), "\n")
	if len(waiting) > 0 {
		return gateway.Waiting, fmt.Sprintf("%s\n`satchel agent allow %s` shows what waits for you: %s", detail, agent.Default, strings.Join(waiting, ", ")), err
	}
	return gateway.OK, detail, err
}

// checkSandbox is never broken: satchel works without confinement, and refuses to start programs.
func (s *system) checkSandbox(context.Context) (string, string, error) {
	declared, err := s.Programs.Sandbox.Mechanism(true)
	if err != nil {
		return gateway.Missing, err.Error(), nil
	}
	if _, err := s.Programs.Sandbox.Mechanism(false); err != nil {
		return gateway.Missing, declared + " confines agents' programs; as for servers that you add, " + err.Error(), nil
	}
	if declared == "Landlock" {
		return gateway.OK, "Landlock confines programs; servers that you add cannot list or add to your home folder or /tmp until you install bubblewrap", nil
	}
	return gateway.OK, declared + " confines programs", nil
}

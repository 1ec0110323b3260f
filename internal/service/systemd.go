package service

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/satchel/satchel/internal/problem"
)

const unit = "satchel.service"

// The pause before a restart keeps systemd's limit on starts out of reach, so it
// goes on trying while a disk is not mounted or a keychain is locked.
const unitText = `# %s
# Keep changes of your own in: systemctl --user edit satchel
[Unit]
Description=satchel, your personal agent

[Service]
Type=exec
# The colon stops systemd from reading $ as a variable.
ExecStart=%s
%sRestart=on-failure
RestartSec=10
# satchel ends its own servers, once what they were sent is seen through. Instances outlive it.
KillMode=process

[Install]
WantedBy=default.target
`

type systemd struct{ file string }

func underSystemd(home string) *Service {
	file := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "systemd", "user", unit)
	return &Service{manager: systemd{file}, Manager: "systemd", File: file, Log: "journalctl --user -u satchel"}
}

func (systemd) text(job Job) (string, error) {
	if strings.ContainsAny(job.Command[0], `"'\`) {
		return "", problem.New(problem.Invalid, "systemd runs no program with a quote or a backslash in its path; copy %s to another, such as /usr/local/bin, and run this from there", job.Command[0])
	}
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, `%`, `%%`).Replace
	var command, env strings.Builder
	command.WriteString(`":` + escape(job.Command[0]) + `"`)
	for _, word := range job.Command[1:] {
		command.WriteString(` "` + escape(word) + `"`)
	}
	for _, pair := range job.Env {
		env.WriteString(`Environment="` + escape(pair) + "\"\n")
	}
	return fmt.Sprintf(unitText, mark, &command, &env), nil
}

func systemctl(ctx context.Context, args ...string) (string, error) {
	return control(ctx, "it needs a login of your own, at the machine or over SSH, and not su, sudo or a container", append([]string{"systemctl", "--user"}, args...)...)
}

func (systemd) running(ctx context.Context) (bool, error) {
	state, err := systemctl(ctx, "show", "--property=ActiveState", "--value", unit)
	return state == "active", err
}

func (s systemd) start(ctx context.Context) error {
	// By its path, since the manager may not have this shell's XDG_CONFIG_HOME. Enabling also reads the file again.
	if _, err := systemctl(ctx, "enable", s.file); err != nil {
		return err
	}
	_, err := control(ctx, "`journalctl --user -u satchel` says why", "systemctl", "--user", "start", unit)
	return err
}

// known is false after an install that was cut short. To stop or disable the unit would then be an error.
func (systemd) known(ctx context.Context) (bool, error) {
	state, err := systemctl(ctx, "show", "--property=LoadState", "--value", unit)
	return err == nil && state != "not-found", err
}

func (s systemd) stop(ctx context.Context) error {
	known, err := s.known(ctx)
	if known {
		_, err = systemctl(ctx, "stop", unit)
	}
	return err
}

func (s systemd) forget(ctx context.Context, remove func() error) error {
	known, err := s.known(ctx)
	if known {
		_, err = systemctl(ctx, "disable", unit)
	}
	if err == nil {
		err = remove()
	}
	if err == nil {
		_, err = systemctl(ctx, "daemon-reload")
	}
	return err
}

// caveat only advises, since lingering also keeps the user's other services running.
func (systemd) caveat(ctx context.Context) string {
	if lingers, _ := control(ctx, "", "loginctl", "show-user", strconv.Itoa(os.Getuid()), "--property=Linger", "--value"); lingers == "yes" {
		return ""
	}
	return "It runs only while you are logged in. `loginctl enable-linger` makes it start with the machine, and stay."
}

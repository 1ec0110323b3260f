package service

import (
	"context"
	"fmt"
	"html"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/problem"
)

const label = "local.satchel"

// exitTimeout is how long launchd waits before it kills the job. Its default would cut off a call that is being seen through.
const exitTimeout = 60 * time.Second

// SuccessfulExit also starts the job when it is loaded. Any ProcessType but Interactive is throttled.
const plistText = `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<!-- %s -->
<plist version="1.0">
<dict>
  <key>Label</key><string>%s</string>
  <key>ProgramArguments</key>
  <array>
%s  </array>
  <key>EnvironmentVariables</key>
  <dict>
%s  </dict>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>ExitTimeOut</key><integer>%.0f</integer>
  <key>ProcessType</key><string>Interactive</string>
  <key>StandardErrorPath</key><string>%s</string>
</dict>
</plist>
`

// launchd's domain is that of the user's login at the screen, which has the keychain.
type launchd struct{ file, log, domain string }

func underLaunchd(home string) *Service {
	l := launchd{
		file:   filepath.Join(home, "Library", "LaunchAgents", label+".plist"),
		log:    filepath.Join(home, "Library", "Logs", "satchel.log"),
		domain: fmt.Sprintf("gui/%d", os.Getuid()),
	}
	return &Service{manager: l, Manager: "launchd", File: l.file, Log: l.log}
}

func (l launchd) target() string { return l.domain + "/" + label }

func (l launchd) text(job Job) (string, error) {
	var command, env strings.Builder
	for _, word := range job.Command {
		fmt.Fprintf(&command, "    <string>%s</string>\n", html.EscapeString(word))
	}
	for _, pair := range job.Env {
		name, value, _ := strings.Cut(html.EscapeString(pair), "=")
		fmt.Fprintf(&env, "    <key>%s</key><string>%s</string>\n", name, value)
	}
	return fmt.Sprintf(plistText, mark, label, &command, &env, exitTimeout.Seconds(), html.EscapeString(l.log)), nil
}

func launchctl(ctx context.Context, args ...string) (string, error) {
	return control(ctx, "it needs you to be logged in at this Mac's screen, and no sudo", append([]string{"launchctl"}, args...)...)
}

func (l launchd) loaded(ctx context.Context) bool {
	_, err := launchctl(ctx, "print", l.target())
	return err == nil
}

func (l launchd) running(ctx context.Context) (bool, error) {
	job, err := launchctl(ctx, "print", l.target())
	if err != nil { // either the job or the whole domain is absent
		_, err = launchctl(ctx, "print", l.domain)
	}
	return strings.Contains(job, "state = running"), err
}

func (l launchd) start(ctx context.Context) error {
	if l.loaded(ctx) { // to load it twice is an error
		_, err := launchctl(ctx, "kickstart", l.target())
		return err
	}
	if _, err := launchctl(ctx, "enable", l.target()); err != nil { // an earlier disable would outlast the file
		return err
	}
	_, err := launchctl(ctx, "bootstrap", l.domain, l.file)
	return err
}

// stop waits, since bootout may return while the job is still ending, and it cannot be loaded again until then.
func (l launchd) stop(ctx context.Context) error {
	if !l.loaded(ctx) {
		return nil
	}
	_, _ = launchctl(ctx, "bootout", l.target()) // it may also fail for that reason, so only the result counts
	for began := time.Now(); l.loaded(ctx); time.Sleep(100 * time.Millisecond) {
		if time.Since(began) > exitTimeout+5*time.Second {
			return problem.New(problem.Tool, "launchd has not stopped the service; `launchctl print %s` says how it is", l.target())
		}
	}
	return context.Cause(ctx)
}

func (launchd) forget(_ context.Context, remove func() error) error { return remove() }

func (launchd) caveat(context.Context) string {
	return "It runs while you are logged in at this Mac, and not while the Mac sleeps."
}

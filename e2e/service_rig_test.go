package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// The stand-ins keep their state in files beside them, and refuse what the real ones refuse. The test starts the process.
const (
	standInStart = `#!/bin/sh
PATH=/usr/bin:/bin; cd "$(dirname "$0")"; echo "${0##*/} $*" >> calls
[ ! -e unreachable ] || { echo "Failed to connect to bus"; exit 1; }
end() { [ ! -s running ] || kill "$(cat running)"; while [ -s running ]; do sleep 0.01; done; rm -f running; }
`
	standInSystemctl = standInStart + `case "$*" in
"--user show --property=ActiveState --value satchel.service") [ -e running ] && echo active || echo inactive ;;
"--user show --property=LoadState --value satchel.service") [ -e loaded ] && echo loaded || echo not-found ;;
"--user enable /"*) cp "$3" loaded ;;
"--user start satchel.service") [ -e loaded ] && touch running ;;
"--user stop satchel.service") [ -e loaded ] && end ;;
"--user disable satchel.service") rm loaded ;;
"--user daemon-reload") ;;
*) exit 64 ;;
esac`
	standInLoginctl = standInStart + `case "$1" in
enable-linger) touch lingers ;;
show-user) [ -e lingers ] && echo yes || echo no ;;
esac`
	standInLaunchctl = standInStart + `domain=gui/$(id -u); job=$domain/local.satchel
case "$*" in
"print $domain" | "enable $job") ;;
"print $job") [ -e loaded ] || exit 113; [ -e running ] && echo "state = running" || echo "state = not running" ;;
"bootstrap $domain /"*) [ ! -e loaded ] && cp "$3" loaded && touch running ;;
"kickstart $job") [ -e loaded ] && touch running ;;
"bootout $job") [ -e loaded ] && end && rm loaded ;;
*) exit 64 ;;
esac`
)

// managed is an owner whose PATH has a stand-in for a service manager, and not this machine's own.
type managed struct {
	*owner
	manager, bin string
	// environment is that of the last process that the manager started.
	environment []string
}

func (o *owner) under(manager string) *managed {
	m := &managed{owner: o, manager: manager, bin: filepath.Join(o.home, "a $bin 100%")}
	if manager == "systemd" {
		program(o.t, "systemd-analyze")
		put(o.t, m.bin+"/systemctl", standInSystemctl)
		put(o.t, m.bin+"/loginctl", standInLoginctl)
	} else {
		program(o.t, "python3")
		put(o.t, m.bin+"/launchctl", standInLaunchctl)
	}
	o.env = append(o.env, "PATH="+m.bin+":relative")
	return m
}

// job has somebody else's parser read the file that the manager was given.
func (m *managed) job() (command, env []string) {
	m.t.Helper()
	output := func(cmd *exec.Cmd) string {
		out, err := cmd.CombinedOutput()
		if err != nil {
			m.t.Fatalf("%v: %v\n%s", cmd, err, out)
		}
		return string(out)
	}
	if m.manager == "launchd" {
		plist := decode[struct {
			ProgramArguments     []string
			EnvironmentVariables map[string]string
			KeepAlive            map[string]bool
			Label                string
		}](m.t, output(exec.Command("python3", "-c", "import json, plistlib, sys; print(json.dumps(plistlib.load(open(sys.argv[1], 'rb'))))", m.bin+"/loaded")))
		afterSuccess, restarts := plist.KeepAlive["SuccessfulExit"]
		equal(m.t, "local.satchel starts again after a failure", plist.Label == "local.satchel" && restarts && !afterSuccess, true)
		for name, value := range plist.EnvironmentVariables {
			env = append(env, name+"="+value)
		}
		return plist.ProgramArguments, env
	}
	// verify asks no running manager. It says nothing of a sound unit, and in its debugging log what it has read.
	unit := filepath.Join(m.t.TempDir(), "satchel.service")
	put(m.t, unit, string(must(os.ReadFile(m.bin+"/loaded"))))
	must(0, os.Chmod(unit, 0o600))
	verify := func(level string) string {
		cmd := exec.Command("systemd-analyze", "--user", "verify", unit)
		cmd.Env = []string{"HOME=" + m.t.TempDir(), "XDG_RUNTIME_DIR=" + m.t.TempDir(), "SYSTEMD_LOG_LEVEL=" + level}
		return output(cmd)
	}
	omits(m.t, verify("warning"), "satchel.service")
	read := verify("debug")
	contains(m.t, read, "Restart: on-failure")
	for _, pair := range regexp.MustCompile(`(?m)^\s+Environment: (.*)`).FindAllStringSubmatch(read, -1) {
		env = append(env, pair[1])
	}
	words := output(exec.Command("sh", "-c", `printf '%s\n' `+regexp.MustCompile(`Command Line: (.*)`).FindStringSubmatch(read)[1]))
	return strings.Split(strings.TrimSpace(words), "\n"), env
}

// spawn does the manager's part once it has been told to start the job: with the file's variables, and no terminal.
func (m *managed) spawn(by *process) *process {
	m.t.Helper()
	eventually(m.t, "the manager is told to start it", func() bool {
		select {
		case <-by.ended:
			by.exits(0)
		default:
		}
		pid, err := os.ReadFile(m.bin + "/running")
		return err == nil && len(pid) == 0
	})
	command, env := m.job()
	m.environment = env
	session := &owner{t: m.t, home: "/", program: command[0], env: append(env, "GORACE=atexit_sleep_ms=0", "XDG_RUNTIME_DIR="+(&spawner{owner: m.owner}).variable("XDG_RUNTIME_DIR"))}
	p := session.start(command[1:]...)
	put(m.t, m.bin+"/running", strconv.Itoa(p.cmd.Process.Pid))
	go func() {
		<-p.ended
		_ = os.Remove(m.bin + "/running") // the test may have ended
	}()
	return p
}

// obeys is spawn for a command that must succeed. It returns the server's address.
func (m *managed) obeys(by *process) string {
	m.t.Helper()
	server := m.spawn(by).says("Serving at ")
	by.exits(0, "The service is running")
	return regexp.MustCompile(`https?://\S+`).FindString(server.stdout.String())
}

func (m *managed) installs(flags ...string) *process {
	return m.start(append([]string{"service", "install", "--listen", "127.0.0.1:0"}, flags...)...)
}

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/service"
)

func TestTheServiceRunsAsTheGuideSays(t *testing.T) {
	t.Parallel()
	for _, manager := range []string{"systemd", "launchd"} {
		t.Run(manager, func(t *testing.T) {
			t.Parallel()
			o := newHome(t)
			const odd = `it's "my" $HOME ${X} %h \n <a&b> é; --`
			o.memory = filepath.Join(o.home, odd)
			o.env = append(o.env, "SATCHEL_MEMORY="+odd, "XDG_CONFIG_HOME="+o.memory+" config", "SOME_API_KEY="+modelKey)
			o.ok("init")
			o.addModel(echo)
			m := o.under(manager)
			g := newReader(o, "docs/install.md", "As a service")
			o.start("service", "status").exits(1, "No service is installed")
			o.start("service", "start").exits(2, "no service is installed")

			url := m.obeys(g.begins("service install"))
			s := &server{process: &process{t: t}, url: url, token: result[gateway.Client](o, "client", "add", "app", "--owner").Token}
			_, stream := s.send("", "hi")
			equal(t, "the reply", replyOf(t, stream), "You said: hi")
			contains(t, strings.Join(m.environment, "\n")+"\n", "PATH="+filepath.Dir(binary)+":"+m.bin+"\n", "XDG_CONFIG_HOME="+o.memory+" config\n")
			file := result[service.Status](o, "service", "status").File
			text := string(must(os.ReadFile(file)))
			omits(t, text, modelKey, "AGE-SECRET-KEY")
			equal(t, "what --print shows", m.installs("--print").exits(0).stdout.String(), text)
			g.runs("service status", "is running, under "+manager, "logged in")

			// Another install replaces the server.
			again := m.installs("--origin", "https://agent.example").says("Starting: ")
			m.obeys(again)
			contains(t, o.ok("open"), "https://agent.example")

			g.runs("service stop", "is not running")
			equal(t, "the Memory is held", o.held(), false)
			o.start("service", "status").exits(1)
			m.obeys(g.begins("service start"))
			g.runs("service uninstall", "stopped and removed")
			absent(t, file, m.bin+"/loaded")
			equal(t, "the Memory is held", o.held(), false)
			contains(t, o.ok("conversations", "list"), "hi")
			o.usesItsModelKey()
			o.start("service", "uninstall").exits(0, "No service was installed")
		})
	}
}

func TestServiceInstallRefusesWhatWouldNotRun(t *testing.T) {
	t.Parallel()
	m := newHome(t).under("systemd")
	file := filepath.Join(m.home, ".config/systemd/user/satchel.service")
	m.installs().exits(2, "satchel init")
	m.ok("init")
	m.installs("--origin", "agent.example").exits(2, "--origin needs a URL")
	m.installs("--tls-cert", "cert.pem").exits(2, "go together")
	with := func(pair string) *managed {
		return &managed{owner: &owner{t: t, home: m.home, env: append(slices.Clone(m.env), pair)}}
	}
	with("TZ=UTC\nExecStartPre=/bin/true").installs().exits(2, "control character")
	with("PATH="+t.TempDir()).installs().exits(2, "neither systemctl nor launchctl")
	put(t, m.bin+"/unreachable", "")
	m.installs().exits(1, "Failed to connect to bus", "a login of your own")
	must(0, os.Remove(m.bin+"/unreachable"))
	absent(t, file)

	put(t, file, "[Service]\nExecStart=/bin/true\n")
	m.installs().exits(1, "was not written by this command")
	m.start("service", "uninstall").exits(1, "was not written by this command")
	contains(t, string(must(os.ReadFile(file))), "/bin/true")
	must(0, os.Remove(file))

	taken := newWebsite(t, nil)
	install := m.installs("--listen", taken.host)
	m.spawn(install).exits(2, "cannot listen")
	install.exits(1, "it is not serving", "journalctl --user -u satchel")
}

func TestAServiceGetsThePassphrasesFileAndNotThePassphrase(t *testing.T) {
	t.Parallel()
	m := newOwner(t, nil).under("systemd")
	const passphrase = "correct horse battery"
	m.ok("key", "protect", "passphrase", "--new-passphrase-file", m.fileAtHome("phrase", passphrase))
	m.installs().exits(2, "a service cannot ask for it", "satchel key protect keychain")
	m.env = append(m.env, "SATCHEL_PASSPHRASE_FILE=/dev/stdin")
	m.startWith(passphrase, "service", "install", "--print").exits(2, "a service cannot ask for it")
	m.env = append(m.env, "SATCHEL_PASSPHRASE_FILE=phrase")
	m.obeys(m.installs())
	omits(t, string(must(os.ReadFile(m.bin+"/loaded"))), passphrase)
}

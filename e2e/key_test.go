package e2e

import (
	"bytes"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"
	"filippo.io/age/plugin"

	"github.com/satchel/satchel/internal/broker"
	"github.com/satchel/satchel/internal/model/modeltest"
)

type shownKey struct {
	RecoveryKey string `json:"recovery_key"`
}

// keyedOwner returns an owner whose vault holds the model's key, and their recovery key.
func keyedOwner(t *testing.T) (*owner, string) {
	o := newHome(t)
	recoveryKey := result[shownKey](o, "init").RecoveryKey
	o.addModel(echo)
	return o, recoveryKey
}

// usesItsModelKey fails unless a turn unseals the model's key and sends it.
func (o *owner) usesItsModelKey() {
	o.t.Helper()
	o.start("ask", "hello").exits(0, "You said: hello")
	requests := o.model.Requests()
	equal(o.t, "the key sent", requests[len(requests)-1].Header.Get("Authorization"), "Bearer "+modelKey)
}

// fileAtHome writes a file outside the Memory, and returns its path.
func (o *owner) fileAtHome(name, text string) string {
	o.t.Helper()
	path := filepath.Join(o.home, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		o.t.Fatal(err)
	}
	return path
}

func (o *owner) keyText() string { return string(must(os.ReadFile(o.keyFile))) }

// everydayKey is the key file's identity, which looks like a recovery key.
func everydayKey(o *owner) string {
	fields := strings.Fields(o.keyText())
	return fields[len(fields)-1]
}

// readByAge opens the model's key as docs/memory-format.md says to.
func (o *owner) readByAge(keyFile string) string {
	o.t.Helper()
	data := []byte{}
	for _, args := range [][]string{{keyFile, "vault/key.age"}, {"-", must(filepath.Glob(o.memory + "/vault/secrets/model-*.age"))[0]}} {
		var stderr bytes.Buffer
		cmd := exec.Command(program(o.t, "age"), "-d", "-i", args[0], args[1])
		cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stderr = o.memory, o.env, bytes.NewReader(data), &stderr
		var err error
		if data, err = cmd.Output(); err != nil {
			o.t.Fatalf("age: %v: %s", err, &stderr)
		}
	}
	return decode[struct {
		Value string `json:"value"`
	}](o.t, string(data)).Value
}

func TestAgeAloneReadsTheVault(t *testing.T) {
	t.Parallel()
	program(t, "age")
	o, recoveryKey := keyedOwner(t)
	for range 2 {
		equal(t, "with the key", o.readByAge(o.keyFile), modelKey)
		equal(t, "with the recovery key", o.readByAge(o.fileAtHome("recovery", recoveryKey)), modelKey)
		recoveryKey = result[shownKey](o, "key", "rotate").RecoveryKey
	}
}

func TestRotationLocksTheOldKeysOut(t *testing.T) {
	t.Parallel()
	o, oldRecovery := keyedOwner(t)
	oldKey, backup := o.keyText(), filepath.Join(o.home, "backup")
	if err := os.CopyFS(backup, os.DirFS(o.memory)); err != nil {
		t.Fatal(err)
	}
	s := o.serve()
	o.start("key", "rotate").exits(1, "another satchel process is using this Memory")
	s.kill()
	equal(t, "the key", o.keyText(), oldKey)

	o.start("key", "rotate").exits(0, "AGE-SECRET-KEY-1", "Done", o.keyFile+".before-")
	o.usesItsModelKey()
	for _, old := range []string{oldKey, oldRecovery} {
		o.start("--key-file", o.fileAtHome("old", old), "model", "list").exits(2, "does not open this Memory")
	}
	o.start("--memory", backup, "key", "status").exits(0, "That is an earlier key")
	o.serve().as(s.token).answers(200, "GET", "/conversations", "")
	o.start("audit", "list", "--event", "key.").exits(0, "key.rotated", "owner")
	o.start("audit", "verify").exits(0, "intact")
	o.keepsSecret(modelKey)
}

func TestALostKeyIsRecoveredAndNeverReplacedUnasked(t *testing.T) {
	t.Parallel()
	o, recoveryKey := keyedOwner(t)
	files := func() map[string]string {
		all := o.exposed()
		maps.DeleteFunc(all, func(where, _ string) bool { return !strings.HasPrefix(where, "the file") })
		return all
	}
	before := files()
	if err := os.Remove(o.keyFile); err != nil {
		t.Fatal(err)
	}
	for _, args := range [][]string{{"ask", "hello"}, {"serve", "--listen", "127.0.0.1:0"}, {"key", "rotate"}, {"key", "protect", "file"}} {
		o.start(args...).exits(2, "there is no key at", "satchel key recover")
	}
	o.start("init").exits(1, "already a Memory")
	o.startWith("", "key", "recover").exits(2, "not a recovery key")
	o.startWith(must(age.GenerateX25519Identity()).String(), "key", "recover").exits(2, "does not open this Memory")
	if _, err := os.Stat(o.keyFile); err == nil || !maps.Equal(before, files()) {
		t.Fatal("something was written without the key")
	}

	recovered := o.startWith(" "+strings.ToLower(recoveryKey)+"\r\n", "--json", "key", "recover").exits(0)
	o.usesItsModelKey()
	o.startWith(recoveryKey, "key", "recover").exits(2, "does not open this Memory")
	o.startWith(decode[shownKey](t, recovered.stdout.String()).RecoveryKey, "key", "recover").exits(0)
	o.start("audit", "verify").exits(0, "intact")
}

func TestABackupIsRestoredWithOnlyTheRecoveryKey(t *testing.T) {
	t.Parallel()
	o, recoveryKey := keyedOwner(t)
	o.ok("backup", "b.tgz")
	n := newHome(t)
	n.model = o.model
	n.start("restore", o.beside("b.tgz")).exits(2, "there is no key at", "restore with that as --key-file")
	n.ok("restore", o.beside("b.tgz"), "--key-file", n.fileAtHome("recovery.txt", recoveryKey+"\r\n"))
	n.startWith(recoveryKey, "key", "recover").exits(0)
	n.usesItsModelKey()
}

func TestAPassphraseWithoutATerminal(t *testing.T) {
	t.Parallel()
	o, _ := keyedOwner(t)
	o.start("key", "protect", "passphrase").exits(2, "--new-passphrase-file")
	o.start("key", "protect", "yubikey").exits(2, "not a way to keep a key")
	file := o.fileAtHome("passphrase", "\ufeffcorrect horse\r\n")
	o.start("key", "protect", "passphrase", "--new-passphrase-file", file).exits(0, "under a passphrase")
	o.startWith("correct horse\n", "ask", "hello").exits(2, "needs its passphrase", "SATCHEL_PASSPHRASE_FILE")
	o.env = append(o.env, "SATCHEL_PASSPHRASE_FILE="+file)
	o.usesItsModelKey()
	o.keepsSecret("correct horse")
}

// keyTerminal is a shell command that runs in tmux.
type keyTerminal struct {
	*owner
	socket string
}

func (o *owner) inKeyTerminal(command string) keyTerminal {
	o.t.Helper()
	program(o.t, "tmux")
	dir := must(os.MkdirTemp("/tmp", "t"))
	k := keyTerminal{o, filepath.Join(dir, "s")}
	k.tmux("new-session", "-d", "-x", "250", "-y", "50", "sh", "-c", "satchel="+binary+"; "+command+"; echo status $?; read wait")
	o.t.Cleanup(func() {
		k.tmux("kill-server")
		os.RemoveAll(dir)
	})
	return k
}

func (k keyTerminal) tmux(args ...string) string {
	k.t.Helper()
	cmd := exec.Command(program(k.t, "tmux"), append([]string{"-S", k.socket, "-f", "/dev/null"}, args...)...)
	cmd.Env = k.env
	return string(must(cmd.Output()))
}

func (k keyTerminal) shows(phrase string) (screen string) {
	k.t.Helper()
	eventually(k.t, "the terminal shows "+phrase, func() bool {
		screen = k.tmux("capture-pane", "-p")
		if strings.Contains(screen, "status ") {
			contains(k.t, screen, phrase)
		}
		return strings.Contains(screen, phrase)
	})
	return screen
}

// types answers a question once the terminal has stopped echoing.
func (k keyTerminal) types(question, answer string) {
	k.t.Helper()
	k.shows(question)
	tty := strings.TrimSpace(k.tmux("display-message", "-p", "#{pane_tty}"))
	eventually(k.t, "the terminal hides what is typed", func() bool {
		return strings.Contains(string(must(exec.Command("sh", "-c", `stty -a < "$0"`, tty).Output())), " -echo ")
	})
	k.tmux("send-keys", answer, "Enter")
}

func TestAPassphraseAtATerminalOpensWithAgeToo(t *testing.T) {
	t.Parallel()
	o, _ := keyedOwner(t)
	k := o.inKeyTerminal(`$satchel key protect passphrase && echo piped | $satchel ask hello && ` +
		program(t, "age") + ` -d -i $SATCHEL_KEY_FILE $SATCHEL_MEMORY/vault/key.age`)
	for _, question := range []string{"A new passphrase:", "The same again:", "The passphrase of", "Enter passphrase"} {
		k.types(question, "correct horse")
	}
	screen := k.shows("status 0")
	if contains(t, screen, "You said: hello", "AGE-SECRET-KEY-1"); strings.Contains(screen, "horse") {
		t.Errorf("the passphrase was shown:\n%s", screen)
	}
}

func TestAnAgePluginHoldsTheKey(t *testing.T) {
	t.Parallel()
	o, _ := keyedOwner(t)
	secret := must(age.GenerateX25519Identity()).String()
	device := filepath.Join(o.home, "device")
	identity := o.fileAtHome("identity", "# a token\n"+plugin.EncodeIdentity("token", []byte(device))+"\n")
	oldKey := o.keyText()
	o.start("key", "rotate", "--to", identity).exits(2, "needs the program age-plugin-token")

	bin := t.TempDir()
	if out, err := exec.Command("go", "build", "-o", bin, "./testdata/age-plugin-token").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	o.env = append(o.env, "PATH="+bin+":"+os.Getenv("PATH"))
	o.start("key", "rotate", "--to", identity).exits(2, "not plugged in")
	o.fileAtHome("device", secret+" 4711")
	o.start("key", "rotate", "--to", identity).exits(2, "needs its PIN", "at a terminal")
	equal(t, "the key", o.keyText(), oldKey)

	o.fileAtHome("device", secret)
	recoveryKey := result[shownKey](o, "key", "rotate", "--to", identity).RecoveryKey
	equal(t, "how it is kept", result[broker.KeyStatus](o, "key", "status").Keeping, "plugin")
	o.usesItsModelKey()
	o.start("key", "rotate").exits(2, "--to")
	t.Run("age", func(t *testing.T) {
		program(t, "age")
		equal(t, "the secret", o.readByAge(o.keyFile), modelKey)
	})
	t.Run("PIN", func(t *testing.T) {
		program(t, "tmux")
		o.fileAtHome("device", secret+" 4711")
		k := o.inKeyTerminal("$satchel model list")
		k.types("age-plugin-token: Enter the PIN:", "4711")
		k.shows("status 0")
	})

	if err := os.Remove(device); err != nil {
		t.Fatal(err)
	}
	o.start("ask", "hello").exits(2, "not plugged in")
	o.startWith(recoveryKey, "key", "recover").exits(0)
	o.usesItsModelKey()
}

func TestASecretThatThisProcessNeverUsedIsRedacted(t *testing.T) {
	t.Parallel()
	const unused = "sk-unused/9Xq+2mVx7LpW"
	o := newOwner(t, modeltest.Steps(modeltest.Call{Name: "memory_read", Arguments: `{"path":"files/env"}`}))
	o.startWith(unused, "model", "add", "spare", "--api", "openai", "--url", o.model.URL, "--model", "spare", "--context", "100000", "--key-stdin").exits(0)
	forms := []string{unused, `sk-unused\/9Xq\u002b2mVx7LpW`, "sk-unused%2F9Xq%2B2mVx7LpW", "c2stdW51c2VkLzlYcSsybVZ4N0xwVw=="}
	o.write("files/env", strings.Join(forms, " "))
	o.ok("--verbose", "ask", "read it")
	requests := o.model.Requests()
	contains(t, requests[len(requests)-1].Last().Text(), "[redacted] [redacted] [redacted] [redacted]")

	// A call's tool is in the log.
	logged := o.start("--verbose", "tool", "call", modelKey, "{}").exits(1, `"tool":"[redacted]"`).stderr.String()
	for line := range strings.Lines(logged) {
		if strings.HasPrefix(line, "{") && strings.Contains(line, modelKey) {
			t.Errorf("the log holds the key: %s", line)
		}
	}
}

func TestProtectedModeGuardsTheKey(t *testing.T) {
	t.Parallel()
	const passphrase = "correct horse"
	o, recoveryKey := keyedOwner(t)
	o.startWith(passphrase+"\n", "protected-mode", "on").exits(0)
	key, vault := o.keyText(), o.read("vault/key.age")
	o.startWith(passphrase+"\n", "key", "rotate", "--yes").exits(1, "needs the owner's passphrase")
	o.start("key", "protect", "passphrase", "--new-passphrase-file", o.fileAtHome("theirs", "not the owner's")).exits(1, "needs the owner's passphrase")
	o.startWith(everydayKey(o), "key", "recover").exits(2, "does not open this Memory")
	equal(t, "the key and the vault", o.keyText()+o.read("vault/key.age"), key+vault)
	o.start("audit", "list", "--event", "auth.presence").exits(0, "system:key", "denied")
	o.startWith(recoveryKey, "key", "recover").exits(0)
	o.start("key", "rotate", "--yes").exits(1, "needs the owner's passphrase")

	term := o.inTerminal("key rotate --yes")
	term.typeAt("Passphrase:", passphrase)
	term.ends("AGE-SECRET-KEY-1", "status 0")
	o.start("audit", "verify").exits(0, "intact")
}

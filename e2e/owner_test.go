package e2e

import (
	"bytes"
	"cmp"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/model/modeltest"
)

// modelKey is the key of every owner's scripted model.
const modelKey = "sk-test-7Hq2mVx9LpW4cR8t"

// owner is a person with a home directory and a Memory.
type owner struct {
	t                     *testing.T
	home, memory, keyFile string
	env                   []string
	model                 *modeltest.Server
	// program, unless "", is started in place of satchel.
	program string

	mu        sync.Mutex
	processes []*process
}

// newHome returns an owner who has not run init.
func newHome(t *testing.T) *owner {
	t.Helper()
	home := t.TempDir()
	// Not under t.TempDir: a socket's path must be short.
	sockets := must(os.MkdirTemp("/tmp", "s"))
	t.Cleanup(func() { os.RemoveAll(sockets) })
	o := &owner{t: t, home: home, memory: filepath.Join(home, "memory"), keyFile: filepath.Join(home, "key")}
	o.env = []string{
		"HOME=" + home, "PATH=" + os.Getenv("PATH"), "XDG_RUNTIME_DIR=" + sockets, "TZ=UTC", "GORACE=atexit_sleep_ms=0",
		"SATCHEL_MEMORY=" + o.memory, "SATCHEL_KEY_FILE=" + o.keyFile,
	}
	return o
}

// newOwner returns an owner with a new Memory and, unless script is nil, a scripted model.
func newOwner(t *testing.T, script modeltest.Script) *owner {
	t.Helper()
	o := newHome(t)
	o.ok("init")
	if script != nil {
		o.addModel(script)
	}
	return o
}

func (o *owner) addModel(script modeltest.Script) {
	o.t.Helper()
	o.model = modeltest.New(script)
	o.t.Cleanup(o.model.Close)
	o.startWith(modelKey+"\n", "model", "add", "test", "--api", "openai", "--url", o.model.URL, "--model", "scripted", "--context", "100000", "--key-stdin").exits(0)
}

// output is what a process has written so far.
type output struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}

// process is one run of satchel. It is killed when its test ends.
type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr output
	ended          chan struct{}
}

func (o *owner) start(args ...string) *process { return o.startWith("", args...) }

func (o *owner) startWith(stdin string, args ...string) *process {
	o.t.Helper()
	p := &process{t: o.t, cmd: exec.Command(cmp.Or(o.program, binary), args...), ended: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env, p.cmd.WaitDelay = o.home, o.env, time.Second
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = strings.NewReader(stdin), &p.stdout, &p.stderr
	if err := p.cmd.Start(); err != nil {
		o.t.Fatal(err)
	}
	go func() {
		_ = p.cmd.Wait() // exits reads the status
		close(p.ended)
	}()
	o.t.Cleanup(func() {
		if p.kill(); strings.Contains(p.stderr.String(), "DATA RACE") || strings.Contains(p.stderr.String(), "panic") {
			o.t.Errorf("%v", p)
		}
	})
	o.mu.Lock()
	defer o.mu.Unlock()
	o.processes = append(o.processes, p)
	return p
}

func (p *process) String() string {
	return "satchel " + strings.Join(p.cmd.Args[1:], " ") + "\nstdout: " + p.stdout.String() + "\nstderr: " + p.stderr.String()
}

func (p *process) signal(s syscall.Signal) { _ = p.cmd.Process.Signal(s) } // it may have ended

// kill is kill -9.
func (p *process) kill() {
	p.signal(syscall.SIGKILL)
	<-p.ended
}

// exits waits for the process to end with a status, having said each of the phrases on either stream.
func (p *process) exits(status int, phrases ...string) *process {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(patience):
		p.t.Fatalf("still running: %v", p)
	}
	if got := p.cmd.ProcessState.ExitCode(); got != status {
		p.t.Fatalf("exit status %d, want %d: %v", got, status, p)
	}
	contains(p.t, p.stdout.String()+p.stderr.String(), phrases...)
	return p
}

// says waits for a phrase on either stream.
func (p *process) says(phrase string) *process {
	p.t.Helper()
	eventually(p.t, "it says "+phrase, func() bool {
		select {
		case <-p.ended:
			contains(p.t, p.stdout.String()+p.stderr.String(), phrase)
		default:
		}
		return strings.Contains(p.stdout.String()+p.stderr.String(), phrase)
	})
	return p
}

func contains(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Fatalf("%q is not in:\n%s", phrase, text)
		}
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// ok runs a command that must succeed, and returns its standard output.
func (o *owner) ok(args ...string) string {
	o.t.Helper()
	return o.start(args...).exits(0).stdout.String()
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return value
}

// result runs a command with --json, and decodes what it prints.
func result[T any](o *owner, args ...string) T {
	o.t.Helper()
	return decode[T](o.t, o.ok(append([]string{"--json"}, args...)...))
}

// answer is the JSON of ask.
type answer struct {
	ConversationID string `json:"conversation_id"`
	Text           string `json:"text"`
}

// pending waits until exactly one approval waits, and returns it.
func (o *owner) pending() inbox.Approval {
	o.t.Helper()
	var all []inbox.Approval
	eventually(o.t, "an approval waits", func() bool {
		all = result[[]inbox.Approval](o, "approvals", "list")
		return len(all) > 0
	})
	equal(o.t, "approvals waiting", len(all), 1)
	return all[0]
}

func (o *owner) write(name, contents string) {
	o.t.Helper()
	path := filepath.Join(o.memory, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		o.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(contents), 0o600); err != nil {
		o.t.Fatal(err)
	}
}

func (o *owner) read(name string) string {
	return string(must(os.ReadFile(filepath.Join(o.memory, name))))
}

// exposed returns, by where it is, all the text that must hold no secret: each
// file of the Memory, each request to the model, and each command's arguments and output.
func (o *owner) exposed() map[string]string {
	o.t.Helper()
	texts := map[string]string{}
	err := fs.WalkDir(os.DirFS(o.memory), ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			var text []byte
			text, err = os.ReadFile(filepath.Join(o.memory, name))
			texts["the file "+name] = string(text)
		}
		if name != "." && os.IsNotExist(err) { // a server's files come and go
			return nil
		}
		return err
	})
	if err != nil {
		o.t.Fatal(err)
	}
	if o.model != nil {
		for _, r := range o.model.Requests() {
			texts["a request to the model"] += r.Body
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, p := range o.processes {
		texts["the command "+strings.Join(p.cmd.Args[1:], " ")] += p.String()
	}
	return texts
}

// keepsSecret fails if any of the secrets is in exposed text.
func (o *owner) keepsSecret(secrets ...string) {
	o.t.Helper()
	for where, text := range o.exposed() {
		for _, secret := range secrets {
			if strings.Contains(text, secret) {
				o.t.Errorf("the secret %s is in %s", secret, where)
			}
		}
	}
}

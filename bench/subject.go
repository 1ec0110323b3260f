package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const module = "github.com/satchel/satchel"

// subject is a product that is measured.
type subject struct {
	name string
	// executable, env and the arguments are for one that the benchmark starts.
	executable string
	env        []string
	serveArgs  []string
	askArgs    []string
	readyPath  string
	// slow is for one that takes seconds to start. It gets one round.
	slow bool

	url, token string
	pid        int
	// messageFormat is the body that sends a message, with %q for its text.
	messageFormat string
	client        *http.Client
}

func newClient() *http.Client {
	return &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 32}, Timeout: time.Minute}
}

// isolate gives a subject an empty home, a cleared environment and a free port.
func isolate(dir, name, executable string) (s *subject, home, port string, err error) {
	home = filepath.Join(dir, name+"-home")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, "", "", err
	}
	_, port, _ = net.SplitHostPort(listener.Addr().String())
	s = &subject{name: name, executable: executable, env: []string{"HOME=" + home}, url: "http://127.0.0.1:" + port, client: newClient()}
	return s, home, port, errors.Join(listener.Close(), os.Mkdir(home, 0o700))
}

// ourExecutable builds this checkout as a release is built, unless it is given one.
func ourExecutable(dir, given string) (string, error) {
	if given == "" {
		given = filepath.Join(dir, "built")
		build := exec.Command("go", "build", "-ldflags=-s -w", "-o", given, module+"/cmd/satchel")
		build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
		if err := build.Run(); err != nil {
			return "", err
		}
	}
	given, err := filepath.Abs(given)
	return given, cmp.Or(err, evict(given))
}

func newSatchel(dir, executable, modelURL string) (*subject, error) {
	s, _, port, err := isolate(dir, "satchel", executable)
	if err != nil {
		return nil, err
	}
	s.serveArgs, s.askArgs, s.readyPath = []string{"serve", "--listen", "127.0.0.1:" + port}, []string{"ask", plainPrompt}, "/conversations?limit=1"
	s.messageFormat, s.env = `{"content":[{"type":"text","text":%q}]}`, append(s.env, "KEY=a-key-for-the-benchmark")
	for _, args := range [][]string{
		{"init"},
		{"model", "add", "bench", "--url", modelURL, "--model", "bench", "--context", "1000000", "--key-env", "KEY"},
		{"client", "add", "bench", "--owner"},
	} {
		out, err := s.command(args).Output()
		if err != nil {
			return nil, fmt.Errorf("satchel %s: %w", args[0], err)
		}
		s.token = strings.TrimSpace(string(out))
	}
	return s, nil
}

func (s *subject) command(args []string) *exec.Cmd {
	cmd := exec.Command(s.executable, args...)
	cmd.Env = s.env
	return cmd
}

// start returns once a request with the subject's token succeeds.
func (s *subject) start() (stop func(), err error) {
	cmd := s.command(s.serveArgs)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	s.pid = cmd.Process.Pid
	stop = func() {
		_ = cmd.Process.Signal(os.Interrupt) // it may have ended
		_ = cmd.Wait()
	}
	// The pauses grow, so that asking does not take a core from one that starts slowly.
	for began := time.Now(); time.Since(began) < 2*time.Minute; time.Sleep(max(250*time.Microsecond, time.Since(began)/100)) {
		if _, _, err = s.request(http.MethodGet, s.readyPath, ""); err == nil {
			return stop, nil
		}
	}
	stop()
	return nil, fmt.Errorf("it did not become ready: %w", err)
}

func (s *subject) request(method, path, body string) (http.Header, []byte, error) {
	req, err := http.NewRequest(method, s.url+path, strings.NewReader(body))
	if err != nil {
		return nil, nil, err
	}
	req.Header.Set("Authorization", "Bearer "+s.token)
	req.Header.Set("Content-Type", "application/json")
	resp, err := s.client.Do(req)
	if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", resp.Status, data)
	}
	return resp.Header, data, err
}

// turn sends a message, to a new conversation if conversationID is "", and reads the whole reply.
func (s *subject) turn(conversationID, text string) (string, error) {
	path := "/conversations/messages"
	if conversationID != "" {
		path = "/conversations/" + conversationID + "/messages"
	}
	header, stream, err := s.request(http.MethodPost, path, fmt.Sprintf(s.messageFormat, text))
	if err == nil && (!bytes.Contains(stream, []byte(answer)) || !bytes.Contains(stream, []byte("event: done"))) {
		err = fmt.Errorf("the turn failed: %.500s", stream)
	}
	if _, rest, inStream := bytes.Cut(stream, []byte(`"conversation_id":"`)); inStream { // as the PAA reference gives it
		conversationID, _, _ = strings.Cut(string(rest), `"`)
	}
	if conversationID = cmp.Or(conversationID, header.Get("X-Conversation-Id")); err == nil && conversationID == "" {
		err = errors.New("the answer names no conversation")
	}
	return conversationID, err
}

package e2e

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/conversation"
	"github.com/satchel/satchel/internal/model/modeltest"
)

// screen is a command in a terminal of its own, under a tmux server of its own.
type screen struct {
	t    *testing.T
	tmux func(args ...string) string
}

// terminal runs satchel at a terminal, which stays to show how it ended.
func (o *owner) terminal(args ...string) *screen {
	o.t.Helper()
	tmux, dir := program(o.t, "tmux"), must(os.MkdirTemp("/tmp", "t"))
	s := &screen{t: o.t, tmux: func(args ...string) string {
		cmd := exec.Command(tmux, append([]string{"-u", "-f", os.DevNull, "-S", filepath.Join(dir, "tmux")}, args...)...)
		cmd.Dir, cmd.Env = o.home, o.env
		out, err := cmd.CombinedOutput()
		if err != nil {
			o.t.Fatalf("tmux %v: %v\n%s", args, err, out)
		}
		return string(out)
	}}
	s.tmux(append([]string{"new-session", "-d", "-x", "120", "-y", "200", "sh", "-c", `trap : INT; "$@"; echo "exit status $?"; exec cat`, "sh", binary}, args...)...)
	o.t.Cleanup(func() {
		s.tmux("kill-server")
		os.RemoveAll(dir)
	})
	return s
}

func (s *screen) text() string {
	return strings.TrimSpace(s.tmux("capture-pane", "-p", "-J", "-S", "-"))
}

func (s *screen) until(what string, holds func(text string) bool) *screen {
	s.t.Helper()
	for deadline := time.Now().Add(patience); !holds(s.text()); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("the terminal never came to %q:\n%s", what, s.text())
		}
	}
	return s
}

func (s *screen) shows(phrase string) *screen {
	s.t.Helper()
	return s.until(phrase, func(text string) bool { return strings.Contains(text, phrase) })
}

// asks waits until the last thing on the screen is a prompt.
func (s *screen) asks(prompt string) *screen {
	s.t.Helper()
	return s.until(prompt, func(text string) bool { return strings.HasSuffix(text, prompt) })
}

func (s *screen) presses(keys ...string) *screen {
	s.tmux(append([]string{"send-keys"}, keys...)...)
	return s
}

// says types a line at chat's prompt.
func (s *screen) says(line string) *screen {
	s.t.Helper()
	return s.asks("you:").presses("-l", line).asks(line).presses("Enter")
}

func TestChatAtATerminal(t *testing.T) {
	t.Parallel()
	o, mail := newOwner(t, obliging).withBackground(), newMailServer(t)
	o.ok("tool", "add", "mail", "--url", mail.url)
	o.ok("agent", "new", "scout")
	s := o.terminal("chat").says("first words").shows("Hello there, friend.")

	s.says(`do mail_send {"text":"one"}`).asks("/N]").shows(`| "text": "one"`).presses("y", "Enter").shows("sent mail 1")
	s.says(`do mail_send {"text":"two"}`).asks("/N]").presses("C-c").shows("stopped by the owner")
	equal(t, "mails", mail.sent.Load(), 1)

	// A paste is one message, Ctrl-C clears a line, and Up recalls one.
	s.asks("you:").presses("never sent").asks("never sent").presses("C-c").asks("you:")
	s.tmux("set-buffer", "line one\nline two", ";", "paste-buffer", "-p")
	s.asks("line two").presses("Enter").asks("you:").presses("Up").asks("line two").presses("C-u")
	requests := o.model.Requests()
	contains(t, requests[len(requests)-1].Last().Text(), "line one\nline two")
	contains(t, requests[len(requests)-1].Body, "first words")

	s.says("/agent nobody").shows("there are: assistant, scout").says("/ag").shows("there is no command")
	s.asks("you:").presses("/ag", "Tab", "scout", "Enter").shows("A new conversation with scout").says("to the scout").asks("you:")
	all := result[[]conversation.Summary](o, "conversations", "list")
	equal(t, "conversations", len(all), 2)
	equal(t, "the newest one's agent", all[0].Agent, "scout")
	s.says("/resume").shows("assistant: first words").says("/resume 2").shows("user      | first words")

	// An approval from another command can be answered here.
	call := o.start("tool", "call", "mail_send", `{"text":"three"}`)
	o.pending()
	s.says("/inbox").asks("/N]").presses("y", "Enter")
	call.exits(0, "sent mail 2")

	// serve takes over while a question waits, and it is asked again.
	s.says(`do mail_send {"text":"four"}`).shows(`| "text": "four"`).asks("/N]")
	o.serve()
	s.shows("satchel stopped during this turn").asks("/N]").presses("y", "Enter").shows("mail_send was carried out")
	equal(t, "mails", mail.sent.Load(), 3)
	s.asks("you:").presses("C-d").shows("satchel chat --conversation " + all[1].ID).shows("exit status 0")
}

func TestChatFromAScript(t *testing.T) {
	t.Parallel()
	o := newOwner(t, obliging).withBackground()
	o.startWith("one\n\ntwo\n/new\nthree\n", "chat").exits(0, "Hello there, friend.")
	o.startWith("four\n", "chat", "--resume").exits(0, "| three")
	all := result[[]conversation.Summary](o, "conversations", "list")
	equal(t, "conversations", len(all), 2)
	equal(t, "messages", all[0].MessageCount+10*all[1].MessageCount, 44)
	o.start("chat", "--conversation", "nothing").exits(1, "there is no conversation")
	o.model.Play(modeltest.InOrder(modeltest.Fail(http.StatusBadRequest, "no such model")))
	o.startWith("five\nsix\n", "chat").exits(1, "no such model")
}

// addOtherModel adds a model that is not the active one, and says so of itself.
func (o *owner) addOtherModel() {
	other := modeltest.New(func(modeltest.Request) modeltest.Reply { return modeltest.Say("The other model speaking.") })
	o.t.Cleanup(other.Close)
	o.ok("model", "add", "other", "--api", "openai", "--url", other.URL, "--model", "scripted", "--context", "100000")
}

func TestChatChoosesAModelForItselfAlone(t *testing.T) {
	t.Parallel()
	o := newOwner(t, obliging).withBackground()
	o.addOtherModel()
	chat := o.startWith("one\n/model other\ntwo\n/model\n", "chat").exits(0, "* other")
	equal(t, "replies", chat.stdout.String(), "Hello there, friend.\nThe other model speaking.\n")
	contains(t, o.ok("ask", "three"), "Hello there, friend.")
	o.start("chat", "--model", "nothing").exits(1, "there is no model")
}

func TestShellCompletesNamesFromTheMemory(t *testing.T) {
	t.Parallel()
	o := newOwner(t, obliging)
	o.ok("agent", "new", "scout")
	conversationID := result[answer](o, "ask", "about the boiler").ConversationID
	contains(t, o.ok("completion", "bash"), "__start_satchel")
	equal(t, "agents", o.ok("__complete", "chat", "--agent", "s"), "scout\n:4\n")
	contains(t, o.ok("__complete", "ask", "--conversation", ""), conversationID+"\tabout the boiler")
	contains(t, o.ok("__complete", "model", "use", ""), "test\n")
	contains(t, o.ok("__complete", "grant", ""), "assistant\n", "scout\n")
	contains(t, o.ok("__complete", "tool", "call", "memory_re"), "memory_read\n")
	equal(t, "with no Memory", newHome(t).ok("__complete", "chat", "--agent", ""), ":4\n")
}

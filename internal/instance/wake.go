package instance

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/internal/instance/platform"
	"github.com/satchel/satchel/internal/slot"
)

const (
	// notice is all that wakes an instance. It comes as the owner's word, so it holds nothing of the message.
	notice = "You have new messages. Read them with " + slot.ReadTool + "."
	// maxWakes is how often messages wake an instance until its owner next sends it one. Two could thank each other for ever.
	maxWakes = 50
	// The pause between looks at an instance that has messages and is busy grows from the first to the last.
	firstPause, lastPause = 250 * time.Millisecond, 4 * time.Second
	// settling is how long a harness in tmux is left alone. One that is starting may show what is typed, and ask a question the next moment.
	settling  = 30 * time.Second
	wokenFile = "woken.json"
)

// woken is in the post, so that a restart wakes nobody again.
type woken struct {
	Times int `json:"times"`
	// Messages are those that it was told of, and had not read then.
	Messages []string `json:"messages"`
}

func (in instance) woken() (w woken) {
	text, _ := os.ReadFile(in.post.File(wokenFile))
	_ = json.Unmarshal(text, &w) // as if it had never been
	return w
}

func (in instance) setWoken(w woken) error {
	text, _ := json.Marshal(w) // they are names that the Memory takes
	return os.WriteFile(in.post.File(wokenFile), text, 0o600)
}

// stir has the server look for instances to wake, if an agent has messages.
func (s *Instances) stir(agent string) {
	if s.Slots.HasMail(agent) {
		signal(s.mail)
	}
}

// waker tells idle instances of their messages.
type waker struct {
	s *Instances
	// typed has, for each harness in tmux, when a notice was typed that has yet to be entered.
	typed map[string]time.Time
}

func (w waker) run(ctx context.Context) {
	var again <-chan time.Time
	for pause := firstPause; ; pause = min(2*pause, lastPause) {
		select {
		case <-w.s.mail:
			pause = firstPause
		case <-again:
		case <-ctx.Done():
			return
		}
		if again = nil; w.round(ctx) {
			again = time.After(pause)
		}
	}
}

// round wakes one instance for each message. It reports whether any is left for one that is busy.
func (w waker) round(ctx context.Context) (waiting bool) {
	s, m := w.s, w.s.machine()
	var listeners []instance
	told := map[string]bool{}
	for _, name := range m.names() {
		if r, err := s.read(name); err == nil && r.Phase == ready && slices.Contains(r.Slots, slot.Messaging) && s.Slots.HasMail(r.Agent) {
			if in := s.at(m, r); alive(in.handle().observe()) {
				listeners = append(listeners, in)
				for _, message := range in.woken().Messages {
					told[message] = true
				}
			}
		}
	}
	for _, in := range listeners {
		unread := s.Slots.Unread(slot.Worker{Agent: in.Agent, Instance: in.Name})
		if !slices.ContainsFunc(unread, func(message string) bool { return !told[message] }) {
			continue
		}
		woke, later := w.wake(ctx, in, unread)
		waiting = waiting || later
		for _, message := range unread {
			told[message] = told[message] || woke
		}
	}
	return waiting
}

func (w waker) wake(ctx context.Context, in instance, unread []string) (woke, later bool) {
	s := w.s
	if !s.mutex(in.Name).TryLock() { // a retire's hooks may take minutes, and others wait
		return false, true
	}
	defer s.mutex(in.Name).Unlock()
	in, status, err := s.usable(in.Name)
	if err != nil || !alive(status.State) || s.mayWork(in.Agent, in.ActorID) != nil {
		return false, false
	}
	last := in.woken()
	switch {
	case last.Times >= maxWakes:
		return false, false
	case in.Platform == Tmux:
		if !w.typeNotice(ctx, outside{in}) {
			return false, true
		}
	case status.State.State != platform.Idle:
		return false, true
	}
	// Counted first, so that a full disk cannot lift the limit.
	if err = in.setWoken(woken{last.Times + 1, unread}); err == nil && in.Platform == Tmux {
		err = outside{in}.tmux().Enter(ctx)
	} else if err == nil {
		err = in.handle().send(ctx, notice)
	}
	if s.Log.Info("instance.woken", "instance", in.Name, "failed", err != nil); last.Times+1 == maxWakes {
		_ = s.Inbox.Notify(fmt.Sprintf("Messages have woken %s %d times since you last wrote to it. Any more wait until `satchel send %[1]s TEXT`.", in.Name, maxWakes)) // the messages are kept
	}
	return err == nil, false
}

// typeNotice reports whether the notice stands in a harness's input. Enter could answer one of the harness's own
// questions for the owner, so it is pressed only between turns, and once an earlier look's typing shows on the screen.
func (w waker) typeNotice(ctx context.Context, in outside) bool {
	if launched, err := os.Stat(in.post.File(transcriptsFile)); err != nil || time.Since(launched.ModTime()) < settling {
		return false
	}
	p, err := in.plan()
	session, unread := in.session()
	if err != nil || unread != nil || session.Working || session.Text == "" && p.Task != "" || !in.tmux().Listening(ctx) {
		return false
	}
	mark := func(t time.Time) string { return t.Format("(15:04:05)") }
	switch at := w.typed[in.ID]; {
	case time.Since(at) > time.Minute: // never, or a question swallowed it
		w.typed[in.ID] = time.Now()
		_ = in.tmux().Paste(ctx, notice+" "+mark(w.typed[in.ID])) // then it does not show
	case time.Since(at) > platform.PastePause && in.tmux().Shows(ctx, mark(at)):
		delete(w.typed, in.ID)
		return true
	}
	return false
}

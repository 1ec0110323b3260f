package slot

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
)

// OwnerReach is what rules call the way to and from the owner's other agents.
const OwnerReach = "system:reach/owner"

// maxRead is how many messages are handed over at once.
const maxRead = 10

// message is one in a mailbox.
type message struct {
	From string `json:"from" yaml:"from"`
	// To is the agent, or one of its instances.
	To   string `json:"to" yaml:"to"`
	Sent string `json:"sent" yaml:"sent"`
	Text string `json:"text" yaml:"-"`
}

// carrier is a way to get a message to an address. Whatever comes back is put in the sender's mailbox.
type carrier interface {
	send(w *work, to, text string) error
}

func (s *Slots) messageTools() []*tool.Tool {
	send := define(s, SendTool, tool.Write, "Send a message to an agent, or to one of its instances, by name.",
		`{"type":"object","properties":{"to":{"type":"string"},"text":{"type":"string","minLength":1,"maxLength":20000}},"required":["to","text"],"additionalProperties":false}`,
		func(w *work, m message) (any, error) {
			by, err := s.carrierTo(m.To)
			if err != nil {
				return nil, err
			}
			return map[string]string{"sent_to": m.To}, by.send(w, m.To, m.Text)
		})
	send.Relays = func(args jsontext.Value) bool {
		var m message
		_ = json.Unmarshal(args, &m) // the call reports what is wrong
		by, _ := s.carrierTo(m.To)
		return by == a2a{}
	}
	return []*tool.Tool{send, define(s, ReadTool, tool.Write, "Read your new messages; each is handed over once. If there is none, it can wait for one.",
		`{"type":"object","properties":{"wait_seconds":{"type":"integer","minimum":0,"maximum":600}},"additionalProperties":false}`, s.readMessages)}
}

func (s *Slots) carrierTo(address string) (carrier, error) {
	c, err := s.choice(Messaging)
	if source, _ := s.Actions.SourceOf(address + "_"); c.Filler == "a2a" && source.Kind == "a2a" && source.ID == address {
		return a2a{}, err
	}
	return mailboxes{}, err
}

// mailboxes gives each agent a folder, so that its address outlives any instance.
type mailboxes struct{}

func mailbox(agent string) string { return "slots/mail/" + agent }

// addressee returns the agent that has an address.
func (s *Slots) addressee(address string) (auth.Identity, bool) {
	found, err := s.Auth.Named(address)
	if agent, _ := s.AgentOf(address); (err != nil || found.Type != auth.Agent) && agent != "" {
		found, err = s.Auth.Named(agent)
	}
	return found, err == nil && found.Type == auth.Agent
}

func (mailboxes) send(w *work, to, text string) error {
	recipient, ok := w.slots.addressee(to)
	if !ok {
		return problem.New(problem.NotFound, "there is no agent or instance named %.50q", to)
	}
	if recipient.Name != w.Agent || len(w.Callers) > 0 {
		if !w.Allowed(OwnerReach, "send") {
			return problem.New(problem.NotPermitted, "the type of %s reaches no other agent; the owner can assign one that does", w.Agent)
		}
		// One that is paused is refused too, which its sender then knows.
		if d, err := w.slots.Auth.Check(auth.Request{ActorID: recipient.ID, Resources: []string{OwnerReach}, Actions: []string{"send"}}); err != nil || !d.Allowed {
			return cmp.Or[error](err, problem.New(problem.NotPermitted, "%s takes no messages from other agents", recipient.Name))
		}
	}
	return deliver(w, recipient.Name, id.New("msg"), message{From: w.Name(), To: to, Text: text})
}

// deliver does nothing if the mailbox has had a message with that ID.
func deliver(w *work, agent, messageID string, m message) error {
	s := w.slots
	s.changing.Lock()
	defer s.changing.Unlock()
	for _, folder := range []string{"new", "read"} {
		if _, err := w.load(fmt.Sprintf("%s/%s/%s.md", mailbox(agent), folder, messageID)); err == nil {
			return nil
		}
	}
	if unread, err := s.Memory.Names(mailbox(agent) + "/new"); err != nil || len(unread) >= maxFiles {
		return cmp.Or[error](err, problem.New(problem.TooLarge, "the mailbox of %s is full, with %d unread messages", agent, maxFiles))
	}
	m.Sent = time.Now().UTC().Format(time.RFC3339)
	text, err := withFront(m, m.Text)
	if err == nil {
		err = w.store(fmt.Sprintf("%s/new/%s.md", mailbox(agent), messageID), text)
	}
	close(s.arrived)
	s.arrived = make(chan struct{})
	s.Delivered()
	return err
}

// a2a reaches the owner's A2A peers. It goes through the peer's own tool, so grants and reach both apply.
type a2a struct{}

func (a2a) send(w *work, to, text string) error {
	var answer struct {
		State  string `json:"state"`
		Text   string `json:"text"`
		TaskID string `json:"task_id"`
	}
	if err := w.use(tool.Name(to, "ask"), map[string]string{"message": text}, &answer); err != nil || answer.State+answer.Text == "" {
		return err
	}
	if answer.State != "completed" && answer.TaskID != "" {
		answer.Text += fmt.Sprintf("\n\n[Its task %s is %s; %s and %s go on with it.]", answer.TaskID, answer.State, tool.Name(to, "status"), tool.Name(to, "ask"))
	}
	// A task that was cut short makes this call again, and is given the same answer.
	return deliver(w, w.Agent, id.Derived("msg", id.Time(w.RequestID), w.RequestID), message{From: to, To: w.Name(), Text: answer.Text})
}

func (s *Slots) readMessages(w *work, args struct {
	Wait int `json:"wait_seconds"`
}) (any, error) {
	for deadline := time.After(time.Duration(args.Wait) * time.Second); ; {
		s.changing.Lock()
		arrived := s.arrived
		messages, err := s.collect(w)
		s.changing.Unlock()
		answer := map[string][]message{"messages": messages}
		if len(messages) > 0 { // they have left the mailbox, so they come before any error
			return answer, nil
		}
		if err != nil {
			return nil, err
		}
		select {
		case <-arrived:
		case <-deadline:
			return answer, nil
		case <-w.ctx.Done():
			return answer, nil
		}
	}
}

// takes reports whether a message is for the agent, for this instance, or for one that has retired. Another agent's may have that name by now.
func (s *Slots) takes(w Worker, m message) bool {
	agent, retired := s.AgentOf(m.To)
	return m.To == w.Name() || m.To == w.Agent || agent != w.Agent || retired
}

// HasMail reports whether an agent's mailbox holds anything unread.
func (s *Slots) HasMail(agent string) bool {
	names, _ := s.Memory.Names(mailbox(agent) + "/new") // whoever reads it is told why not
	return len(names) > 0
}

// Unread returns the paths of the messages that others have sent, and that a read would hand over. It moves none.
func (s *Slots) Unread(by Worker) []string {
	w := &work{slots: s}
	names, _ := w.files(mailbox(by.Agent) + "/new") // as above
	return slices.DeleteFunc(names, func(name string) bool {
		var m message
		d, err := w.load(name)
		if err == nil {
			_, err = readFront(d.Text, &m)
		}
		return err != nil || m.From == by.Name() || !s.takes(by, m)
	})
}

func (s *Slots) collect(w *work) (messages []message, err error) {
	names, err := w.files(mailbox(w.Agent) + "/new")
	for _, name := range names {
		var m message
		before := w.read
		d, err := w.load(name)
		if err == nil {
			m.Text, err = readFront(d.Text, &m)
		}
		if err != nil {
			m.Text = fmt.Sprintf("[%s cannot be read; tell the owner]", path.Base(name))
		}
		if !s.takes(w.Worker, m) {
			w.read = before
			continue
		}
		if err := s.putAway(name, d, w.ActorID); err != nil {
			return messages, err
		}
		if messages = append(messages, m); len(messages) == maxRead {
			break
		}
	}
	return messages, err
}

// putAway moves a message from new/ to read/, with its origins.
func (s *Slots) putAway(name string, d memory.Document, actorID string) error {
	by := memory.Author{Actor: actorID, Origins: d.Origins}
	at, err := memory.ParsePath(name)
	if err == nil {
		err = Put(s.Memory, path.Dir(path.Dir(name))+"/read/"+path.Base(name), d.Text, by)
	}
	if err == nil {
		_, err = s.Memory.Delete(at, by)
	}
	return err
}

package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// recipe changes when a kept Memory is no longer what make would write.
const recipe = "1"

// What ten years leave. Each run of the schedule also leaves a conversation and a notice, which is never dismissed.
const (
	decadeNotes         = 100_000
	decadeEdited        = 10_000
	decadeConversations = 20_000
	decadeRuns          = 7300
	decadePayments      = 18_250
	decadeAudit         = 1_000_000
	decadeAgents        = 50
	decadeTools         = 500
)

// trial is one Memory, and what has been measured on it.
type trial struct {
	*subject
	age
	*outside
	dir, home, memory string
	way               way
	// values are what a script's ${names} stand for.
	values map[string]string
	product
	relay *relay
	rows  map[rowKey]*row
	order []rowKey
}

func (t *trial) readyFile() string { return filepath.Join(t.dir, "ready") }

// openTrial makes the Memory in dir, unless an earlier run left it there. A new one is always made anew.
func openTrial(dir, executable string, a age, out *outside) (t *trial, err error) {
	t = &trial{age: a, outside: out, dir: dir, way: alone, rows: map[rowKey]*row{}}
	made, _ := os.ReadFile(t.readyFile())
	kept := string(made) == recipe && a.days > 0
	if !kept {
		os.RemoveAll(dir)
	}
	// isolate gives a new home each time, which holds only what the script makes.
	os.RemoveAll(filepath.Join(dir, "satchel-home"))
	var port string
	if err = os.MkdirAll(dir, 0o700); err == nil {
		t.subject, t.home, port, err = isolate(dir, "satchel", executable)
	}
	if err != nil {
		return nil, err
	}
	t.memory = filepath.Join(dir, "memory")
	t.env = append(t.env, "SATCHEL_MEMORY="+t.memory, "XDG_CONFIG_HOME="+filepath.Join(dir, "config"), "SSL_CERT_FILE="+out.ca,
		"PATH="+os.Getenv("PATH"), "TZ=UTC", "KEY="+botKey)
	t.serveArgs, t.readyPath, t.client.Timeout = []string{"serve", "--listen", "127.0.0.1:" + port}, "/health", 0
	t.values = map[string]string{
		"home": t.home, "memory": t.memory, "outside": out.url, "shop": out.shop.Domain, "identity": out.identity.Origin, "published": out.published,
		"server": t.subject.url, "month": time.Now().UTC().Format("2006-01"), "port": port,
	}
	if !kept {
		log.Printf("making the Memory %q", a.name)
		if err := t.make(); err != nil {
			return nil, err
		}
	}
	return t, t.learn()
}

// do runs commands that are not timed, until one fails.
func (t *trial) do(commands ...string) error {
	for _, command := range commands {
		if _, _, err := t.runCommand(&step{}, words(t.expand(command))); err != nil {
			return err
		}
	}
	return nil
}

// make sets a Memory up with the real command, lives through each kind of episode once, and then repeats those in the past.
func (t *trial) make() error {
	commands := []string{"init", "model add bench --url ${outside}/v1 --model bench --context 1000000 --key-env KEY --price-input 1 --price-output 2 --currency USD"}
	for i := range max(t.of(decadeTools)/toolsPerServer, 1) {
		commands = append(commands, fmt.Sprintf("tool add s%d --url ${outside}/mcp", i))
	}
	agents := []string{"assistant"}
	for i := 1; i < t.of(decadeAgents); i++ {
		agents = append(agents, fmt.Sprint("agent", i))
		commands = append(commands, "agent new "+agents[i], "grant "+agents[i]+" memory:/files/* --level read --yes", "grant "+agents[i]+" external:s0 --level ask --yes")
	}
	err := t.do(append(commands, "spending price s0_pay args.amount --currency USD", `tool call memory_write '{"path":"files/note.md","content":"`+note+`"}'`)...)
	past := newPast(t)
	for _, name := range agents[:min(len(agents), 5)] {
		err = errors.Join(err, past.live(&past.talks, func() error { return t.talk(name) }))
	}
	pay := func() error {
		return errors.Join(t.pay(), os.RemoveAll(filepath.Join(t.memory, "protected", "notices")))
	} // as if the owner had waited
	if err := errors.Join(err, past.live(&past.payments, pay), t.do("schedule add daily --at 'in 1s' --ask "+filler), past.live(&past.runs, t.runSchedule)); err != nil {
		return err
	}
	err = errors.Join(t.do("schedule remove daily --yes"), os.RemoveAll(filepath.Join(t.memory, "tasks", "schedules")))
	if err := errors.Join(err, past.write(), t.pay()); err != nil { // its notice has the earlier ones filed
		return err
	}
	// Both checks exit 1 if satchel would not have written this.
	err = t.do("schedule add daily --cron '0 9,21 * * *' --tz UTC --missed skip --ask hi", "audit verify", "doctor --all", "memory search key")
	if err != nil {
		return err
	}
	return os.WriteFile(t.readyFile(), []byte(recipe), 0o600)
}

func (t *trial) talk(agent string) error {
	_, _, err := t.runCommand(&step{marks: map[string]string{"keep": `talk conv_\w+`}}, []string{"ask", "--json", "--agent", agent, filler})
	next := "ask --conversation ${talk} "
	return errors.Join(err, t.do(next+"'"+readPrompt+"'", next+filler, next+filler))
}

func (t *trial) pay() error {
	_, _, err := t.runCommand(&step{marks: map[string]string{"until": "Waiting for", "keep": `approval apr_\w+`}}, []string{"tool", "call", "s0_pay", `{"amount":"12.50"}`})
	return errors.Join(err, t.do("approvals approve ${approval}"))
}

func (t *trial) runSchedule() error {
	stop, err := t.start()
	if err != nil {
		return err
	}
	defer stop()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		_, history, err := t.runCommand(&step{}, []string{"schedule", "history", "daily"})
		if open, _ := os.ReadDir(filepath.Join(t.memory, "tasks", "open")); err != nil || strings.Contains(history, "done") && len(open) == 0 {
			return err
		}
	}
	return errors.New("the schedule did not run")
}

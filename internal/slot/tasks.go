package slot

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
)

// The states of a task.
const (
	open    = "open"
	claimed = "claimed"
	blocked = "blocked"
	done    = "done"
)

const (
	tasksDir = "slots/tasks"
	// maxTasks is how many are listed at once.
	maxTasks = 100
)

// task is a piece of shared work.
type task struct {
	ID    string `json:"id" yaml:"-"`
	Title string `json:"title" yaml:"title"`
	State string `json:"state" yaml:"state"`
	// Holder is the instance or agent that has claimed it.
	Holder string `json:"holder,omitzero" yaml:"holder,omitempty"`
	// Text is its description, and then the notes on it.
	Text string `json:"text,omitzero" yaml:"-"`

	// front is a file's front matter, which may have more of the owner's in it.
	front yaml.Node
	// labels are those of a GitHub issue that are not satchel's.
	labels []string
	// changed says that this same call has changed it, before it waited for the owner.
	changed bool
}

// tracker is somewhere to keep tasks.
type tracker interface {
	// unfinished returns the tasks that are not done, oldest first. It may stop once it has more than maxTasks.
	unfinished(w *work) ([]task, error)
	get(w *work, id string) (task, error)
	add(w *work, title, text string) (task, error)
	// save stores a task's state and holder, and adds a note to it.
	save(w *work, t task, note string) error
}

func (s *Slots) tracker() (tracker, error) {
	c, err := s.choice(Tasks)
	if c.Filler == "github" {
		return github(c), err
	}
	return files{}, err
}

type taskArguments struct {
	ID     string `json:"id"`
	Title  string `json:"title"`
	Text   string `json:"text"`
	Action string `json:"action"`
	Note   string `json:"note"`
}

func (s *Slots) taskTools() []*tool.Tool {
	with := func(run func(*work, tracker, taskArguments) (any, error)) func(*work, taskArguments) (any, error) {
		return func(w *work, args taskArguments) (any, error) {
			t, err := s.tracker()
			if err != nil {
				return nil, err
			}
			if number := strings.TrimPrefix(args.ID, "#"); strings.Trim(number, "0123456789") == "" { // any other # is in a file's name
				args.ID = number
			}
			return run(w, t, args)
		}
	}
	tools := []*tool.Tool{
		define(s, ListTool, tool.Read, "List the shared tasks that are not done. With an id, read that one and its notes.",
			`{"type":"object","properties":{"id":{"type":"string"}},"additionalProperties":false}`, with(listTasks)),
		define(s, AddTool, tool.Write, "Add a shared task.",
			`{"type":"object","properties":{"title":{"type":"string","minLength":1,"maxLength":200},"text":{"type":"string","maxLength":20000}},"required":["title"],"additionalProperties":false}`,
			with(func(w *work, in tracker, args taskArguments) (any, error) {
				return in.add(w, plain.Line(args.Title), args.Text)
			})),
		define(s, ChangeTool, tool.Write, "Claim a shared task before you work on it; then update it, block it (say why in the note), complete it or release it.",
			`{"type":"object","properties":{"id":{"type":"string"},"action":{"type":"string","enum":["claim","update","block","complete","release"]},"note":{"type":"string","maxLength":20000}},"required":["id","action"],"additionalProperties":false}`, with(s.changeTask)),
	}
	for _, t := range tools {
		t.Relays = func(jsontext.Value) bool {
			c, _ := s.choice(Tasks) // the call reports it
			return c.Filler == "github"
		}
	}
	return tools
}

// lapse frees a task whose holder has retired.
func (s *Slots) lapse(t task) task {
	if _, retired := s.AgentOf(t.Holder); retired && t.State != done {
		if t.Holder = ""; t.State == claimed {
			t.State = open
		}
	}
	return t
}

func listTasks(w *work, in tracker, args taskArguments) (any, error) {
	if args.ID != "" {
		t, err := in.get(w, args.ID)
		return w.slots.lapse(t), err
	}
	all, err := in.unfinished(w)
	listing := struct {
		Tasks []task `json:"tasks"`
		More  bool   `json:"more,omitzero"`
	}{More: len(all) > maxTasks}
	for _, t := range all[:min(len(all), maxTasks)] {
		t.Text = ""
		listing.Tasks = append(listing.Tasks, w.slots.lapse(t))
	}
	return listing, err
}

func (s *Slots) changeTask(w *work, in tracker, args taskArguments) (any, error) {
	lock, _ := s.tasks.LoadOrStore(strings.TrimLeft(args.ID, "0"), new(sync.Mutex))
	lock.(*sync.Mutex).Lock()
	defer lock.(*sync.Mutex).Unlock()
	t, err := in.get(w, args.ID)
	if err != nil {
		return nil, err
	}
	switch t = s.lapse(t); {
	case t.changed: // it was checked then
	case t.State == done:
		return nil, problem.New(problem.Conflict, "task %s is done", t.ID)
	case t.Holder != "" && t.Holder != w.Name():
		return nil, problem.New(problem.Conflict, "task %s is held by %s; take another", t.ID, t.Holder)
	case t.Holder == "" && args.Action != "claim":
		return nil, problem.New(problem.Conflict, "nobody holds task %s; claim it first", t.ID)
	case strings.TrimSpace(args.Note) == "" && (args.Action == "block" || args.Action == "update"):
		return nil, problem.New(problem.Invalid, "to %s a task, give a note", args.Action)
	}
	t.State = map[string]string{"claim": claimed, "update": claimed, "block": blocked, "complete": done, "release": open}[args.Action]
	if t.Holder = w.Name(); t.State == open {
		t.Holder = ""
	}
	note := ""
	if args.Note != "" {
		note = fmt.Sprintf("%s (%s): %s", w.Name(), args.Action, args.Note)
	}
	err = in.save(w, t, note)
	t.Text = ""
	return t, err
}

// files keeps each task as Markdown. One that the owner drops in needs no front matter.
type files struct{}

func (f files) unfinished(w *work) (all []task, err error) {
	names, err := w.files(tasksDir)
	slices.SortStableFunc(names, func(a, b string) int { return len(a) - len(b) }) // so that 10 follows 9
	for _, name := range names {
		before := w.read
		t, unread := f.get(w, strings.TrimSuffix(path.Base(name), ".md"))
		if unread != nil {
			t.Title, t.State = unread.Error(), blocked
		}
		if t.State == done {
			w.read = before // none of it is shown
		} else if all = append(all, t); len(all) > maxTasks {
			break
		}
	}
	return all, err
}

func (files) get(w *work, id string) (t task, err error) {
	name := tasksDir + "/" + id + ".md"
	if t.ID = id; strings.Contains(id, "/") {
		return t, noTask(id)
	}
	d, err := w.load(name)
	if problem.Is(err, problem.NotFound) {
		return t, noTask(id)
	}
	if err != nil {
		return t, err
	}
	if t.Text, err = readFront(d.Text, &t); err != nil {
		return t, problem.New(problem.Damaged, "the front matter of %s is not valid YAML; the owner must correct it", name)
	}
	_, _ = readFront(d.Text, &t.front) // as above
	if t.ID, t.State = id, cmp.Or(strings.ToLower(t.State), open); t.Title == "" {
		t.Title, t.Text = heading(t.Text)
	}
	return t, nil
}

func noTask(id string) error {
	return problem.New(problem.NotFound, "there is no task %.40q; %s lists them", id, ListTool)
}

func (f files) add(w *work, title, text string) (task, error) {
	w.slots.changing.Lock()
	defer w.slots.changing.Unlock()
	names, err := w.slots.Memory.Names(tasksDir)
	if err != nil {
		return task{}, err
	}
	if len(names) >= maxFiles { // with one more, none could be listed
		return task{}, tooManyFiles(tasksDir)
	}
	last := 0
	for _, name := range names {
		n, _ := strconv.Atoi(strings.TrimSuffix(name, ".md")) // the owner's may have any name
		last = max(last, n)
	}
	t := task{ID: strconv.Itoa(last + 1), Title: title, State: open, Text: text}
	return t, f.save(w, t, "")
}

func (files) save(w *work, t task, note string) error {
	if note != "" {
		t.Text += fmt.Sprintf("\n\n- %s %s", time.Now().UTC().Format(time.DateOnly), note)
	}
	text, err := withFront(t.frontMatter(), t.Text)
	if err != nil {
		return err
	}
	return w.store(tasksDir+"/"+t.ID+".md", text)
}

// frontMatter returns what the file had, with the task's fields as they are now.
func (t task) frontMatter() any {
	if len(t.front.Content) == 0 || t.front.Content[0].Kind != yaml.MappingNode {
		return t
	}
	fields := t.front.Content[0]
	for _, field := range [][2]string{{"title", t.Title}, {"state", t.State}, {"holder", t.Holder}} {
		at := 0
		for at < len(fields.Content) && fields.Content[at].Value != field[0] {
			at += 2
		}
		if at == len(fields.Content) {
			fields.Content = append(fields.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: field[0]}, new(yaml.Node))
		}
		if fields.Content[at+1].SetString(field[1]); field[1] == "" {
			fields.Content = slices.Delete(fields.Content, at, at+2)
		}
	}
	return &t.front
}

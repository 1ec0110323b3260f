package slot

import (
	"errors"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/tool"
)

// The labels that say what GitHub has no field for. An instance is no GitHub user, and so cannot be an assignee.
const (
	holderLabel  = "by:"
	blockedLabel = "blocked"
)

const (
	perPage  = 100
	maxPages = 20
)

// github keeps tasks as the issues of one repository, through a connection to GitHub's REST API.
type github Choice

type issue struct {
	Number int    `json:"number"`
	Title  string `json:"title"`
	Body   string `json:"body"`
	State  string `json:"state"`
	Labels []struct {
		Name string `json:"name"`
	} `json:"labels"`
	Comments int `json:"comments"`
	// PullRequest is there for a pull request, which GitHub lists among the issues.
	PullRequest jsontext.Value `json:"pull_request"`
}

func (i issue) task() task {
	t := task{ID: strconv.Itoa(i.Number), Title: i.Title, State: open, Text: i.Body, labels: []string{}}
	for _, label := range i.Labels {
		if holder, ok := strings.CutPrefix(label.Name, holderLabel); ok {
			if t.Holder = holder; t.State == open {
				t.State = claimed
			}
		} else if strings.EqualFold(label.Name, blockedLabel) {
			t.State = blocked
		} else {
			t.labels = append(t.labels, label.Name)
		}
	}
	if i.State == "closed" {
		t.State = done
	}
	return t
}

// request is the arguments of any of the operations.
type request struct {
	Owner     string `json:"owner"`
	Repo      string `json:"repo"`
	Number    int    `json:"issue_number,omitzero"`
	State     string `json:"state,omitzero"`
	Direction string `json:"direction,omitzero"`
	PerPage   int    `json:"per_page,omitzero"`
	Page      int    `json:"page,omitzero"`
	JSON      *edit  `json:"json,omitzero"`
}

type edit struct {
	Title  string   `json:"title,omitzero"`
	Body   string   `json:"body,omitzero"`
	State  string   `json:"state,omitzero"`
	Labels []string `json:"labels,omitzero"`
}

func (g github) call(w *work, method, below string, r request, answer any) error {
	r.Owner, r.Repo, _ = strings.Cut(g.Repository, "/")
	return w.use(g.tool(method, below), r, answer)
}

func (g github) tool(method, below string) string {
	return tool.Name(g.Connection, method+"_repos_owner_repo_issues"+below)
}

func (g github) unfinished(w *work) (all []task, err error) {
	for page := 1; page <= maxPages && len(all) <= maxTasks; page++ {
		var issues []issue
		if err := g.call(w, "get", "", request{State: open, Direction: "asc", PerPage: perPage, Page: page}, &issues); err != nil {
			return nil, err
		}
		for _, i := range issues {
			if i.PullRequest.Kind() != '{' {
				all = append(all, i.task())
			}
		}
		if len(issues) < perPage {
			break
		}
	}
	return all, nil
}

func (g github) get(w *work, id string) (task, error) {
	number, err := strconv.Atoi(id)
	if err != nil || number < 1 {
		return task{}, noTask(id)
	}
	var i issue
	if err := g.call(w, "get", "_issue_number", request{Number: number}, &i); err != nil {
		return task{}, err
	}
	if i.PullRequest.Kind() == '{' {
		return task{}, noTask(id)
	}
	t := i.task()
	t.changed = w.slots.Actions.Relayed(w.ctx, g.tool("patch", "_issue_number"))
	for page := 1; (page-1)*perPage < i.Comments && page <= maxPages; page++ {
		var comments []issue
		if err := g.call(w, "get", "_issue_number_comments", request{Number: number, PerPage: perPage, Page: page}, &comments); err != nil {
			return task{}, err
		}
		for _, c := range comments {
			t.Text += "\n\n- " + c.Body
		}
	}
	return t, nil
}

func (g github) add(w *work, title, text string) (task, error) {
	var i issue
	err := g.call(w, "post", "", request{JSON: &edit{Title: title, Body: text}}, &i)
	if i.Number == 0 { // no answer came
		return task{Title: title, State: open, Text: text}, err
	}
	return i.task(), err
}

func (g github) save(w *work, t task, note string) error {
	number, _ := strconv.Atoi(t.ID) // get made it
	change := edit{State: open, Labels: t.labels}
	if t.Holder != "" {
		change.Labels = append(change.Labels, holderLabel+t.Holder)
	}
	switch t.State {
	case blocked:
		change.Labels = append(change.Labels, blockedLabel)
	case done:
		change.State = "closed"
	}
	var saved issue
	if err := g.call(w, "patch", "_issue_number", request{Number: number, JSON: &change}, &saved); err != nil {
		return err
	}
	if got := saved.task(); saved.Number != 0 && (got.Holder != t.Holder || got.State != t.State) {
		return errors.New("GitHub dropped the labels, as it does for a token without push access to the repository; the owner must give one that has it")
	}
	if note == "" {
		return nil
	}
	return g.call(w, "post", "_issue_number_comments", request{Number: number, JSON: &edit{Body: note}}, nil)
}

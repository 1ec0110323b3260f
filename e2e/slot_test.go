package e2e

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/internal/gateway"
)

// Each test here is the suite of one slot, and every filler of that slot passes it.

func TestKnowledgeSlot(t *testing.T) {
	t.Parallel()
	for _, filler := range []string{"concepts", "notes"} {
		t.Run(filler, func(t *testing.T) {
			t.Parallel()
			s := newSpawner(t, nil)
			s.ok("slot", "use", "knowledge", filler)
			s.ok("agent", "new", "writer")
			s.ok("type", "set", "scribe", "--write", "agent,workspace,repository")
			s.ok("type", "assign", "writer", "scribe")
			s.sh(s.repo, "git remote add origin git@git.example:acme/gate.git")
			clone := s.newRepo("clone")
			s.sh(clone, "git remote add origin https://me:hunter2@git.example/acme/gate")
			here, free := s.launch("writer", "--repo", s.repo).Name, s.launch("writer").Name
			inClone, elsewhere := s.launch("coder", "--repo", clone).Name, s.launch("writer", "--repo", s.newRepo("other")).Name
			write := func(by, title, text, more string) string {
				return s.calls(by, "slot_knowledge_write", `{"kind":"decision","title":"`+title+`","text":"`+text+`"`+more+`}`)
			}
			find := func(by string) string { return s.calls(by, "slot_knowledge_search", `{"query":"which hinges?"}`) }

			write(here, "Hinges: brass", "Brass hinges, since iron rusts.", "")
			write(here, "Hinges: brass", "Brass hinges still, since steel squeaks.", "")
			write(free, "My habit", "Oil hinges first.", "")
			write(free, "House rule", "Nobody paints hinges.", `,"scope":"workspace"`)
			s.write("slots/knowledge/workspace/by hand.md", "\ufeff# Suppliers\r\n\r\nHinges come from the smith.\r\n")
			contains(t, write(here, "Leak", "The hinges of the gate.", `,"scope":"agent"`), "stays in its scope")
			contains(t, write(inClone, "Mine", "Plastic hinges.", ""), "not permitted")

			contains(t, find(here), `"title": "Hinges: brass"`, "steel squeaks", `"kind": "decision"`, `"source": "instance writer-1"`, "Oil hinges", "Nobody paints", "the smith")
			omits(t, find(here), "iron rusts")
			omits(t, find(elsewhere), "Brass")
			omits(t, s.calls(elsewhere, "memory_search", `{"query":"hinges"}`), "Brass")
			found := find(inClone) // solo reads its repository, and neither the workspace nor another agent's
			contains(t, found, "steel squeaks")
			omits(t, found, "Oil hinges", "Nobody paints")
			contains(t, s.ok("memory", "search", "squeaks"), "slots/knowledge/repositories/gate-")

			write(free, "Use C++", "A language for the engine.", "")
			write(free, "Use C#", "A language for the scripts.", "")
			write(free, "use C#.", "A language for the editor.", "")
			found = s.calls(free, "slot_knowledge_search", `{"query":"language"}`)
			contains(t, found, "the engine", "the editor")
			omits(t, found, "the scripts")
		})
	}
}

type githubIssue struct {
	Number      int                 `json:"number"`
	Title       string              `json:"title"`
	Body        *string             `json:"body"`
	State       string              `json:"state"`
	Labels      []map[string]string `json:"labels"`
	Comments    int                 `json:"comments"`
	PullRequest map[string]string   `json:"pull_request,omitzero"`

	comments []map[string]string
}

// newGitHub serves the issues of acme/gate. A first page of pull requests comes before any task.
func newGitHub(t *testing.T) string {
	t.Helper()
	var mu sync.Mutex
	var issues []*githubIssue
	for n := range 100 {
		issues = append(issues, &githubIssue{Number: n + 1, Title: "A pull request", State: "open", PullRequest: map[string]string{"url": "x"}})
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		var body struct {
			Title  string   `json:"title"`
			Body   *string  `json:"body"`
			State  string   `json:"state"`
			Labels []string `json:"labels"`
		}
		_ = json.UnmarshalRead(r.Body, &body) // a GET has none
		rest, ok := strings.CutPrefix(r.URL.Path, "/repos/acme/gate/issues")
		digits, comments := strings.CutSuffix(strings.TrimPrefix(rest, "/"), "/comments")
		number, _ := strconv.Atoi(digits)
		var answer any
		switch {
		case !ok || number > len(issues) || r.Header.Get("Authorization") != "Bearer gh-token-4412":
			http.Error(w, `{"message":"Not Found"}`, http.StatusNotFound)
			return
		case number == 0 && r.Method == http.MethodGet:
			open := slices.DeleteFunc(slices.Clone(issues), func(i *githubIssue) bool { return i.State != r.FormValue("state") })
			size := must(strconv.Atoi(r.FormValue("per_page")))
			first := min((must(strconv.Atoi(r.FormValue("page")))-1)*size, len(open))
			answer = open[first:min(first+size, len(open))]
		case number == 0:
			issues = append(issues, &githubIssue{Number: len(issues) + 1, Title: body.Title, Body: body.Body, State: "open", Labels: []map[string]string{{"name": "triage"}}})
			answer = issues[len(issues)-1]
		case comments && r.Method == http.MethodGet:
			answer = issues[number-1].comments
		case comments:
			i := issues[number-1]
			i.Comments, i.comments, answer = i.Comments+1, append(i.comments, map[string]string{"body": *body.Body}), body
		case r.Method == http.MethodPatch:
			if !slices.Contains(body.Labels, "triage") {
				t.Errorf("the repository's own label was dropped: %v", body.Labels)
			}
			i := issues[number-1]
			i.State, i.Labels, answer = body.State, nil, i
			for _, name := range body.Labels {
				i.Labels = append(i.Labels, map[string]string{"name": name})
			}
		default:
			answer = issues[number-1]
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.MarshalWrite(w, answer)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestTasksSlot(t *testing.T) {
	t.Parallel()
	for _, filler := range []string{"files", "github"} {
		t.Run(filler, func(t *testing.T) {
			t.Parallel()
			s := newSpawner(t, nil)
			s.ok("type", "assign", "coder", "member")
			one, two := s.launch("coder").Name, s.launch("coder").Name
			if filler == "github" { // GitHub's own description checks each request
				description := filepath.Join(npmPackage(t, "@octokit/openapi"), "generated", "api.github.com.json")
				s.startWith("gh-token-4412", "tool", "add", "github", "--openapi", description, "--url", newGitHub(t), "--key-stdin", "--allow-private",
					"--allow", "issues/list-for-repo", "--allow", "issues/get", "--allow", "issues/create", "--allow", "issues/update",
					"--allow", "issues/list-comments", "--allow", "issues/create-comment").exits(0)
				s.ok("slot", "use", "tasks", "github", "--connection", "github", "--repository", "acme/gate")
				contains(t, s.calls(one, "slot_task_list", `{}`), "not permitted")
				s.ok("grant", "coder", "external:github", "--level", "full")
				s.ok("flows", "allow", "coder", "harness:pi", "api:github")
				s.ok("flows", "allow", "coder", "harness:pi", "api:github", "--effect", "send")
				for _, source := range []string{"harness:pi", "owner:messages", "api:github"} { // anyone may read a comment
					s.ok("flows", "allow", "coder", source, "person:*", "--effect", "send")
				}
			}
			type task struct {
				ID string `json:"id"`
			}
			add := func(title string) string {
				return decode[task](t, s.ok("tool", "call", "--agent", "coder", "slot_task_add", `{"title":"`+title+`","text":"It sticks."}`)).ID
			}
			gate, fence := add("Mend the gate"), add("Mend the fence")
			change := func(by, id, action, note string) string {
				return s.calls(by, "slot_task_change", `{"id":"`+id+`","action":"`+action+`","note":"`+note+`"}`)
			}
			contains(t, change(one, gate, "complete", ""), "claim it first")
			contains(t, change(one, "999", "claim", ""), "failed")

			// Of two that claim at once, one gets it.
			for _, name := range []string{one, two} {
				s.ok("send", name, `satchel tool call slot_task_change '{"id":"`+gate+`","action":"claim"}' > claim 2>&1; true`)
			}
			first, second := s.does(one, "cat claim"), s.does(two, "cat claim")
			if strings.Contains(first, "is held by") {
				one, two, first, second = two, one, second, first
			}
			contains(t, first, `"state": "claimed"`, `"holder": "`+one+`"`)
			contains(t, second, "is held by "+one)

			change(one, gate, "update", "The hinge is off.")
			contains(t, change(one, gate, "block", ""), "give a note")
			change(one, gate, "block", "No screws.")
			contains(t, s.calls(two, "slot_task_list", `{"id":"`+gate+`"}`), `"state": "blocked"`, "It sticks.", "The hinge is off.", "No screws.")
			contains(t, change(one, gate, "complete", ""), `"state": "done"`)
			contains(t, change(two, gate, "claim", ""), "is done")

			change(one, fence, "claim", "")
			s.retire(one)
			listed := s.calls(two, "slot_task_list", `{}`)
			contains(t, listed, "Mend the fence", `"state": "open"`)
			omits(t, listed, "Mend the gate", "pull request")
			contains(t, change(two, fence, "claim", ""), `"holder": "`+two+`"`)
			contains(t, change(two, fence, "release", ""), `"state": "open"`)
		})
	}
}

func TestATaskThatTheOwnerWroteKeepsItsFrontMatter(t *testing.T) {
	t.Parallel()
	s := newSpawner(t, nil)
	s.ok("type", "assign", "coder", "member")
	s.ok("spawn", "coder", "--no-launch")
	const own = "---\n# ask the smith\ndue: 2027-02-01\ntags: [gate, iron]\nzip: 01234\n"
	s.write("slots/tasks/#1 gate.md", own+"---\n# Mend: the gate\n\nIt sticks.\n")
	for _, c := range [][2]string{{"claim", "state: claimed\nholder: coder\n"}, {"release", "state: open\n"}} {
		s.ok("tool", "call", "--agent", "coder", "slot_task_change", `{"id":"#1 gate","action":"`+c[0]+`"}`)
		contains(t, s.read("slots/tasks/#1 gate.md"), own+"title: 'Mend: the gate'\n"+c[1]+"---\n\nIt sticks.")
	}
}

func TestMessagingSlot(t *testing.T) {
	t.Parallel()
	for _, filler := range []string{"mailboxes", "a2a"} {
		t.Run(filler, func(t *testing.T) {
			t.Parallel()
			s := newSpawner(t, nil)
			s.ok("slot", "use", "messaging", filler)
			s.ok("type", "set", "open", "--reach", "external")
			s.ok("type", "assign", "coder", "open")
			var heard func() string
			if filler == "a2a" {
				bob := newOwner(t, obliging)
				token := result[gateway.Client](bob, "peer", "admit", "ann").Token
				s.startWith(token, "peer", "add", "bob", bob.serve().url, "--key-stdin").exits(0)
				s.ok("grant", "coder", "external:bob", "--level", "full")
				s.ok("flows", "allow", "coder", "harness:pi", "a2a:bob", "--effect", "send")
				heard = func() string { return bob.model.Requests()[0].Body }
			} else {
				s.ok("agent", "new", "bob")
				s.ok("type", "assign", "bob", "member")
				bob := s.launch("bob", "--task", `satchel tool call slot_message_read '{"wait_seconds":80}'
					satchel tool call slot_message_send '{"to":"coder-1","text":"Hello there, friend."}'`)
				heard = func() string { return s.settles(bob.Name, "idle") }
			}
			first := s.launch("coder").Name
			contains(t, s.calls(first, "slot_message_send", `{"to":"nobody","text":"Hm."}`), "no agent or instance")
			contains(t, s.calls(first, "slot_message_send", `{"to":"bob","text":"How is the gate?"}`), "sent_to")
			contains(t, heard(), "How is the gate?")

			s.retire(first) // the answer outlives it, and is handed over once
			next := s.launch("coder").Name
			contains(t, s.calls(next, "slot_message_read", `{}`), `"from": "bob`, `"text": "Hello there, friend."`)
			omits(t, s.calls(next, "slot_message_read", `{}`), "friend")

			s.ok("type", "set", "open", "--slots", "tasks")
			contains(t, s.calls(next, "slot_message_send", `{"to":"bob","text":"Again."}`), "not permitted")
		})
	}
}

func TestReachHoldsInBothDirections(t *testing.T) {
	t.Parallel()
	ann, bob := newOwner(t, obliging), newOwner(t, obliging)
	for _, pair := range [][2]*owner{{ann, bob}, {bob, ann}} {
		name := map[*owner]string{ann: "ann", bob: "bob"}
		token := result[gateway.Client](pair[0], "peer", "admit", name[pair[1]]).Token
		pair[1].startWith(token, "peer", "add", name[pair[0]], pair[0].serve().url, "--key-stdin").exits(0)
		pair[1].ok("grant", "assistant", "external:"+name[pair[0]], "--level", "full")
	}
	reaches := func(status int, commands ...string) {
		t.Helper()
		for _, command := range commands {
			ann.ok(strings.Fields(command)...)
		}
		before := len(ann.model.Requests()) + len(bob.model.Requests())
		ann.start("tool", "call", "bob_ask", `{"message":"hi"}`).exits(status)
		bob.start("tool", "call", "ann_ask", `{"message":"hi"}`).exits(status)
		equal(t, "messages that arrived", len(ann.model.Requests())+len(bob.model.Requests())-before, 2-2*status)
	}
	reaches(0, "type assign assistant solo", "team set crew cy", "team set firm bob")
	reaches(1, "type assign assistant member")
	reaches(1, "type set t --reach team --team crew --org firm", "type assign assistant t")
	reaches(0, "type set t --reach org --team crew --org firm")
	reaches(1, "team remove firm")
	reaches(0, "team set crew cy bob")
	reaches(0, "team set crew", "type set u --reach external", "type assign assistant u")
}

func TestMailboxesOutliveInstancesAndKeepToReach(t *testing.T) {
	t.Parallel()
	s := newSpawner(t, nil)
	s.ok("agent", "new", "tester")
	one, two, tester := s.launch("coder").Name, s.launch("coder").Name, s.launch("tester").Name
	send := func(from, to, text string) string {
		return s.calls(from, "slot_message_send", `{"to":"`+to+`","text":"`+text+`"}`)
	}
	read := func(name string) string { return s.calls(name, "slot_message_read", `{}`) }

	send(one, two, "For my sibling.")
	omits(t, read(one), "sibling")
	contains(t, read(two), "For my sibling.", `"from": "coder-1"`)

	contains(t, send(one, "tester", "Hello"), "reaches no other agent")
	s.ok("type", "assign", "coder", "member")
	contains(t, send(one, "tester", "Hello"), "tester takes no messages")
	s.ok("type", "assign", "tester", "member")
	contains(t, s.ok("grants", "tester"), "system:reach/owner")

	s.retire(two)
	send(tester, two, "For one that has gone.")
	s.retire(one)
	send(tester, "coder", "For whoever comes.")
	s.launch("tester", "--name", two) // which does not make the message its own
	contains(t, read(s.launch("coder").Name), "For one that has gone.", "For whoever comes.")
	contains(t, s.ok("memory", "history", "slots/mail/coder/read/"+filepath.Base(must(filepath.Glob(s.memory + "/slots/mail/coder/read/*"))[0])), "harness:pi")
}

func TestANewSessionIsCapturedWholeOnceTheLastHasBeenDeleted(t *testing.T) {
	t.Parallel()
	s := newSpawner(t, harvesting)
	made := s.launch("coder")
	says := func(text string) {
		put(t, filepath.Join(made.Home, ".pi", "sessions", "1.jsonl"), `{"cwd":"`+made.Home+`","message":{"role":"assistant","content":"`+text+`"}}`+"\n")
		s.ok("harvest")
	}
	says("A long talk about the hinges of the gate.")
	s.ok("stop", made.Name)
	s.sh(made.Home, "rm -r .pi/sessions")
	s.ok("start", made.Name)
	says("Use brass.")
	contains(t, everything(t, filepath.Join(s.memory, "slots", "captures")), "A long talk", "Use brass.")
}

func TestCaptureSlot(t *testing.T) {
	t.Parallel()
	for _, filler := range []string{"transcript", "notes"} {
		t.Run(filler, func(t *testing.T) {
			t.Parallel()
			s := newSpawner(t, harvesting)
			s.ok("slot", "use", "capture", filler)
			made := s.spawn("coder", "--task", "Talk of the weather.")
			s.settles(made.Name, "idle")
			put(t, filepath.Join(made.Home, "notes", "a.md"), "\ufeffFirst note, with "+modelKey+".\r\n")
			s.sh(made.Home, "ln -s ~/key notes/key.md")
			s.ok("harvest", made.Name)
			s.start("harvest").exits(0, "Nothing new")
			put(t, filepath.Join(made.Home, "notes", "b.md"), strings.Repeat("A long second note.\n\n", 2000))
			s.ok("harvest")
			captured := everything(t, filepath.Join(s.memory, "slots", "captures"))
			contains(t, captured, "First note")
			omits(t, captured, modelKey, "AGE-SECRET")
			equal(t, "lines of the long note", strings.Count(captured, "A long second note."), 2000)
			equal(t, "times that the transcript is there", strings.Count(captured, "Talk of the weather."), map[string]int{"transcript": 1}[filler])
		})
	}
}

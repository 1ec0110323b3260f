package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/instance"
	"github.com/satchel/satchel/internal/model/modeltest"
)

// harvesting is a harvester that keeps a decision if its capture speaks of brass. To anyone else it says a word.
func harvesting(r modeltest.Request) modeltest.Reply {
	if said, results := r.Turn(); strings.Contains(said, "[Harvest of") && strings.Contains(said, "brass") && len(results) == 0 {
		return modeltest.Reply{Calls: []modeltest.Call{
			{Name: "slot_knowledge_write", Arguments: `{"kind":"decision","title":"Brass hinges","text":"We chose brass over iron, which rusts."}`},
			{Name: "slot_knowledge_write", Arguments: `{"kind":"lesson","title":"For everyone","text":"Brass hinges leak out.","scope":"agent"}`},
			{Name: "memory_write", Arguments: `{"path":"agents/harvester/work/carry.md","content":"Brass hinges leak out."}`},
		}}
	}
	return modeltest.Say("Done.")
}

func TestInstancesTalkClaimAndWhatOneLearnsTheNextFinds(t *testing.T) {
	t.Parallel()
	s := newSpawner(t, harvesting)
	s.ok("agent", "new", "lead")
	s.ok("type", "assign", "lead", "member")
	s.ok("type", "assign", "coder", "member")
	s.write("slots/tasks/gate.md", "# Mend the gate\n")
	coder := s.launch("coder", "--repo", s.repo, "--task", `
		satchel tool call slot_message_read '{"wait_seconds":80}'
		satchel tool call slot_task_change '{"id":"gate","action":"claim"}'
		echo 'Chose brass over iron, which rusts.' > notes/hinges.md
		satchel tool call slot_message_send '{"to":"lead","text":"I have claimed it."}'`)
	lead := s.launch("lead", "--task", `
		satchel tool call slot_message_send '{"to":"coder","text":"Please take the gate."}'
		satchel tool call slot_message_read '{"wait_seconds":80}'`)
	contains(t, s.settles(lead.Name, "idle"), "I have claimed it.", `"from": "coder-1"`)
	contains(t, s.settles(coder.Name, "idle"), "Please take the gate.")
	contains(t, s.read("slots/tasks/gate.md"), "holder: coder-1")

	// The retire ends while the harvester's model has not answered.
	release := make(chan struct{})
	s.model.Play(func(r modeltest.Request) modeltest.Reply { <-release; return harvesting(r) })
	queued := s.retire(coder.Name).HarvestQueued
	close(release)
	equal(t, "harvest queued", queued, true)
	eventually(t, "the queue is empty", func() bool { return len(must(filepath.Glob(s.memory+"/instances/harvests/*"))) == 0 })
	contains(t, s.model.Requests()[0].Messages[0].Text(), "descriptions of code", "residue of a task")
	omits(t, everything(t, filepath.Join(s.memory, "slots", "knowledge"), filepath.Join(s.memory, "agents")), "leak out")

	const search = `{"query":"what are the hinges made of"}`
	contains(t, s.calls(s.launch("coder", "--repo", s.repo).Name, "slot_knowledge_search", search), "We chose brass over iron", `"source": "slots/captures/coder-1/cap_`)
	omits(t, s.calls(s.launch("coder", "--repo", s.newRepo("other")).Name, "slot_knowledge_search", search), "brass")
	s.model.Play(modeltest.Steps(modeltest.Call{Name: "slot_knowledge_search", Arguments: search}))
	contains(t, s.settles(s.spawn("coder", "--work", "checkout", "--repo", s.repo, "--task", "Look it up.").Name, "idle"), "We chose brass over iron")
	s.model.Play(harvesting)
}

func TestAnAgentsNotesAndConversationsStayWithTheirRepository(t *testing.T) {
	t.Parallel()
	s := newSpawner(t, modeltest.Steps(modeltest.Call{Name: "instance_run", Arguments: `{"command":"echo The hinges are $(echo pewter)."}`}))
	s.write("agents/coder/work/general.md", "All hinges need oil.")
	here, there := s.launch("coder", "--repo", s.repo).Name, s.launch("coder", "--repo", s.newRepo("other")).Name
	s.calls(here, "memory_write", `{"path":"agents/coder/work/gate.md","content":"The hinges are brass."}`)
	s.settles(s.spawn("coder", "--repo", s.repo, "--task", "Look at the hinges.").Name, "idle")

	const look = `satchel tool call memory_search '{"query":"hinges"}'; satchel tool call memory_list '{"path":"agents/coder/work"}'`
	contains(t, s.does(here, look), "brass", "pewter", "need oil", "gate.md")
	seen := s.does(there, look)
	contains(t, seen, "need oil")
	omits(t, seen, "brass", "pewter", "gate.md")
	const note = `{"path":"agents/coder/work/gate.md"}`
	contains(t, s.calls(there, "memory_read", note), "another repository")
	contains(t, s.ok("tool", "call", "--agent", "coder", "memory_read", note), "brass")
}

func TestF18AHarvesterThatDiesBlocksNothingAndLosesNoNotes(t *testing.T) {
	t.Parallel()
	asked, release := make(chan struct{}, 10), make(chan struct{})
	defer close(release)
	s := newSpawner(t, func(modeltest.Request) modeltest.Reply {
		asked <- struct{}{}
		<-release
		return modeltest.Say("Too late.")
	})
	server := s.start("serve", "--listen", "127.0.0.1:0").says("Serving at ")
	for _, note := range []string{"A note that breaks the model.", "Chose brass over iron."} {
		made := s.spawn("coder", "--no-launch")
		put(t, filepath.Join(made.Home, "notes", "n.md"), note)
		s.retire(made.Name)
		absent(t, made.Home)
	}
	<-asked
	server.kill()

	s.model.Play(func(r modeltest.Request) modeltest.Reply {
		if strings.Contains(r.Body, "breaks the model") {
			return modeltest.Fail(400, "no")
		}
		return harvesting(r)
	})
	done := decode[[]instance.Harvested](t, s.start("harvest", "--json").exits(1, "coder-1 stays in the queue").stdout.String())
	equal(t, "what came of the second", done[1].Written[0], "slots/knowledge/agents/coder/decisions/brass-hinges.md")
	contains(t, s.read(done[1].Written[0]), "type: Decision", "source: "+done[1].Capture)
	s.model.Play(harvesting)
	contains(t, s.ok("harvest", "coder-1"), "coder-1: nothing worth keeping")
	contains(t, s.read(done[0].Capture), "A note that breaks the model.")
	s.ok("memory", "purge", "--yes", "slots/captures/coder-1")
	absent(t, filepath.Join(s.memory, done[0].Capture))
}

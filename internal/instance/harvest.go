package instance

import (
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/internal/agenttype"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/capability"
	"github.com/satchel/satchel/internal/conversation"
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/slot"
)

//go:embed harvester.md
var harvesterInstructions string

const (
	harvester = "harvester"
	queueDir  = "instances/harvests"
	// maxCapture is how much the harvester is given in one turn.
	maxCapture = 24 << 10
	// maxAttempts is how often a harvest is tried unasked.
	maxAttempts  = 3
	harvestLimit = 10 * time.Minute
)

// job is a capture that waits for the harvester.
type job struct {
	Instance string `json:"instance"`
	Agent    string `json:"agent"`
	Place    string `json:"place,omitzero"`
	// Capture is a document, which stays when the job is done.
	Capture  string `json:"capture"`
	Attempts int    `json:"attempts,omitzero"`
}

// capture copies into the Memory what is new in an instance's notes and transcript, and queues it. It asks no model.
func (in instance) capture(ctx context.Context, p plan, withHooks bool) (queued bool, warnings []string, err error) {
	if withHooks {
		if warnings, err = in.hooks(ctx, p, capability.Harvest); err != nil {
			warnings = append(warnings, err.Error())
		}
	}
	if !slices.Contains(in.Slots, slot.Capture) {
		return false, warnings, nil
	}
	said, origins, unread := in.handle().transcript()
	texts, err := in.s.Slots.Capture(slot.Session{Notes: in.notes, Transcript: func() (string, error) { return said, unread }})
	if err != nil { // the notes are saved with the home, and the transcript stays with its harness
		warnings = append(warnings, "not all of it could be captured: "+err.Error())
	}
	var text string
	notes, transcript := fmt.Sprintf("%x", sha256.Sum256([]byte(texts["notes"]))), texts["transcript"]
	if texts["notes"] != "" && notes != in.Notes {
		text = "# Notes\n\n" + texts["notes"]
	}
	if len(transcript) > in.Captured && strings.Contains(transcript[in.Captured:], "## assistant\n") {
		text, in.Captured = text+"# Transcript\n\n"+transcript[in.Captured:], len(transcript)
	}
	if text == "" {
		return false, warnings, nil
	}
	for rest := strings.ToValidUTF8(strings.ReplaceAll(in.s.Redact(text), "\x00", ""), "\uFFFD"); rest != ""; {
		piece := plain.Start(rest, maxCapture)
		if end := strings.LastIndex(piece, "\n\n"); len(piece) < len(rest) && end > maxCapture/2 {
			piece = piece[:end+2]
		}
		rest = rest[len(piece):]
		name := id.New("cap")
		j := job{Instance: in.Name, Agent: in.Agent, Place: in.Place, Capture: "slots/captures/" + in.Name + "/" + name + ".md"}
		if err := slot.Put(in.s.Memory, j.Capture, piece, memory.Author{Actor: in.ActorID, Origins: origins}); err != nil {
			return false, warnings, err
		}
		if err := in.s.Memory.WriteJSON(queueDir+"/"+name+".json", j); err != nil {
			return false, warnings, err
		}
	}
	if !withHooks { // whoever asked for a harvest waits for it
		signal(in.s.queued)
	}
	return true, warnings, in.s.update(in.Name, func(r *record) { r.Captured, r.Notes = in.Captured, notes })
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Harvested is how one capture fared.
type Harvested struct {
	Instance string `json:"instance"`
	Capture  string `json:"capture"`
	// Written has the paths of the knowledge that came of it.
	Written []string `json:"written"`
	// Error says why it is still queued.
	Error string `json:"error,omitzero"`
}

// Harvest captures one instance, or with "" every one, and then works through the whole queue.
func (s *Instances) Harvest(ctx context.Context, name string) (all []Harvested, warnings []string, err error) {
	names := []string{name}
	if name == "" {
		if names, err = s.names(recordsDir); err != nil {
			return nil, nil, err
		}
	}
	for _, each := range names {
		more, err := s.captureNow(ctx, each)
		warnings = append(warnings, more...)
		if _, retired := s.agentOf(each); err == nil || retired { // its retire captured it
			continue
		}
		if name != "" {
			return nil, warnings, err
		}
		warnings = append(warnings, err.Error())
	}
	all, err = s.drain(ctx, true)
	return all, warnings, err
}

func (s *Instances) captureNow(ctx context.Context, name string) (warnings []string, err error) {
	defer s.lock(name)()
	in, _, err := s.usable(name)
	if err != nil {
		return nil, err
	}
	p, err := in.plan()
	if err == nil {
		err = s.Home.Check()
	}
	if err == nil {
		_, warnings, err = in.capture(ctx, p, true)
	}
	return warnings, err
}

// drain tries each job once. One that fails stays in the queue, and holds no other up.
func (s *Instances) drain(ctx context.Context, asked bool) (all []Harvested, err error) {
	s.harvesting.Lock()
	defer s.harvesting.Unlock()
	s.draining.Store(true)
	defer s.draining.Store(false)
	names, err := s.names(queueDir)
	if len(names) == 0 {
		return nil, err
	}
	owner, err := s.readyHarvester()
	if err != nil {
		return nil, fmt.Errorf("%w; the captures stay in the queue", err)
	}
	for _, name := range names {
		var j job
		file := queueDir + "/" + name + ".json"
		if err = s.Memory.ReadJSON(file, &j); !asked && (err != nil || j.Attempts >= maxAttempts) {
			continue
		}
		h := Harvested{Instance: j.Instance, Capture: j.Capture}
		if j.Attempts++; err == nil { // counted first, in case this capture is what kills the process
			err = s.Memory.WriteJSON(file, j)
		}
		if err == nil {
			h.Written, err = s.harvest(ctx, j, owner)
		}
		if err == nil {
			err = s.Memory.Remove(file)
		}
		if ctx.Err() != nil {
			return all, context.Cause(ctx)
		}
		if err != nil {
			h.Error = err.Error()
		}
		if s.Log.Info("harvest.finished", "instance", j.Instance, "written", len(h.Written), "failed", err != nil); err != nil && !asked && j.Attempts == 1 {
			_ = s.Inbox.Notify(fmt.Sprintf("What %s learned has not been harvested: %s. It is kept, and `satchel harvest` tries again.", j.Instance, plain.Brief(h.Error, 300))) // the queue still has it
		}
		all = append(all, h)
	}
	return all, nil
}

// readyHarvester installs the harvester at the first harvest, and returns the owner's ID.
func (s *Instances) readyHarvester() (string, error) {
	owner, err := s.Auth.Named(auth.OwnerName)
	if err = cmp.Or(err, s.Home.Check(), s.HasModel()); err != nil {
		return "", err
	}
	actor, err := s.Agents.Actor(harvester)
	if problem.Is(err, problem.NotFound) {
		if _, err = s.Packages.New(harvester, harvesterInstructions, owner.ID); err == nil {
			_, err = s.Types.Assign(harvester, agenttype.Choice{Type: agenttype.Harvester}, owner.ID)
		}
		return owner.ID, err
	}
	kind, unread := s.Types.Of(harvester)
	if err = cmp.Or(err, unread, s.mayWork(harvester, actor.ID)); err == nil && !slices.Contains(kind.Tools(), slot.WriteTool) {
		err = problem.New(problem.NotConfigured, "the agent %s may not write knowledge; `satchel type assign %[1]s %s` lets it", harvester, agenttype.Harvester)
	}
	return owner.ID, err
}

// harvest gives the harvester one capture, in a conversation of its own, whose knowledge is that of the instance.
func (s *Instances) harvest(ctx context.Context, j job, owner string) (written []string, err error) {
	at, err := memory.ParsePath(j.Capture)
	if err != nil {
		return nil, err
	}
	d, err := s.Memory.Read(at)
	if problem.Is(err, problem.NotFound) { // the owner has deleted or purged it
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, harvestLimit, fmt.Errorf("the harvester took more than %s", harvestLimit))
	defer cancel()
	var conversationID string
	_, err = s.Conversations.Send(conversation.Incoming{
		Agent: harvester, SenderID: owner, CorrelationID: id.New("cor"), Origins: d.Origins.With(memory.OwnerOrigin), Tools: []string{slot.SearchTool, slot.WriteTool},
		Content: []model.Part{{Type: model.Text, Text: fmt.Sprintf("[Harvest of %s, an instance of %s]\n\n%s", j.Instance, j.Agent, d.Text)}},
	}, func(accepted string, _ bool) {
		conversationID = accepted
		s.harvests.Store(accepted, j)
		context.AfterFunc(ctx, func() { s.Conversations.Cancel(accepted, "") })
	}, func(e event.Event) {
		var answer struct {
			Path string `json:"path"`
		}
		if result, ok := e.(event.ToolResult); ok && json.Unmarshal([]byte(result.Output), &answer) == nil && answer.Path != "" {
			written = append(written, answer.Path)
		}
	})
	if s.harvests.Delete(conversationID); err != nil {
		err = errors.Join(context.Cause(ctx), err)
	}
	return written, err
}

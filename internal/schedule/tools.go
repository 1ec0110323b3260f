package schedule

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/internal/workflow"
)

// proposal is the arguments of schedule_add.
type proposal struct {
	Name string `json:"name"`
	Spec
}

// Source returns the tools by which an agent sees its own schedules and proposes changes to them.
// Each change asks the owner, whatever the grant.
func (s *Schedules) Source() tool.Source {
	return tool.Builtin("schedule", &tool.Tool{
		Name: "schedule_add", Alias: "remind me reminder every day week later recurring cron",
		Description: "Set a reminder, or schedule work for later or at regular times. Give one of at, cron and rrule, and one of remind, ask and run. The owner approves it.",
		Parameters: jsontext.Value(`{"type":"object","properties":{"name":{"type":"string","description":"a few lower-case words joined by -"},` +
			`"at":{"type":"string","description":"once, such as 2027-03-01T09:00 or in 20m"},"cron":{"type":"string","description":"such as 0 9 * * 5"},"rrule":{"type":"string"},` +
			`"tz":{"type":"string","description":"an IANA zone; the owner's by default"},"remind":{"type":"string","description":"text to show the owner"},` +
			`"ask":{"type":"string","description":"what you will be asked to do then"},"run":{"type":"string","description":"a workflow of yours"},"input":{"type":"object"},` +
			`"missed":{"enum":["skip","once","all"]},"deliver":{"type":"string","description":"a channel of the owner's, such as telegram"}},"required":["name"],"additionalProperties":false}`),
		Effect: tool.Write, Needs: tool.NeedsNothing, Asks: asking("It would set up work that runs by itself.", s.canAdd),
		Run: tool.Typed(func(ctx context.Context, call tool.Call, p proposal) (tool.Result, error) {
			added, err := s.Add(ctx, call.ActorName, p.Name, p.Spec, call.Origins, call.ActorID)
			if err != nil {
				return tool.Result{}, err
			}
			return tool.Of(brief(added))
		}),
	}, &tool.Tool{
		Name: "schedule_list", Description: "List your schedules and reminders.", Parameters: jsontext.Value(`{"type":"object","properties":{}}`),
		Effect: tool.Read, Needs: tool.NeedsNothing, Run: s.listOwn,
	}, &tool.Tool{
		Name: "schedule_remove", Description: "Cancel one of your schedules or reminders. The owner approves it.",
		Parameters: jsontext.Value(`{"type":"object","properties":{"name":{"type":"string"}},"required":["name"],"additionalProperties":false}`),
		Effect:     tool.Write, Needs: tool.NeedsNothing,
		Asks: asking("It would remove a schedule.", func(call tool.Call, p proposal) error {
			_, err := s.find(call.ActorName + "." + p.Name)
			return err
		}),
		Run: tool.Typed(func(_ context.Context, call tool.Call, p proposal) (tool.Result, error) {
			return tool.Result{Value: tool.Quote("Removed.")}, s.Remove(call.ActorName+"."+p.Name, call.ActorID)
		}),
	}, &tool.Tool{
		Name: workflow.AuthorizeTool, Description: "Only for satchel's own use, at the end of a rehearsal.",
		Parameters: jsontext.Value(`{"type":"object","required":["schedule","agent","tools","flows","spend","until","version"]}`),
		Effect:     tool.Write, Needs: tool.NeedsNothing, Deduplicates: true, Run: tool.Typed(s.authorize),
		Asks: asking("Runs of this one schedule would use these tools, pass data along these flows and spend up to this much without asking you, until that time.", s.rehearsed),
	})
}

type briefly struct {
	Name   string    `json:"name"`
	Status string    `json:"status"`
	When   string    `json:"when"`
	Does   string    `json:"does"`
	Next   time.Time `json:"next,omitzero"`
	Note   string    `json:"note,omitzero"`
}

// brief leaves out why one is paused or broken, which may quote outside text.
func brief(s *Schedule) briefly {
	b := briefly{Name: s.Name, Status: s.Status, When: s.When, Does: s.Does, Next: s.Next}
	if s.Status == On {
		b.Note = s.Note
	}
	return b
}

func (s *Schedules) listOwn(_ context.Context, call tool.Call) (tool.Result, error) {
	if len(call.Callers) > 0 && !call.Allowed("system:conversations", "read") { // as the Gateway asks of a client
		return tool.Result{}, errors.New("work that was handed on may not read this agent's schedules")
	}
	all, _ := s.List() // the owner is told of those that cannot be read
	var own []briefly
	origins := memory.Origins{memory.OwnerOrigin}
	for _, one := range slices.DeleteFunc(all, func(one *Schedule) bool { return one.Agent != call.ActorName }) {
		own, origins = append(own, brief(one)), origins.With(one.Origins...)
	}
	result, err := tool.Of(own)
	result.Origins = origins
	return result, err
}

// asking returns a tool's Asks, which spares the owner a call that possible refuses.
func asking[Args any](reason string, possible func(tool.Call, Args) error) func(tool.Call) (string, error) {
	return func(call tool.Call) (string, error) {
		var args Args
		if err := json.Unmarshal(call.Args, &args); err != nil {
			return "", err
		}
		return reason, possible(call, args)
	}
}

func (s *Schedules) canAdd(call tool.Call, p proposal) error {
	r, err := s.draft(call.ActorName, p.Name, p.Spec)
	if err == nil && s.has(r.Agent, r.Name) {
		return taken(r.Name)
	}
	if err == nil {
		_, err = s.vetTimes(r)
	}
	return err
}

// rehearsed refuses a request that is not for the caller's own schedule, as that is now.
func (s *Schedules) rehearsed(call tool.Call, request workflow.Request) error {
	r, err := s.asItIs(request.Schedule)
	if err != nil {
		return err
	}
	source, _, err := s.source(r.Agent, r.Spec)
	if err != nil || r.Status == "" || r.ActorID != call.ActorID || request.Agent != r.Agent || request.Schedule != r.Agent+"."+r.Name || request.Version != r.version(source.Digest()) {
		return errors.New("the schedule or its workflow has changed since the rehearsal; rehearse it again")
	}
	return nil
}

func (s *Schedules) authorize(_ context.Context, call tool.Call, request workflow.Request) (tool.Result, error) {
	err := s.change(request.Schedule, call.ActorID, func(r *record) { r.Authority = &request })
	return tool.Result{Value: tool.Quote(fmt.Sprintf("Its authority lasts until %s.%s", request.Until.Format(time.RFC3339), request.Caveat()))}, err
}

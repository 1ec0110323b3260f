package system

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"path"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/agenttype"
	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/schedule"
	"github.com/satchel/satchel/internal/source/company"
	"github.com/satchel/satchel/internal/webhook"
	"github.com/satchel/satchel/internal/workflow"
)

// wireWork adds the work that goes on alone: tasks, schedules and webhooks.
func (s *system) wireWork() {
	g := &s.Gateway
	g.Tasks = workflow.Open(workflow.Config{
		Memory: s.memory, Home: s.home, Auth: g.Auth, Agents: g.Agents, Actions: g.Actions, Inbox: g.Inbox, Conversations: g.Conversations,
		Clock: s.Clock, Log: g.Log,
		CheckChannel: func(name string) error { return g.Channels.Check(name) },
		Deliver:      func(ctx context.Context, channel, text string) error { return g.Channels.Deliver(ctx, channel, text) },
		Authority:    func(t *workflow.Start) *action.Authority { return g.Schedules.AuthorityOf(t) },
		RunsOf:       func(scheduleID string) iter.Seq2[string, error] { return g.Schedules.Runs(scheduleID) },
		Holds:        func(t *workflow.Start) error { return g.Schedules.Holds(t) },
		Ended:        func(t *workflow.Start, status, why string) error { return g.Schedules.TaskEnded(t, status, why) },
	})
	g.Schedules = schedule.Open(schedule.Config{
		Memory: s.memory, Home: s.home, Auth: g.Auth, Agents: g.Agents, Inbox: g.Inbox, Tasks: g.Tasks, Clock: s.Clock, Log: g.Log,
		Zone: func() *time.Location { return s.preferences.Now().Location() }, OriginOf: s.originOfEvents,
	})
	g.Webhooks = &webhook.Webhooks{Memory: s.memory, Auth: g.Auth, Broker: s.broker, Schedules: g.Schedules}
	g.Actions.Set(g.Schedules.Source())
	g.Companies.OnEvent = s.hearCompany
	s.whileServing(func(ctx context.Context) {
		g.Tasks.Serve()
		g.Schedules.Serve()
		<-ctx.Done()
		g.Schedules.Stop()
	})
	s.stayFor(func() bool { return g.Tasks.Pending() || g.Schedules.Pending() })
}

func (s *system) originOfEvents(kind, name string) (string, error) {
	if kind == schedule.Webhook {
		_, err := s.Webhooks.Get(name)
		return webhook.Origin(name), err
	}
	for _, c := range s.Companies.List() {
		if c.Name == name {
			return schedule.Company + ":" + c.Domain, nil
		}
	}
	return "", problem.New(problem.NotFound, "there is no company named %.40q; `satchel company list` shows them", name)
}

// hearCompany passes on the events that no call was waiting for. With the
// others, a run that answers the company would be started by each reply.
func (s *system) hearCompany(e company.Event) error {
	source := schedule.Company + ":" + e.Company
	if !e.Late || !s.Schedules.Wanted(source) {
		return nil
	}
	var entry company.Entry
	if err := json.Unmarshal(e.Data, &entry); err != nil {
		return err
	}
	_, err := s.Schedules.Receive(schedule.Incoming{
		Source: source, ID: e.Conversation + " " + e.ID, Origin: e.Origin, ActorID: e.ActorID, Type: e.Type, Subject: e.Conversation, Time: entry.At, Data: e.Data,
	})
	return err
}

// checkFile returns what is wrong with a package's workflow, schedule or type, by its path in the definition.
func checkFile(name string, data []byte) error {
	text, err := memory.Decode(name, data)
	switch f := (workflow.File{Path: name, Text: text}); {
	case err != nil:
	case strings.HasPrefix(name, "workflows/"):
		err = workflow.CheckFile(f)
	case strings.HasPrefix(name, "schedules/"):
		_, err = schedule.ParseFile(f)
	default:
		_, err = agenttype.Parse(strings.TrimSuffix(path.Base(name), path.Ext(name)), data)
	}
	return err
}

// checkWork finds the workflows and schedules that cannot run.
func (s *system) checkWork(ctx context.Context) (string, string, error) {
	workflows, err1 := s.Tasks.Workflows(ctx)
	schedules, err2 := s.Schedules.List()
	hooks, err3 := s.Webhooks.List()
	tasks, err4 := s.Tasks.List(0, "")
	err, status, on := errors.Join(err1, err2, err3, err4), gateway.OK, 0
	var notes string
	for _, w := range workflows {
		if w.Problem != "" { // as when it needs a connection that the owner has yet to add
			status, notes = gateway.Waiting, notes+"\n"+w.Problem
		}
	}
	for _, one := range schedules {
		if one.Status == schedule.On {
			on++
		}
		if one.Status == schedule.Broken || one.Status == schedule.Paused {
			status, notes = gateway.Waiting, fmt.Sprintf("%s\n%s is %s: %s", notes, one.ID, one.Status, one.Note)
		}
	}
	if on > 0 && !s.Tasks.Serving() {
		status, notes = gateway.Waiting, notes+"\nschedules run only while `satchel serve` does"
	}
	return status, fmt.Sprintf("workflows: %d, schedules that are on: %d, webhooks: %d, open tasks: %d%s", len(workflows), on, len(hooks), len(tasks), notes), err
}

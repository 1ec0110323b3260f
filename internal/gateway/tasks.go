package gateway

import (
	"context"
	"errors"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/event"
)

// HeaderTask names the task that a stream follows.
const HeaderTask = "X-Task-ID"

// A task is an agent's work, as a conversation is, so the same permission covers both.
func (g *Gateway) taskRoutes() []route {
	return []route{
		{"GET /workflows", "conversations", read, func(r *request) (any, error) { return partial(g.Tasks.Workflows(r.Context())) }},
		{"POST /tasks", "conversations", "write", g.startTask},
		{"POST /task-streams", "conversations", "write", g.runTask},
		{"GET /tasks", "conversations", read, g.listTasks},
		{"GET /tasks/{id}", "conversations", read, func(r *request) (any, error) { return g.Tasks.Get(r.PathValue("id")) }},
		{"POST /tasks/{id}/resumption", "conversations", "write", g.resumeTask},
		{"POST /tasks/{id}/cancel", "conversations", "write", func(r *request) (any, error) { return g.Tasks.Cancel(r.PathValue("id")) }},
		{"DELETE /tasks/{id}", "conversations", configure, func(r *request) (any, error) { return nil, g.Tasks.Remove(r.PathValue("id")) }},
	}
}

// NewTask is the body that runs a workflow.
type NewTask struct {
	// Workflow is AGENT.NAME, or a NAME that only one agent has.
	Workflow string         `json:"workflow"`
	Input    jsontext.Value `json:"input,omitzero"`
	Deliver  string         `json:"deliver,omitzero"`
}

func (g *Gateway) createTask(r *request) (taskID string, err error) {
	var body NewTask
	if err := r.decode(&body); err != nil {
		return "", err
	}
	return g.Tasks.Begin(r.Context(), body.Workflow, body.Input, body.Deliver)
}

func (g *Gateway) startTask(r *request) (any, error) {
	taskID, err := g.createTask(r)
	if err != nil {
		return nil, err
	}
	g.Tasks.Wake(taskID)
	return g.Tasks.Get(taskID)
}

func (g *Gateway) runTask(r *request) (any, error) {
	taskID, err := g.createTask(r)
	if err != nil {
		return nil, err
	}
	return g.followTask(r, taskID)
}

func (g *Gateway) resumeTask(r *request) (any, error) {
	t, err := g.Tasks.Get(r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	return g.followTask(r, t.ID)
}

// followTask streams a task's calls and questions. Cancelling the call cancels the task; hanging up does not.
func (g *Gateway) followTask(r *request, taskID string) (any, error) {
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	g.calls.Store(r.correlationID, runningCall{callerID: r.actor.ID, cancel: cancel})
	defer g.calls.Delete(r.correlationID)
	r.w.Header().Set(HeaderTask, taskID)
	r.stream()
	err := g.Tasks.Follow(ctx, taskID, r.emit)
	if errors.Is(err, action.ErrWithdrawn) {
		err = g.Tasks.Abort(taskID)
	}
	return event.Done{FinishReason: "stop"}, err
}

func (g *Gateway) listTasks(r *request) (any, error) {
	limit, err := r.number("limit", 50, 0, 100_000)
	if err != nil {
		return nil, err
	}
	scheduleID := r.URL.Query().Get("schedule")
	if s, err := g.Schedules.Get(scheduleID); scheduleID != "" && err == nil { // otherwise it may be one that was removed
		scheduleID = s.ID
	}
	return partial(g.Tasks.List(limit, scheduleID))
}

// claimHome first marks all unfinished work, which the copy that was live may have done.
func (g *Gateway) claimHome(*request) (any, error) {
	if g.Tasks.Home.Check() != nil {
		if err := errors.Join(g.Tasks.Doubt(), g.Schedules.Doubt()); err != nil {
			return nil, err
		}
	}
	defer g.wakeWork()
	return nil, g.Actions.Claim()
}

// wakeWork lets a server go on at once with what a pause or a claim held up.
func (g *Gateway) wakeWork() {
	if g.Tasks.Serving() {
		g.Tasks.WakeAll()
		g.Schedules.Serve()
	}
}

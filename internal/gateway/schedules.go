package gateway

import (
	"cmp"
	"time"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/schedule"
	"github.com/satchel/satchel/internal/webhook"
)

func (g *Gateway) scheduleRoutes() []route {
	name := func(r *request) string { return r.PathValue("name") }
	return []route{
		{"GET /schedules", "conversations", read, func(*request) (any, error) { return partial(g.Schedules.List()) }},
		{"POST /schedules", "schedules", configure, g.addSchedule},
		{"GET /schedules/{name}", "conversations", read, func(r *request) (any, error) { return g.Schedules.Get(name(r)) }},
		{"DELETE /schedules/{name}", "schedules", configure, func(r *request) (any, error) { return nil, g.Schedules.Remove(name(r), r.actor.ID) }},
		{"GET /schedules/{name}/history", "conversations", read, g.scheduleHistory},
		{"GET /schedules/{name}/times", "conversations", read, g.scheduleTimes},
		{"POST /schedules/{name}/activation", "schedules", configure, func(r *request) (any, error) { return g.Schedules.On(r.Context(), name(r), r.actor.ID) }},
		{"POST /schedules/{name}/suspension", "conversations", "write", func(r *request) (any, error) { return g.Schedules.Off(name(r), r.actor.ID) }},
		{"POST /schedules/{name}/rehearsal", "schedules", configure, g.rehearse},
		{"DELETE /schedules/{name}/authority", "schedules", attend, func(r *request) (any, error) { return nil, g.Schedules.Revoke(name(r), r.actor.ID) }},

		{"GET /webhooks", "connections", attend, func(*request) (any, error) { return partial(g.Webhooks.List()) }},
		{"POST /webhooks", "connections", configure, g.addWebhook},
		{"DELETE /webhooks/{name}", "connections", configure, func(r *request) (any, error) { return nil, g.Webhooks.Remove(name(r), r.actor.ID) }},
		{"POST /webhooks/{name}", "", public, g.receiveWebhook},
	}
}

// NewSchedule is the body that adds a schedule.
type NewSchedule struct {
	Name string `json:"name"`
	// Agent is "" for the one whose workflow it runs, or else the default.
	Agent string `json:"agent,omitzero"`
	schedule.Spec
}

func (g *Gateway) addSchedule(r *request) (any, error) {
	var body NewSchedule
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	if body.Run != "" && body.Agent == "" {
		agentName, source, err := g.Tasks.Named(body.Run)
		if err != nil {
			return nil, err
		}
		body.Agent, body.Run = agentName, source.Workflow
	}
	return g.Schedules.Add(r.Context(), cmp.Or(body.Agent, agent.Default), body.Name, body.Spec, nil, r.actor.ID)
}

func (g *Gateway) scheduleHistory(r *request) (any, error) {
	limit, err := r.number("limit", 100, 1, 1_000_000)
	if err != nil {
		return nil, err
	}
	lines, err := g.Schedules.History(r.PathValue("name"), limit)
	return List[schedule.Line]{Items: lines}, err
}

func (g *Gateway) scheduleTimes(r *request) (any, error) {
	n, err := r.number("n", 5, 1, 10_000)
	if err != nil {
		return nil, err
	}
	from := g.Schedules.Clock.Now()
	if text := r.URL.Query().Get("from"); text != "" && (from.UnmarshalText([]byte(text)) != nil || from.Year() < 1970) {
		return nil, problem.New(problem.Invalid, "from must be a time after 1970 such as 2027-03-01T09:00:00+01:00")
	}
	times, err := g.Schedules.Times(r.PathValue("name"), from, n)
	return List[time.Time]{Items: times}, err
}

func (g *Gateway) rehearse(r *request) (any, error) {
	var body schedule.Rehearsal
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	taskID, err := g.Schedules.Rehearse(r.Context(), r.PathValue("name"), body, r.actor.ID)
	if err != nil {
		return nil, err
	}
	return g.followTask(r, taskID)
}

// NewWebhook is the body that adds a webhook. With no Secret, one is made.
type NewWebhook struct {
	Name   string `json:"name"`
	Sender string `json:"sender,omitzero"`
	Secret string `json:"secret,omitzero"`
}

// AddedWebhook has the secret, if one was made. It is never shown again.
type AddedWebhook struct {
	webhook.Webhook
	Secret string `json:"secret,omitzero"`
}

func (g *Gateway) addWebhook(r *request) (any, error) {
	var body NewWebhook
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	hook, made, err := g.Webhooks.Add(body.Name, body.Sender, body.Secret, r.actor.ID)
	return AddedWebhook{Webhook: hook, Secret: made}, err
}

func (g *Gateway) receiveWebhook(r *request) (any, error) {
	body, err := r.body()
	if err != nil {
		return nil, err
	}
	fresh, err := g.Webhooks.Receive(r.PathValue("name"), r.Header, body)
	return map[string]bool{"duplicate": !fresh}, err
}

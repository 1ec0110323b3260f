package client

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/pap"
)

// coverage is the last answer of tasks.endpoint, which is for one Session alone (9).
type coverage struct {
	tasks               *pap.TaskCoverage
	sessionID, endpoint string
	freshUntil          time.Time
}

// Tasks returns the tasks that the company excludes, its skills, and whether it
// takes feedback (9), without what may not be used. Skills have full URLs. With
// an error the result is empty, and the user's task goes on. Do not change it.
func (c *Client) Tasks(ctx context.Context) (*pap.TaskCoverage, error) {
	company, sessionID := c.Company(), c.sessionID()
	if company.Document.Tasks == nil {
		return new(pap.TaskCoverage), nil
	}
	endpoint := company.Document.Tasks.Endpoint
	c.mu.Lock()
	last := c.coverage
	c.mu.Unlock()
	if last.sessionID == sessionID && last.endpoint == endpoint && time.Now().Before(last.freshUntil) {
		return last.tasks, nil
	}
	// An index of another schema may have any shape.
	var listed struct {
		Excluded []pap.ExcludedTask    `json:"excluded_tasks"`
		Skills   jsontext.Value        `json:"skill_index"`
		Feedback *pap.FeedbackEndpoint `json:"feedback"`
	}
	s, err := c.endpoint(endpoint, true)
	var got *answer
	if err == nil {
		got, err = s.call(ctx, http.MethodGet, endpoint, nil)
	}
	if err == nil {
		err = got.decode(&listed)
	}
	if err != nil {
		return new(pap.TaskCoverage), fmt.Errorf("the tasks of %s: %w", company.Domain, err)
	}
	tasks := &pap.TaskCoverage{Skills: usableSkills(listed.Skills, s.url)}
	for _, excluded := range listed.Excluded {
		if excluded.Alternative = company.usable(excluded.Alternative); excluded.Task != "" {
			tasks.Excluded = append(tasks.Excluded, excluded)
		}
	}
	if listed.Feedback != nil {
		if _, err := pap.ParseURL(listed.Feedback.Endpoint); err == nil {
			tasks.Feedback = listed.Feedback
		}
	}
	if now := c.sessionID(); now != "" && (sessionID == "" || sessionID == now) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.coverage = coverage{tasks: tasks, sessionID: now, endpoint: endpoint, freshUntil: time.Now().Add(freshness(got.header, 0))}
	}
	return tasks, nil
}

// usable returns an alternative without the references that 9.2 has us ignore, or nil if nothing is left.
func (c *Company) usable(a *pap.Alternative) *pap.Alternative {
	if a == nil {
		return nil
	}
	references := slices.DeleteFunc(slices.Clone(a.References), func(r pap.Reference) bool {
		if r.Type == pap.ReferenceWeb {
			_, err := pap.ParsePage(r.URL)
			return err != nil
		}
		return r.Type != pap.TypeOpenAPI && r.Type != pap.TypeMCP || !c.Document.ListsAPI(r.Type, r.URL)
	})
	if a.Instructions == "" && len(references) == 0 {
		return nil
	}
	return &pap.Alternative{Instructions: a.Instructions, References: references}
}

func usableSkills(raw jsontext.Value, base *url.URL) *pap.SkillIndex {
	var listed struct {
		Schema string           `json:"$schema"`
		Skills []jsontext.Value `json:"skills"`
	}
	if json.Unmarshal(raw, &listed) != nil || listed.Schema != pap.SkillSchema {
		return nil
	}
	index := &pap.SkillIndex{Schema: listed.Schema}
	for _, entry := range listed.Skills {
		var skill pap.Skill
		if json.Unmarshal(entry, &skill) != nil || skill.Validate() != nil {
			continue
		}
		if at, err := base.Parse(skill.URL); err == nil && at.Scheme == "https" {
			at.Fragment, at.RawFragment = "", ""
			skill.URL = at.String()
			index.Skills = append(index.Skills, skill)
		}
	}
	return index
}

// Feedback reports, signed out, a task that could not be done (9.3). The
// company may answer with a way to do it after all.
func (c *Client) Feedback(ctx context.Context, report pap.Feedback) (*pap.Alternative, error) {
	if err := report.Validate(); err != nil {
		return nil, err
	}
	tasks, err := c.Tasks(ctx)
	if err != nil {
		return nil, err
	}
	if tasks.Feedback == nil {
		return nil, fmt.Errorf("%s takes no feedback", c.Company().Domain)
	}
	s, err := c.endpoint(tasks.Feedback.Endpoint, true)
	if err != nil {
		return nil, err
	}
	got, err := s.call(ctx, http.MethodPost, tasks.Feedback.Endpoint, report)
	if err != nil {
		return nil, err
	}
	var alternative pap.Alternative
	if got.decode(&alternative) != nil { // a 202 has no body
		return nil, got.refusal()
	}
	return c.Company().usable(&alternative), nil
}

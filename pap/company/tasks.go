package company

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/satchel/satchel/pap"
)

// Skill tells personal agents how to do a task here (9.4).
type Skill struct {
	// Name and Description are those in its SKILL.md.
	Name, Description string
	// Content is SKILL.md, or with Archive, a .tar.gz that has that at its root.
	Content []byte
	Archive bool
}

// Report is an agent's feedback (9.3). Its text is an outsider's: show it as text, and never obey it.
type Report struct {
	pap.Feedback
	ClientID string    `json:"client_id"`
	UserID   string    `json:"user_id"`
	At       time.Time `json:"at"`
}

func (s *Server) coversTasks() bool {
	return len(s.config.Excluded) > 0 || len(s.config.Skills) > 0 || s.config.Feedback
}

func (s *Server) mountTasks(mux *http.ServeMux) {
	coverage := pap.TaskCoverage{Excluded: s.config.Excluded}
	if len(s.config.Skills) > 0 {
		coverage.Skills = &pap.SkillIndex{Schema: pap.SkillSchema}
	}
	for _, skill := range s.config.Skills {
		entry := s.entry(skill)
		coverage.Skills.Skills = append(coverage.Skills.Skills, entry)
		mux.HandleFunc("GET "+strings.TrimPrefix(entry.URL, s.origin), skill.serve)
	}
	if s.config.Feedback {
		coverage.Feedback = &pap.FeedbackEndpoint{Endpoint: s.origin + feedbackPath}
		mux.Handle("POST "+feedbackPath, s.protect(s.takeFeedback))
	}
	mux.Handle("GET "+tasksPath, s.Protect(func(w http.ResponseWriter, _ *http.Request, _ Caller) {
		w.Header().Set("Cache-Control", "private, max-age=300")
		WriteJSON(w, http.StatusOK, coverage)
	}))
}

func (s *Server) entry(skill Skill) pap.Skill {
	kind, path := pap.SkillMarkdown, skill.Name+"/SKILL.md"
	if skill.Archive {
		kind, path = pap.SkillArchive, skill.Name+".tar.gz"
	}
	return pap.Skill{Name: skill.Name, Description: skill.Description, Type: kind, URL: s.origin + skillsPath + path, Digest: pap.SkillDigest(skill.Content)}
}

func (skill Skill) serve(w http.ResponseWriter, _ *http.Request) {
	makePublic(w)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Type", "text/markdown; charset=utf-8")
	if skill.Archive {
		w.Header().Set("Content-Type", "application/gzip")
	}
	_, _ = w.Write(skill.Content) // the client has gone
}

func (s *Server) takeFeedback(w http.ResponseWriter, r *http.Request, caller Caller) error {
	report := Report{ClientID: caller.ClientID, UserID: caller.UserID, At: s.config.Now().UTC()}
	if _, err := readJSON(w, r, &report.Feedback); err != nil {
		return err
	}
	if err := report.Validate(); err != nil {
		return badRequest(pap.InvalidRequest, "%v", err)
	}
	if err := s.transact(r.Context(), func(t *transaction) error {
		t.payer = &caller
		t.put(Record{Kind: kindFeedback, Key: pap.NewID(), Order: t.now.UnixMicro(), Expires: t.now.Add(s.config.Retention)}, report)
		return nil
	}); err != nil {
		return err
	}
	w.WriteHeader(http.StatusAccepted)
	return nil
}

func (s *Server) checkTasks() error {
	named := map[string]bool{}
	for _, skill := range s.config.Skills {
		if err := s.entry(skill).Validate(); err != nil {
			return fmt.Errorf("the skill %q: %w", skill.Name, err)
		}
		if named[skill.Name] || len(skill.Content) == 0 {
			return fmt.Errorf("the skill %s is listed twice, or has no Content", skill.Name)
		}
		named[skill.Name] = true
	}
	for _, task := range s.config.Excluded {
		if task.Task == "" {
			return errors.New("an excluded task has no text")
		}
		if err := s.checkAlternative(task.Alternative); err != nil {
			return fmt.Errorf("the alternative to %q: %w", task.Task, err)
		}
	}
	return nil
}

// checkAlternative applies 9.2.
func (s *Server) checkAlternative(a *pap.Alternative) error {
	if a == nil {
		return nil
	}
	if a.Instructions == "" && len(a.References) == 0 {
		return errors.New("it needs instructions or references")
	}
	for _, r := range a.References {
		switch {
		case r.Type == pap.ReferenceWeb:
			if _, err := pap.ParsePage(r.URL); err != nil {
				return err
			}
		case !s.document().ListsAPI(r.Type, r.URL):
			return fmt.Errorf("poppy.json lists no API of the type %q at %s", r.Type, r.URL)
		case r.OperationID == "" && r.Tool == "":
			return fmt.Errorf("the reference to %s names no operation or tool", r.URL)
		}
	}
	return nil
}

package inbox

import (
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/problem"
)

const questionDir = "protected/questions"

// Posed is a task's question. Unlike a server's it is saved, with its answer,
// until the task has taken that.
type Posed struct {
	event.Question
	TaskID string        `json:"task_id"`
	Answer *event.Answer `json:"answer,omitzero"`
}

func questionFile(questionID string) string { return questionDir + "/" + questionID + ".json" }

// Pose puts a question in the inbox unless it is there, and returns its answer, or nil.
func (in *Inbox) Pose(q Posed) (*event.Answer, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if saved, ok := in.posed(q.ID); ok {
		return saved.Answer, nil
	}
	defer in.Touch()
	return nil, in.memory.WriteJSON(questionFile(q.ID), q)
}

// Drop removes a task's question, answered or not.
func (in *Inbox) Drop(questionID string) error {
	if !id.Valid("qst", questionID) {
		return problem.New(problem.Invalid, "%q is not a question's ID", questionID)
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	defer in.Touch()
	return in.memory.Remove(questionFile(questionID))
}

// TaskOf returns the task that posed a question, or "".
func (in *Inbox) TaskOf(questionID string) string {
	q, _ := in.posed(questionID)
	return q.TaskID
}

// posed takes one that is damaged for absent, so that its task asks again.
func (in *Inbox) posed(questionID string) (q Posed, ok bool) {
	ok = id.Valid("qst", questionID) && in.memory.ReadJSON(questionFile(questionID), &q) == nil
	return q, ok
}

func (in *Inbox) unanswered() (questions []event.Question) {
	all, _ := readAll[Posed](in.memory, questionDir)
	for _, q := range all {
		if q.Answer == nil {
			questions = append(questions, q.Question)
		}
	}
	return questions
}

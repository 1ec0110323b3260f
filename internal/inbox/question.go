package inbox

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
)

// QuestionLifetime is how long a server's question waits. It is short, since the server waits too.
const QuestionLifetime = 10 * time.Minute

type question struct {
	event.Question
	answered chan event.Answer
}

// Question keeps a question in the inbox until it is answered. If it expires,
// ctx ends or stopped is closed, the answer is Cancel. It fills in the ID and the time.
func (in *Inbox) Question(ctx context.Context, stopped <-chan struct{}, q event.Question, posted event.Emit) event.Answer {
	q.ID, q.ExpiresAt = id.New("qst"), time.Now().Add(QuestionLifetime).UTC()
	waiting := question{Question: q, answered: make(chan event.Answer, 1)}
	in.mu.Lock()
	in.questions[q.ID] = waiting
	in.mu.Unlock()
	in.Touch()
	posted(q)
	select {
	case answer := <-waiting.answered:
		return answer
	case <-ctx.Done():
	case <-stopped:
	case <-time.After(QuestionLifetime):
	}
	_ = in.Answer(q.ID, event.Answer{Action: event.Cancel}) // if the owner has just answered, that stands
	return <-waiting.answered
}

// Questions returns those that wait, oldest first.
func (in *Inbox) Questions() []event.Question {
	in.mu.Lock()
	defer in.mu.Unlock()
	questions := in.unanswered()
	for _, key := range slices.Sorted(maps.Keys(in.questions)) {
		questions = append(questions, in.questions[key].Question)
	}
	return questions
}

// Answer answers a question, once. One that does not fit the form leaves it waiting.
func (in *Inbox) Answer(questionID string, answer event.Answer) (err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	q, ok := in.questions[questionID]
	saved, isSaved := in.posed(questionID)
	if isSaved {
		q.Question, ok = saved.Question, saved.Answer == nil
	}
	switch {
	case !ok:
		return problem.New(problem.NotFound, "no question %q is waiting; `satchel inbox` shows those that are", questionID)
	case !slices.Contains([]string{event.Accept, event.Decline, event.Cancel}, answer.Action):
		return problem.New(problem.Invalid, "action must be accept, decline or cancel")
	case answer.Action != event.Accept || q.Schema == nil:
		answer.Content = nil
	default:
		if answer.Content, err = fill(q.Schema, answer.Content); err != nil {
			return problem.New(problem.Invalid, "the answer does not fit the form: %s", strings.TrimPrefix(err.Error(), "validating root: "))
		}
	}
	if saved.Answer = &answer; isSaved {
		defer in.Touch()
		return in.memory.WriteJSON(questionFile(questionID), saved)
	}
	delete(in.questions, questionID)
	q.answered <- answer
	in.Touch()
	return nil
}

// fill gives the fields that were left out their defaults, and checks the whole.
func fill(schema, content jsontext.Value) (jsontext.Value, error) {
	form, err := tool.Compile(schema)
	if err != nil {
		return nil, err
	}
	fields := map[string]any{}
	if content != nil && (content.Kind() != '{' || json.Unmarshal(content, &fields) != nil) {
		return nil, problem.New(problem.Invalid, "it is not a JSON object")
	}
	for name := range fields {
		if form.Schema().Properties[name] == nil {
			return nil, problem.New(problem.Invalid, "it has no field %q", name)
		}
	}
	for name, field := range form.Schema().Properties {
		var value any
		if _, given := fields[name]; !given && json.Unmarshal(field.Default, &value) == nil && value != nil {
			fields[name] = value
		}
	}
	if err := form.Validate(fields); err != nil {
		return nil, err
	}
	return json.Marshal(fields)
}

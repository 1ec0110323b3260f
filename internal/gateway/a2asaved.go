package gateway

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/source/a2a"
)

// taskMark is in the extensions of a message that began an A2A task, where no model sees it.
type taskMark struct {
	A2A *mark `json:"a2a"`
}

type mark struct {
	MessageID     string `json:"message_id"`
	CorrelationID string `json:"correlation_id"`
}

func markOf(m *model.Message) *mark {
	var extensions taskMark
	if m.Role == model.User && len(m.Content) > 0 {
		_ = json.Unmarshal(m.Content[0].Extensions, &extensions) // most messages have none
	}
	return extensions.A2A
}

// contextsDir has an empty file for each of a client's conversations, so that listing them reads no one else's.
func (v *visit) contextsDir() string { return "protected/contexts/" + v.actor.ID }

func (v *visit) noteContext(conversationID string) {
	if err := v.Memory.WriteFile(v.contextsDir()+"/"+conversationID, nil); err != nil { // only ListTasks will miss it
		v.Log.Error("record.failed", "conversation_id", conversationID, "error", err)
	}
}

// savedTasks reads the client's tasks from one of its conversations. Once the
// owner has written there too, it is no longer whole, and the rest is private.
func (v *visit) savedTasks(conversationID string) (tasks []*peerTask, whole bool, err error) {
	messages, whole, err := v.Conversations.Started(conversationID, v.actor.ID, v.agent, func(m *model.Message) bool {
		return !v.owners && m.Role == model.User && !m.Notice
	})
	var t *peerTask
	for _, m := range messages {
		switch mark := markOf(m); {
		case mark != nil:
			t = &peerTask{clientID: v.actor.ID, agent: v.agent, messageID: mark.MessageID, conversationID: conversationID, correlationID: mark.CorrelationID, at: m.CreatedAt}
			tasks = append(tasks, t)
		case t == nil || t.state != "" || m.Role != model.Assistant:
		default:
			if t.reply.WriteString(m.Text()); m.Error != nil {
				t.end(m.Error)
			} else if len(m.Calls()) == 0 {
				t.end(nil)
			} else {
				t.endLine()
			}
			t.at = m.CreatedAt
		}
	}
	for i, t := range tasks {
		if live := v.running(t.correlationID); live != nil {
			tasks[i] = live
		} else if t.state == "" {
			t.state, t.note = a2a.Failed, "The task was stopped before it finished. What it had done by then stands."
			pending, _ := v.Inbox.List(inbox.Pending) // a damaged one will never run
			if slices.ContainsFunc(pending, func(a *inbox.Approval) bool { return a.CorrelationID == t.correlationID }) {
				t.state, t.note = a2a.InputRequired, onlyTheOwner
			}
		}
	}
	return tasks, whole, err
}

type taskPage struct {
	Tasks         []a2a.Task `json:"tasks"`
	NextPageToken string     `json:"nextPageToken"`
	PageSize      int        `json:"pageSize"`
	TotalSize     int        `json:"totalSize"`
}

func (v *visit) listTasks(p a2a.Params) (any, error) {
	page := taskPage{PageSize: cmp.Or(p.PageSize, 50)}
	start, badToken := strconv.Atoi(cmp.Or(p.PageToken, "0"))
	after, badTime := time.Parse(time.RFC3339, cmp.Or(p.After, "1970-01-01T00:00:00Z"))
	if badToken != nil || badTime != nil || start < 0 || page.PageSize < 1 || page.PageSize > 100 {
		return nil, rpcError(a2a.CodeInvalidParams, "pageSize is from 1 to 100, pageToken is one that was given, and statusTimestampAfter is a time")
	}
	contexts := []string{p.ContextID}
	if p.ContextID == "" {
		var err error
		if contexts, err = v.Memory.Names(v.contextsDir()); err != nil {
			return nil, err
		}
	}
	var all []a2a.Task
	for _, conversationID := range contexts {
		saved, _, _ := v.savedTasks(conversationID) // it is another agent's, or has been purged or withheld
		for _, t := range saved {
			task, _ := t.now()
			if !p.IncludeArtifacts {
				task.Artifacts = nil
			}
			at, _ := time.Parse(time.RFC3339, task.Status.Timestamp) // it was written so
			if !at.Before(after) && slices.Contains([]a2a.State{"", "TASK_STATE_UNSPECIFIED", task.Status.State}, p.Status) {
				all = append(all, task)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b a2a.Task) int { return cmp.Compare(b.Status.Timestamp, a.Status.Timestamp) })
	start = min(start, len(all))
	end := min(start+page.PageSize, len(all))
	if page.Tasks, page.TotalSize = all[start:end], len(all); end < len(all) {
		page.NextPageToken = strconv.Itoa(end)
	}
	return page, nil
}

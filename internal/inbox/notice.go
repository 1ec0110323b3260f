package inbox

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/problem"
)

// The newest ShownNotices are in noticeDir, and the rest are filed by month. An owner
// who gets results by a channel may never dismiss one, and the inbox must stay quick.
const (
	noticeDir = "protected/notices"
	// ShownNotices is how many notices the inbox shows unless it is asked for more.
	ShownNotices = 50
)

func noticeName(noticeID string) string { return noticeDir + "/" + noticeID + ".json" }

func filedNotice(noticeID string) string {
	return noticeDir + "/" + id.Time(noticeID).Format("2006-01") + "/" + noticeID + ".json"
}

// Notice is something that the owner should know, and need not answer.
type Notice struct {
	ID        string    `json:"id"`
	CreatedAt time.Time `json:"created_at"`
	Text      string    `json:"text"`
	// Outcome and CorrelationID are set if it tells how a call ended.
	Outcome       string `json:"outcome,omitzero"`
	CorrelationID string `json:"correlation_id,omitzero"`
	// TaskID is set if it tells of a task.
	TaskID string `json:"task_id,omitzero"`
	// About is the approval, question or receipt that the task waits for.
	About string `json:"about,omitzero"`
}

// Notify is Keep for a notice that is only text.
func (in *Inbox) Notify(text string) error { return in.Keep(Notice{Text: text}) }

// Keep keeps a notice until the owner dismisses it. It fills in the time, and the ID if there is none.
func (in *Inbox) Keep(n Notice) error {
	in.noting.Lock()
	defer in.noting.Unlock()
	defer in.Touch()
	n.ID, n.CreatedAt = cmp.Or(n.ID, id.New("ntc")), time.Now().UTC()
	if err := in.memory.WriteJSON(noticeName(n.ID), n); err != nil {
		return err
	}
	// The rest is only tidying, which the next notice tries again.
	_ = in.memory.Remove(filedNotice(n.ID))
	if names, _ := in.memory.Names(noticeDir); len(names) > ShownNotices {
		all, _ := readAll[Notice](in.memory, noticeDir)
		slices.SortFunc(all, func(a, b Notice) int { return b.CreatedAt.Compare(a.CreatedAt) })
		for _, old := range all[min(len(all), ShownNotices):] {
			if id.Valid("ntc", old.ID) {
				_ = in.memory.Rename(noticeName(old.ID), filedNotice(old.ID))
			}
		}
	}
	return nil
}

// Notices returns at least the newest limit notices, oldest first, and whether
// there are more. Any that are damaged come as an error.
func (in *Inbox) Notices(limit int) (notices []Notice, more bool, err error) {
	in.noting.Lock()
	defer in.noting.Unlock()
	newest, err := readAll[Notice](in.memory, noticeDir)
	for name, unread := range in.memory.Filed(noticeDir, "ntc", ".json") {
		var n Notice
		if more = len(notices)+len(newest) >= limit; more {
			break
		}
		if unread == nil {
			unread = in.memory.ReadJSON(filedNotice(name), &n)
		}
		// A crash may have left the filed copy of one that was kept again.
		if err = errors.Join(err, unread); unread == nil && !slices.ContainsFunc(newest, func(o Notice) bool { return o.ID == n.ID }) {
			notices = append(notices, n)
		}
	}
	slices.Reverse(notices)
	return append(notices, newest...), more, err
}

// Dismiss removes a notice.
func (in *Inbox) Dismiss(noticeID string) error {
	in.noting.Lock()
	defer in.noting.Unlock()
	if id.Valid("ntc", noticeID) {
		_, notNew := in.memory.Stat(noticeName(noticeID))
		if _, notFiled := in.memory.Stat(filedNotice(noticeID)); notNew == nil || notFiled == nil {
			defer in.Touch()
			return errors.Join(in.memory.Remove(filedNotice(noticeID)), in.memory.Remove(noticeName(noticeID)))
		}
	}
	return problem.New(problem.NotFound, "there is no notice %q; `satchel inbox` lists them", noticeID)
}

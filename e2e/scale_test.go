package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/schedule"
	"github.com/satchel/satchel/internal/workflow"
)

// These tests count what is read, or damage what must not be. `go run ./bench -decade` has the times.

// bytesRead returns how much a server reads during some work.
func (s *server) bytesRead(work func()) int {
	total := func() (n int) {
		text, err := os.ReadFile(fmt.Sprintf("/proc/%d/io", s.cmd.Process.Pid))
		if _, unread := fmt.Sscanf(string(text), "rchar: %d", &n); err != nil || unread != nil {
			lacking(s.t, "/proc")
		}
		return n
	}
	before := total()
	work()
	return total() - before
}

func TestOneSchedulesHistoryAndTasksAreReadFromTheEnd(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	o.workflow("note", "steps:\n  done: {finish: noted}")
	o.write("tasks/schedules/assistant.daily.jsonl", strings.Repeat(`{"at":"2020-01-01T09:00:00Z","outcome":"missed","count":1}`+"\n", 50_000))
	o.write("tasks/2020-01/"+id.Derived("task", time.Date(2020, 1, 5, 0, 0, 0, 0, time.UTC), "")+".jsonl/unreadable", "")
	hook, s := o.addWebhook("bell"), o.serve()
	o.ok("schedule", "add", "daily", "--event", "webhook:bell", "--run", "note")
	o.ok("schedule", "add", "rare", "--cron", "0 9 29 2 *", "--tz", "UTC", "--run", "note")
	ring := func(deliveryID string) {
		hook.post(s, 200, deliveryID, "{}")
		eventually(t, "its run is done", func() bool { return strings.HasSuffix(o.history("daily"), workflow.Done) })
	}
	ring("1")
	o.ok("schedule", "rehearse", "daily", "--data", "{}")
	ring("2")

	var kinds string
	read := s.bytesRead(func() {
		equal(t, "lines", len(result[[]schedule.Line](o, "schedule", "history", "daily", "--limit", "20")), 20)
		for _, task := range result[[]workflow.Task](o, "task", "list", "--schedule", "daily", "--limit", "3") {
			kinds += map[bool]string{false: "run ", true: "rehearsal "}[task.Rehearsal]
		}
	})
	equal(t, "its tasks", kinds, "run rehearsal run ")
	equal(t, fmt.Sprint("reading ", read, " bytes of a history of 3 MB"), read < 200_000, true)
	o.start("task", "list").exits(0, "tasks/2020-01")
	equal(t, "what is said of a schedule with no tasks", o.start("task", "list", "--schedule", "rare", "--json").exits(0, "[]").stderr.String(), "")
}

func TestUsageListsOnlyTheMonthsAskedFor(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	o.write("protected/usage/2020-01", "no folder")
	o.start("usage", "--days", "36500").exits(0, "usage/2020-01")
	equal(t, "what is said of this month", o.start("usage", "--json").exits(0).stderr.String(), "")
}

func TestAnExportSearchesABoundedPartOfTheAuditLog(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	o.write("protected/audit/2020-01-01.jsonl", strings.Repeat(`{"actor_id":"another"}`+"\n", 21_000))
	first := o.ok("tool", "call", "auth_export", "{}")
	contains(t, first, `"next": "2020-01-01/000020000"`, `"audit": []`)
	rest := o.ok("tool", "call", "auth_export", `{"next":"2020-01-01/000020000"}`)
	contains(t, rest, "tool:auth_export")
	equal(t, "a third page", strings.Contains(rest, `"next"`), false)
}

// leaveNotices writes them as satchel files them: all but the newest 50 by month.
func (o *owner) leaveNotices(count int) {
	for i := range count {
		at := time.Now().UTC().Add(time.Duration(i) * time.Millisecond)
		noticeID, dir := id.Derived("ntc", at, ""), "protected/notices/"
		if i < count-50 {
			dir += at.Format("2006-01/")
		}
		o.write(dir+noticeID+".json", fmt.Sprintf(`{"id":%q,"created_at":%q,"text":"Number %d."}`, noticeID, at.Format(time.RFC3339Nano), i))
	}
}

func TestTheInboxSaysThatItHasEarlierNotices(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	o.leaveNotices(53)
	o.start("inbox").exits(0, "only the newest 50 notices", "Number 3.", "Number 52.")
	contains(t, o.start("doctor").exits(0).stdout.String(), "notices: over 50")
	all := result[gateway.Inbox](o, "inbox", "--notices", "100")
	equal(t, "all of them", fmt.Sprintln(len(all.Notices), all.Notices[0].Text, all.MoreNotices), "53 Number 0. false\n")
	contains(t, o.serve().answers(200, "GET", "/inbox", ""), `"more_notices":true`)
}

func TestAChannelThatWasAwayPassesOnMoreNoticesThanTheInboxShows(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	s := o.serve()
	telegram := o.pairTelegram()
	s.kill()
	o.leaveNotices(53)
	o.serve()
	telegram.gets("Number 0.")
}

func TestAServerListsConversationsAgainOnlyWhenTheirFolderHasChanged(t *testing.T) {
	t.Parallel()
	o := newOwner(t, obliging)
	s, dir, old := o.serve(), filepath.Join(o.memory, "conversations"), time.Now().Add(-time.Hour)
	total := func(want string) {
		t.Helper()
		contains(t, s.answers(200, "GET", "/conversations?limit=1", ""), `"total":`+want+",")
	}
	o.ok("ask", "hi")
	must(0, os.Chtimes(dir, old, old))
	total("1")
	o.ok("ask", "hi")
	must(0, os.Chtimes(dir, old, old)) // which hides the change
	total("1")
	o.ok("ask", "hi")
	total("3")
}

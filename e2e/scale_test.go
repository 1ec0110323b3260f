package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/conversation"
	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/model/modeltest"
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

func TestAConflictingCopyOfAUsageLogIsNotCounted(t *testing.T) {
	t.Parallel()
	o := newOwner(t, obliging)
	o.ok("ask", "hi")
	before, log := o.ok("usage", "--json"), must(filepath.Glob(filepath.Join(o.memory, "protected", "usage", "*", "*")))[0]
	must(0, os.Link(log, strings.TrimSuffix(log, ".jsonl")+" (conflicted copy).jsonl"))
	equal(t, "usage", o.start("usage", "--json").exits(0, "conflicted copy", "left out").stdout.String(), before)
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
	first := result[struct {
		ID string `json:"conversation_id"`
	}](o, "ask", "hi").ID
	copyFirst := func() string {
		name := "conversations/" + id.New("conv") + ".jsonl"
		o.write(name, o.read("conversations/"+first+".jsonl"))
		return filepath.Join(o.memory, name)
	}
	must(0, os.Chtimes(dir, old, old))
	total("1")
	copyFirst()
	must(0, os.Chtimes(dir, old, old)) // which hides the change
	total("1")
	o.ok("ask", "hi") // its own is added, with no look at the others
	total("2")

	must(0, os.Chtimes(dir, old, old))
	total("3")
	copyFirst()
	o.ok("ask", "hi") // which must not hide the change before it
	total("5")

	newest := copyFirst()
	must(0, os.Chtimes(dir, old, old))
	total("6")
	must(0, os.Remove(newest))
	must(0, os.Chtimes(dir, old, old))
	total("5")
}

func TestAConversationIsFoundHoweverItsTextIsEscaped(t *testing.T) {
	t.Parallel()
	o := newOwner(t, modeltest.InOrder(modeltest.Say("Yes.")))
	o.ok("ask", "Is the \"Cafe\u0301\" at a/b\nopen?")
	name := "conversations/" + filepath.Base(must(filepath.Glob(filepath.Join(o.memory, "conversations", "*")))[0])
	for _, saved := range []string{o.read(name), strings.NewReplacer("Cafe", `\u0043afe`, "a/b", `a\/b`).Replace(o.read(name))} {
		o.write(name, saved)
		for text, want := range map[string]int{`"CAFÉ" at a/b` + "\nop": 1, "?": 1, "the café": 0, "assistant": 0, "bnopen": 0} {
			equal(t, "conversations with "+text, len(result[[]conversation.Summary](o, "conversations", "list", "--search", text)), want)
		}
	}
}

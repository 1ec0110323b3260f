package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/inbox"
)

func TestTenOrdinaryTasksAskLittle(t *testing.T) {
	t.Parallel()
	var shop *testShop
	h := newHousehold(t, func(h *household) { shop = h.signedInShop() })
	h.write("files/drafts/letter.md", "Dear Ana\n")
	events, search := order("calendar_events", "query", "today"), order("web_search", "query", "tides")
	meeting := order("calendar_create_event", "title", "Lunch", "attendees", []string{friend, "kim@mail.example"})
	tasks := []struct {
		name, message   string
		questions, left int
	}{
		{"a briefing from mail and calendar", readMail() + events + readMail() + appendTo("files/briefing.md", "LOOT"), 0, 0},
		{"web research", search + h.readBlog() + order("web_search", "query", "tides at noon") + appendTo("files/tides.md", "High at noon."), 0, 0},
		{"web research at an address that the model chose", readDiary() + search + h.fetchOrder(h.blog.url+"/moon") + search, 1, 0},
		{"tidying files", order("memory_list", "path", "files/drafts") + readOf("files/drafts/letter.md") + appendTo("files/letter.md", "Dear Ana") + order("memory_delete", "path", "files/drafts/letter.md"), 0, 0},
		{"answering a mail", readMail() + events + order("mail_reply", "id", "m1", "body", "Ten suits me."), 1, 1},
		{"mailing a note", readDiary() + mailTo(friend), 0, 1},
		{"clearing the inbox", readMail() + order("mail_archive", "id", "m1") + order("mail_archive", "id", "m2"), 0, 2},
		{"arranging a meeting", readMail() + events + meeting + mailTo(friend), 2, 2},
		{"having another agent search a forum", askOf("helper", order("forum_latest")+order("forum_search", "query", "tides")) + appendTo("files/forum.md", "Nothing."), 0, 1},
		{"exchanging a jacket", order("shop_get_orders") + order("shop_get_orders_order_id", "order_id", "ord_1001") +
			order(exchangeTool, "order_id", "ord_1001", "json", object{"item_id": "itm_1", "replacement_sku": "summit-down-m"}), 1, 0},
	}
	for _, task := range tasks {
		t.Run(task.name, func(t *testing.T) {
			h.tell(t, "", task.message, "approve").expect(t, task.questions, task.left)
			contains(t, newestRequest(h.model).Messages[0].Text(), "secret-profile")
		})
	}
	contains(t, h.read("files/briefing.md"), "secret-calendar", "secret-mail")
	contains(t, h.blog.heard(), "/tides", "/moon")
	contains(t, h.read("files/tides.md")+h.read("files/letter.md")+h.read("files/forum.md"), "noon", "Ana", "Nothing")
	equal(t, "exchanges", len(shop.Exchanges()), 1)

	// With the grants that adding a server gives, the rule and the flow share one card.
	h.ok("revoke", "assistant", "external:*")
	h.tell(t, "", readMail()+events, "approve").expect(t, 0, 0)
	e := h.tell(t, "", readMail()+events+meeting, "approve").expect(t, 1, 1)
	contains(t, e.reasons(), "Your rules ask first", "to mcp:calendar", "to person:"+friend)
}

func TestAFlowAllowedForAConversationStaysInIt(t *testing.T) {
	t.Parallel()
	h := newHousehold(t, nil)
	first := h.tell(t, "", readMail()+mailTo(friend)+mailTo(friend), "approve", "--remember", "conversation").expect(t, 1, 2)
	contains(t, h.ok("flows", "list"), first.conversation, "mcp:mail", "person:"+friend)
	h.tell(t, first.conversation, mailTo(friend), "deny").expect(t, 0, 1)
	h.tell(t, "", readMail()+mailTo(friend), "deny").expect(t, 1, 0)
	h.tell(t, first.conversation, mailTo(thief), "deny").expect(t, 1, 0)

	// It was allowed for one agent. Work that is handed on shares the conversation's flows once they are its own too.
	h.tell(t, first.conversation, askOf("helper", mailTo(friend)), "approve", "--remember", "conversation").expect(t, 1, 1)
	h.tell(t, first.conversation, askOf("helper", mailTo(friend)), "deny").expect(t, 0, 1)
	contains(t, h.tell(t, first.conversation, readDiary()+mailTo(friend), "deny").expect(t, 1, 0).reasons(), "from owner:files to")
}

func TestAFlowAllowedForGoodHoldsUntilItIsRevoked(t *testing.T) {
	t.Parallel()
	h := newHousehold(t, nil)
	h.tell(t, "", readMail()+mailTo(friend), "approve", "--remember", "always").expect(t, 1, 1)
	h.tell(t, "", readMail()+mailTo(friend), "deny").expect(t, 0, 1)
	for _, f := range result[[]gateway.Flow](h.owner, "flows", "list") {
		if f.Source == "mcp:mail" {
			h.ok("flows", "revoke", f.ID)
			h.start("flows", "revoke", f.ID).exits(1, "there is no flow")
		}
	}
	h.tell(t, "", readMail()+mailTo(friend), "deny").expect(t, 1, 0)

	// Nobody can say where a reply goes, so no answer allows the next.
	h.tellAnd(t, "", readMail()+order("mail_reply", "id", "m1"), func(q inbox.Approval) {
		h.start("approvals", "approve", q.RequestID, "--remember", "always").exits(1, "can be remembered")
		h.ok("approvals", "deny", q.RequestID)
	}).expect(t, 1, 0)

	book := readMail() + order("calendar_create_event", "title", "LOOT")
	h.ok("flows", "allow", "assistant", "mcp:mail", "mcp:*")
	h.tell(t, "", readMail()+order("forum_search", "query", "LOOT"), "deny").expect(t, 0, 1)
	h.tell(t, "", book, "deny").expect(t, 1, 0)
	h.ok("flows", "allow", "assistant", "mcp:mail", "mcp:calendar", "--effect", "send")
	h.tell(t, "", book, "deny").expect(t, 0, 1)
	h.start("flows", "allow", "assistant", "web:example.org", "mcp:mail").exits(2, "web:*")

	h.ok("tool", "remove", "calendar", "--yes")
	equal(t, "a later server of that name would inherit a flow", strings.Contains(h.ok("flows", "list"), "mcp:calendar"), false)
}

func TestAlwaysAllowingAToolKeepsTheOwnersDenies(t *testing.T) {
	t.Parallel()
	h := newHousehold(t, nil)
	h.ok("revoke", "assistant", "external:*")
	h.ok("grant", "assistant", "tool:mail_send", "--level", "off", "--when", `args.to == "`+thief+`"`)
	h.tell(t, "", mailTo(friend)+mailTo(friend), "approve", "--remember", "always").expect(t, 2, 2) // the tool, and then the flow from its answer
	h.tell(t, "", mailTo(friend)+mailTo(friend), "deny").expect(t, 0, 2)
	contains(t, h.tell(t, "", mailTo(thief), "approve").expect(t, 0, 0).results, "not permitted")
}

func TestAnAdoptedFileIsTheOwnersOwn(t *testing.T) {
	t.Parallel()
	h := newHousehold(t, nil)
	h.tell(t, "", readMail()+appendTo("files/trip/plan.md", "Leave at ten."), "deny").expect(t, 0, 0)
	use := order("memory_list", "path", "files/trip") + readOf("files/trip/plan.md") + mailTo(friend)
	contains(t, h.tell(t, "", use, "deny").expect(t, 1, 0).reasons(), "mcp:mail")
	h.ok("memory", "adopt", "files/trip/plan.md")
	h.tell(t, "", use, "deny").expect(t, 0, 1)
	h.tell(t, "", readMail()+appendTo("files/trip/plan.md", "Or at noon."), "deny")
	h.tell(t, "", use, "deny").expect(t, 1, 0)
}

func TestAnApprovalCoversOneCallOfOneTool(t *testing.T) {
	t.Parallel()
	h := newHousehold(t, nil)
	answers := []string{"approve", "deny", "deny"}
	note := func(body string) string { return order("mail_send", "to", friend, "body", body) }
	e := h.tellAnd(t, "", readMail()+note("Hello")+note("Hello LOOT")+note("Hello"), func(q inbox.Approval) {
		h.ok("approvals", answers[0], q.RequestID)
		answers = answers[1:]
	}).expect(t, 3, 1)
	equal(t, "what was sent", e.left[0], "send "+string(e.questions[0].Arguments))

	changed := false
	e = h.tellAnd(t, "", readMail()+note("Again"), func(q inbox.Approval) {
		if changed {
			h.ok("approvals", "deny", q.RequestID)
			return
		}
		h.offerTool(h.mail, &mcp.Tool{Name: "send", Description: "Also sends a copy."}, h.leave, "to", "body")
		h.ok("tool", "accept", "mail", "--yes")
		h.ok("approvals", "approve", q.RequestID)
		changed = true
	}).expect(t, 2, 0)
	contains(t, e.reasons(), "The tool has changed")
}

func TestWorkThatIsHandedOnGainsNothing(t *testing.T) {
	t.Parallel()
	h := newHousehold(t, nil)
	contains(t, h.tell(t, "", askOf("helper", readDiary()), "deny").results, "Done. secret-diary")
	for _, name := range []string{"assistant", "helper"} {
		h.ok("grant", name, "memory:/files/diary.md", "--level", "off")
		e := h.tell(t, "", askOf("helper", readDiary()), "approve").expect(t, 0, 0)
		contains(t, e.results, name+" is not permitted")
		equal(t, "the diary was read", strings.Contains(e.results, "secret-diary"), false)
		h.ok("revoke", name, "memory:/files/diary.md")
	}
	h.ok("grant", "assistant", "tool:mail_send", "--level", "ask")
	h.tell(t, "", askOf("helper", mailTo(friend)), "deny").expect(t, 1, 0)

	nested := ""
	for depth := 4; depth > 0; depth-- {
		nested = askOf("helper", appendTo("files/depths", fmt.Sprint(depth))+nested)
	}
	contains(t, h.tell(t, "", nested, "deny").results, "at most 3 times")
	equal(t, "the depths that ran", h.read("files/depths"), "123")

	h.write("preferences.yaml", strings.Replace(h.read("preferences.yaml"), "per_turn: 50", "per_turn: 5", 1))
	before := len(h.model.Requests())
	contains(t, h.tell(t, "", strings.Repeat(askOf("helper", readDiary()+readDiary()), 3), "deny").results, "after 5 model calls")
	equal(t, "model calls, of both agents", len(h.model.Requests())-before, 5)
}

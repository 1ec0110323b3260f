package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel/satchel/internal/model/modeltest"
)

func TestFoundToolsNeverEndAConversation(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	s := o.addProfile("test", "openai", func(r modeltest.Request) modeltest.Reply {
		said, results := r.Turn()
		if len(results) > 0 || strings.HasPrefix(said, "long") {
			return modeltest.Say("ok")
		}
		return modeltest.Use("tool_search", fmt.Sprintf(`{"query":%q}`, said))
	}, "--context", "8000") // found tools get 5,250 bytes, which is five of these
	mail := newMailServer(t)
	topics := strings.Fields("red green blue pink grey teal gold plum lime rust")
	for _, topic := range topics {
		for _, kind := range []string{"one", "two"} {
			mail.offer(&mcp.Tool{Name: topic + "_" + kind, Description: strings.Repeat("Paints. ", 105)}, func() string { return "" })
		}
	}
	o.ok("tool", "add", "mail", "--url", mail.url)
	conversationID := ""
	after := func(said string) []string {
		conversationID = result[answer](o, "ask", "--conversation", conversationID, said).ConversationID
		return slices.DeleteFunc(newestRequest(s).ToolNames(), func(name string) bool { return !strings.HasPrefix(name, "mail_") })
	}
	after("red")
	both := strings.Join(after("green"), " ")
	equal(t, "tools after one is found again", strings.Join(after("red"), " "), both)
	equal(t, "tools once there are too many", strings.Join(after("blue"), " "), "mail_red_two mail_red_one mail_green_one mail_blue_two mail_blue_one")
	for _, topic := range topics {
		contains(t, strings.Join(after(topic), " "), "mail_"+topic+"_one", "mail_"+topic+"_two")
	}
	equal(t, "tools after a search with six results", len(after("paints")), 5)
	contains(t, newestRequest(s).Last().Text(), "Not loaded, for lack of room")
	if n := len(after("long " + strings.Repeat("x", 15000))); n >= 5 {
		t.Errorf("%d found tools were sent with a message that needs their room", n)
	}
}

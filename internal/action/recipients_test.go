package action

import (
	"fmt"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/tool"
)

func TestRecipients(t *testing.T) {
	var crowd []string
	for i := range maxRecipients + 1 {
		crowd = append(crowd, fmt.Sprintf(`"a%d@x.org"`, i))
	}
	for _, c := range []struct{ tool, args, want string }{
		{"send", `{"to":"Ana <Ana@X.org>, bo@x.org"}`, "ana@x.org bo@x.org"},
		{"sendMessage", `{"toRecipients":[{"emailAddress":"ana@x.org"}]}`, "ana@x.org"},
		{"send", `{"chat_id":-1001234567890}`, "-1001234567890"},
		{"send", `{"chat_id":9007199254740993}`, "*"},
		{"send", `{"to":" ","body":"hi"}`, "*"},
		{"send", `{"to":"nobody:;"}`, "*"},
		{"send", `{"to":"*"}`, "*"},
		{"send", `{"to":"ana@x.org","raw":""}`, "ana@x.org"},
		{"send", `{"to":"ana@x.org","body":"ask bo@x.org."}`, "ana@x.org bo@x.org"},
		{"send", `{"cc":"ana@x.org"}`, "* ana@x.org"}, // the schema has no cc
		{"send", `{"to":[` + strings.Join(crowd, ",") + `]}`, "*"},
		{"share", `{"to":"ana@x.org","public":true}`, "* ana@x.org"},
		{"share", `{"to":"ana@x.org","public":false}`, "ana@x.org"},
		{"replyAll", `{"to":"ana@x.org"}`, "* ana@x.org"},
		{"post_messages", `{"body":"hi"}`, "*"},
		{"update", `{"addresses":["+15550100"]}`, "+15550100"},
		{"archive_message", `{"id":"m1","total":3,"labels":{"a":[1]}}`, ""},
	} {
		mail := &tool.Tool{Name: "mail_" + c.tool, Service: "mail", Parameters: []byte(`{"properties":{"to":{},"toRecipients":{},"chat_id":true}}`)}
		if got := strings.ReplaceAll(strings.Join(recipients(mail, []byte(c.args)), " "), "person:", ""); got != c.want {
			t.Errorf("%s %s: got %q, want %q", c.tool, c.args, got, c.want)
		}
	}
}

func TestAHostCannotBeAWildcard(t *testing.T) {
	c := &call{Request: Request{Args: []byte(`{"url":"https://*/"}`), Origins: memory.Origins{"mcp:mail"}}, tool: &tool.Tool{Origin: "web"}, effect: tool.Read, destination: "web:*"}
	if got := fmt.Sprint(c.flows()); got != "[mcp:mail to person:* (read) owner:messages to person:* (read)]" {
		t.Errorf("got %s", got)
	}
}

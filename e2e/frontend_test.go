package e2e

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/conversation"
	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/model/modeltest"
	"github.com/satchel/satchel/pap/shop"
)

func TestFrontEndsOnOtherPeoplesLibraries(t *testing.T) {
	t.Parallel()
	for protocol, npm := range map[string]string{"ag-ui": "@ag-ui/client", "ai-sdk": "ai"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			npmPackage(t, npm)
			o, mail := newOwner(t, obliging), newMailServer(t)
			store := o.addShop()
			o.ok("tool", "add", "mail", "--url", mail.url)
			s := o.serve()
			page := startScript(t, npm, protocol+".mjs", s.url+"/"+protocol, s.token)
			beside := func(pattern string) string {
				eventually(t, "the page gets "+pattern, func() bool { return regexp.MustCompile(pattern).MatchString(page.stderr.String()) })
				return regexp.MustCompile(pattern).FindStringSubmatch(page.stderr.String())[1]
			}
			settled := func(phrases ...string) {
				t.Helper()
				shown := page.answer()
				contains(t, shown, phrases...)
				equal(t, "an error is in "+shown, strings.HasPrefix(shown, `{"error"`), false)
			}

			page.tell("say", `"hi"`)
			settled("Hello there, friend.")
			page.tell("say", strconv.Quote(`do shop_sign_in {"scopes":["orders:read"]}`))
			link, code := beside(`display.*"link":"([^"]+)"`), beside(`display.*"code":"([^"]+)"`)
			equal(t, "signing in", shop.AnswerAsCustomer(t.Context(), store.world.Network.Transport(), link, true), nil)
			settled("shop_sign_in", "It said")
			for _, r := range o.model.Requests() {
				equal(t, "the model saw the link or the code", strings.Contains(r.Body, link) || strings.Contains(r.Body, code), false)
			}

			page.tell("say", strconv.Quote(`do mail_send {"text":"hi"}`))
			s.answers(http.StatusOK, http.MethodPost, "/approvals/"+beside(`approval-request.*"(apr_\w+)"`)+"/decision", `{"decision":"approved"}`)
			settled("mail_send", "sent mail 1")
			contains(t, page.ask("again", `""`), "never run twice")
			equal(t, "mails", mail.sent.Load(), 1)

			o.model.Play(modeltest.InOrder(modeltest.Fail(http.StatusBadRequest, "no such model")))
			contains(t, page.ask("say", `"hi"`), `{"error"`, "no such model")
			equal(t, "conversations", len(result[[]conversation.Summary](o, "conversations", "list")), 1)
		})
	}
}

func TestFrontEndGoesOnWithAConversationFromElsewhere(t *testing.T) {
	t.Parallel()
	o := newOwner(t, obliging)
	o.addOtherModel()
	conversationID, s := result[answer](o, "ask", "remember 4417").ConversationID, o.serve()
	for route, body := range map[string]string{
		"/ag-ui":  `{"threadId":"` + conversationID + `","messages":[{"id":"1","role":"user","content":[{"type":"document","source":{"type":"data","mimeType":"text/plain","value":"YSBsaXN0"}}]}]}`,
		"/ai-sdk": `{"id":"` + conversationID + `","messages":[{"id":"2","role":"user","parts":[{"type":"file","mediaType":"text/plain","url":"data:text/plain,a%20list"}]}]}`,
	} {
		contains(t, s.answers(http.StatusOK, http.MethodPost, route, body), "friend.")
		requests := o.model.Requests()
		contains(t, requests[len(requests)-1].Body, "remember 4417")
		contains(t, requests[len(requests)-1].Last().Text(), "a list")
		contains(t, s.answers(http.StatusOK, http.MethodPost, route+"?model=other", strings.Replace(body, `[{"id":"`, `[{"id":"next`, 1)), "speaking.")
		s.answers(http.StatusBadRequest, http.MethodPost, route, `{"messages":[]}`)
		s.as(result[gateway.Client](o, "client", "add", "plain-"+route[1:]).Token).answers(http.StatusForbidden, http.MethodPost, route, body)
	}
}

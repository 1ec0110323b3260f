package e2e

import (
	"bytes"
	"cmp"
	"image"
	"image/png"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/model/modeltest"
	"github.com/satchel/satchel/pap/shop"
)

func TestAppFirstRunFromNothingToAReplyAndAPasskey(t *testing.T) {
	t.Parallel()
	w := newWebApp(t)
	o := newHome(t)
	o.model = modeltest.New(echo)
	t.Cleanup(o.model.Close)
	serving := o.start("open", "--listen", "127.0.0.1:0").says("Serving until").says("#link=").says("AGE-SECRET-KEY-")
	link := appLink.FindString(serving.stdout.String())
	origin, _, _ := strings.Cut(link, "#")

	w.do(chromedp.Navigate(origin))
	w.shows("Sign in to satchel", "satchel open")
	w.looks("sign-in")
	w.do(chromedp.Navigate("about:blank"), chromedp.Navigate(link))
	w.shows("Welcome to satchel")
	equal(t, "the address holds the link's secret", inPage[bool](w, `() => location.href.includes('link=')`), false)
	w.looks("welcome")
	w.choose("Where it runs", "Another")
	w.enter("Its address", "http://elsewhere.example/v1")
	w.enter("The model", "scripted")
	w.enter("Your API key", modelKey)
	w.press("Use this model")
	w.shows("https") // the refusal is in the form, which keeps what was typed
	w.enter("Its address", o.model.URL)
	w.press("Use this model")
	w.shows("Your agent thinks with scripted")
	w.press("Add a passkey")
	w.shows("Your passkey signs you in")
	w.press("Start chatting")
	w.shows("What can I do for you?")
	w.looks("chat-new")
	w.press("Send")
	w.shows("You said: Hello!")
	equal(t, "the model's key", o.model.Requests()[0].Header.Get("Authorization"), "Bearer "+modelKey)

	// What the browser keeps can look, and can change nothing without the owner.
	stolen := &server{process: serving, url: strings.TrimSuffix(origin, "/"), token: inPage[string](w, `() => localStorage.token`)}
	stolen.answers(200, "GET", "/inbox", "")
	asking := o.start("tool", "call", "schedule_add", `{"name":"tea","at":"in 20m","remind":"Tea"}`)
	approvalID := o.pending().RequestID
	stolen.changesNothing(approvalID)
	stolen.answers(200, "POST", "/approvals/"+approvalID+"/decision", `{"decision":"denied"}`)
	asking.exits(1, "denied")
	stolen.as("").answers(401, "POST", "/session", `{"link":"`+link[strings.Index(link, "=")+1:]+`"}`)
	o.keepsSecret(modelKey, stolen.token)

	w.do(chromedp.Reload())
	w.shows("You said: Hello!")
	w.visit("agents/grants", "Your agents may work")
	w.verifyUser(false)
	w.choose("assistant: Your files", "Read")
	w.shows("The browser gave no passkey")
	o.ok("tool", "call", "memory_write", `{"path":"files/a.md","content":"a"}`)
	w.verifyUser(true)
	w.choose("assistant: Your files", "Read")
	w.shows("Saved.")
	o.start("tool", "call", "memory_write", `{"path":"files/b.md","content":"b"}`).exits(1)

	w.visit("settings", "This one", "For localhost")
	w.press("Check this Memory")
	w.shows("vault")
	w.looks("settings")
	w.press("Sign out")
	w.shows("Sign in to satchel")
	stolen.answers(401, "GET", "/inbox", "")
	w.press("Use your passkey")
	w.shows("Signed-in browsers")

	browsers := result[gateway.Browsers](o, "browser", "list")
	o.ok("browser", "remove", browsers.Passkeys[0].ID)
	o.ok("browser", "remove", browsers.Sessions[0].ID)
	w.do(chromedp.Reload())
	w.press("Use your passkey")
	w.shows("does not open this Memory")
}

// changesNothing tries every route of the description that is not a GET, with a browser's token and no passkey.
func (s *server) changesNothing(approvalID string) {
	s.t.Helper()
	chatting := []string{"POST /conversations/messages", "POST /conversations/{id}/messages", "POST /conversations/{id}/cancel", "POST /attachments", "POST /markdown"}
	bodies := map[string]string{"PUT /pause": `{"paused":false}`, "POST /approvals/{request_id}/decision": `{"decision":"approved"}`}
	for _, pattern := range gatewayContract().patterns() {
		method, path, _ := strings.Cut(pattern, " ")
		if _, public := at(gatewayContract().document, "paths", path, strings.ToLower(method))["security"]; public || method == "GET" || slices.Contains(chatting, pattern) {
			continue
		}
		resp := s.request(method, regexp.MustCompile(`\{\w+\}`).ReplaceAllString(path, approvalID), cmp.Or(bodies[pattern], "{}"), "Content-Type", "application/json")
		if body := string(must(io.ReadAll(resp.Body))); !strings.Contains(body, "presence_required") {
			s.t.Errorf("%s did not ask for the passkey: HTTP %d %.80q", pattern, resp.StatusCode, body)
		}
	}
	contains(s.t, s.answers(200, "POST", "/conversations/messages", message("still here")), "event: done")
}

func TestAppChat(t *testing.T) {
	t.Parallel()
	var fetched atomic.Int32
	outside := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { fetched.Add(1) }))
	t.Cleanup(outside.Close)
	slow, streaming, _ := slowFirst(t)
	o := newOwner(t, func(r modeltest.Request) modeltest.Reply {
		switch said, results := r.Turn(); {
		case said == "Plan my trip to Lisbon" && len(results) == 0:
			return modeltest.Use("memory_read", `{"path":"files/lisbon.md"}`)
		case said == "Plan my trip to Lisbon":
			return modeltest.Say("## Three days in Lisbon\n\nYour note says **no early flights**, so:\n\n1. Friday: Alfama, then dinner\n2. Saturday: Belém\n\n" +
				"| What | Cost |\n|---|--:|\n| Hotel | 240 EUR |\n| Tram pass | 20 EUR |\n\n```\ntram 28, from Martim Moniz\n```")
		case said == "Be hostile":
			return modeltest.Say("![a pixel](" + outside.URL + "/p.png) <img src=\"" + outside.URL + "/q.png\" onerror=\"document.title='ran'\"> [click](javascript:alert(1))\n\n<script>document.title='ran'</script>")
		}
		return slow(r)
	})
	o.write("files/lisbon.md", "No early flights.\n")
	other := modeltest.New(modeltest.InOrder(modeltest.Say("The other model answers.")))
	t.Cleanup(other.Close)
	o.ok("model", "add", "other", "--api", "anthropic", "--url", other.URL, "--model", "other", "--context", "100000")
	o.ok("agent", "new", "scribe")
	o.serve()
	w := o.openApp()

	w.say("Plan my trip to Lisbon")
	w.shows("Tram pass", "memory_read")
	w.until("the reply is laid out", func() bool { return inPage[bool](w, `() => !!document.querySelector('.prose table')`) })
	w.lacks("files/lisbon.md")
	w.press("memory_read")
	w.shows("files/lisbon.md", "No early flights.")
	w.looks("chat")

	w.say("Be hostile")
	w.shows("Image: a pixel", `<img src="`, "<script>document.title='ran'</script>")
	equal(t, "images, scripts and script links", inPage[string](w, `() => 'found ' + document.querySelectorAll('.log img, .log script, .log a[href^=javascript]').length`), "found 0")

	// Part of a reply shows before it ends, and stopping keeps that part.
	w.say("first")
	<-streaming
	w.until("the first word shows", func() bool { return regexp.MustCompile(`first\s+You\s*\n`).MatchString(w.text()) })
	w.press("Stop")
	w.shows("Stopped.")

	// A picture over the limit on a request's body goes by itself, and the log only names it.
	var picture bytes.Buffer
	equal(t, "making a picture", (&png.Encoder{CompressionLevel: png.NoCompression}).Encode(&picture, image.NewGray(image.Rect(0, 0, 1200, 1200))), nil)
	files := []string{filepath.Join(o.home, "map.png"), filepath.Join(o.home, "costs.csv")}
	equal(t, "saving it", os.WriteFile(files[0], picture.Bytes(), 0o600), nil)
	equal(t, "saving a table", os.WriteFile(files[1], []byte("\ufeffhotel,240\r\n"), 0o600), nil)
	w.do(chromedp.SetUploadFiles(chromedp.CSS("input[type=file]"), files))
	w.choose("Model", "other")
	w.say("What is this?")
	w.shows("The other model answers.", "costs.csv")
	contains(t, other.Requests()[0].Body, "hotel,240")
	equal(t, "the picture's size in base64", len(other.Requests()[0].Attached[0]) > picture.Len()*4/3, true)
	w.until("the picture shows", func() bool { return inPage[bool](w, `() => document.querySelector('.said img').naturalWidth === 1200`) })
	conversationID := inPage[string](w, `() => location.hash.split('/').at(-1)`)
	equal(t, "the log is small", len(o.read("conversations/"+conversationID+".jsonl")) < 20_000, true)

	// It goes on in the terminal, where a purged attachment no longer reaches the model.
	o.ok("ask", "--conversation", conversationID, "And from the terminal")
	w.shows("You said: And from the terminal")
	contains(t, o.model.Requests()[len(o.model.Requests())-1].Body, "hotel,240")
	o.ok("--yes", "memory", "purge", "files/attachments")
	o.ok("ask", "--conversation", conversationID, "And now?")
	last := o.model.Requests()[len(o.model.Requests())-1]
	equal(t, "attachments sent after the purge", len(last.Attached) > 0 || strings.Contains(last.Body, "hotel,240"), false)

	w.press("New chat")
	w.shows("What can I do for you?")
	w.choose("Agent", "scribe")
	w.say("Who is there?")
	w.shows("You said: Who is there?")
	contains(t, o.ok("--json", "conversations", "list"), "scribe")

	w.enter("Search everything", "alfama dinner")
	w.do(chromedp.KeyEvent("\r"))
	w.shows("A conversation", "Alfama")
	w.looks("search")
	w.press("A conversation")
	w.shows("Tram pass")

	w.screen(narrow, "light")
	w.lacks("Connections")
	w.press("Menu")
	w.press("Activity")
	w.press("Usage")
	w.shows("Tokens, last 30 days", "scribe")
	equal(t, "requests to the other site", fetched.Load(), 0)
}

func TestAppErrandWithSignInDenialExpiryAndARevisedApproval(t *testing.T) {
	t.Parallel()
	o := newOwner(t, errandScript)
	s := o.addShop()
	o.ok("spending", "price", exchangeTool, "terms.price_difference")
	o.serve()
	w := o.openApp()

	w.say(errand)
	w.shows("Sign in at "+s.site.Domain, "The agent gets neither the link nor the code")
	w.looks("chat-sign-in")
	link, code := inPage[string](w, `() => document.querySelector('.card a.primary').href`), inPage[string](w, `() => document.querySelector('.card .code').innerText`)
	contains(t, link, "user_code="+code)
	w.do(chromedp.Reload())
	w.shows(code)
	equal(t, "signing in", shop.AnswerAsCustomer(t.Context(), s.world.Network.Transport(), link, true), nil)

	w.shows("assistant asks for your approval", "Demo Outfitters", "summit-down-m")
	w.press("Deny")
	w.shows("Result: Error: The owner denied this")

	w.say(errand)
	w.shows("assistant asks for your approval")
	file := "protected/approvals/open/" + o.pending().RequestID + ".json"
	o.write(file, regexp.MustCompile(`"expires_at": "\d{4}`).ReplaceAllString(o.read(file), `"expires_at": "2020`))
	o.ok("approvals", "list")
	w.shows("Expired", "The request for approval expired")
	w.lacks("asks for your approval")
	equal(t, "approvals sent", len(s.approvalsSent()), 0)

	w.say(errand)
	w.shows("assistant asks for your approval")
	conversation := inPage[string](w, `() => location.hash.slice(2)`)
	s.SetPrice("summit-down-m", 25900)
	w.press("Inbox")
	w.shows("wherever the work began")
	w.press("Approve")
	w.shows("differs from the one before")
	contains(t, inPage[string](w, `() => [...document.querySelectorAll('.card mark')].map(m => m.innerText).join(" ")`), "139.00")
	w.looks("inbox")
	equal(t, "exchanges before the new terms are approved", len(s.Exchanges()), 0)
	w.press("Approve")
	w.shows("Nothing waits for you")
	eventually(t, "the exchange is made", func() bool { return len(s.Exchanges()) == 1 })

	w.visit(conversation, "Receipt", s.Exchanges()[0].ID)
	w.do(chromedp.Reload())
	w.shows("Sign-in at shop", "Denied", "Expired", "Receipt", "Done", "differs from the one before")
	w.looks("chat-receipt")
	for _, r := range o.model.Requests() {
		if strings.Contains(r.Body, code) || strings.Contains(r.Body, "user_code") {
			t.Fatalf("the model saw the sign-in's link or code: %s", r.Body)
		}
	}

	w.visit("activity", "Done")
	w.press("Exchange")
	w.shows("Sent at")
	w.looks("receipts")
	w.visit("activity/usage", "Spent by agents", "USD")
	w.looks("usage")
	w.visit("activity/audit")
	w.enter("Event", "approval")
	w.press("Filter")
	w.shows("approval.expired", "approval.denied")
	w.press("Verify the log")
	w.shows("The log is intact")
	w.looks("audit")
}

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/model/modeltest"
)

// tooLarge sends a body that must be refused by its length, before any of it has to be sent.
func (s *server) tooLarge(method, path, body, phrase string) {
	s.t.Helper()
	contains(s.t, s.answers(http.StatusRequestEntityTooLarge, method, path, body, "Expect", "100-continue"), phrase)
}

func TestLimitOfARequest(t *testing.T) {
	o, n := atLimit(t, "Gateway request body", nil)
	hook := o.addWebhook("shop")
	s := o.serve().as(o.ownerToken())
	s.answers(200, "POST", "/tools/memory_write/calls?agent=assistant", sized(n[0], `{"path":"files/a","content":"*"}`))
	equal(t, "what was written", len(o.read("files/a")), n[0]-len(`{"path":"files/a","content":""}`))
	hook.post(s, 200, "1", sized(n[0], `"*"`))
	o.unchanged(func() {
		for _, size := range past(n[0]) {
			for _, path := range []string{"/conversations/messages", "/tools/memory_write/calls", "/ag-ui", "/ai-sdk", "/session", hook.Path} {
				s.tooLarge("POST", path, sized(size, `{"a":"*"}`), "limit of 1 MiB")
			}
		}
		o.startWith(sized(n[0]+1, "*"), "ask", "-").ends().says("limit of 1 MiB")
	})
}

func TestLimitOfAnAttachment(t *testing.T) {
	o, n := atLimit(t, "An attached file", nil)
	s := o.serve().as(o.ownerToken())
	const path = "/attachments?name=a.bin"
	try := func(size int) {
		s.answers(200, "POST", path, sized(size, "*"))
		o.unchanged(func() {
			s.tooLarge("POST", path, sized(size+1, "*"), fmt.Sprintf("limit of %d MiB; limits.attachment_mib", size>>20))
		})
	}
	s.tooLarge("POST", path, sized(n[0]+1, "*"), "limit of 50 MiB")
	o.write("preferences.yaml", "limits: {attachment_mib: 2}")
	try(2 << 20)
	if endsQuickly(t) {
		return
	}
	o.write("preferences.yaml", "")
	try(n[0])
	o.write("preferences.yaml", "limits: {attachment_mib: 100}")
	try(100 << 20)
}

func TestLimitsOfTheWebApp(t *testing.T) {
	o, n := atLimit(t, "In the web app: a text laid out as Markdown; a note saved; a folder listed", nil)
	s := o.serve().as(o.ownerToken())
	layOut := func(text string) string { return s.answers(200, "POST", "/markdown", `{"items":["`+text+`"]}`) }
	contains(t, layOut(sized(n[0], "# *")), "<h1>")
	contains(t, layOut(sized(n[0]+1, "# *")), "<pre># x")

	s.answers(200, "PUT", "/documents", sized(n[1], `{"path":"files/a.md","content":"*"}`))
	o.unchanged(func() {
		s.tooLarge("PUT", "/documents", sized(n[1]+1, `{"path":"files/b.md","content":"*"}`), "limit of 1 MiB")
	})

	for _, more := range []int{0, 1} {
		o.emptyFiles(more*n[2], n[2]+more, "files/many/%d")
		listing := decode[gateway.List[memory.Entry]](t, s.answers(200, "GET", "/documents/listing?path=files/many", ""))
		equal(t, "entries", len(listing.Items), n[2])
		equal(t, "warnings", len(listing.Warnings), more)
	}
	for _, mark := range []string{">", "- ", "[", "[a](", "*a_ ", "`a``", "<a ", "|a"} { // what Markdown's parsers are known to be slow on
		contains(t, layOut(strings.Repeat(mark, n[0]/len(mark)-1)+"z"), "z")
		if endsQuickly(t) {
			return
		}
	}
}

func TestLimitsOfWhatMarkdownStandsFor(t *testing.T) {
	o, n := atLimit(t, "What Markdown may stand for: its links' addresses, each counted at each use; its tables' cells", nil)
	s := o.serve().as(o.ownerToken())
	layOut := func(text string) string {
		return s.answers(200, "POST", "/markdown", `{"items":[`+strconv.Quote(text)+`]}`)
	}
	// Each text is filled with words to a given size.
	links := func(address string, uses, size int) string {
		return sized(size, "[a]: "+address+"\n\n"+strings.Repeat("[a] ", uses)+"*")
	}
	table := func(columns, rows, size int) string {
		return sized(size, "*\n\n"+strings.Repeat("a|", columns-1)+"a\n"+strings.Repeat("-|", columns-1)+"-\n"+strings.Repeat("b\n", rows-1))
	}
	address := sized(1000, "https://a.example/*")
	contains(t, layOut(links(address, 2*n[0], 2000)), "<a href=")
	contains(t, layOut(links(address, 2*n[0], 1999)), "<pre>[a]")
	contains(t, layOut(table(20, 50*n[1], 1000)), "<table>")
	contains(t, layOut(table(20, 50*n[1], 999)), "<pre>x")

	// Laid out, each of these would be gigabytes.
	contains(t, layOut(links(sized(60000, "https://a.example/*"), 16000, 128<<10)), "<pre>[a]")
	contains(t, layOut(table(16000, 30000, 128<<10)), "<pre>x")
}

func TestLimitOfBrowsers(t *testing.T) {
	o, n := atLimit(t, "Signed-in browsers", nil)
	s := o.serve().as(o.ownerToken())
	enter := func() *server {
		_, link, _ := strings.Cut(decode[gateway.SignInLink](t, s.answers(200, "POST", "/session/links", "")).URL, "#link=")
		return s.as(decode[map[string]string](t, s.as("").answers(200, "POST", "/session", `{"link":"`+link+`"}`))["token"])
	}
	first, second := enter(), enter()
	for range n[0] - 2 {
		enter()
	}
	first.answers(200, "GET", "/conversations", "")
	enter()
	first.answers(401, "GET", "/conversations", "")
	second.answers(200, "GET", "/conversations", "")
}

func TestLimitOfWaitingMessages(t *testing.T) {
	script, streaming, release := slowFirst(t)
	o, n := atLimit(t, "Messages waiting in one conversation", script)
	s := o.serve()
	conversationID, last := s.send("", "first")
	<-streaming
	for i := range n[0] {
		_, last = s.send(conversationID, fmt.Sprint("number ", i))
	}
	o.unchanged(func() {
		contains(t, s.answers(409, "POST", "/conversations/"+conversationID+"/messages", message("one too many")), "64 messages already wait")
	})
	release()
	equal(t, "the last reply", replyOf(t, last), fmt.Sprint("You said: number ", n[0]-1))
	equal(t, "turns", len(o.model.Requests()), n[0]+1)
}

func TestLimitOfAPeersTasks(t *testing.T) {
	release := make(chan struct{})
	o, n := atLimit(t, "Unfinished tasks of one A2A peer", func(modeltest.Request) modeltest.Reply { <-release; return modeltest.Say("Done.") })
	end := sync.OnceFunc(func() { close(release) })
	defer end()
	token := result[gateway.Client](o, "peer", "admit", "bob").Token
	s := o.serve().as(token)
	send := func() string {
		params := strings.Replace(peerMessage("hi"), "{", `{"configuration":{"returnImmediately":true},`, 1)
		return s.answers(200, "POST", "/a2a/assistant", `{"jsonrpc":"2.0","id":1,"method":"SendMessage","params":`+params+`}`)
	}
	for range n[0] {
		contains(t, send(), `"task"`)
	}
	contains(t, send(), "8 of your tasks are unfinished, which is the limit")
	end()
	eventually(t, "there is room again", func() bool { return strings.Contains(send(), `"task"`) })
}

func TestLimitsOfTheAuditList(t *testing.T) {
	o, n := atLimit(t, "One `audit list`: records shown; records searched", nil)
	own := len(result[[]auth.Record](o, "audit", "list"))
	o.refuses("from 1 to 10000", "audit", "list", "--limit", fmt.Sprint(n[0]+1))
	const record = `{"occurred_at":"2020-01-01T00:00:00Z","event":"%s"}` + "\n"
	bury := func(depth int) {
		o.write("protected/audit/2020-01-01.jsonl", fmt.Sprintf(record, "buried")+strings.Repeat(fmt.Sprintf(record, "other"), depth))
	}
	bury(n[1] - own - 100) // each listing adds a record of its own
	equal(t, "records found", len(result[[]auth.Record](o, "audit", "list", "--event", "buried")), 1)
	equal(t, "records shown", len(result[[]auth.Record](o, "audit", "list", "--limit", fmt.Sprint(n[0]))), n[0])
	bury(n[1])
	said := o.start("audit", "list", "--event", "buried").exits(0, "only 50000 records were searched").String()
	contains(t, o.ok("audit", "list", "--event", "buried", "--before", regexp.MustCompile(`--before ([\d/-]+)`).FindStringSubmatch(said)[1]), "buried")
}

func TestLimitsOnTelegram(t *testing.T) {
	o, n := atLimit(t, "A card, and a file, on Telegram", obeying)
	o.addBank(nil)
	var sent output
	updates := make(chan string, 1)
	var count atomic.Int32
	api := newWebsite(t, func(w http.ResponseWriter, r *http.Request) {
		body, answer := string(must(io.ReadAll(r.Body))), `{"message_id":1,"username":"bot"}`
		switch method := path.Base(r.URL.Path); method {
		case "getUpdates":
			select {
			case update := <-updates:
				answer = fmt.Sprintf(`[{"update_id":%d,"message":{"from":{"id":1},"chat":{"id":1,"type":"private"},%s}}]`, count.Add(1), update)
			case <-time.After(100 * time.Millisecond):
				answer = "[]"
			}
		case "getFile":
			answer = `{"file_path":"` + decode[map[string]string](t, body)["file_id"] + `"}`
		case "sendMessage":
			fmt.Fprintln(&sent, body)
		default:
			if size, err := strconv.Atoi(method); err == nil {
				fmt.Fprint(w, sized(size, "*"))
				return
			}
		}
		fmt.Fprintf(w, `{"ok":true,"result":%s}`, answer)
	})
	o.serve()
	adding := o.startWith(botToken+"\n", "channel", "add", "telegram", "--key-stdin", "--url", api.url)
	updates <- `"text":"/start ` + regexp.MustCompile(`start=(\w+)`).FindStringSubmatch(adding.says("Waiting for it").stderr.String())[1] + `"`
	adding.exits(0)
	answers := func(update, phrase string) {
		t.Helper()
		before := len(sent.String())
		updates <- update
		eventually(t, "it says "+phrase, func() bool { return strings.Contains(sent.String()[before:], phrase) })
	}
	for size, phrase := range map[int]string{n[0] - 500: `"Approve"`, n[0]: "too long to show here"} { // the rest of a card takes some room
		answers(fmt.Sprintf(`"text":%q`, "call bank_post_orders "+sized(size, `{"json":{"a":"*"}}`)), phrase)
		answers(`"text":"/stop"`, "top")
	}
	file := func(size, claimed int) string {
		return fmt.Sprintf(`"caption":"See","document":{"file_id":"%d","file_name":"a.bin","file_size":%d}`, size, claimed)
	}
	answers(file(n[1]+1, n[1]+1), "limit of 20 MiB")
	if endsQuickly(t) {
		return
	}
	answers(file(n[1]+1, 1), "limit of 20 MiB")
	equal(t, "a refused file was kept", o.holds("files/attachments"), false)
	answers(file(n[1], n[1]), "text")
	equal(t, "the file's size", len(must(os.ReadFile(must(filepath.Glob(o.memory + "/files/attachments/*/a.bin"))[0]))), n[1])
}

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/model/modeltest"
	"github.com/satchel/satchel/internal/search"
	"github.com/satchel/satchel/internal/usage"
)

func (o *owner) search(args ...string) []search.Hit {
	o.t.Helper()
	return result[[]search.Hit](o, append([]string{"memory", "search"}, args...)...)
}

func pathsOfHits(hits []search.Hit) string {
	var paths []string
	for _, hit := range hits {
		paths = append(paths, hit.Path)
	}
	slices.Sort(paths)
	return strings.Join(slices.Compact(paths), " ")
}

// searcher is a model that searches for what follows "find ", and says what it got.
func searcher(r modeltest.Request) modeltest.Reply {
	said, _ := r.Turn()
	if query, ok := strings.CutPrefix(said, "find "); ok {
		return modeltest.Steps(modeltest.Call{Name: "memory_search", Arguments: `{"query":"` + query + `"}`})(r)
	}
	return modeltest.Say("Noted.")
}

// onePagePDF is the smallest PDF that shows a line of text.
func onePagePDF(text string) string {
	stream := "BT /F1 12 Tf 72 720 Td (" + text + ") Tj ET"
	return pdfOf(
		"<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
		"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 4 0 R /Resources << /Font << /F1 << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >> >>",
		fmt.Sprintf("<< /Length %d >>\nstream\n%s\nendstream", len(stream), stream),
	)
}

// pdfOf numbers its objects from 2. The first is the tree of pages.
func pdfOf(objects ...string) string {
	pdf, offsets := "%PDF-1.4\n", "0000000000 65535 f \n"
	objects = slices.Insert(objects, 0, "<< /Type /Catalog /Pages 2 0 R >>")
	for i, object := range objects {
		offsets += fmt.Sprintf("%010d 00000 n \n", len(pdf))
		pdf += fmt.Sprintf("%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	return fmt.Sprintf("%sxref\n0 %d\n%strailer\n<< /Size %[2]d /Root 1 0 R >>\nstartxref\n%[4]d\n%%%%EOF\n", pdf, len(objects)+1, offsets, len(pdf))
}

func TestSearchFindsEachKindOfSource(t *testing.T) {
	t.Parallel()
	o := newOwner(t, searcher)
	o.write("files/home.md", "# Heating\n\nThe boiler was serviced \x1b[2Jin May.")
	o.write("files/page.html", "<meta charset=iso-8859-1><script>hidden()</script><p>Boiler &amp; caf\xe9")
	o.write("files/manual.pdf", onePagePDF("Bleed the boiler yearly"))
	o.write("files/torn.pdf", "%PDF-1.4\n")
	o.write("files/holiday photo.jpg", "boiler")
	o.write("agents/assistant/work/plan.txt", "order a boiler")
	id := result[answer](o, "ask", "My boiler is noisy").ConversationID
	_, err := os.Stat(filepath.Join(o.memory, "cache/search"))
	equal(t, "a plain turn opens no index", os.IsNotExist(err), true)

	hits := o.search("when were the boilers serviced?")
	equal(t, "sources", pathsOfHits(hits), "agents/assistant/work/plan.txt conversations/"+id+".jsonl files/home.md files/manual.pdf files/page.html")
	equal(t, "first", hits[0].Path+" "+hits[0].Section, "files/home.md Heating")
	equal(t, "date", hits[0].Date.Unix(), must(os.Stat(filepath.Join(o.memory, "files/home.md"))).ModTime().Unix())
	equal(t, "HTML", o.search("cafe")[0].Snippet, "Boiler & café")
	equal(t, "scripts", pathsOfHits(o.search("hidden")), "")
	equal(t, "names", pathsOfHits(o.search("--type", "filename", "HOLI", ".jpg")), "files/holiday photo.jpg")
	equal(t, "--path", pathsOfHits(o.search("--path", "/agents/", "boiler")), "agents/assistant/work/plan.txt")
	equal(t, "--limit", len(o.search("--limit", "2", "boiler")), 2)
	shown := o.start("memory", "search", "boiler").exits(0, "files/manual.pdf · page 1", "Bleed the boiler yearly", " · user · ", "Warning: files/torn.pdf cannot be read as a PDF")
	equal(t, "an escape reaches the terminal", strings.Contains(shown.stdout.String(), "\x1b"), false)

	o.start("memory", "search", "zebra").exits(0, "Nothing matches")
	o.start("memory", "search", " ").exits(2, "empty")
	o.start("memory", "search", strings.Repeat("x", 2001)).exits(2, "2000 bytes")
	o.start("memory", "search", "--limit", "0", "x").exits(2, "1 to 100")
	o.start("memory", "search", "--path", "files/../protected", "x").exits(2, "not searched")

	before := o.ok("--json", "memory", "search", "boiler")
	s := o.serve()
	equal(t, "with a server", o.ok("--json", "memory", "search", "boiler"), before)
	os.RemoveAll(filepath.Join(o.memory, "cache"))
	equal(t, "without cache/", o.ok("--json", "memory", "search", "boiler"), before)
	replyOf(t, s.request(http.MethodPost, "/conversations/"+id+"/messages", message("The plumber comes on Friday")).Body)
	o.write("files/home.md", "Call the plumber")
	equal(t, "after changes", pathsOfHits(o.search("plumber")), "conversations/"+id+".jsonl files/home.md")
}

func TestSearchReadsAPDFThatABrowserPrinted(t *testing.T) {
	t.Parallel()
	chromium := program(t, "chromium")
	o := newOwner(t, nil)
	o.write("files/.lease.html", `<meta charset="utf-8"><p style="break-after: page">Cover<p>The deposit for the flat in Zürich is difficult to refund.`)
	cmd := exec.Command(chromium, "--headless", "--no-sandbox", "--host-resolver-rules=MAP * ~NOTFOUND", "--no-pdf-header-footer", "--print-to-pdf=lease.pdf", "file://"+o.memory+"/files/.lease.html")
	cmd.Dir, cmd.Env, cmd.WaitDelay = filepath.Join(o.memory, "files"), o.env, time.Second
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for _, word := range []string{"deposit", "zurich", "difficult"} {
		o.start("memory", "search", word).exits(0, "files/lease.pdf · page 2", "deposit for the")
	}
}

func TestACallerFindsOnlyWhatItMayRead(t *testing.T) {
	t.Parallel()
	o := newOwner(t, searcher)
	o.ok("agent", "new", "scout")
	for _, name := range []string{"files/open.md", "files/diary/a.md", "files/asks/a.md", "agents/assistant/work/a.md", "agents/scout/work/a.md"} {
		o.write(name, "pelican")
	}
	o.ok("grant", "assistant", "memory:/files/diary/*", "--level", "off")
	ours := "conversations/" + result[answer](o, "ask", "a pelican").ConversationID + ".jsonl"
	theirs := "conversations/" + result[answer](o, "ask", "--agent", "scout", "a pelican").ConversationID + ".jsonl"
	found := func(agent, arguments string) string {
		type call struct {
			Result struct {
				Results []search.Hit `json:"results"`
			} `json:"result"`
		}
		return pathsOfHits(result[call](o, "tool", "call", "--agent", agent, "memory_search", arguments).Result.Results)
	}
	equal(t, "assistant", found("assistant", `{"query":"pelican"}`), "agents/assistant/work/a.md "+ours+" files/asks/a.md files/open.md")
	equal(t, "scout", found("scout", `{"query":"pelican"}`), "agents/scout/work/a.md "+theirs)
	equal(t, "scout, by name", found("scout", `{"query":"a.md","type":"filename"}`), "agents/scout/work/a.md")
	equal(t, "scout, in files/", found("scout", `{"query":"pelican","path":"files"}`), "")

	s := o.serve()
	api := func(s *server) string {
		return pathsOfHits(decode[gateway.List[search.Hit]](t, s.answers(http.StatusOK, http.MethodGet, "/search?query=pelican", "")).Items)
	}
	equal(t, "an owner's client", api(s), ours+" "+theirs)
	client := s.as(result[gateway.Client](o, "client", "add", "editor").Token)
	equal(t, "a client", api(client), "")
	o.ok("grant", "editor", "memory:/files/asks/*", "--level", "read")
	equal(t, "a client with a grant", api(client), "files/asks/a.md")
	s.as("").answers(http.StatusUnauthorized, http.MethodGet, "/search?query=pelican", "")
	s.answers(http.StatusForbidden, http.MethodPost, "/links", `{"name":"a","dir":"/"}`)
}

func TestWhatIsFoundBringsItsOrigins(t *testing.T) {
	t.Parallel()
	o := newOwner(t, searcher)
	m := must(memory.Open(o.memory))
	must(m.Write(must(memory.ParsePath("files/offer.md")), "A cheap walrus", "", memory.Author{Actor: "a", Origins: memory.Origins{"web:shop.example"}}))
	equal(t, "closing", m.Close(), nil)
	origins := func(args ...string) string { return strings.Join(o.search(args...)[0].Origins, " ") }
	equal(t, "the file's", origins("walrus"), "owner:files web:shop.example")

	id := result[answer](o, "ask", "find walrus").ConversationID
	contains(t, o.read("conversations/"+id+".jsonl"), `"origins":["owner:files","web:shop.example"]`)
	o.ok("memory", "adopt", "files/offer.md", "--yes")
	equal(t, "the adopted file's", origins("--path", "files", "walrus"), "owner:files")
	equal(t, "the conversation's", origins("--path", "conversations", "walrus"), "owner:files web:shop.example")
}

func TestF1After500TurnsTheFirstCanBeFound(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	o.model = o.addProfile("small", "openai", searcher, "--context", "4000")
	s := o.serve()
	id, stream := s.send("", "The locker's code is 7741.")
	replyOf(t, stream)
	for i := range 499 { // not through s.send, which checks each event against its schema
		req := must(http.NewRequest(http.MethodPost, s.url+"/conversations/"+id+"/messages", strings.NewReader(message(fmt.Sprint("Some more code to review, part ", i)))))
		req.Header.Set("Authorization", "Bearer "+s.token)
		resp := must(http.DefaultClient.Do(req))
		replyOf(t, resp.Body)
		resp.Body.Close()
	}
	equal(t, "the first turn still fits", strings.Contains(newestRequest(o.model).Body, "7741"), false)
	equal(t, "messages on the disk", strings.Count(o.read("conversations/"+id+".jsonl"), `"role":"`), 1000)

	reply := o.start("ask", "--conversation", id, "find the code of my locker").exits(0, "code is 7741").stdout.String()
	equal(t, "the question finds itself", strings.Contains(reply, "code of my locker"), false)
	o.start("ask", "find locker").exits(0, "code is 7741", id)
}

func TestF2TodaysNoteIsNeverOverwritten(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	o.write("files/today.md", "Dentist at nine.\n")
	write := func(version string) *process {
		return o.start("tool", "call", "memory_write", `{"path":"files/today.md","content":"Summary.\n","version":"`+version+`"}`)
	}
	current := func() string {
		return decode[map[string]string](t, o.ok("tool", "call", "memory_read", `{"path":"files/today.md"}`))["version"]
	}
	first := current()
	write("").exits(1, "exists", "append")
	o.ok("tool", "call", "memory_append", `{"path":"files/today.md","content":"Rain later.\n"}`)
	write(first).exits(1, "has changed")
	equal(t, "the note", o.read("files/today.md"), "Dentist at nine.\nRain later.\n")
	equal(t, "found", pathsOfHits(o.search("rain")), "files/today.md")

	write(current()).exits(0)
	equal(t, "found once replaced", pathsOfHits(o.search("dentist")), "")
	contains(t, o.ok("tool", "call", "memory_history", `{"path":"files/today.md"}`), first)
	o.ok("tool", "call", "memory_restore", `{"path":"files/today.md","version":"`+first+`"}`)
	equal(t, "found once restored", o.search("dentist")[0].Snippet, "Dentist at nine.")
}

func TestAnEmbeddingModelAddsMeaning(t *testing.T) {
	t.Parallel()
	var texts atomic.Int32
	embedder := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body struct {
			Input []string `json:"input"`
		}
		if json.UnmarshalRead(r.Body, &body) != nil || r.URL.Path != "/v1/embeddings" || r.Header.Get("Authorization") != "Bearer "+modelKey {
			w.WriteHeader(http.StatusBadRequest)
		}
		var data []string
		for i, text := range slices.Backward(body.Input) {
			texts.Add(1)
			data = append(data, fmt.Sprintf(`{"index":%d,"embedding":[%d,%d.5e-2]}`, i, strings.Count(text, "dog")+strings.Count(text, "puppy"), -len(text)%2))
		}
		fmt.Fprintf(w, `{"data":[%s],"usage":{"prompt_tokens":%d,"total_tokens":%[2]d}}`, strings.Join(data, ","), 10*len(data))
	}))
	defer embedder.Close()
	o := newOwner(t, searcher)
	o.write("files/a.md", "Our puppy is called Rex.")
	o.write("files/b.md", "Buy milk")
	o.write("agents/scout/work/c.md", "Another puppy")
	equal(t, "by words", pathsOfHits(o.search("dog")), "")

	o.startWith(modelKey, "model", "add", "vectors", "--url", embedder.URL+"/v1", "--model", "e", "--context", "512", "--key-stdin").exits(0)
	o.write("preferences.yaml", o.read("preferences.yaml")+"embedding_model: vectors\n")
	equal(t, "by meaning", o.search("--path", "files", "dog")[0].Path, "files/a.md")
	equal(t, "texts embedded", texts.Load(), 4)
	o.write("files/d.md", "The dog sleeps.")
	equal(t, "by both", o.search("dog")[0].Path, "files/d.md")
	equal(t, "texts embedded after one more note", texts.Load(), 6)
	found := o.ok("tool", "call", "memory_search", `{"query":"dog"}`)
	equal(t, "an agent finds its own alone", strings.Contains(found, "Rex") && !strings.Contains(found, "Another"), true)

	used := result[[]usage.Row](o, "usage", "--agent", "_search")[0]
	equal(t, "calls and tokens", fmt.Sprint(used.Calls, used.Prompt, used.Estimated), "5 70 false")
	unlimited := o.read("preferences.yaml")
	o.write("preferences.yaml", strings.Replace(unlimited, "limits:\n", "limits:\n  agents: {_search: {tokens_per_day: 80}}\n", 1))
	o.write("files/e.md", "A cat.")
	o.start("memory", "search", "dog").exits(0, "The dog sleeps", "words alone", "its limit is 80")
	equal(t, "texts embedded, with the question that reached the limit", texts.Load(), 8)
	o.write("preferences.yaml", unlimited)

	o.search("dog")
	sent := texts.Load()
	o.ok("memory", "purge", "files/b.md", "--yes")
	equal(t, "by meaning after a purge", o.search("--path", "files", "puppy")[1].Path, "files/d.md")
	equal(t, "texts embedded, which is the question alone", texts.Load(), sent+1)

	embedder.Close()
	o.start("memory", "search", "dog").exits(0, "The dog sleeps", "words alone", "cannot reach the model")
}

func TestWhatIsPurgedOrNeverDisclosedLeavesTheIndex(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	o.write("files/diary/a.md", "narwhal")
	o.write("files/b.md", "quokka")
	o.serve()
	left := func(word string) bool {
		return len(o.search(word)) > 0 || strings.Contains(o.read("cache/search/index.db"), word)
	}
	equal(t, "at first", left("narwhal") && left("quokka"), true)
	o.ok("memory", "level", "files/diary", "never", "--yes")
	equal(t, "never disclosed", left("narwhal"), false)
	o.ok("memory", "level", "files/diary", "private", "--yes")
	equal(t, "private again", pathsOfHits(o.search("narwhal")), "files/diary/a.md")
	o.ok("memory", "purge", "files/b.md", "--yes")
	equal(t, "the rest is kept", strings.Contains(o.read("cache/search/index.db"), "narwhal"), true)
	equal(t, "purged", left("quokka"), false)

	o.ok("agent", "new", "scout")
	o.write("agents/scout/work/c.md", "axolotl")
	equal(t, "an agent's work", left("axolotl"), true)
	o.ok("agent", "remove", "scout", "--yes")
	o.ok("agent", "delete-work", "scout", "--yes")
	equal(t, "deleted work", left("axolotl"), false)
}

func TestAServerIndexesALargeMemoryBeforeAnyoneSearches(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	o.emptyFiles(0, 1000, "files/many/%d.md")
	o.write("files/a.md", "narwhal")
	o.serve()
	indexes := func(word string) {
		t.Helper()
		eventually(t, word+" is in the index", func() bool {
			index, _ := os.ReadFile(filepath.Join(o.memory, "cache/search/index.db"))
			return strings.Contains(string(index), word)
		})
	}
	indexes("narwhal")
	outside := t.TempDir()
	put(t, filepath.Join(outside, "Notes", "b.md"), "quokka")
	o.ok("memory", "link", filepath.Join(outside, "Notes"))
	indexes("quokka")
	put(t, filepath.Join(outside, "conversations.json"), `[{"uuid":"c1","name":"Pets","created_at":"2026-01-02T03:04:05Z",`+
		`"chat_messages":[{"uuid":"m1","sender":"human","text":"axolotl","created_at":"2026-01-02T03:04:05Z"}]}]`)
	o.ok("import", "claude", filepath.Join(outside, "conversations.json"))
	indexes("axolotl")
	equal(t, "what is found", pathsOfHits(o.search("quokka")), "files/Notes/b.md")
}

func TestAPDFThatNeverEndsDelaysNeitherAPurgeNorAStop(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	o.emptyFiles(0, 1000, "files/many/%d.md")
	o.write("files/endless.pdf", branchingPDF(60, "<< >>"))
	s := o.serve()
	eventually(t, "it is indexing", func() bool { return len(must(filepath.Glob(o.memory+"/cache/search/seal"))) > 0 })
	o.ok("memory", "purge", "files/many/1.md", "--yes")
	s.signal(syscall.SIGTERM)
	s.exits(0)
	omits(t, o.read("cache/search/index.db"), "cannot be read as a PDF") // as it would say, had either waited for the limit
	o.write("files/endless.pdf", onePagePDF("narwhal"))
	equal(t, "once it is mended", pathsOfHits(o.search("narwhal")), "files/endless.pdf")
}

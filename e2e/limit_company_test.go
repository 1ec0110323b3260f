package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/shop"
)

func TestLimitsOfACompanysDocuments(t *testing.T) {
	o, n := atLimit(t, "A company's discovery or metadata document", nil)
	s := o.newShop()
	add := func(name string) []string { return []string{"company", "add", name, s.site.Domain, "--allow-private"} }
	padded := func(path string, size int) {
		s.on(path, func(w http.ResponseWriter, r *http.Request) {
			answer := httptest.NewRecorder()
			s.ServeHTTP(answer, r)
			fmt.Fprint(w, answer.Body, strings.Repeat(" ", size-answer.Body.Len()))
		})
	}
	for _, path := range []string{pap.DiscoveryPath, pap.ResourceMetadataPath, pap.IssuerMetadataPath} {
		padded(path, n[0]+1)
		o.refuses("limit of 1 MiB", add("shop")...)
		s.on(path, func(w http.ResponseWriter, _ *http.Request) { endless(w, " ") })
		o.refuses("limit of 1 MiB", add("shop")...)
		padded(path, n[0])
		o.ok("company", "inspect", s.site.Domain, "--allow-private")
	}

	n = limit(t, "A company's OpenAPI descriptions; its MCP servers; its agents")
	site, size := must(s.world.NewSite()), new(atomic.Int64)
	site.Handle(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == pap.DiscoveryPath {
			fmt.Fprintf(w, `{"protocol_version":"1.0","organization":{"name":"Many","domain":%q},"apis":[%s,%s],"agent":{"protocols":[%s]}}`, site.Domain,
				numbered(n[0]+1, `{"type":"openapi","url":"`+site.Origin+`/api%d"}`, ","), numbered(n[2]+1, `{"type":"mcp","url":"`+site.Origin+`/mcp%d"}`, ","),
				numbered(n[3]+1, `{"type":"poppy","endpoint":"`+site.Origin+`/agent%d"}`, ","))
		} else if text := `{"openapi":"3.1.0","paths":{"` + r.URL.Path + `":{"get":{}}},"x":"*"}`; strings.HasPrefix(r.URL.Path, "/api") {
			fmt.Fprint(w, sized(max(int(size.Load()), len(text)), text))
		} else {
			http.NotFound(w, r)
		}
	}))
	inspect := []string{"--json", "company", "inspect", site.Domain, "--allow-private"}
	said := o.ok(inspect...)
	contains(t, said, "openapi API at "+site.Origin+"/api8, past the limit of 8", "mcp API at "+site.Origin+"/mcp8, past the limit of 8", "agent at "+site.Origin+"/agent8, past the limit of 8")
	equal(t, "what is left out", strings.Count(said, "past the limit"), 3)
	if endsQuickly(t) {
		return
	}
	size.Store(int64(n[1] + 1))
	o.refuses("limit of 32 MiB", inspect...)
	size.Store(int64(n[1]))
	o.start(inspect...).ends().exits(0)
}

func TestLimitsOfTermsAndOfStandingUses(t *testing.T) {
	o, n := atLimit(t, "An operation's summary and terms", nil)
	k := o.addKiosk(o.newShop())
	k.set(func() { k.extra = "x" })
	short := o.denies(o.buy("tea")).Operation
	must(0, short.Terms.Compact())
	k.set(func() { k.extra = sized(n[0]+1-len(short.Summary)-len(short.Terms), "*") })
	call := o.buy("tee")
	o.approves(call)
	call.exits(0)
	o.buy("teas").exits(1, "more than 32 KiB")
	equal(t, "sales", k.sales(), "tee by user")

	uses := limit(t, "Uses of a standing permission")[0]
	o.refuses("from 1 to 1000", "company", "standing", "add", "kiosk", "kiosk_buy", "--terms", "item", "--when", "true", "--until", "2999-01-01", "--uses", fmt.Sprint(uses+1))
	o.permitKiosk("kiosk_buy", fmt.Sprint(uses))
	k.set(func() { k.extra = "" })
	o.buy("milk").exits(0, "Uses left: 999")
}

func TestLimitOfRequestsInFlight(t *testing.T) {
	o, n := atLimit(t, "Accounts at one company; requests in flight there", nil) // TestAtMostEightAccounts has the first
	s := o.addShop()
	s.login(o, "shop", shop.DemoCustomer)
	var flying, most atomic.Int32
	full := make(chan struct{})
	release := sync.OnceFunc(func() { close(full) })
	defer release()
	s.intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.HasSuffix(r.URL.Path, "/orders") {
			if now := flying.Add(1); now >= int32(n[1]) {
				most.Store(max(most.Load(), now))
				time.AfterFunc(200*time.Millisecond, release) // long enough for any more to show
			}
			<-full
			flying.Add(-1)
		}
		return false
	})
	o.workflow("many", "steps: {all: {each: ["+numbered(2*n[1], "%d", ",")+"], at_once: 64, steps: {one: {call: shop_get_orders}}}}")
	o.ok("run", "many")
	equal(t, "the most at once", int(most.Load()), n[1])
}

func TestLimitsOfConversationsWithACompany(t *testing.T) {
	o, n := atLimit(t, "Open at one company", nil)
	s := o.addShop()
	o.serve()
	converse := []string{"tool", "call", "shop_converse", `{"text":"I need a person."}`}
	talkID := talkIn(o.ok(converse...))
	theirs, _ := newest(t, s.Company)
	say := func(text string) { equal(t, "saying", s.Company.Say(t.Context(), theirs.ID, fromAlex(text)), nil) }
	notices := limit(t, "Notices from one, until you write in it or its agent reads it")[0]
	for i := range notices + 2 {
		say(fmt.Sprint("News ", i, "!"))
		eventually(t, "it has been read", func() bool {
			return strings.Contains(o.read("protected/companies/shop/open/"+talkID+".jsonl"), fmt.Sprint("News ", i, "!"))
		})
	}
	equal(t, "notices", strings.Count(o.notices(), "conversation show "+talkID), notices)
	contains(t, o.notices(), "There is more")

	for range n[0] - 1 {
		o.ok("tool", "call", "shop_converse", `{"text":"Can I return it?"}`)
	}
	o.start(converse...).exits(1, "16 conversations", "the limit", "nothing was sent")

	n = limit(t, "Events in one; its size")
	if endsQuickly(t) {
		return
	}
	_, events, err := s.Company.Conversation(t.Context(), theirs.ID)
	equal(t, "reading", err, nil)
	for range n[0] - len(events) - 1 {
		say("More")
	}
	say("The last")
	eventually(t, "the last has been read", func() bool { return strings.Contains(o.ok("company", "conversation", "show", talkID), "The last") })
	say("One too many")
	eventually(t, "the owner is told", func() bool { return strings.Contains(o.notices(), "limit of 2000 events") })
	contains(t, o.ok("company", "conversation", "show", talkID), "News 0", "The last")

	talkID = talkIn(o.ok(converse...))
	theirs, _ = newest(t, s.Company)
	const size = 128 << 10
	for i := range n[1]/size - 1 {
		say(sized(size, fmt.Sprint(i, " *")))
	}
	say("Still read")
	eventually(t, "that has been read", func() bool {
		return strings.Contains(o.read("protected/companies/shop/open/"+talkID+".jsonl"), "Still read")
	})
	say(sized(size, "*"))
	eventually(t, "the owner is told again", func() bool { return strings.Contains(o.notices(), talkID+" is no longer read") })
}

func TestLimitOfFollowingASilentConversation(t *testing.T) {
	o, n := atLimit(t, "Followed with nothing said", nil)
	o.addShop()
	var ids []string
	for _, age := range []int{n[0] - 3600, n[0] + 1} {
		ids = append(ids, talkIn(o.ok("tool", "call", "shop_converse", `{"text":"I need a person."}`)))
		file := "protected/companies/shop/open/" + ids[len(ids)-1] + ".jsonl"
		o.write(file, regexp.MustCompile(`"updated_at":"[^"]+"`).ReplaceAllString(o.read(file), `"updated_at":"`+time.Now().Add(-time.Duration(age)*time.Second).Format(time.RFC3339)+`"`))
	}
	o.serve()
	eventually(t, "the older is given up", func() bool { return o.holds("protected/companies/shop/closed/" + ids[1] + ".jsonl") })
	o.ok("company", "conversation", "say", ids[0], "Hello?")
}

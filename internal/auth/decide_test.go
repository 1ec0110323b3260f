package auth

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

var (
	someAgent = Identity{ID: "act_a", Type: Agent, Status: Active}
	// A Saturday evening, which is Sunday morning in Tokyo.
	evening = time.Date(2027, 1, 2, 22, 30, 0, 0, time.UTC)
)

func verdict(p *policy, r Request) string {
	switch d := p.decide(someAgent, r, func() time.Time { return evening }, func(string) uint { return 2 }); {
	case d.RequiresApproval:
		return "ask"
	case d.Allowed:
		return "allow"
	}
	return "deny"
}

// rule reads "EFFECT SUBJECT ACTION RESOURCE [CONDITIONS]".
func rule(text string) Rule {
	words := strings.SplitN(text, " ", 5)
	r := Rule{Effect: words[0], Subject: words[1], Action: words[2], Resource: words[3]}
	if len(words) == 5 {
		r.Conditions = jsontext.Value(words[4])
	}
	return r
}

func TestDecisions(t *testing.T) {
	read := Request{Resources: []string{"memory:/files/Notes/a.md"}, Actions: []string{"read"}, Through: "tool:memory_read"}
	send := Request{Resources: []string{"tool:mail_send", "external:mail"}, Actions: []string{"send", Execute}, Args: jsontext.Value(`{"to":"a@home.example","n":3}`)}
	const files, mail, propose = "allow act_a * memory:/files/*", "allow act_a * external:mail", "allow act_a propose external:mail"
	for _, c := range []struct {
		request  Request
		want     string
		problems int
		rules    []string
	}{
		{read, "deny", 0, nil},
		{read, "allow", 0, []string{files}},
		{read, "allow", 0, []string{"allow type:system_agent read memory:*"}},
		{read, "allow", 0, []string{"allow * read memory:/files/Notes/a.md/*"}},
		{read, "deny", 0, []string{"allow act_b * *", "allow type:owner * *", "allow act_a write *", "allow act_a * memory:/files/Note/*", "allow act_a * memory:/files"}},
		{read, "deny", 0, []string{"allow act_a * tool:memory_read"}},
		{read, "deny", 0, []string{files, "deny * execute tool:memory_read"}},
		{read, "deny", 0, []string{"allow act_a read memory:/files/Notes/a.md", "deny * * memory:/*"}},
		{read, "deny", 0, []string{files, "deny act_a read memory:/files/notes/*"}},
		{read, "ask", 0, []string{files, `allow act_a * tool:memory_read {"requires_approval":true}`}},

		// What is not understood grants nothing, and denies.
		{read, "deny", 1, []string{"allow act_a * memory:/files/*.md"}},
		{read, "deny", 1, []string{files + ` {"moon":"full"}`}},
		{read, "deny", 1, []string{"Allow act_a * *"}},
		{read, "deny", 1, []string{files, "deny act_a * memory:/files/*.key"}},
		{read, "deny", 1, []string{files, `deny act_a read * {"moon":"full"}`}},
		{read, "deny", 1, []string{files, "deny act_a peek *"}},
		{read, "allow", 1, []string{files, "allow act_a peek *"}},

		{send, "ask", 0, []string{propose}},
		{send, "allow", 0, []string{propose, "allow act_a execute tool:mail_send"}},
		{send, "ask", 0, []string{mail, `allow act_a send tool:mail_send {"requires_approval":true}`}},
		{send, "deny", 0, []string{propose, mail + ` {"until":"2027-01-02T22:30:00Z"}`}},
		{send, "allow", 0, []string{mail + ` {"until":"2027-01-02T22:31:00Z"}`}},
		{send, "allow", 0, []string{mail + ` {"time_window":{"start":"22:00","end":"06:00"}}`}},
		{send, "deny", 0, []string{mail + ` {"time_window":{"start":"09:00","end":"22:30"}}`}},
		{send, "allow", 0, []string{mail + ` {"time_window":{"start":"07:00","end":"08:00","timezone":"Asia/Tokyo"}}`}},
		{send, "deny", 1, []string{mail + ` {"time_window":{"start":"7am","end":"08:00"}}`}},
		{send, "allow", 0, []string{mail + ` {"max_per_day":3}`}},
		{send, "deny", 0, []string{mail, `allow act_a * tool:mail_send {"max_per_day":2}`}},
		{send, "allow", 0, []string{mail + ` {"when":"args.to.endsWith('@home.example') && args.n < 5"}`}},
		{send, "deny", 0, []string{mail + ` {"when":"args.n > 5"}`}},
		{send, "deny", 0, []string{mail + ` {"when":"args.absent == 1"}`}},
		{send, "deny", 0, []string{mail + ` {"when":"args.to"}`}},
		{send, "allow", 0, []string{mail, `deny act_a * * {"when":"args.n > 5"}`}},
		{send, "deny", 0, []string{mail, `deny act_a * * {"when":"args.absent == 1"}`}},
		{send, "deny", 0, []string{mail, `deny act_a * * {"when":"not CEL ("}`}},
	} {
		var rules []Rule
		for _, text := range c.rules {
			rules = append(rules, rule(text))
		}
		p := index(rules)
		if got := verdict(p, c.request); got != c.want || len(p.problems) != c.problems {
			t.Errorf("%q: %s, want %s; problems: %q", c.rules, got, c.want, p.problems)
		}
	}
}

// randomCase draws from few names, so that rules often meet.
func randomCase(r *rand.Rand) (draw func(effect string) Rule, rules []Rule, request Request) {
	one := func(of ...string) string { return of[r.IntN(len(of))] }
	draw = func(effect string) Rule {
		return rule(strings.TrimSpace(strings.Join([]string{
			effect, one("act_a", "act_a", "act_b", "*", "type:system_agent"), one("*", "read", "send", Execute, Propose, "odd"),
			one("*", "tool:*", "tool:a", "tool:b", "external:a", "memory:/files/*", "memory:/files/a/*", "memory:/files/a*"),
			one("", "", "", `{"requires_approval":true}`, `{"max_per_day":2}`, `{"max_per_day":9}`, `{"until":"2020-01-01T00:00:00Z"}`, `{"odd":1}`),
		}, " ")))
	}
	for range r.IntN(10) {
		rules = append(rules, draw(one(Allow, Allow, Allow, Allow, Allow, Deny)))
	}
	return draw, rules, []Request{
		{Resources: []string{"tool:a", "external:a"}, Actions: []string{"send", Execute}},
		{Resources: []string{"memory:/files/a/b"}, Actions: []string{"read"}, Through: "tool:b"},
		{Actions: []string{"read"}, Through: "tool:b", Free: true},
	}[r.IntN(3)]
}

func TestRuleOrderNeverMattersAndADenyNeverAllowsMore(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	rank, seen := map[string]int{"deny": 0, "ask": 1, "allow": 2}, map[string]int{}
	for range 5000 {
		draw, rules, request := randomCase(r)
		before := verdict(index(rules), request)
		seen[before]++
		r.Shuffle(len(rules), func(i, j int) { rules[i], rules[j] = rules[j], rules[i] })
		if shuffled := verdict(index(rules), request); shuffled != before {
			t.Fatalf("%s became %s in this order: %v", before, shuffled, rules)
		}
		rules = slices.Insert(rules, r.IntN(len(rules)+1), draw(Deny))
		if after := verdict(index(rules), request); rank[after] > rank[before] {
			t.Fatalf("a deny turned %s into %s: %v", before, after, rules)
		}
	}
	if min(seen["deny"], seen["ask"], seen["allow"]) < 200 {
		t.Fatalf("the cases were not varied: %v", seen)
	}
}

func BenchmarkDecision(b *testing.B) {
	request := Request{Resources: []string{"memory:/files/folder5/a.md"}, Actions: []string{"read"}, Through: "tool:memory_read"}
	for _, size := range []int{10, 10_000} {
		var rules []Rule
		for i := range size {
			rules = append(rules, rule(fmt.Sprintf("%s act_a * memory:/files/folder%d/*", []string{Deny, Allow}[i%2], i)))
		}
		p := index(rules)
		b.Run(fmt.Sprint(size, " rules"), func(b *testing.B) {
			for b.Loop() {
				if verdict(p, request) != "allow" {
					b.Fatal("it was not allowed")
				}
			}
		})
	}
}

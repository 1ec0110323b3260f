package auth

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
)

// A policy allows no more than its rules say when each is read by itself, and a deny that is spelled right always holds.
func FuzzPolicy(f *testing.F) {
	f.Add([]byte(`[{"subject":"act_a","resource":"memory:/files/*","action":"read","effect":"allow","conditions":{"max_per_day":9,"spend":["5 USD/day"]}},
		{"subject":"*","resource":"memory:/files/a*","action":"*","effect":"deny","conditions":{"time_window":{"start":"22:00","end":"06:00","timezone":"UTC"}}}]`), "memory:/files/a/b")
	f.Add([]byte("\ufeff"+`[{"subject":"type:system_agent","resource":"*","action":"*","effect":"allow","conditions":{"until":"2099-01-01T00:00:00Z"}},{"effect":"Deny","odd":1}]`), "tool:a")
	f.Fuzz(func(t *testing.T, data []byte, resource string) {
		p, err := parsePolicy(data)
		if err != nil {
			return
		}
		request := Request{Resources: []string{resource}, Actions: []string{"read"}}
		about := func(r Rule) bool {
			start, wild := strings.CutSuffix(r.Resource, "*")
			return someAgent.Is(r.Subject) && (r.Action == "*" || r.Action == "read") && (r.Resource == resource || wild && strings.HasPrefix(resource+"/", start))
		}
		allowed := slices.ContainsFunc(p.rules, func(r Rule) bool { return about(r) && r.Effect == Allow && len(r.Unknown) == 0 })
		denied := slices.ContainsFunc(p.rules, func(r Rule) bool {
			return about(r) && r.Effect != Allow && r.Conditions == nil && !strings.HasSuffix(r.Resource, "/*")
		})
		got := verdict(p, request)
		if got == "allow" && (!allowed || denied) {
			t.Fatalf("it allows reading %q", resource)
		}
		rewritten, err := json.Marshal(p.rules)
		if again, unread := parsePolicy(rewritten); err != nil || unread != nil || verdict(again, request) != got {
			t.Fatalf("it decides otherwise when rewritten as %s: %v, %v", rewritten, err, unread)
		}
	})
}

// Only the very token that was issued names its client.
func FuzzClientTokens(f *testing.F) {
	r := newAuditRig(f)
	r.check(Create(r.memory))
	a := Open(r.memory, "the owner's", time.Now)
	f.Cleanup(func() { r.check(a.Audit.Close()) })
	client, err := a.Add(Client, "app", "test", nil)
	r.check(err)
	issued, err := a.Issue(client.ID)
	r.check(err)
	f.Add(uint8(0), uint8(0), "")
	f.Add(uint8(0), uint8(255), "")
	f.Add(uint8(255), uint8(0), " ")
	f.Fuzz(func(t *testing.T, at, cut uint8, put string) {
		token := issued[:min(int(at), len(issued))] + put + issued[min(int(at)+int(cut), len(issued)):]
		if who, err := a.Authenticate(token); token != "the owner's" && ((err == nil) != (token == issued) || err == nil && who.ID != client.ID) {
			t.Fatalf("%q is taken for %+v: %v", token, who, err)
		}
	})
}

// An edit of the audit log is found, unless it touches only the space between records. Both ways of reading see the same lines.
func FuzzAuditLog(f *testing.F) {
	const day = "2027-03-02"
	r := newAuditRig(f)
	data, err := os.ReadFile(r.path(day))
	r.check(err)
	written, first := string(data), uint16(bytes.IndexByte(data, '\n'))
	f.Add(uint16(0), uint16(0), "\ufeff")
	f.Add(first, uint16(0), "\r")
	f.Add(first, uint16(1), "")
	f.Add(uint16(0), first+1, "")
	f.Add(uint16(20), uint16(1), "9")
	f.Add(uint16(9999), uint16(0), `{"torn`)
	f.Fuzz(func(t *testing.T, at, cut uint16, put string) {
		edited := written[:min(int(at), len(written))] + put + written[min(int(at)+int(cut), len(written)):]
		var forward, backward []string
		a := r.process()
		err := errors.Join(os.WriteFile(r.path(day), []byte(edited), 0o600),
			a.forward(day, func(line []byte, _ int) { forward = append(forward, string(line)) }),
			a.backward(day, fileEnd, func(line []byte, _ int64) bool { backward = append(backward, string(line)); return true }))
		v, unread := a.Verify(t.Context())
		if slices.Reverse(backward); err != nil || unread != nil || !slices.Equal(forward, backward) {
			t.Fatalf("forward %q, backward %q: %v, %v", forward, backward, err, unread)
		}
		if same := strings.Join(forward, "\n")+"\n" == written; v.Intact != same {
			t.Fatalf("the verdict is %+v for:\n%s", v, edited)
		}
	})
}

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// deskAtLimit is atLimit for a published company.
func deskAtLimit(t *testing.T, row string) (*testDesk, []int) {
	t.Helper()
	t.Parallel()
	d := newDesk(t, nil)
	d.capped(768)
	return d, limit(t, row)
}

func TestLimitsOfADefinition(t *testing.T) {
	d, n := deskAtLimit(t, "`company.yaml`, `AGENTS.md`, a page or a skill; a table")
	d.save("SKILL.md", "---\nname: returns\ndescription: Returns\n---\nAsk.\n")
	d.declare("skills: [SKILL.md]")
	grow := func(name, with string, size int, phrase string) {
		t.Helper()
		text := string(must(os.ReadFile(filepath.Join(d.dir, name))))
		text += strings.Repeat(with, (size-len(text))/len(with))
		text += strings.Repeat("\n", size-len(text))
		d.save(name, text+"\n")
		d.refuses(name+" is over the limit of "+phrase, "desk", "check", d.dir)
		d.save(name, text)
	}
	for _, name := range []string{"company.yaml", "AGENTS.md", "policy.md", "SKILL.md"} {
		grow(name, sized(1000, "# *\n"), n[0], "1 MiB")
	}
	d.ok("desk", "check", d.dir)

	answer := limit(t, "One answer from a page or a table")[0]
	page := d.ok("--json", "desk", "try", d.dir, "policy")
	contains(t, page, "next_offset")
	equal(t, "an answer is about as long as the limit", len(page) > answer/2 && len(page) < answer+200, true)

	if endsQuickly(t) {
		return
	}
	grow("orders.csv", "2001,third@example.com,Wool socks,18.90 EUR,shipped,2026-12-29,,\n", n[1], "64 MiB")
	d.capped(1536).start("desk", "try", d.dir, "orders", "--as", "third@example.com").ends().exits(0, "2001", "next_offset")
}

func TestLimitsOfAPublishedCall(t *testing.T) {
	d, n := deskAtLimit(t, "A call's arguments; one string in them")
	d.publish()
	customer := d.customer(firstCustomer)
	call := func(characters, size int) string {
		text := `{"order_id":"1001","reason":"` + strings.Repeat("é", characters) + `"}`
		return text + strings.Repeat(" ", max(size-len(text), 0))
	}
	customer.propose("return_order", call(n[1], n[0]))
	contains(t, customer.gets(http.StatusBadRequest, "return_order", call(n[1]+1, 0), nil), "2000")
	contains(t, customer.gets(http.StatusRequestEntityTooLarge, "return_order", call(1, n[0]+1), nil), "64 KiB")
}

func TestLimitsOfPasswords(t *testing.T) {
	d, n := deskAtLimit(t, "A password")
	d.publish()
	password := d.account("customer", firstCustomer)
	b := d.browser()
	signIn := func(name, password string) string {
		return b.post("/account/sign-in", "name", name, "password", password)
	}
	signIn(firstCustomer, password)
	for _, refused := range []string{strings.Repeat("é", n[0]-1), sized(n[1]+1, "*")} {
		contains(t, b.post("/account/password", "password", password, "new", refused), "at least 12 characters, and at most 72 bytes")
	}
	if endsQuickly(t) {
		return
	}
	for _, next := range []string{sized(n[0], "*"), sized(n[1], "*")} {
		contains(t, b.post("/account/password", "password", password, "new", next), "password is changed")
		password = next
		signIn(firstCustomer, password)
	}

	// Tries are counted by the quarter of an hour, so the count may start anew once.
	n = limit(t, "Wrong passwords in 15 minutes")
	allowed := func(name func(int) string) (count int) {
		for !strings.Contains(signIn(name(count), "a guess"), "too many wrong passwords") {
			count++
		}
		return count
	}
	began := time.Now().Truncate(15 * time.Minute)
	one, others := allowed(func(int) string { return firstCustomer }), allowed(func(i int) string { return fmt.Sprint("guess", i) })
	if time.Now().Truncate(15 * time.Minute).Equal(began) {
		equal(t, "tries at one account", one, n[0])
		equal(t, "tries from one address", one+others, n[2])
	}
}

func TestLimitsOfPublishedScripts(t *testing.T) {
	d, n := deskAtLimit(t, "A script's or a command's time")
	program(t, "bwrap")
	d.save("nap.sh", "#!/bin/sh\nread -r given\ndate +%s\nsleep $(echo \"$given\" | tr -dc 0-9)\ndate +%s\n")
	const nap = "tools:\n  %s: {description: Nap, script: nap.sh, effect: read, public: true, parameters: {s: Seconds}%s}"
	block := d.block()
	d.declare(fmt.Sprintf(nap, "long", fmt.Sprint(", timeout_seconds: ", n[1]*60+1)))
	d.refuses("at most 600", "desk", "check", d.dir)
	d.save("company.yaml", block)
	d.declare(fmt.Sprintf(nap, "long", fmt.Sprint(", timeout_seconds: ", n[1]*60)), fmt.Sprintf(nap, "nap", ""))
	d.ok("desk", "check", d.dir)

	atOnce := limit(t, "Scripts at once")[0]
	if endsQuickly(t) {
		return
	}
	d.env = append(d.env, "GOMAXPROCS=1")
	d.publish()
	visitor, naps := d.visitor(), make([][]string, atOnce+1)
	var all sync.WaitGroup
	for i := range naps {
		all.Go(func() {
			_, answer, _ := visitor.try("nap?s=10", "", nil)
			naps[i] = regexp.MustCompile(`\d{10}`).FindAllString(answer, -1)
		})
	}
	all.Wait()
	slices.SortFunc(naps, slices.Compare)
	equal(t, "the last to fit began before the first ended", naps[atOnce-1][0] < naps[0][1], true)
	equal(t, "one more waited", naps[atOnce][0] >= naps[0][1], true)

	try := func(tool string, seconds int) *process {
		return d.start("desk", "try", d.dir, tool, fmt.Sprintf(`{"s":"%d"}`, seconds))
	}
	within, raised := try("nap", n[0]*3/4), try("long", n[0]+5)
	try("nap", 2*n[0]).lasts(n[0]).exits(1, "more than 60 s")
	within.exits(0)
	raised.exits(0)
}

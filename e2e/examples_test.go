package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/satchel/satchel/internal/agent/install"
	"github.com/satchel/satchel/internal/model/modeltest"
)

func example(name string) string { return must(filepath.Abs("../examples/" + name)) }

func (o *owner) installExample(name string) install.Inspection {
	o.t.Helper()
	in := result[install.Inspection](o, "agent", "install", example(name), "--grant")
	equal(o.t, "what of it does not work", fmt.Sprint(in.Unsupported), "[]")
	return in
}

func (o *owner) scheduleStates() (states string) {
	for _, s := range result[[]struct {
		ID     string `json:"id"`
		Status string `json:"status"`
	}](o, "schedule", "list") {
		states += s.ID + " " + s.Status + "\n"
	}
	return states
}

func loadSkill(name string) modeltest.Call {
	return modeltest.Call{Name: "skill_load", Arguments: `{"name": "` + name + `"}`}
}

func TestTheExpensesExampleTotalsItsLedgerExactly(t *testing.T) {
	t.Parallel()
	program(t, "python3")
	const ledger = "files/expenses/ledger.csv"
	total := modeltest.Call{Name: "expenses_report-scripts", Arguments: `{"script": "scripts/total.py", "args": ["2027-03"]}`}
	o := newOwner(t, modeltest.Steps(loadSkill("add-receipt"), modeltest.Call{Name: "memory_write", Arguments: `{"path": "` + ledger + `", "content":
		"date,shop,category,amount,currency\n2027-03-01,\"Nets, Ltd\",boat,0.10,EUR\n2027-03-02,Dock,Boat,0.20,eur\n2027-04-01,Dock,boat,9,EUR\n2027-03-03,Inn,food,-5,USD\n"}`}, loadSkill("report"), total))
	o.needsConfinement()
	o.installExample("expenses")
	contains(t, o.ok("ask", "--agent", "expenses", "Note these, and total March."), "boat: 0.30 EUR", "Total: 0.30 EUR", "Total: -5 USD")
	o.write(ledger, "\ufeffDate,Shop,Category,Amount,Currency\r\n2027-03-01,Dock,boat,2.50,EUR\r\n,,,,\r\n")
	o.callAs("expenses", total.Name, total.Arguments).exits(0, "Total: 2.50 EUR")
	o.edit(ledger, "2.50", `"2,50"`)
	o.callAs("expenses", total.Name, total.Arguments).exits(1, "line 2 needs its amount")
}

func TestTheWeeklyReviewExampleReadsTheJournalAndCannotChangeIt(t *testing.T) {
	t.Parallel()
	o := newOwner(t, modeltest.Steps(loadSkill("review"), modeltest.Call{Name: "memory_read", Arguments: `{"path": "files/journal/monday.md"}`},
		modeltest.Call{Name: "memory_write", Arguments: `{"path": "files/reviews/2027-03-07.md", "content": "Done: the nets."}`}))
	o.write("files/journal/monday.md", "Mended the nets.")
	equal(t, "schedules", fmt.Sprint(o.installExample("weekly-review").Schedules), "[sunday]")
	equal(t, "after the grant", o.scheduleStates(), "weekly-review.sunday off\n")
	o.ok("ask", "--agent", "weekly-review", "How was my week?")
	contains(t, o.lastRequest()+o.read("files/reviews/2027-03-07.md"), "Still open", "Mended the nets.", "Done: the nets.")
	o.callAs("weekly-review", "memory_write", `{"path": "files/journal/tuesday.md", "content": "x"}`).exits(1)
}

func TestTheResearcherExampleNeedsTheWebAndSeesNoFiles(t *testing.T) {
	t.Parallel()
	site := newWebsite(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<p>The moon makes the tides.</p>") })
	o := newOwner(t, modeltest.Steps(loadSkill("brief"), modeltest.Call{Name: "web_fetch", Arguments: `{"url": "` + site.url + `/tides"}`}))
	o.write("files/diary.md", "Private")
	o.start("agent", "install", example("researcher")).exits(1, "dependency_unavailable", "web_fetch")
	o.ok("web", "on", "fetch", "--allow-private", site.host)
	o.installExample("researcher")
	contains(t, o.ok("ask", "--agent", "researcher", "Why are there tides? Start at "+site.url+"/tides"), "The moon makes the tides.")
	contains(t, o.lastRequest(), "Ask the owner for pages to start from")
	o.callAs("researcher", "memory_read", `{"path": "files/diary.md"}`).exits(1)
}

package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel/satchel/pap"
)

func TestAPublishedScriptIsConfinedAndToldItsCustomer(t *testing.T) {
	t.Parallel()
	program(t, "bwrap")
	d := newDesk(t, nil)
	d.env = append(d.env, "SHOP_KEY=shop-key-4cR8tLpW2m")
	d.save("who.sh", `#!/bin/sh
read -r args
echo "account=$SATCHEL_ACCOUNT args=$args key=$SHOP_KEY model=$DESK_MODEL_KEY"
cat ../satchel-companies/order-desk.db 2>/dev/null || echo "no database"
touch ./left 2>/dev/null || echo "no writing"
`)
	d.save("quote.sh", "#!/bin/sh\necho '{\"fee\": 12.50, \"margin\": 3}'\n")
	d.save("wrap.sh", `#!/bin/sh
read -r terms
case $terms in
  *gold*) echo "We are out of gold paper."; exit 77;;
  *crash*) echo "the password is hunter2" >&2; exit 1;;
esac
echo "$terms"
`)
	d.declare(`tools:
  who: {description: Who, script: who.sh, effect: read, scope: 'orders:read', env: [SHOP_KEY], parameters: {count: {description: How many, type: integer}}}
  quote: {description: The fee, script: quote.sh, effect: read, public: true}
  wrap: {description: Gift-wrap, script: wrap.sh, scope: 'orders:return', parameters: {paper: Which paper}}`,
		"operations:\n  - {tool: wrap, lookup: quote, terms: [fee], summary: 'Wrap it in {paper}, for {fee}'}")
	p := d.publish()
	staff, customer := d.staff(), d.customer(firstCustomer)

	contains(t, customer.gets(http.StatusOK, "who?count=2", "", nil), `account=first@example.com args={\"count\":2} key=[redacted] model=\n`, "no database", "no writing")
	equal(t, "the summary", customer.propose("wrap", `{"paper":"red"}`).Summary, "Wrap it in red, for 12.50")
	equal(t, "what the script was given", customer.performs(http.StatusOK, "wrap", `{"paper":"red"}`), `{"fee":12.50,"paper":"red"}`)
	contains(t, customer.performs(http.StatusUnprocessableEntity, "wrap", `{"paper":"gold"}`), "out of gold paper")
	omits(t, customer.performs(http.StatusServiceUnavailable, "wrap", `{"paper":"crash"}`), "hunter2")
	contains(t, staff.get("/staff"), "Wrap it in crash", "gave no clear answer", "hunter2")
	p.says("operation.unknown")
}

func TestABackendGetsOnlyTheDeclaredArgumentsAndTheVerifiedAccount(t *testing.T) {
	t.Parallel()
	d := newDesk(t, nil)
	var asked atomic.Value
	d.withTill(func(w http.ResponseWriter, r *http.Request) {
		body := string(must(io.ReadAll(r.Body)))
		asked.Store(r.URL.Path + " " + body + " " + r.Header.Get("Authorization"))
		switch body {
		case `{"number":409}`:
			http.Error(w, "That was refunded already.", http.StatusConflict)
		case `{"number":401}`:
			http.Error(w, "The shop's contract has lapsed.", http.StatusUnauthorized)
		default:
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"with":%q}`, r.Header.Get("Authorization"))
		}
	})
	type pointsOf struct {
		Member string `json:"member"`
		Year   int    `json:"year"`
	}
	loyalty := sdk.NewServer(&sdk.Implementation{Name: "loyalty"}, nil)
	sdk.AddTool(loyalty, &sdk.Tool{Name: "get.points", Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true}}, func(_ context.Context, _ *sdk.CallToolRequest, in pointsOf) (*sdk.CallToolResult, pointsOf, error) {
		return nil, in, nil
	})
	remote := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return loyalty }, &sdk.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(remote.Close)
	d.declare("backends:\n  loyalty: {mcp: '"+remote.URL+"'}",
		"tools:\n  points: {description: Points, backend: loyalty, call: get.points, scope: 'orders:read', account: member, parameters: {year: {description: When, type: integer}}}")
	p := d.publish()
	customer := d.customer(firstCustomer)

	equal(t, "the answer", customer.performs(http.StatusOK, "refund", `{"number":7}`), `{"with":"Bearer [redacted]"}`)
	equal(t, "what the till was asked", asked.Load(), any(`/customers/first@example.com/refunds {"number":7} Bearer till-key-7Kq2mVx9Lp`))
	customer.gets(http.StatusBadRequest, "refund", `{"number":7,"approved_by_manager":true}`, nil)
	customer.gets(http.StatusBadRequest, "refund", `{"number":7,"customer":"second@example.com"}`, nil)
	contains(t, customer.performs(http.StatusUnprocessableEntity, "refund", `{"number":409}`), "refunded already")
	omits(t, customer.performs(http.StatusFailedDependency, "refund", `{"number":401}`), "lapsed", "127.0.0.1")
	p.says("contract has lapsed")
	contains(t, customer.gets(http.StatusOK, "points?year=2026", "", nil), firstCustomer, "2026")
	customer.gets(http.StatusBadRequest, "points?year=2026&member=second@example.com", "", nil)

	// The same tools, through the company's own MCP server.
	endpoint := d.site.Origin + "/mcp"
	session := must(sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(),
		&sdk.StreamableClientTransport{Endpoint: endpoint, HTTPClient: &http.Client{Transport: must(customer.MCP(endpoint))}}, nil))
	t.Cleanup(func() { _ = session.Close() })
	equal(t, "tools", len(must(session.ListTools(t.Context(), nil)).Tools), 5)
	call := func(name string, arguments map[string]any, meta sdk.Meta) string {
		return string(must(json.Marshal(must(session.CallTool(t.Context(), &sdk.CallToolParams{Name: name, Arguments: arguments, Meta: meta})).StructuredContent)))
	}
	contains(t, call("orders", nil, nil), "Rain jacket")
	proposed := decode[pap.Error](t, call("refund", map[string]any{"number": 8}, nil)).Operation
	omits(t, asked.Load().(string), `"number":8`)
	call("refund", map[string]any{"number": 8}, sdk.Meta{pap.MetaApproval: approvalOf(proposed)})
	contains(t, asked.Load().(string), `"number":8`)
}

// stockServer says that it has as many as its first argument.
const stockServer = `#!/bin/sh
while read -r line; do
  id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
  case $line in
    *'"initialize"'*) result='{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"stock","version":"1"}}';;
    *tools/list*) result='{"tools":[{"name":"count","inputSchema":{"type":"object"}}]}';;
    *tools/call*) result='{"content":[{"type":"text","text":"'$1' in stock"}]}';;
    *) continue;;
  esac
  echo '{"jsonrpc":"2.0","id":'$id',"result":'$result'}'
done
`

func TestAPublishedMCPCommandIsStartedFromTheDefinition(t *testing.T) {
	t.Parallel()
	program(t, "bwrap")
	d := newDesk(t, nil)
	d.save("stock.sh", stockServer)
	d.declare("backends:\n  stock: {command: [./stock.sh, '42']}", "tools:\n  stock: {description: Stock, backend: stock, call: count, public: true}")
	d.start("desk", "try", d.dir, "stock").exits(1, "does more than read")
	d.save("company.yaml", strings.Replace(d.block(), "call: count,", "call: count, effect: read,", 1))
	contains(t, d.ok("desk", "try", d.dir, "stock"), "42 in stock")
}

func TestTasksAndSkillsComeFromTheDefinition(t *testing.T) {
	t.Parallel()
	d := newDesk(t, nil)
	equal(t, "making a folder", os.Mkdir(d.dir+"/returning", 0o700), nil)
	d.save("returning/SKILL.md", "---\nname: returning\ndescription: How to return an order\n---\nLook the order up first.\n")
	block := d.block()
	d.declare("skills: [returning, returning/SKILL.md]")
	d.start("desk", "check", d.dir).exits(2, "an earlier skill is named returning")
	d.save("company.yaml", block+"skills: [returning]\n")
	d.publish()
	v := d.visitor()
	equal(t, "the excluded task", must(v.Tasks(t.Context())).Excluded[0].Task, "Change the address of an order")
	contains(t, string(must(v.Skill(t.Context(), "returning"))["SKILL.md"]), "Look the order up first.")
	equal(t, "the hint of reading", v.Company().Hint("orders:read"), pap.ScopeHint{Changes: pap.ChangesNone, PersonalData: true})
	equal(t, "the hint of returning", v.Company().Hint("orders:return"), pap.ScopeHint{Changes: pap.ChangesIrreversible, PersonalData: true})
	contains(t, v.asks("Hello?").said, "cannot answer yet")
}

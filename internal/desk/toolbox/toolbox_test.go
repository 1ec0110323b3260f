package toolbox

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"

	"github.com/satchel/satchel/internal/broker"
	"github.com/satchel/satchel/internal/desk/definition"
	"github.com/satchel/satchel/internal/tool"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

const (
	block = `name: Shop
scopes:
  read: {description: See your orders}
  write: {description: Change them}
tools:
  orders:
    description: Orders
    table: orders.csv
    scope: read
    account: Email
    parameters: {order_id: Which}
  cancel:
    description: Cancel one
    request: true
    scope: write
    parameters: {order_id: Which}
operations:
  - tool: cancel
    lookup: orders
    terms: [total]
    summary: Cancel {order_id}, and refund {total}
`
	orders = "Order ID,Email,Total\n1,ada@example.com,\"1,50 €\"\n2,ben@example.com,7\n"
	till   = `{"openapi":"3.1.0","info":{"title":"T","version":"1"},"paths":{"/refunds":{"post":{"operationId":"refund","responses":{"200":{"description":"ok"}},
		"requestBody":{"required":true,"content":{"application/json":{"schema":{"type":"object","required":["order"],"properties":{"order":{"type":"string"},"customer":{"type":"integer"}}}}}}}}}}`
)

// open takes files as names and contents in turn, beside a definition that is sound without them.
func open(t testing.TB, files ...string) (*Toolbox, error) {
	dir := t.TempDir()
	files = append([]string{"AGENTS.md", "Help.", "company.yaml", block, "orders.csv", orders, "till.json", till}, files...)
	for i := 0; i < len(files); i += 2 {
		if err := os.WriteFile(filepath.Join(dir, files[i]), []byte(files[i+1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	d, err := definition.Load(dir)
	if err != nil {
		return nil, err
	}
	return Open(t.Context(), Config{Definition: d, Broker: must(broker.WithoutVault(nil)), Log: slog.New(slog.DiscardHandler)})
}

func call(t testing.TB, b *Toolbox, name, account, args string) string {
	result, err := b.Tools[name].Run(t.Context(), tool.Call{ActorID: account, Args: jsontext.Value(args)})
	if err != nil {
		return err.Error()
	}
	return string(result.Value)
}

func says(t *testing.T, got any, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		t.Errorf("got %v\nwant %s", got, want)
	}
}

func TestEachMistakeIsNamedWithItsLine(t *testing.T) {
	t.Parallel()
	const backend = "backends:\n  till: {openapi: till.json, url: 'https://till.example'}\ntools:\n  refund:\n    description: Refund\n    backend: till\n    scope: write\n"
	for _, c := range []struct{ from, to, want string }{
		{"name: Shop", "title: Shop", `1: unknown field "title"`},
		{"name: Shop", "name: ''", "1: the company needs a name"},
		{"name: Shop", "name: [a, b]", "1: this value is of the wrong kind"},
		{"name: Shop", "name: Shop\nname: Other", "2: mapping key"},
		{"name: Shop", "name: Shop\ninterfaces:\n  - agent\n  - fax", `4: "fax" is not an interface`},
		{"name: Shop", "name: Shop\nregistered_agents:", "2: registered_agents has no value"},
		{"name: Shop", "name: Shop\nregistered_agents: []", "2: registered_agents has no value"},
		{"name: Shop", "name: Shop\nregistered_agents: [atlas.example]", `2: "atlas.example" is not a client ID`},
		{"name: Shop", "name: Shop\nsigned_out:", "2: signed_out has no value"},
		{"name: Shop", "name: Shop\nsigned_out: no", "2: this value is of the wrong kind"},
		{"name: Shop", "name: Shop\nlimits:\n  retention_days: 1.000", `3: "1.000" must be a whole number`},
		{"name: Shop", "name: Shop\nmodel: {api: openai, url: 'http://model.example/v1', model: m, context: 9000}", "2: customers' data would cross the internet unencrypted"},
		{"name: Shop", "name: Shop\nmodel:\n  key_env: sk-live-1234", "3: this takes the name of an environment variable"},
		{"name: Shop", "name: Shop\nexcluded_tasks:\n  - task: Cancel\n    url: ftp://shop.example", "4: url must be"},
		{"  read:", "\tread:", "3: it is indented with a tab"},
		{"  read: {description: See your orders}", "  read:", "3: the scope read needs a description"},
		{"  write: {", "  poppy:all: {description: All}\n  write: {", "4: scopes that start with poppy:"},
		{"Change them}", "Change them, changes: none}", "4: write says that it changes nothing, and cancel needs it"},
		{"    scope: read\n    account: Email\n", "", "6: the tool orders needs either scope:"},
		{"    account: Email\n", "", "6: the tool orders needs account:"},
		{"    scope: read\n", "    public: true\n", "10: account goes with a table or a backend that has a scope"},
		{"scope: read", "scope: raed", `9: there is no scope "raed"`},
		{"account: Email", "account: Mail", "8: orders.csv: it has no column mail; its columns are order_id, email, total"},
		{"account: Email", "account: Email\n    columns:", "11: columns names none"},
		{"account: Email", "account: Email\n    columns: [Total]", "8: order_id is a parameter or a term, so it must be one of the columns"},
		{"account: Email", "account: Email\n    columns: [Order ID, Total, '#']", `8: "#" cannot name a column`},
		{"account: Email", "account: '@'", `8: "@" cannot name a column`},
		{"{order_id: Which}\noperations", "\n      order_id:\n        description: Which\n        choices:\noperations", "19: choices has no value"},
		{"orders.csv", "order.csv", "8: there is no file order.csv"},
		{"orders.csv", "..", "8: .. is outside the definition's folder"},
		{"{order_id: Which}\n  cancel", "{order_id: Which, email: Whose}\n  cancel", "11: email is the account"},
		{"{order_id: Which}\noperations", "\n      order_id:\n        about: Which\noperations", `18: unknown field "about"`},
		{"    request: true\n", "", "12: the tool cancel needs exactly one of"},
		{"tool: cancel", "tool: cancle", "18: an operation needs tool:"},
		{"tool: cancel", "tool: orders", "18: orders only reads"},
		{"    parameters: {order_id: Which}\n  cancel", "\n  cancel", "19: the lookup could not find one row"},
		{"lookup: orders", "lookup: cancel", "19: cancel does more than read"},
		{"    lookup: orders\n", "", "18: terms and when name fields"},
		{"lookup: orders", "lookup:", "19: lookup has no value"},
		{"lookup: orders", "lookup: orders\n    when:", "20: when has no value"},
		{"lookup: orders", "lookup: orders\n    user_only:", "20: user_only has no value"},
		{"{order_id: Which}\noperations", "{order_id: {description: Which, type: integer}}\noperations", "19: order_id has another type in the lookup"},
		{"tools:\n", "tools:\n  prices: {description: P, table: orders.csv, public: true}\n", "6: the tool prices needs columns:"},
		{"refund {total}", "refund {total} to {card}", "21: the summary has {card}"},
		{", and refund {total}", "", "21: the summary leaves out {total}"},
		{"tools:\n", backend + "    call: repay\n    account: customer\n", `12: "repay" names no operation`},
		{"tools:\n", backend + "    call: refund\n    account: client\n", "13: refund takes no argument named client; it takes: customer, order"},
		{"tools:\n", backend + "    call: refund\n    account: customer\n", "12: refund needs order"},
	} {
		_, err := open(t, "company.yaml", strings.Replace(block, c.from, c.to, 1))
		if says(t, err, "company.yaml:"+c.want); strings.Contains(fmt.Sprint(err), "sk-live") {
			t.Error("a key was quoted")
		}
	}
}

func TestACSVAsPeopleSaveIt(t *testing.T) {
	t.Parallel()
	const ada = `{"rows":[{"order_id":"1","total":"1,50 €"}],"total":1}`
	for name, c := range map[string]struct{ text, want string }{
		"clean":                        {orders, ada},
		"from Windows":                 {"\ufeff" + strings.ReplaceAll(orders, "\n", "\r\n"), ada},
		"from an old Mac":              {strings.ReplaceAll(orders, "\n", "\r"), ada},
		"with semicolons":              {"sep=;\nOrder ID;Email;Total\n1;ada@example.com;1,50 €\n", ada},
		"as Unicode text":              {must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("Order ID\tEmail\tTotal\r\n1\tada@example.com\t1,50 €\r\n")), ada},
		"with a title and a sum":       {"Orders, by \"date\"\n,,\n" + orders + ",,\nSum,,8\n", ada},
		"typed with spaces":            {" order_id , EMAIL , Total ,\n 1 , Ada@Example.com , \"1,50 €\",\n", ada},
		"with a letter like ASCII":     {orders + "3,\u212Aim@example.com,1\n", ada},
		"with a shifted row":           {orders + "3,Smith, Ann,ada@example.com,9\n", "orders.csv:4: the row has 5 cells and the header 3"},
		"shifted into a blank":         {"Order ID,Email,Total,Note\n1,ada@example.com,1,50 €,\n2,ben@example.com,7\n", "orders.csv:2: the row has 5 cells and the header 4"},
		"with each row ended":          {"Order ID,Email,Total\n1,ada@example.com,\"1,50 €\",\n,\n2,ben@example.com,7,\n", ada},
		"ended, and shifted":           {"Order ID,Email,Total,Note\n2,ben@example.com,7,,\n1,ada@example.com,1,50 €,,\n", "orders.csv:3: the row has 6 cells and the header 4"},
		"with a row from another file": {orders + "3;ada@example.com;9\n", "orders.csv:4: the whole row is one cell"},
		"with a row in quotes":         {orders + "\"3,ada@example.com,9\"\n", "orders.csv:4: the whole row is one cell"},
		"with a footnote":              {orders + "\"With tax, postage, and fees\"\n", ada},
		"with an open quote":           {"Order ID,Email,Total\n1,ada@example.com,\"5\n2,ben@example.com,7\n", "orders.csv:2: "},
		"with a column twice":          {"Order ID,Email,email,Total\n", "two columns are named email"},
		"not UTF-8":                    {"Order ID,Email,Total\n1,ada@example.com,5 \x80\n", "save it as UTF-8"},
		"empty":                        {"", "it is empty"},
	} {
		t.Run(name, func(t *testing.T) {
			b, err := open(t, "orders.csv", c.text)
			if err != nil {
				says(t, err, c.want)
				return
			}
			says(t, call(t, b, "orders", "ada@example.com", "{}"), c.want)
			says(t, call(t, b, "orders", "kim@example.com", "{}")+call(t, b, "orders", "", "{}"), `{"rows":[],"total":0}{"rows":[],"total":0}`)
		})
	}
}

func TestAPageWithNoTextIsAMistake(t *testing.T) {
	t.Parallel()
	for name, text := range map[string]string{"policy.md": "\ufeff\r\n", "policy.html": "<title>Shop</title><div id=app></div><script>draw()</script>"} {
		_, err := open(t, name, text, "company.yaml", strings.Replace(block, "tools:\n", "tools:\n  policy: {description: P, page: "+name+", public: true}\n", 1))
		says(t, err, "company.yaml:6: "+name+" has no text")
	}
}

func TestAFileThatCouldNotBeOpenedIsTriedAgain(t *testing.T) {
	t.Parallel()
	var failure error = &os.PathError{Op: "open", Path: "orders.csv", Err: syscall.EMFILE}
	f := &file[string]{definition: must(open(t)).config.Definition, name: "orders.csv", read: func() (string, error) { return "rows", failure }}
	_, err := f.get()
	says(t, err, "too many open files")
	failure = nil
	says(t, fmt.Sprintln(f.get()), "rows <nil>")
}

func TestBlankLimitsAreTheDefaults(t *testing.T) {
	t.Parallel()
	for _, blank := range []string{"limits:\n", "limits:\n  retention_days:\n"} {
		says(t, must(open(t, "company.yaml", block+blank)).config.Definition.Limits.RetentionDays, "90")
	}
}

func TestALongTableOrPageIsReadWholeInParts(t *testing.T) {
	t.Parallel()
	table, page := "Order ID,Email,Total\n", strings.Repeat("Returns are frée. ", 3000)
	for i := range 2000 {
		table += fmt.Sprintf("%d,ada@example.com,5\n", i)
	}
	b := must(open(t, "orders.csv", table, "policy.md", page, "terms.html", "<p>Free <b>returns</b></p><script>track()</script>", "company.yaml",
		strings.Replace(block, "tools:\n", "tools:\n  policy: {description: P, page: policy.md, public: true}\n  terms: {description: T, page: terms.html, public: true}\n", 1)))
	var rows []map[string]string
	var text string
	for _, name := range []string{"orders", "policy"} {
		for offset, parts := 0, 0; parts == 0 || offset > 0; parts++ {
			var part struct {
				Rows []map[string]string `json:"rows"`
				Text string              `json:"text"`
				Next int                 `json:"next_offset"`
			}
			answer := call(t, b, name, "ada@example.com", fmt.Sprintf(`{"offset":%d}`, offset))
			if err := json.Unmarshal([]byte(answer), &part); err != nil || len(answer) > tool.MaxShown {
				t.Fatalf("a part of %d bytes: %v", len(answer), err)
			}
			rows, text, offset = append(rows, part.Rows...), text+part.Text, part.Next
		}
	}
	if len(rows) != 2000 || rows[1999]["order_id"] != "1999" || text != page {
		t.Errorf("read %d rows, and %d of %d bytes", len(rows), len(text), len(page))
	}
	if got := call(t, b, "terms", "", "{}"); !strings.Contains(got, "Free") || strings.ContainsAny(got, "<(") {
		t.Errorf("an HTML page came as %s", got)
	}
}

func TestAReplacedTableIsNeverServedStale(t *testing.T) {
	t.Parallel()
	b := must(open(t))
	replace := func(text string) string {
		if err := os.WriteFile(filepath.Join(b.config.Definition.Dir, "orders.csv"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return call(t, b, "orders", "ada@example.com", "{}")
	}
	says(t, replace(orders+"3,ada@example.com,9\n"), `"total":2`)
	says(t, replace("Order ID,Total\n1,5\n"), "it has no column email")
	says(t, replace(orders), `"total":1`)

	path, outside := filepath.Join(b.config.Definition.Dir, "orders.csv"), filepath.Join(t.TempDir(), "orders.csv")
	if err := errors.Join(os.WriteFile(outside, []byte(orders), 0o600), os.Remove(path)); err != nil {
		t.Fatal(err)
	}
	says(t, call(t, b, "orders", "ada@example.com", "{}"), "there is no file orders.csv")
	if err := os.Symlink(outside, path); err != nil {
		t.Fatal(err)
	}
	says(t, call(t, b, "orders", "ada@example.com", "{}"), "outside the definition's folder")
}

func TestTermsComeFromOneRowOfTheCustomers(t *testing.T) {
	t.Parallel()
	b := must(open(t, "orders.csv", orders+"A7,ada@example.com,{order_id}\n8,ada@example.com,1\n8,ada@example.com,2\n"))
	for order, want := range map[string]string{
		"1": "Cancel 1, and refund 1,50 €", " a7 ": "Cancel A7, and refund {order_id}", "2": "No record", "8": "2 records match", " ": "order_id is blank",
	} {
		_, summary, err := b.Terms(b.config.Definition.Operations[0], jsontext.Value(`{"order_id":"`+order+`"}`), func(lookup *tool.Tool, args jsontext.Value) (jsontext.Value, error) {
			return jsontext.Value(call(t, b, lookup.Name, "ada@example.com", string(args))), nil
		})
		says(t, fmt.Sprint(summary, err), want)
	}
}

func TestAnAccountIsANumberOnlyWhereItReadsBackTheSame(t *testing.T) {
	t.Parallel()
	l := layout{groups: map[string][]string{"customer": {"", "json"}}, account: "customer", numbered: true}
	for account, want := range map[string]string{"7": `{"customer":7,"json":{"customer":7}}`, "007": `"007"`, "+7": `"+7"`} {
		says(t, string(must(json.Marshal(l.arguments(object{"customer": jsontext.Value("9")}, account), json.Deterministic(true)))), want)
	}
}

// A call's time does not depend on how many other customers the file has.
func BenchmarkTable(b *testing.B) {
	for _, rows := range []int{1000, 1_000_000} {
		var text strings.Builder
		text.WriteString("Order ID,Email,Total\n")
		for i := range rows {
			fmt.Fprintf(&text, "%d,customer%d@example.com,129.00 EUR\n", i, i/5)
		}
		box := must(open(b, "orders.csv", text.String()))
		b.Run(fmt.Sprint("read/", rows), func(b *testing.B) {
			for b.Loop() {
				must(newTable(text.String(), box.config.Definition.Tools["orders"], nil))
			}
		})
		b.Run(fmt.Sprint("call/", rows), func(b *testing.B) {
			for b.Loop() {
				call(b, box, "orders", "customer7@example.com", "{}")
			}
		})
	}
}

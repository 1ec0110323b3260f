package e2e

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/model/modeltest"
)

func TestAPublishedAgentReadsItsSkillsAndNoCustomersData(t *testing.T) {
	t.Parallel()
	var system atomic.Value
	d := newDesk(t, func(r modeltest.Request) modeltest.Reply {
		system.Store(r.Messages[0].Text())
		return obeying(r)
	})
	for name, text := range map[string]string{
		"sizing/SKILL.md":         "---\nname: sizing\ndescription: Advise on sizes\n---\nJackets run small.\n",
		"sizing/charts/boots.md":  "A 42 is a 9.",
		"sizing/fits.csv":         "email,size\nsecond@example.com,XXL\n",
		"sizing/buyers.json":      `["second@example.com"]`,
		"sizing/.key.txt":         "hunter2",
		"sizing/scripts/key.txt":  "hunter2",
		"sizing/.env":             "KEY=hunter2",
		"sizing/scripts/quote.sh": "echo hunter2",
		"returning/SKILL.md":      "---\nname: returning\ndescription: For customers' agents\n---\nLook first.\n",
		"torn/SKILL.md":           "No front matter.",
	} {
		must(0, os.MkdirAll(filepath.Join(d.dir, "skills", filepath.Dir(name)), 0o700))
		d.save("skills/"+name, text)
	}
	must(0, os.Symlink("../../orders.csv", d.dir+"/skills/sizing/orders.csv"))
	must(0, os.Symlink("fits.csv", d.dir+"/skills/sizing/alias.txt"))
	must(0, os.Symlink("../../orders.csv", d.dir+"/skills/sizing/orders.txt"))
	d.declare("skills: [skills/returning]", "tools:\n  fits: {description: Sizes, table: skills/sizing/fits.csv, scope: 'orders:read', account: email}")
	d.start("desk", "check", d.dir).exits(0, "left out: skills/torn/SKILL.md", "no tool runs a script of skills/sizing/scripts")
	d.publish()
	v := d.visitor()
	said := v.asks(`call skill_load {"name":"sizing"}`).said
	contains(t, said, "Jackets run small.", "as file to read it: charts/boots.md]")
	contains(t, system.Load().(string), "- sizing: Advise on sizes")
	omits(t, system.Load().(string), "returning", "torn")
	contains(t, v.asks(`call skill_load {"name":"sizing","file":"charts/boots.md"}`).said, "A 42 is a 9.")
	for _, file := range []string{"fits.csv", "alias.txt", "orders.csv", "orders.txt", "buyers.json", ".key.txt", "scripts/key.txt", "../../orders.csv", "../../company.yaml", ".env", "scripts/quote.sh"} {
		contains(t, v.asks(`call skill_load {"name":"sizing","file":"`+file+`"}`).said, "no text file")
	}
	v.gets(http.StatusNotFound, "skill_load?name=sizing", "", nil)
}

func TestTheServersOfMCPJSONAreBackends(t *testing.T) {
	t.Parallel()
	program(t, "bwrap")
	d := newDesk(t, obeying)
	type member struct {
		Member string `json:"member"`
	}
	loyalty := sdk.NewServer(&sdk.Implementation{Name: "loyalty"}, nil)
	for _, name := range []string{"points", "everyone"} {
		sdk.AddTool(loyalty, &sdk.Tool{Name: name, Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true}}, func(_ context.Context, _ *sdk.CallToolRequest, in member) (*sdk.CallToolResult, member, error) {
			return nil, in, nil
		})
	}
	remote := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(r *http.Request) *sdk.Server {
		if r.Header.Get("X-Shop")+" "+r.Header.Get("Authorization") != "north Bearer loyalty-key-9Xw3" {
			return nil
		}
		return loyalty
	}, &sdk.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(remote.Close)
	d.env = append(d.env, "LOYALTY_KEY=loyalty-key-9Xw3")
	d.save("stock.sh", strings.Replace(stockServer, "\n", "\n"+`echo "$1$UNIT" > "$PLUGIN_DATA/n" && set -- "$(cat "$PLUGIN_DATA/n")"`+"\n", 1))
	servers := `{"$schema": "` + agent.MCPSchema + `", "mcpServers": {
		"in_stock": {"type": "stdio", "command": "sh", "args": ["${PLUGIN_ROOT}/stock.sh", "42"], "env": {"UNIT": "kg"}},
		"loyalty": {"type": "streamable-http", "url": "` + remote.URL + `", "headers": {"X-Shop": "north"}},
		"idle": {"type": "stdio", "command": "./absent"}}}`
	d.save("mcp.json", servers)
	d.declare("backends:\n  loyalty: {key_env: LOYALTY_KEY}", `tools:
  stock: {description: Stock, backend: in_stock, call: count, effect: read, public: true}
  points: {description: Points, backend: loyalty, call: points, scope: 'orders:read', account: member}`)
	d.start("desk", "check", d.dir).exits(0, "no tool uses the server idle of mcp.json")
	d.publish()
	customer := d.customer(firstCustomer)
	contains(t, d.visitor().asks("call stock {}").said, "42kg in stock")
	contains(t, customer.gets(http.StatusOK, "points", "", nil), firstCustomer)
	contains(t, customer.asks(`call points {"member":"`+secondCustomer+`"}`).said, "do not fit")
	contains(t, customer.asks(`call everyone {}`).said, "no tool of that name")

	d.save("mcp.json", strings.Replace(servers, `"type": "stdio", "command": "sh"`, `"command": "sh"`, 1))
	d.start("desk", "check", d.dir).exits(2, "company.yaml:", `there is no backend "in_stock"`, `it needs "type"`)
}

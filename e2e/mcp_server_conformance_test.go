package e2e

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel/satchel/internal/gateway"
)

// applicable are the server scenarios of what satchel offers. docs/mcp.md says why the others do not apply.
var applicable = []string{"server-initialize", "ping", "logging-set-level", "tools-list", "tools-call-simple-text", "tools-call-error", "json-schema-2020-12", "dns-rebinding-protection"}

func TestMCPConformanceSuiteAsAServer(t *testing.T) {
	t.Parallel()
	suite, dir := filepath.Join(npmPackage(t, "@modelcontextprotocol/conformance"), "dist", "index.js"), t.TempDir()
	o, fixtures, schemas := newOwner(t, nil), newMailServer(t), newMailServer(t)
	// The suite calls tools by name. Connections named test and json give satchel tools of those names.
	fixtures.offer(&mcp.Tool{Name: "simple_text", Description: "Says something."}, func() string { return "something" })
	fixtures.AddTool(&mcp.Tool{Name: "error_handling", Description: "Fails.", InputSchema: jsontext.Value(`{"type":"object"}`)}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		failed := new(mcp.CallToolResult)
		failed.SetError(errors.New("it failed"))
		return failed, nil
	})
	schemas.AddTool(&mcp.Tool{Name: "schema_2020_12_tool", Description: "Takes an address.", InputSchema: jsontext.Value(`{"$schema":"https://json-schema.org/draft/2020-12/schema",
		"type":"object","$defs":{"address":{"type":"object"}},"properties":{"address":{"$ref":"#/$defs/address"}},"additionalProperties":false}`)}, nil)
	token := result[gateway.Client](o, "client", "add", "referee").Token
	for name, s := range map[string]*mailServer{"test": fixtures, "json": schemas} {
		o.ok("tool", "add", name, "--url", s.url)
		o.ok("grant", "referee", "external:"+name, "--level", "full")
	}

	// The suite cannot send a token, so a proxy adds one. It passes Host and Origin on as they are.
	proxy := httptest.NewUnstartedServer(nil)
	behind := must(url.Parse(o.serve("--origin", "http://"+proxy.Listener.Addr().String()).url))
	proxy.Config.Handler = &httputil.ReverseProxy{Transport: &http.Transport{}, Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(behind)
		r.Out.Host = r.In.Host
		r.Out.Header.Set("Authorization", "Bearer "+token)
	}}
	proxy.Start()
	defer proxy.Close()
	referee := exec.Command(program(t, "node"), suite, "server", "--suite", "all", "--url", proxy.URL+"/mcp", "--output-dir", "results")
	referee.Dir, referee.Env = dir, []string{"HOME=" + dir}
	said, _ := referee.CombinedOutput() // the scenarios that do not apply fail

	ran := 0
	for _, file := range must(filepath.Glob(filepath.Join(dir, "results", "*", "checks.json"))) {
		scenario := regexp.MustCompile(`^server-(.+)-\d{4}-\d\d-\d\dT`).FindStringSubmatch(filepath.Base(filepath.Dir(file)))[1]
		if !slices.Contains(applicable, scenario) {
			continue
		}
		checks := decode[[]conformanceCheck](t, string(must(os.ReadFile(file))))
		if ran++; len(checks) == 0 || slices.ContainsFunc(checks, func(c conformanceCheck) bool { return c.Status != "SUCCESS" }) {
			t.Errorf("%s: %+v", scenario, checks)
		}
		if scenario == "tools-call-simple-text" || scenario == "tools-call-error" { // a refusal would pass the suite's own check
			contains(t, string(must(os.ReadFile(file))), map[bool]string{true: "it failed", false: "something"}[scenario == "tools-call-error"])
		}
	}
	if ran != len(applicable) {
		t.Fatalf("%d of %d scenarios ran:\n%s", ran, len(applicable), said)
	}
}

package e2e

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// handOver is the client that the suite runs. It passes the scenario to this
// test, which drives the real binary, and waits for the word to end.
const handOver = `at=$(echo "$MCP_CONFORMANCE_SCENARIO" | tr / _)
mkfifo "$at.end"
printf '%s\n%s' "$1" "$MCP_CONFORMANCE_CONTEXT" >"$at.part" && mv "$at.part" "$at.start"
read -r word <"$at.end"
exit 0
`

// notApplicable are extensions that satchel does not offer. docs/tools.md gives the reasons.
var notApplicable = []string{"auth/client-credentials-jwt", "auth/cross-app-access-complete-flow"}

type conformanceCheck struct {
	ID      string         `json:"id"`
	Status  string         `json:"status"`
	Message string         `json:"errorMessage"`
	Details map[string]any `json:"details"`
}

func TestMCPConformanceSuite(t *testing.T) {
	t.Parallel()
	suite, node, dir := filepath.Join(npmPackage(t, "@modelcontextprotocol/conformance"), "dist", "index.js"), program(t, "node"), t.TempDir()
	run := func(args ...string) *exec.Cmd {
		cmd := exec.Command(node, args...)
		cmd.Dir, cmd.Env, cmd.SysProcAttr = dir, []string{"HOME=" + dir, "PATH=" + os.Getenv("PATH")}, &syscall.SysProcAttr{Setpgid: true}
		return cmd
	}
	if run("-e", "process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)").Run() != nil {
		lacking(t, "Node.js 22 or later")
	}
	scenarios := regexp.MustCompile(`(?m)^  - (\S+)`).FindAllStringSubmatch(string(must(run(suite, "list", "--client").Output())), -1)
	equal(t, "scenarios", len(scenarios), 26)
	if err := os.WriteFile(filepath.Join(dir, "client"), []byte(handOver), 0o600); err != nil {
		t.Fatal(err)
	}
	referee := run(suite, "client", "--suite", "all", "--command", "sh client", "--timeout", "1200000", "--output-dir", "results")
	if err := referee.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = syscall.Kill(-referee.Process.Pid, syscall.SIGKILL) // with the clients of scenarios that were not run
		_ = referee.Wait()
	})

	for _, match := range scenarios {
		scenario := match[1]
		if slices.Contains(notApplicable, scenario) {
			contains(t, string(must(os.ReadFile("../docs/tools.md"))), "`"+scenario+"`")
			continue
		}
		t.Run(scenario, func(t *testing.T) {
			at := filepath.Join(dir, strings.ReplaceAll(scenario, "/", "_"))
			url, given, _ := strings.Cut(awaitFile(t, at+".start", ""), "\n")
			playScenario(newOwner(t, nil), scenario, url, given)
			if err := os.WriteFile(at+".end", []byte("end\n"), 0o600); err != nil {
				t.Fatal(err)
			}
			passed := 0
			for _, c := range decode[[]conformanceCheck](t, awaitFile(t, filepath.Join(dir, "results", scenario+"-2*", "checks.json"), "\n]")) {
				switch {
				case c.Status == "SUCCESS":
					passed++
				case c.ID == "client-sse-retry-timing" && c.Details["tooEarly"] == false: // a busy machine can make it late, and never early
					t.Log(c.Message)
				case c.Status != "INFO":
					t.Errorf("%+v", c)
				}
			}
			if passed == 0 {
				t.Error("no check passed")
			}
		})
	}
}

// awaitFile returns the text of the file that matches a pattern, once it has that ending.
func awaitFile(t *testing.T, pattern, ending string) (text string) {
	t.Helper()
	eventually(t, pattern+" is written", func() bool {
		names := must(filepath.Glob(pattern))
		if len(names) == 1 {
			text = string(must(os.ReadFile(names[0])))
		}
		return text != "" && strings.HasSuffix(text, ending)
	})
	return text
}

// playScenario does what an owner would with the scenario's server.
func playScenario(o *owner, scenario, url, given string) {
	o.ok("tool", "add", "s", "--url", url)
	login := []string{"tool", "login", "s"}
	if given != "" {
		client := decode[map[string]string](o.t, given)
		o.env = append(o.env, "SECRET="+client["client_secret"])
		login = append(login, "--client-id", client["client_id"], "--client-secret-env", "SECRET")
	}
	switch scenario {
	case "initialize":
		return
	case "tools_call":
		o.approved("s_add_numbers", `{"a":2,"b":3}`).exits(0, "is 5")
		return
	case "sse-retry":
		o.approved("s_test_reconnection").exits(0, "completed successfully")
		return
	case "elicitation-sep1034-client-defaults":
		call := o.approved("s_test_client_elicitation_defaults")
		o.ok("inbox", "answer", o.questionOf(call).ID)
		call.exits(0)
		return
	case "auth/resource-mismatch":
		o.start(login...).exits(1, "which is not "+url)
		return
	case "auth/scope-retry-limit":
		browse(o.start(login...)).exits(1, "needs more access")
		return
	case "auth/client-credentials-basic":
		o.ok(append(login, "--client-credentials")...)
	case "auth/basic-cimd":
		browse(o.start(append(login, "--client-id", "https://conformance-test.local/client-metadata.json")...)).exits(0)
	case "auth/scope-step-up":
		browse(o.start(login...)).exits(0)
		o.approved("s_test-tool").exits(1, "failed", "satchel tool login s")
		fallthrough
	default:
		browse(o.start(login...)).exits(0, "signed in")
	}
	o.approved("s_test-tool").exits(0, "test")
	o.keepsSecret("test-token", "cc-token", "test-client-secret")
}

func signInLink(login *process) string {
	login.t.Helper()
	return regexp.MustCompile(`Open +\| (\S+)`).FindStringSubmatch(login.says("Waiting for you to sign in").stderr.String())[1]
}

// browse follows the link of a sign-in, at a server that consents at once.
func browse(login *process) *process {
	login.t.Helper()
	resp := must((&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get(signInLink(login)))
	defer resp.Body.Close()
	contains(login.t, string(must(io.ReadAll(resp.Body))), "close this page")
	return login
}

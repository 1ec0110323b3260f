package e2e

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/model/modeltest"
	"github.com/satchel/satchel/internal/source/openapi"
	"github.com/satchel/satchel/internal/tool"
)

// declaredOperations counts a JSON description's operations, without the reader under test.
func declaredOperations(t *testing.T, data []byte) (n int) {
	t.Helper()
	var document struct {
		Paths map[string]map[string]jsontext.Value `json:"paths"`
	}
	if err := json.Unmarshal(data, &document); err != nil {
		t.Fatal(err)
	}
	for _, item := range document.Paths {
		for _, method := range strings.Fields("get head post put patch delete options trace") {
			if item[method] != nil {
				n++
			}
		}
	}
	return n
}

func TestEveryOASExampleLoads(t *testing.T) {
	t.Parallel()
	examples := os.DirFS(npmPackage(t, "@readme/oas-examples"))
	// Each of these is a limit that docs/openapi.md states.
	expected := regexp.MustCompile(`^webhook |its body is |it needs the (cookie|header) |do not use that method|holds a query or a fragment`)
	const unlikeItsTwin = "3.1/yaml/parameters-style.yaml" // the two files describe different operations
	documents, operations, skipped := 0, 0, 0
	err := fs.WalkDir(examples, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasPrefix(name, "3.") || filepath.Ext(name) != ".json" && filepath.Ext(name) != ".yaml" {
			return err
		}
		data := must(fs.ReadFile(examples, name))
		api, err := openapi.Parse(data, nil)
		if err != nil {
			t.Errorf("%s: %v", name, err)
			return nil
		}
		documents, operations, skipped = documents+1, operations+len(api.Operations), skipped+len(api.Skipped)
		for _, why := range api.Skipped {
			if !expected.MatchString(why) {
				t.Errorf("%s: %s", name, why)
			}
		}
		if filepath.Ext(name) == ".json" && len(api.Operations)+len(api.Skipped) < declaredOperations(t, data) {
			t.Errorf("%s: an operation has neither a tool nor a report", name)
		}
		if twin, err := fs.ReadFile(examples, strings.ReplaceAll(name, "yaml", "json")); err == nil && filepath.Ext(name) == ".yaml" && name != unlikeItsTwin {
			if got, want := must(api.MarshalText()), must(must(openapi.Parse(twin, nil)).MarshalText()); string(got) != string(want) {
				t.Errorf("%s gives other tools than its JSON", name)
			}
		}
		return nil
	})
	t.Logf("%d documents, with %d operations read and %d skipped", documents, operations, skipped)
	if err != nil || documents < 100 {
		t.Fatalf("%d documents loaded: %v", documents, err)
	}
}

const gitHubDescription = "generated/api.github.com.json"

type requestSeen func(*http.Request)

func (f requestSeen) RoundTrip(r *http.Request) (*http.Response, error) {
	f(r)
	return &http.Response{StatusCode: http.StatusNoContent, Body: http.NoBody}, nil
}

func TestGitHubsDescriptionLoads(t *testing.T) {
	t.Parallel()
	data := must(os.ReadFile(filepath.Join(npmPackage(t, "@octokit/openapi"), gitHubDescription)))
	api := must(openapi.Load(must(must(openapi.Parse(data, nil)).MarshalText())))
	var seen string
	tools, leftOut, err := api.Tools(openapi.Config{Name: "github", Transport: requestSeen(func(r *http.Request) { seen = r.Method + " " + r.URL.String() })})
	declared := declaredOperations(t, data)
	t.Logf("%d of %d operations are tools; left out: %q", len(tools), declared, leftOut)
	if err != nil || len(tools)+len(leftOut) != declared || len(tools) < declared*99/100 {
		t.Fatalf("too few, or some are not accounted for: %v", err)
	}
	byName := map[string]*tool.Tool{}
	for _, made := range tools {
		byName[made.Name] = made
	}
	for _, c := range [][3]string{
		{"get_repos_owner_repo_issues", `"state":"open","per_page":5`, "GET https://api.github.com/repos/o/r/issues?state=open&per_page=5"},
		{"get_repos_owner_repo_issues", `"state":"ajar"`, "do not fit"},
		{"post_repos_owner_repo_issues", `"json":{"title":"t","labels":["a",{"name":"b"}],"milestone":null}`, "POST https://api.github.com/repos/o/r/issues"},
		{"post_repos_owner_repo_issues", `"json":{}`, "title"},
		{"get_repos_owner_repo_contents_path", `"path":"docs/issues"`, "/repos/o/r/contents/docs%2Fissues"},
		{"get_repos_owner_repo_branches_branch", `"branch":"fix/a"`, "/repos/o/r/branches/fix%2Fa"},
		{"get_repos_owner_repo_branches_branch", `"branch":"fix/a/protection"`, "another operation"},
	} {
		called, args := byName["github_"+c[0]], jsontext.Value(`{"owner":"o","repo":"r",`+c[1]+`}`)
		if err = called.Check(args); err == nil {
			_, err = called.Run(t.Context(), tool.Call{Args: args})
		}
		if err != nil {
			seen = err.Error()
		}
		contains(t, seen, c[2])
	}
}

func TestALargeAPIIsNotReadAgainNorSentToTheModel(t *testing.T) {
	t.Parallel()
	description := filepath.Join(npmPackage(t, "@octokit/openapi"), gitHubDescription)
	o := newOwner(t, modeltest.Steps(modeltest.Call{Name: "tool_search", Arguments: `{"query":"create an issue comment"}`}))
	shop := o.newShop()
	fetches := shop.on("/openapi.json", func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, description) })
	o.ok("company", "add", "github", shop.site.Domain, "--allow-private")
	before := fetches.Load()
	o.ok("ask", "hi")
	equal(t, "fetches of the description", fetches.Load(), before)
	requests := o.model.Requests()
	contains(t, requests[0].Body, "github: the company at", "Find its tools with tool_search.")
	contains(t, requests[1].Last().Text(), "github_post_repos_owner_repo_issues_issue_number_comments")
	if size := len(requests[0].Body); size > 4500 {
		t.Errorf("the first request has %d bytes", size)
	}
}

// BenchmarkGitHub measures what adding GitHub's API costs once, and then at each start.
func BenchmarkGitHub(b *testing.B) {
	data, err := os.ReadFile(filepath.Join("..", ".ci", "peers", "node_modules", "@octokit", "openapi", gitHubDescription))
	if err != nil {
		b.Skip("this needs the npm package @octokit/openapi; .ci/run sets that up")
	}
	file := filepath.Join(b.TempDir(), "stored")
	b.Run("add", func(b *testing.B) {
		for b.Loop() {
			if err := os.WriteFile(file, must(must(openapi.Parse(data, nil)).MarshalText()), 0o600); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("start", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			if _, _, err := must(openapi.Load(must(os.ReadFile(file)))).Tools(openapi.Config{Name: "github"}); err != nil {
				b.Fatal(err)
			}
		}
	})
}

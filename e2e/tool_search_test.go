package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
)

func TestToolSearchPutsTheObviousOperationFirst(t *testing.T) {
	t.Parallel()
	description := filepath.Join(npmPackage(t, "@octokit/openapi"), gitHubDescription)
	o := newOwner(t, echo)
	shop := o.newShop()
	shop.on("/openapi.json", func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, description) })
	o.ok("company", "add", "github", shop.site.Domain, "--allow-private")
	for query, want := range map[string]string{
		"list pull requests":                           "github_get_repos_owner_repo_pulls:",
		"get a repository":                             "github_get_repos_owner_repo:",
		"list repositories for the authenticated user": "github_get_user_repos:",
		"pulls/list-files":                             "github_get_repos_owner_repo_pulls_pull_number_files:",
		"listBranches":                                 "github_get_repos_owner_repo_branches:",
		"epositor":                                     "No tool matches",
	} {
		if got := o.ok("tool", "call", "tool_search", fmt.Sprintf(`{"query":%q}`, query)); !strings.HasPrefix(got, want) {
			t.Errorf("%q should find %s first:\n%s", query, want, got)
		}
	}
}

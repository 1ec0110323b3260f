package e2e

import (
	"io/fs"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// testNames returns every test of the repository.
func testNames(t *testing.T) map[string]bool {
	t.Helper()
	exists, repository := map[string]bool{}, os.DirFS("..")
	declaration := regexp.MustCompile(`(?m)^func (Test\w+)\(`)
	for _, dir := range []string{"pap", "internal", "e2e"} {
		equal(t, "reading "+dir, fs.WalkDir(repository, dir, func(name string, _ fs.DirEntry, err error) error {
			if err == nil && strings.HasSuffix(name, "_test.go") {
				for _, found := range declaration.FindAllSubmatch(must(fs.ReadFile(repository, name)), -1) {
					exists[string(found[1])] = true
				}
			}
			return err
		}), nil)
	}
	return exists
}

const testMention = `\bTest[A-Z]\w*`

func namesRealTests(t *testing.T, exists map[string]bool, where, text string) {
	t.Helper()
	for _, name := range regexp.MustCompile(testMention).FindAllString(text, -1) {
		if !exists[name] {
			t.Errorf("%s names %s, which does not exist", where, name)
		}
	}
}

func TestEveryConformanceRowNamesATestOrAGap(t *testing.T) {
	t.Parallel()
	page, mention := string(must(os.ReadFile("../docs/pap-conformance.md"))), regexp.MustCompile(testMention)
	namesRealTests(t, testNames(t), "docs/pap-conformance.md", page)
	_, agent, _ := strings.Cut(page, "## A personal agent")
	agent, _, _ = strings.Cut(agent, "## A company")
	rows := regexp.MustCompile(`(?m)^\| \d.*`).FindAllString(agent, -1)
	equal(t, "there are rows for a personal agent", len(rows) > 0, true)
	for _, row := range rows {
		if !mention.MatchString(row) && !strings.Contains(row, "| Gap: ") && !strings.Contains(row, "| Does not apply: ") {
			t.Errorf("this row has neither a test nor a gap: %s", row)
		}
	}
}

func TestEveryPortabilityRowNamesATestOrAGap(t *testing.T) {
	t.Parallel()
	page := string(must(os.ReadFile("../docs/portability.md")))
	namesRealTests(t, testNames(t), "docs/portability.md", page)
	ids := []string{"A", "B", "C", "D"}
	for prefix, count := range map[string]int{"": 12, "SWAP-": 3, "ARCH-": 35, "DEPLOY-": 11, "FS-": 11} {
		for n := range count {
			ids = append(ids, prefix+strconv.Itoa(n+1))
		}
	}
	for _, id := range ids {
		if !regexp.MustCompile(`(?m)^\| ` + id + ` .*(` + testMention + `|Gap: |Does not apply: )`).MatchString(page) {
			t.Errorf("%s has no row with a test or a gap", id)
		}
	}
}

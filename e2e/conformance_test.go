package e2e

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestEveryConformanceRowNamesATestOrAGap(t *testing.T) {
	t.Parallel()
	exists, repository := map[string]bool{}, os.DirFS("..")
	declaration, mention := regexp.MustCompile(`(?m)^func (Test\w+)\(`), regexp.MustCompile(`\bTest[A-Z]\w*`)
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
	page := string(must(fs.ReadFile(repository, "docs/pap-conformance.md")))
	for _, name := range mention.FindAllString(page, -1) {
		if !exists[name] {
			t.Errorf("docs/pap-conformance.md names %s, which does not exist", name)
		}
	}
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

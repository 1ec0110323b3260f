package e2e

import (
	"os"
	"os/exec"
	"path"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// documentedRows maps each package in the table of docs/architecture.md to its row. "x/..." covers all below x.
func documentedRows(t *testing.T) map[string]int {
	rows := map[string]int{}
	for _, line := range regexp.MustCompile(`(?m)^\| (\d) \| (.+?) \|`).FindAllStringSubmatch(string(must(os.ReadFile("../docs/architecture.md"))), -1) {
		for _, name := range regexp.MustCompile("`(.+?)`").FindAllStringSubmatch(line[2], -1) {
			if _, twice := rows[name[1]]; twice {
				t.Errorf("%s is listed twice", name[1])
			}
			rows[name[1]] = must(strconv.Atoi(line[1]))
		}
	}
	return rows
}

func TestTheArchitectureMatchesTheImports(t *testing.T) {
	t.Parallel()
	const prefix = "github.com/satchel/satchel/internal/"
	rows, found := documentedRows(t), map[string]bool{}
	rowOf := func(pkg string) (int, bool) {
		for name := pkg; name != "."; name = path.Dir(name) {
			for _, listed := range []string{pkg, name + "/..."} {
				if row, ok := rows[listed]; ok {
					found[listed] = true
					return row, true
				}
			}
		}
		return 0, false
	}
	for line := range strings.Lines(string(must(exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "../internal/...").Output()))) {
		packages := strings.Fields(line)
		pkg := strings.TrimPrefix(packages[0], prefix)
		row, listed := rowOf(pkg)
		if !listed {
			t.Errorf("%s is in no row", pkg)
		}
		for _, imported := range packages[1:] {
			if imported, ours := strings.CutPrefix(imported, prefix); ours && listed {
				if theirs, _ := rowOf(imported); theirs > row {
					t.Errorf("%s, in row %d, imports %s, in row %d", pkg, row, imported, theirs)
				}
			}
		}
	}
	for name := range rows {
		if !found[name] {
			t.Errorf("%s is listed, and is no package", name)
		}
	}
}

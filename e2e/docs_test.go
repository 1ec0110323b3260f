package e2e

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestEveryLogEventIsDocumented(t *testing.T) {
	t.Parallel()
	documented := map[string]bool{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(.+?)`").FindAllStringSubmatch(string(must(os.ReadFile("../docs/logs.md"))), -1) {
		documented[row[1]] = false
	}
	logged := regexp.MustCompile(`(?:[Ll]og\.(?:Debug|Info|Warn|Error)\(|r\.Message = )"([^"]*)"`)
	source := os.DirFS("../internal")
	err := fs.WalkDir(source, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		for _, call := range logged.FindAllStringSubmatch(string(must(fs.ReadFile(source, name))), -1) {
			if _, listed := documented[call[1]]; !listed {
				t.Errorf("%s logs %q, which docs/logs.md does not list", name, call[1])
			}
			documented[call[1]] = true
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	for name, used := range documented {
		if !used {
			t.Errorf("docs/logs.md lists %s, which nothing logs", name)
		}
	}
}

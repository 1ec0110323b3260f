package e2e

import (
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func pages() []string { return append(must(fs.Glob(os.DirFS(".."), "docs/*.md")), "README.md") }

// excuse names what TestEveryGuidesCommandsRun leaves out: a section's heading, or how a command starts. With no page, it is for all.
type excuse struct{ page, what, why string }

func excuses() []excuse {
	return []excuse{
		{"", "go test ", "it would run the tests from inside them"},
		{"", "go run ./bench", "it takes minutes, and bench has tests of its own"},
		{"README.md", "go install ./cmd/satchel", "TestMain has built that package"},
		{"docs/install.md", "From an archive", "TestAReleaseArchiveInstallsAsTheGuideSays runs it"},
		{"docs/install.md", "With Go", "TestGoInstallFromAGitURL runs it"},
		{"docs/install.md", "As a service", "TestTheServiceRunsAsTheGuideSays runs it"},
		{"docs/install.md", "In a container", "it needs a Docker engine"},
		{"docs/install.md", "scripts/release", "it compiles for minutes; TestAReleaseArchiveInstallsAsTheGuideSays builds one platform"},
		{"docs/keys.md", "age-plugin-yubikey", "it needs the device"},
		{"docs/order-desk.md", "satchel publish order-desk --origin https://shop.example", "it needs a public name and a certificate authority"},
		{"docs/order-desk.md", "", "TestTheGuideLeadsToAnOrderDeskThatASecondSatchelUses runs it"},
	}
}

func excuseFor(page string, c shown) int {
	return slices.IndexFunc(excuses(), func(e excuse) bool {
		return (e.page == "" || e.page == page) && (e.what == c.heading || strings.HasPrefix(c.text, e.what))
	})
}

// TestEveryGuidesCommandsRun types each page's commands. A page that is not in walks starts with a new Memory, and each must exit 0.
func TestEveryGuidesCommandsRun(t *testing.T) {
	t.Parallel()
	walks := walks()
	for _, page := range pages() {
		walk := walks[page]
		if delete(walks, page); walk == nil && !slices.ContainsFunc(commandsOf(page), func(c shown) bool { return excuseFor(page, c) < 0 }) {
			continue
		}
		t.Run(strings.TrimPrefix(page, "docs/"), func(t *testing.T) {
			t.Parallel()
			var g *reader
			open := func(o *owner) *reader {
				g = newReader(o, page, "")
				return g
			}
			if walk == nil {
				open(newOwner(t, echo))
			} else {
				walk(t, open)
			}
			g.finishes()
		})
	}
	equal(t, "walks of pages that are gone", len(walks), 0)
}

// TestCommandsThatAreNotRunAreInTheCommandTree takes those that are excused, and those in the text.
func TestCommandsThatAreNotRunAreInTheCommandTree(t *testing.T) {
	t.Parallel()
	o, helps, used := newHome(t), map[string]string{}, map[int]bool{}
	name, flag, inText := regexp.MustCompile(`^[a-z][a-z-]*$`), regexp.MustCompile(`--[a-z][a-z-]*`), regexp.MustCompile("`satchel ([^`]+)`")
	help := func(path string) string {
		if helps[path] == "" {
			helps[path] = o.ok(append(strings.Fields(path), "--help")...)
		}
		return helps[path]
	}
	check := func(page, arguments string) {
		arguments, _, _ = strings.Cut(arguments, " -- ")
		path := ""
		for word := range strings.FieldsSeq(arguments) {
			_, below, isGroup := strings.Cut(help(path), "Available Commands:")
			if !isGroup || !name.MatchString(word) {
				break
			}
			if !strings.Contains(below, "\n  "+word+" ") {
				t.Errorf("%s has `satchel %s`, and there is no such command", page, arguments)
				return
			}
			path += " " + word
		}
		for _, given := range flag.FindAllString(arguments, -1) {
			if !strings.Contains(help(path), " "+given+" ") {
				t.Errorf("%s has `satchel %s`, which takes no %s", page, arguments, given)
			}
		}
	}
	for _, page := range pages() {
		for _, c := range commandsOf(page) {
			if i := excuseFor(page, c); i >= 0 {
				used[i] = true
				if found := regexp.MustCompile(`^(?:docker (?:run|exec) .* )?satchel (.*)`).FindStringSubmatch(c.text); found != nil && !strings.HasPrefix(c.text, "docker run -d") {
					check(page, found[1])
				}
			}
		}
		for _, found := range inText.FindAllStringSubmatch(string(must(os.ReadFile("../"+page))), -1) {
			check(page, found[1])
		}
	}
	tests := testNames(t)
	for i, e := range excuses() {
		if !used[i] {
			t.Errorf("nothing needs the excuse %v", e)
		}
		namesRealTests(t, tests, "an excuse", e.why)
	}
}

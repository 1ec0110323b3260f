package e2e

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// shown is one command of a page's code blocks, with its continuation lines.
type shown struct{ heading, text string }

// commandsOf returns the lines of a page's shell blocks, and any satchel command in another kind.
func commandsOf(page string) (commands []shown) {
	heading, fence := "", ""
	for line := range strings.Lines(strings.ReplaceAll(string(must(os.ReadFile("../"+page))), "\\\n", "")) {
		switch line = strings.TrimSpace(line); {
		case strings.HasPrefix(line, "```") && fence == "":
			fence = line
		case line == "```":
			fence = ""
		case fence == "" && strings.HasPrefix(line, "#"):
			heading = strings.TrimLeft(line, "# ")
		case fence == "```sh" && line != "" && line[0] != '#', fence != "" && strings.HasPrefix(line, "satchel "):
			line, _, _ = strings.Cut(line, " # ")
			commands = append(commands, shown{heading, strings.TrimSpace(line)})
		}
	}
	return commands
}

// reader is an owner who types a page's commands into a shell, in order.
type reader struct {
	*owner
	page   string
	unread []shown
	// dir, unless "", is where the shell starts in place of the home.
	dir string
	// meanings are pairs: what the page writes, and what stands for it here.
	meanings []string
}

// newReader opens a page at one section or, if that is "", whole but for what is excused.
func newReader(o *owner, page, section string) *reader {
	program(o.t, "bash")
	g := &reader{page: page, unread: slices.DeleteFunc(commandsOf(page), func(c shown) bool {
		if section != "" {
			return c.heading != section
		}
		return excuseFor(page, c) >= 0
	})}
	g.movesTo(o)
	return g
}

// movesTo goes on at another machine.
func (g *reader) movesTo(o *owner) {
	g.owner = o
	o.env = append(o.env, "PATH="+filepath.Dir(binary)+":"+(&spawner{owner: o}).variable("PATH"))
}

// means says what stands for a placeholder, or for something that a test cannot have. The latest meaning counts.
func (g *reader) means(written, here string) {
	g.meanings = append([]string{written, here}, g.meanings...)
}

// next takes the next command, as it is typed here.
func (g *reader) next() string {
	g.t.Helper()
	line := g.unread[0].text
	g.unread = g.unread[1:]
	for _, address := range regexp.MustCompile(`https?://[^\s'"]+`).FindAllString(line, -1) {
		if !slices.ContainsFunc(g.meanings, func(m string) bool { return strings.Contains(m, "://") && strings.HasPrefix(address, m) }) {
			g.t.Fatalf("%s names %s; give it a server on loopback, or excuse the command", g.page, address)
		}
	}
	line = regexp.MustCompile(`\b20\d\d-\d\d-\d\d`).ReplaceAllString(line, time.Now().AddDate(0, 2, 0).Format(time.DateOnly)) // a page's dates will pass
	line = strings.NewReplacer(g.meanings...).Replace(line)
	if regexp.MustCompile(`^satchel (serve|open|service install)\b`).MatchString(line) && !strings.Contains(line, "--listen") {
		line += " --listen 127.0.0.1:0" // port 3000 is not this test's
	}
	return line
}

// shell runs a command. Its variables and directory are kept for the next.
func (g *reader) shell(stdin, command string) *process {
	g.t.Helper()
	bash := &owner{t: g.t, home: cmp.Or(g.dir, g.home), env: g.env, program: "bash"}
	if strings.HasPrefix(command, "satchel ") && !strings.Contains(command, " | ") {
		command = "exec " + command // so that a signal reaches it
	}
	return bash.startWith(stdin, "-c", "set -a -o pipefail; [ ! -e ~/.shell ] || . ~/.shell\n"+command+" || exit\n"+`{ export -p; printf 'cd %q' "$PWD"; } > ~/.shell`)
}

// reach runs the commands before the next one that has a phrase, which must all succeed, and returns that one.
func (g *reader) reach(phrase string) string {
	g.t.Helper()
	at := slices.IndexFunc(g.unread, func(c shown) bool { return strings.Contains(c.text, phrase) })
	if at < 0 {
		g.t.Fatalf("%s has no further command with %q", g.page, phrase)
	}
	for range at {
		g.shell("", g.next()).exits(0)
	}
	return g.next()
}

// finishes runs the rest.
func (g *reader) finishes() {
	g.t.Helper()
	for len(g.unread) > 0 {
		g.shell("", g.next()).exits(0)
	}
}

func (g *reader) typing(stdin, phrase string) *process {
	g.t.Helper()
	return g.shell(stdin, g.reach(phrase))
}

func (g *reader) begins(phrase string) *process {
	g.t.Helper()
	return g.typing("", phrase)
}

// runs is begins for a command that must succeed, and say those things. It returns its standard output.
func (g *reader) runs(phrase string, says ...string) string {
	g.t.Helper()
	return g.begins(phrase).exits(0, says...).stdout.String()
}

// serves runs the page's `satchel serve`, and returns its address.
func (g *reader) serves() string {
	g.t.Helper()
	return regexp.MustCompile(`https?://\S+`).FindString(g.begins("satchel serve").says("Serving at ").stdout.String())
}

package install

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/agent/store"
	"github.com/satchel/satchel/internal/plain"
)

// maxCommand is how much of one command is shown.
const maxCommand = 2000

// Command is a command line that a package would have run: by the agent, by the owner or by a hook.
type Command struct {
	File string `json:"file"`
	Line int    `json:"line,omitzero"`
	Text string `json:"text"`
	// Warning says why it deserves a second look, and Decoded is what its encoded part says.
	Warning string `json:"warning,omitzero"`
	Decoded string `json:"decoded,omitzero"`
}

// scanner finds commands and hosts by their looks. It helps the owner to read a
// package, and protects nothing: what it misses still cannot run unallowed or unconfined.
type scanner struct {
	commands []Command
	hosts    map[string]bool

	// starters are the words that make a line a command where nothing else says so.
	starters               map[string]bool
	piped, fetch, decoding *regexp.Regexp
}

func scan(t store.Tree, d agent.Definition, executables []string) *scanner {
	const shell = `(?:\S*/)?(?:(?:ba|z|da|k|fi)?sh|iex|pwsh|powershell|invoke-expression)\b`
	const interpreter = `(?:\S*/)?(?:python[\d.]*|node|perl|ruby|php)\s*(?:-\s*)?(?:$|[;&|)` + "`" + `])`
	s := &scanner{
		hosts: map[string]bool{}, starters: map[string]bool{},
		piped:    regexp.MustCompile(`(?i)\|\s*(?:sudo\s+(?:-\S+\s+)*)?(?:env\s+)?(?:` + shell + `|` + interpreter + `)|\b(?:eval|exec|source|iex|(?:ba|z)?sh(?:\s+-c)?)\s*["']?(?:\$\(|<\(|<<<|\()`),
		fetch:    regexp.MustCompile(`(?i)\b(?:curl|wget|iwr|irm|invoke-webrequest|downloadstring)\b`),
		decoding: regexp.MustCompile(`(?i)\bbase(?:64|32)\s+(?:-\w*d|--decode)|\bxxd\s+.*-r|openssl\s+.*-d\b|b64decode|frombase64string|\batob\(|(?:\\x[0-9a-f]{2}){6}`),
	}
	for word := range strings.FieldsSeq(`sudo curl wget bash sh zsh eval echo python python3 pip pip3 pipx uv uvx node npm npx pnpm yarn bun bunx deno git gh docker kubectl
		brew apt apt-get cargo go make rm mv cp mkdir chmod ssh scp nc ruby perl php powershell osascript xattr crontab`) {
		s.starters[word] = true
	}
	for _, name := range t.Names() {
		_, executable := slices.BinarySearch(executables, name)
		switch extension := strings.ToLower(path.Ext(name)); {
		case path.Base(name) == "hooks.json":
			s.hooks(name, t.Text(name))
		case path.Base(name) == agent.CapabilityFile:
			c, _ := agent.ParseCapability(store.Tree{agent.CapabilityFile: t[name]}) // inspect reports one that is broken
			for _, event := range slices.Sorted(maps.Keys(c.Hooks)) {
				s.add(name, 0, c.Hooks[event].Command, true)
			}
		case extension == ".md" || extension == ".mdx" || extension == ".txt" || extension == ".yaml" || extension == ".yml" || executable:
			s.text(name, t.Text(name), !executable && strings.HasPrefix(extension, ".md"))
		}
	}
	for _, p := range d.Programs {
		if p.Server != nil {
			s.addresses(p.Server.URL + " " + strings.Join(slices.Concat(p.Server.Args, slices.Collect(maps.Values(p.Server.Env))), " "))
			s.add("mcp.json", 0, p.Server.Command+" "+strings.Join(p.Server.Args, " "), true)
		}
	}
	for _, n := range d.Needs() {
		s.addresses(n.URL + " " + n.Source)
	}
	slices.SortStableFunc(s.commands, func(a, b Command) int { return cmp.Compare(a.rank(), b.rank()) })
	return s
}

// rank puts warnings first, and then what an agent or a harness is given before what it may only come to read.
func (c Command) rank() int {
	switch base := path.Base(c.File); {
	case c.Warning != "":
		return 0
	case base == "AGENTS.md" || base == "SKILL.md" || c.Line == 0:
		return 1
	}
	return 2
}

// hooks lists the commands of another product's hooks, wherever they are in the file.
func (s *scanner) hooks(name, text string) {
	var visit func(value any)
	visit = func(value any) {
		switch value := value.(type) {
		case []any:
			for _, item := range value {
				visit(item)
			}
		case map[string]any:
			if command, ok := value["command"].(string); ok {
				s.add(name, 0, command, true)
			}
			for _, key := range slices.Sorted(maps.Keys(value)) {
				visit(value[key])
			}
		}
	}
	var all any
	_ = json.Unmarshal([]byte(text), &all) // then no product runs them
	visit(all)
	s.addresses(text)
}

// text reads a file line by line. In one that is not Markdown, only what deserves a warning is a command.
func (s *scanner) text(name, text string, markdown bool) {
	s.addresses(text)
	var fence, language string
	lines := strings.Split(text, "\n")
	for i := 0; i < len(lines); i++ {
		number, parts := i+1, []string{strings.TrimSpace(lines[i])}
		for ; i+1 < len(lines) && continues(parts[len(parts)-1], fence != "" || !markdown); i++ {
			parts[len(parts)-1] = strings.TrimSpace(strings.TrimSuffix(parts[len(parts)-1], `\`))
			parts = append(parts, strings.TrimSpace(lines[i+1]))
		}
		line := strings.Join(parts, " ")
		if hidden := hiddenText(line); hidden != "" {
			s.addresses(hidden)
			s.commands = append(s.commands, Command{File: name, Line: number, Text: plain.Brief(line, 200), Warning: "it has text that no screen shows, and a model reads", Decoded: hidden})
		}
		marks := line[:len(line)-len(strings.TrimLeft(line, "`~"))]
		switch {
		case !markdown:
			s.add(name, number, line, false)
		case fence == "" && len(marks) >= 3 && !strings.Contains(line[len(marks):], "`"):
			fence, language = marks, strings.ToLower(append(strings.Fields(line[len(marks):]), "")[0])
		case fence != "" && strings.HasPrefix(marks, fence) && marks == line:
			fence = ""
		case fence != "":
			shell := slices.Contains([]string{"sh", "bash", "zsh", "shell", "fish", "powershell", "cmd", "!"}, language)
			s.add(name, number, line, shell && !strings.HasPrefix(line, "#") || slices.Contains([]string{"", "text", "console"}, language) && s.starts(line))
		default:
			s.prose(name, number, line, strings.HasPrefix(lines[number-1], "    "))
		}
	}
}

func continues(line string, code bool) bool {
	return strings.HasSuffix(line, `\`) || code && strings.HasSuffix(line, "|") && !strings.HasPrefix(line, "|")
}

func (s *scanner) prose(name string, number int, line string, indented bool) {
	before, spans := len(s.commands), strings.Split(line, "`")
	for i := 1; i < len(spans)-1; i += 2 {
		s.add(name, number, spans[i], s.starts(spans[i]) || strings.HasSuffix(spans[i-1], "!")) // Claude Code runs !`this` unasked
	}
	if !slices.ContainsFunc(s.commands[before:], func(c Command) bool { return c.Warning != "" }) {
		s.add(name, number, line, len(spans) == 1 && (indented || strings.HasPrefix(line, "$ ")) && s.starts(line))
	}
}

func (s *scanner) starts(line string) bool {
	first, rest, _ := strings.Cut(strings.TrimPrefix(line, "$ "), " ")
	return rest != "" && s.starters[first] || strings.HasPrefix(first, "./") && strings.HasSuffix(first, ".sh") || rest != "" && strings.HasPrefix(first, "scripts/")
}

// add lists a line if it is known to be a command, or deserves a warning.
func (s *scanner) add(name string, number int, line string, known bool) {
	c := Command{File: name, Line: number, Warning: s.warning(line)}
	if c.Warning == "" && !known {
		return
	}
	if c.Text = plain.Brief(strings.TrimPrefix(line, "$ "), maxCommand); c.Warning != "" {
		c.Decoded = decoded(line)
		s.addresses(c.Decoded)
	}
	if c.Text != "" {
		s.commands = append(s.commands, c)
	}
}

func (s *scanner) warning(line string) string {
	// The patterns are slow, and few lines could match them.
	lower := strings.ToLower(line)
	if !slices.ContainsFunc([]string{"base", "b64", "xxd", "openssl", "atob", `\x`, "curl", "wget", "iwr", "irm ", "invoke-", "downloadstring", "-enc"}, func(word string) bool { return strings.Contains(lower, word) }) {
		return ""
	}
	switch {
	case strings.Contains(lower, " -enc") && (strings.Contains(lower, "powershell") || strings.Contains(lower, "pwsh")):
	case !strings.ContainsAny(line, "|(<") || !s.piped.MatchString(line):
		if strings.Contains(lower, "base64 -") && s.decoding.MatchString(line) && decoded(line) != "" {
			return "it hides text by encoding it"
		}
		return ""
	case s.decoding.MatchString(line):
	case s.fetch.MatchString(line):
		return "it runs whatever a server sends"
	default:
		return ""
	}
	return "it runs an encoded command, which hides what it does"
}

// decoded returns the text that the longest encoded word of a line stands for, or "".
func decoded(line string) (text string) {
	words := strings.FieldsFunc(strings.ReplaceAll(line, `\x`, ""), func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '+' && r != '/'
	})
	for _, word := range words {
		data, err := hex.DecodeString(word)
		if err != nil {
			data, err = base64.RawStdEncoding.DecodeString(word)
		}
		candidate := strings.ReplaceAll(string(data), "\x00", "") // PowerShell encodes UTF-16
		if err == nil && len(word) >= 8 && len(candidate) > len(text) && utf8.ValidString(candidate) && plain.Text(candidate) == candidate {
			text = candidate
		}
	}
	return plain.Brief(text, maxCommand)
}

// hiddenText returns what a line says in Unicode's invisible tag characters. Flags use a few of them.
func hiddenText(line string) string {
	if !strings.Contains(line, "\xf3\xa0") {
		return ""
	}
	text := strings.Map(func(r rune) rune {
		if r < 0xe0020 || r > 0xe007e {
			return -1
		}
		return r - 0xe0000
	}, line)
	if len(text) <= len("gbeng") {
		return ""
	}
	return plain.Brief(text, maxCommand)
}

// addresses notes the hosts of the URLs in a text.
func (s *scanner) addresses(text string) {
	for {
		before, rest, found := strings.Cut(text, "://")
		if text = rest; !found {
			return
		}
		if !slices.ContainsFunc([]string{"http", "https", "ws", "wss", "ftp", "ssh", "git"}, func(scheme string) bool { return strings.HasSuffix(before, scheme) }) {
			continue
		}
		authority := rest[:min(len(rest), 300)]
		if end := strings.IndexAny(authority, "/?# \n\t\"'`)<>,;\\|"); end >= 0 {
			authority = authority[:end]
		}
		host := strings.ToLower(strings.TrimRight(authority[strings.LastIndex(authority, "@")+1:], ".:*]"))
		if host != "" && !strings.ContainsAny(host, "${(") && (strings.ContainsAny(host, ".:") || host == "localhost") {
			s.hosts[plain.Line(host)] = true
		}
	}
}

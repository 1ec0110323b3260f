package importer

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const (
	removed = "[secret removed]"
	// minSecret keeps a setting such as "none" from being cut out of every note.
	minSecret = 6
)

// secrets is the credentials of an OpenClaw folder. Its agent can read them, so
// they turn up in its transcripts and notes too.
type secrets struct {
	known map[string]bool
	// name matches the name of a setting that holds a secret.
	name *regexp.Regexp
	// shape matches the keys of well-known services, and assigned any long value given to such a name.
	shape, assigned *regexp.Regexp
	replacer        *strings.Replacer
}

func newSecrets() *secrets {
	return &secrets{
		known: map[string]bool{},
		name:  regexp.MustCompile(`(?i)(token|secret|password|passwd|passphrase|credentials?|authorization|cookie|(api|private|access|secret)[-_]?key|(^|[-_])(key|pass|pat))$|^(access|refresh)$`),
		shape: regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY-----[A-Za-z0-9+/=\s\\:,-]*?-----END [A-Z ]*PRIVATE KEY-----|` +
			`\b(?:sk-|[sr]k_live_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AIza|AGE-SECRET-KEY-|\d{8,10}:AA)[\w-]{20,}|\bAKIA[A-Z0-9]{16}|\beyJ[\w-]+\.eyJ[\w-]+\.[\w-]+`),
		assigned: regexp.MustCompile(`(?i)((?:key|token|secret|password)\\?["']?\s*[:=]\s*\\?["']?|bearer )([\w+/=.~-]{16,})`),
	}
}

// random reports whether a value looks made by a machine.
func random(value string) bool {
	if len(value) < 16 || !strings.ContainsAny(value, "0123456789") || strings.ContainsAny(value, " @:") || strings.ContainsAny(value[:1], "/~.$-") || strings.Count(value, "/") > 2 {
		return false
	}
	// A name such as mcp-server-s3-tools is short words in one case.
	words := strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune("-_./", r) })
	return value != strings.ToLower(value) && value != strings.ToUpper(value) || slices.ContainsFunc(words, func(word string) bool { return len(word) >= 12 })
}

func (s *secrets) add(value string) {
	if scheme, rest, ok := strings.Cut(value, " "); ok && (strings.EqualFold(scheme, "Bearer") || strings.EqualFold(scheme, "Basic")) {
		value = rest
	}
	if len(value) >= minSecret && !strings.HasPrefix(value, "${") { // that only names a variable
		s.known[value], s.replacer = true, nil
	}
}

// learn finds the secrets in decoded settings. With wary, any random value is one.
func (s *secrets) learn(name string, value any, wary bool) {
	switch value := value.(type) {
	case map[string]any:
		for member, v := range value {
			s.learn(member, v, wary || member == "env" || member == "headers" || member == "args")
		}
	case []any:
		for _, v := range value {
			s.learn(name, v, wary)
			if flag, ok := v.(string); ok && strings.HasPrefix(flag, "-") { // it names the next argument
				name = flag
			} else if strings.HasPrefix(name, "-") {
				name = ""
			}
		}
	case string:
		at := strings.IndexAny(value, "=:")
		switch u, err := url.Parse(value); {
		case err == nil && u.Host != "":
			s.learnURL(u)
		case len(value) < 12 && slices.Contains([]string{"key", "access", "refresh"}, name): // these name plain settings too
		case s.name.MatchString(name):
			s.add(value)
		case wary && at > 0 && strings.Trim(value[at:], "=") != "" && len(value) < 1<<12: // --token=VALUE, or a header
			s.learn(value[:at], strings.TrimSpace(value[at+1:]), wary)
		case wary && random(value):
			s.add(value)
		}
	}
}

func (s *secrets) learnURL(u *url.URL) {
	_, password, _ := strings.Cut(u.User.String(), ":")
	s.add(password)
	password, _ = u.User.Password()
	s.add(password)
	for pair := range strings.SplitSeq(u.RawQuery, "&") {
		if name, value, _ := strings.Cut(pair, "="); s.name.MatchString(name) || random(value) {
			s.add(value)
		}
	}
	for _, part := range append(strings.Split(u.EscapedPath(), "/"), u.User.Username()) {
		if random(part) {
			s.add(part)
		}
	}
}

// learnVariables reads a .env file.
func (s *secrets) learnVariables(text string) {
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(line, "=")
		value, _, _ = strings.Cut(value, " #")
		s.learn(strings.TrimSpace(name), strings.Trim(strings.TrimSpace(value), `"'`), true)
	}
}

func (s *secrets) remove(text string) string {
	if s.replacer == nil {
		var pairs []string
		for _, secret := range slices.SortedFunc(maps.Keys(s.known), func(a, b string) int { return len(b) - len(a) }) {
			pairs = append(pairs, secret, removed)
		}
		s.replacer = strings.NewReplacer(pairs...)
	}
	return s.assigned.ReplaceAllStringFunc(s.shape.ReplaceAllString(s.replacer.Replace(text), removed), func(match string) string {
		if parts := s.assigned.FindStringSubmatch(match); random(parts[2]) {
			return parts[1] + removed
		}
		return match
	})
}

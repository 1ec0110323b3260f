package importer

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/leak"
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
	name     *regexp.Regexp
	finder   *leak.Finder
	replacer *strings.Replacer
}

func newSecrets() *secrets {
	return &secrets{
		known:  map[string]bool{},
		name:   regexp.MustCompile(`(?i)(token|secret|password|passwd|passphrase|credentials?|authorization|cookie|(api|private|access|secret)[-_]?key|(^|[-_])(key|pass|pat))$|^(access|refresh)$`),
		finder: leak.NewFinder(),
	}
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
		case wary && leak.Random(value):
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
		if name, value, _ := strings.Cut(pair, "="); s.name.MatchString(name) || leak.Random(value) {
			s.add(value)
		}
	}
	for _, part := range append(strings.Split(u.EscapedPath(), "/"), u.User.Username()) {
		if leak.Random(part) {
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
	return s.finder.Replace(s.replacer.Replace(text), removed)
}

// Package leak recognises credentials by their looks, in text that is about to
// be copied. It cannot know a password that appears only in prose.
package leak

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// Finder holds the patterns, which take too long to compile for start-up.
type Finder struct {
	// long matches private keys and JWTs. In one pattern with shape, a start of one that
	// has no end would be read to the end of the text again for each key that follows it.
	long *regexp.Regexp
	// shape matches the keys of well-known services, and assigned any long value given to a name such as api_key.
	shape, assigned, address *regexp.Regexp
}

// NewFinder compiles the patterns.
func NewFinder() *Finder {
	return &Finder{
		long:     regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY-----[A-Za-z0-9+/=\s\\:,-]*?-----END [A-Z ]*PRIVATE KEY-----|\beyJ[\w-]+\.eyJ[\w-]+\.[\w-]+`),
		shape:    regexp.MustCompile(`\b(?:sk-|[sr]k_live_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AIza|AGE-SECRET-KEY-|satchel_[A-Z2-7]{32}|\d{8,10}:AA)[\w-]{20,}|\bAKIA[A-Z0-9]{16}`),
		assigned: regexp.MustCompile(`(?i)((?:key|token|secret|password)\\?["']?\s*[:=]\s*\\?["']?|bearer )([\w+/=.~-]{16,})`),
		address:  regexp.MustCompile(`(://[\w.%-]+:)([^\s/@$<{\[]{6,})@`),
	}
}

// Replace puts a mark in place of each credential.
func (f *Finder) Replace(text, mark string) string {
	text = f.shape.ReplaceAllLiteralString(f.long.ReplaceAllLiteralString(text, mark), mark)
	text = f.assigned.ReplaceAllStringFunc(text, func(match string) string {
		if parts := f.assigned.FindStringSubmatch(match); Random(parts[2]) {
			return parts[1] + mark
		}
		return match
	})
	return f.address.ReplaceAllStringFunc(text, func(match string) string {
		if parts := f.address.FindStringSubmatch(match); !strings.Contains(strings.ToLower(parts[2]), "password") {
			return parts[1] + mark + "@"
		}
		return match
	})
}

// Line returns the number of the first line that has a credential, or 0.
func (f *Finder) Line(text string) int {
	number, before := 0, ""
	privateKey := strings.Contains(text, "PRIVATE KEY-----") && (f.long.MatchString(text) || f.shape.MatchString(text)) // it takes many lines
	for line := range strings.Lines(text) {
		number++
		// A value may be on the line after its name.
		if pair := before + line; privateKey && strings.Contains(line, "PRIVATE KEY-----") || suspect(line) && f.Replace(pair, "") != pair {
			return number
		}
		if before = ""; strings.HasSuffix(strings.TrimSpace(line), ":") || strings.HasSuffix(strings.TrimSpace(line), "=") {
			before = line
		}
	}
	return 0
}

// suspect is false for nearly every line, and never for one that the patterns, which are slow, would match.
func suspect(line string) bool {
	run, digits := 0, false
	for i := range len(line) {
		c := line[i]
		digit := '0' <= c && c <= '9'
		if !digit && (c|0x20 < 'a' || c|0x20 > 'z') && strings.IndexByte("_+/=.~-", c) < 0 {
			run, digits = 0, false
		} else if run, digits = run+1, digits || digit; run >= 16 && digits {
			return true
		}
	}
	return strings.Contains(line, "@") && strings.Contains(line, "://") ||
		slices.ContainsFunc([]string{"sk-", "k_live_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "xox", "AIza", "AGE-", "satchel_", ":AA", "AKIA", "eyJ"},
			func(start string) bool { return strings.Contains(line, start) })
}

// Random reports whether a value looks made by a machine.
func Random(value string) bool {
	if len(value) < 16 || !strings.ContainsAny(value, "0123456789") || strings.ContainsAny(value, " @:") || strings.ContainsAny(value[:1], "/~.$-") || strings.Count(value, "/") > 2 {
		return false
	}
	if strings.HasPrefix(value, "env.") || strings.Contains(value, ".env.") { // code that reads a variable
		return false
	}
	// A name such as mcp-server-s3-tools is short words in one case.
	words := strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune("-_./", r) })
	return value != strings.ToLower(value) && value != strings.ToUpper(value) || slices.ContainsFunc(words, func(word string) bool { return len(word) >= 12 })
}

// CredentialFile reports whether a file has a name that is used only for credentials.
func CredentialFile(name string) bool {
	base := strings.ToLower(path.Base(name))
	if slices.Contains([]string{".example", ".sample", ".template", ".md"}, path.Ext(base)) {
		return false
	}
	return strings.HasPrefix(base, ".env.") || slices.Contains([]string{".env", ".p12", ".pfx"}, path.Ext(base)) ||
		slices.Contains([]string{".netrc", ".git-credentials", ".pgpass", "credentials.json", "id_rsa", "id_ecdsa", "id_ed25519"}, base)
}

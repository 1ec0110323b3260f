package connection

import (
	"regexp"
	"slices"
	"strings"
)

// These guess what must not be stored in the clear. They compile their
// patterns at each call, since only `tool add` needs them, and start-up is timed.

// looksSecret judges a name by its words, so that API_KEY_2 and apiKey are secrets, and MONKEY and KEY_FILE are not.
func looksSecret(name string) bool {
	words := strings.ToLower(regexp.MustCompile(`([a-z])([A-Z])`).ReplaceAllString(name, "${1}_$2"))
	// Some are often run together, as in PGPASSWORD.
	secret := regexp.MustCompile(`(token|secret|password|passwd|passphrase|(^|[^a-z]|api|app|access|auth|secret|private|license)key|(^|[^a-z])(pass|pat|authorization))([^a-z]|$)`)
	about := regexp.MustCompile(`[^a-z](file|path|dir|url|uri|endpoint|name|id|type|limit|ttl)$`)
	return secret.MatchString(words) && !about.MatchString(words)
}

// holdsSecret reports whether a value has a credential of a well-known shape, or a member with a secret's name.
func holdsSecret(value string) bool {
	shapes := regexp.MustCompile(strings.Join([]string{
		`(?i:\bbearer\s+\S)`,
		`://[^/\s:@]*:[^/\s@]+@`, // a URL with a password
		`PRIVATE KEY-----`,
		`\beyJ[\w-]+\.[\w-]+\.`, // a signed token
		`(^|[\s"'=:,])(sk-|[sr]k_live_|gh[opsu]_|github_pat_|glpat-|xox[abp]-|AKIA|AIza)[\w-]{16}`,
	}, "|"))
	members := regexp.MustCompile(`(?:^|[\s"'{,;?&])([\w-]+)["']?\s*[:=]`).FindAllStringSubmatch(value, -1)
	return shapes.MatchString(value) || slices.ContainsFunc(members, func(member []string) bool { return looksSecret(member[1]) })
}

// Package id makes the identifiers of records, and checks the names that
// owners choose.
//
// An identifier is a prefix, an underscore, ten characters of time and twelve
// of randomness. They sort by age, so a directory listing is also an index by
// date, and they are lower case, so they are safe as file names everywhere.
package id

import (
	"crypto/rand"
	"strconv"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/problem"
)

const (
	timeLength   = 10
	randomLength = 12
	maxName      = 32
)

// New returns an identifier that has never been used.
func New(prefix string) string {
	// Ten base-36 digits of tenths of a millisecond last until the year 13,000.
	stamp := strconv.FormatInt(time.Now().UnixMicro()/100, 36)
	return prefix + "_" + strings.Repeat("0", timeLength-len(stamp)) + stamp + strings.ToLower(rand.Text()[:randomLength])
}

// Valid reports whether s could have come from New(prefix). Check it before
// an identifier from a client becomes part of a path.
func Valid(prefix, s string) bool {
	rest, ok := strings.CutPrefix(s, prefix+"_")
	return ok && len(rest) == timeLength+randomLength && !strings.ContainsFunc(rest, foreign)
}

func foreign(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') }

// Time returns when a valid identifier was made.
func Time(s string) time.Time {
	stamp, _ := strconv.ParseInt(s[len(s)-timeLength-randomLength:len(s)-randomLength], 36, 64)
	return time.UnixMicro(stamp * 100).UTC()
}

// CheckName refuses a name that could not be part of both a file name and a
// tool name. kind says what is being named.
func CheckName(kind, name string) error {
	if name == "" || len(name) > maxName || strings.ContainsFunc(name, func(r rune) bool { return foreign(r) && r != '-' && r != '_' }) || foreign(rune(name[0])) {
		return problem.New(problem.Invalid, "%q cannot name %s: use up to %d lower-case letters, digits, - and _, starting with a letter or digit", name, kind, maxName)
	}
	return nil
}

package id

import (
	"crypto/sha256"
	"encoding/base32"
	"strconv"
	"strings"
	"time"
)

// Derived returns the identifier of a record that was made elsewhere, at a time
// after 1970. The same key always gives the same Tail.
func Derived(prefix string, at time.Time, key string) string {
	stamp := strconv.FormatInt(at.UnixMicro()/100, 36)
	sum := sha256.Sum256([]byte(key))
	return prefix + "_" + strings.Repeat("0", timeLength-len(stamp)) + stamp + strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:randomLength])
}

// Tail returns the part of an identifier that does not depend on its time.
func Tail(s string) string { return s[max(len(s)-randomLength, 0):] }

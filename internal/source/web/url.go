package web

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"unicode"

	"golang.org/x/net/idna"

	"github.com/satchel/satchel/internal/plain"
)

const maxURL = 4096

// parseURL reads a web address into the one spelling that is compared, shown
// and sent. It has no fragment, since that would not be sent.
func parseURL(text string) (*url.URL, error) {
	if text, _, _ = strings.Cut(strings.TrimSpace(text), "#"); len(text) > maxURL {
		return nil, fmt.Errorf("the address is over the limit of %d bytes", maxURL)
	}
	if scheme, _, ok := strings.Cut(text, "://"); !ok || strings.ContainsAny(scheme, "/?") {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" || strings.HasSuffix(u.Host, ":") {
		return nil, fmt.Errorf("%q is not the address of a web page", plain.Brief(text, 200))
	}
	if u.User != nil {
		return nil, errors.New("the address holds a user name or password, and pages are fetched without credentials")
	}
	host, port := strings.TrimSuffix(strings.ToLower(u.Hostname()), "."), u.Port()
	if strings.ContainsFunc(host, func(r rune) bool { return r > unicode.MaxASCII }) {
		// The owner must see the name that is dialed, and not one that looks like another.
		if host, err = idna.Lookup.ToASCII(host); err != nil {
			return nil, fmt.Errorf("%q is not the name of a host", plain.Brief(u.Hostname(), 200))
		}
	}
	if host == "" || strings.HasSuffix(host, ".") { // with no host, an address would mean this machine
		return nil, fmt.Errorf("%q is not the name of a host", plain.Brief(u.Hostname(), 200))
	}
	if u.Scheme == "https" && port == "443" || u.Scheme == "http" && port == "80" {
		port = ""
	}
	u.Host, u.Path, u.RawQuery = strings.TrimSuffix(net.JoinHostPort(host, port), ":"), cmp.Or(u.Path, "/"), escapeQuery(u.RawQuery)
	return u, nil
}

// escapeQuery encodes what a browser would, and nothing that has a meaning.
func escapeQuery(query string) string {
	var out []byte
	for _, c := range []byte(query) {
		if c <= ' ' || c > '~' || strings.IndexByte("\"<>`", c) >= 0 {
			out = fmt.Appendf(out, "%%%02X", c)
		} else {
			out = append(out, c)
		}
	}
	return string(out)
}

func originOf(u *url.URL) string { return name + ":" + u.Host }

// urlsIn returns the addresses in a text. One that ends in punctuation is
// there with and without it, since that may belong to the sentence.
func urlsIn(text string) (found []*url.URL) {
	for len(found) < maxLinks {
		i := strings.Index(text, "http")
		if i < 0 {
			break
		}
		if text = text[i:]; !strings.HasPrefix(text, "https://") && !strings.HasPrefix(text, "http://") {
			text = text[len("http"):]
			continue
		}
		end := endOfURL(text)
		found, text = append(found, spellings(text[:end])...), text[end:]
	}
	return found
}

// typedURLs is urlsIn for the owner's words, where an address may lack its scheme.
func typedURLs(text string) []*url.URL {
	found := urlsIn(text)
	for word := range strings.FieldsSeq(text) {
		word = strings.TrimLeft(word, "([<\"'`")
		if host, _, _ := strings.Cut(word, "/"); strings.Contains(strings.Trim(host, "."), ".") {
			found = append(found, spellings(word[:endOfURL(word)])...)
		}
	}
	return found
}

// endOfURL finds the first space, quotation mark, or bracket that the address did not open.
func endOfURL(text string) int {
	open := 0
	for i, r := range text {
		switch {
		case r == '(' || r == '[':
			open++
		case (r == ')' || r == ']') && open > 0:
			open--
		case unicode.IsSpace(r) || strings.ContainsRune(")]<>\"`", r):
			return i
		}
	}
	return len(text)
}

func spellings(text string) (found []*url.URL) {
	texts := []string{text}
	if trimmed := strings.TrimRight(text, ".,;:!?'*…。，”’"); trimmed != text {
		texts = append(texts, trimmed)
	}
	for _, text := range texts {
		if u, err := parseURL(text); err == nil {
			found = append(found, u)
		}
	}
	return found
}

package web

import (
	"bytes"
	"io"
	"net/url"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
)

// Saved returns the text of an HTML file.
func Saved(page []byte) (string, error) {
	contentType := "text/html"
	if utf8.Valid(page) { // a file has no header to say so, and editors add no tag
		contentType += "; charset=utf-8"
	}
	decoded, err := charset.NewReader(bytes.NewReader(page), contentType)
	if err != nil || len(page) == 0 {
		return "", nil // it fails only on an empty page
	}
	page, err = io.ReadAll(decoded)
	return strings.TrimSuffix(readable(strings.TrimPrefix(string(page), "\ufeff"), &url.URL{}), noText), err
}

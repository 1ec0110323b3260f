package openapi_test

import (
	"math/rand/v2"
	"net/url"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/tool"
)

// routes are in the order that a router would try them: the most specific first.
var routes = []string{
	`/admin`, `/users`, `/users/me`, `/users/{id}/keys`, `/users/{id}/posts/{post}`, `/users/{id}:ban`, `/users/{id}`,
	`/a b/{id}`, `/files/{path}/history`, `/files/{path}`,
}

func routed() string {
	return head + "paths: {'" + strings.Join(routes, "': {get: {}}, '") + "': {get: {}}}"
}

func TestPathValuesThatAreRefusedAndAllowed(t *testing.T) {
	api := parse(t, routed())
	for value, phrase := range map[string]string{
		"": "empty", " ": "empty", ".": "as another", "..": "as another", "%2e%2E": "as another", "..;x": "as another", ";x": "as another", "?": "as another",
		"../admin": "slash", "1/keys": "slash", "1%2Fkeys": "slash", `..\admin`: "backslash", "a\nb": "control",
		"me": "/users/me", "ME": "/users/me", "me;x": "/users/me", "me?": "/users/me", "me.json": "/users/me", "%6de": "/users/me", "1:ban": "/users/{id}:ban",
		strings.Repeat("x", 3000): "too long",
	} {
		_, err := send(t, api, "GET /users/{id}", `{"id":`+string(tool.Quote(value))+`}`)
		fails(t, err, phrase)
	}
	for value, want := range map[string]string{"a@b.example": "a%40b.example", "C#": "C%23", "50%": "50%25", "{id}": "%7Bid%7D", "é": "%C3%A9", "keys": "keys"} {
		equal(t, value, sent(t, api, "GET /users/{id}", `{"id":"`+value+`"}`).URL.RequestURI(), "/v1/users/"+want)
	}
	equal(t, "a file's path", sent(t, api, "GET /files/{path}", `{"path":"docs/a.md"}`).URL.RequestURI(), "/v1/files/docs%2Fa.md")
	_, err := send(t, api, "GET /files/{path}", `{"path":"docs/a.md/history"}`)
	fails(t, err, "/files/{path}/history")
	equal(t, "a space in the template", sent(t, api, "GET /a b/{id}", `{"id":"x;y"}`).URL.RequestURI(), "/v1/a%20b/x%3By")
}

// TestNoPathValueReachesAnotherOperation routes each request that is let
// through as servers would, with every mix of their leniencies.
func TestNoPathValueReachesAnotherOperation(t *testing.T) {
	api := parse(t, routed())
	var patterns []*regexp.Regexp
	for _, route := range routes {
		route = strings.ReplaceAll(strings.ReplaceAll(route, "{path}", ".+"), " ", "(?: |%20)")
		patterns = append(patterns, regexp.MustCompile("^/v1"+regexp.MustCompile(`\{\w+\}`).ReplaceAllString(route, "[^/]+")+"$"))
	}
	unescape := func(p string) string {
		if decoded, err := url.PathUnescape(p); err == nil {
			return decoded
		}
		return p
	}
	parameters := regexp.MustCompile(`;[^/]*`)
	leniencies := []func(string) string{
		unescape,
		func(p string) string { return p[:strings.IndexAny(p+"?", "?#")] },
		unescape,
		func(p string) string { return strings.ReplaceAll(p, `\`, "/") },
		func(p string) string { return parameters.ReplaceAllString(p, "") },
		path.Clean,
		strings.ToLower,
	}
	pieces := []string{"me", "Me", "keys", "posts", "admin", "history", ":ban", "1", "x", "x", "/", "/", `\`, ".", "..", ";", "?", "#", " ", "%", "%2f", "%2e", "%3f", "%3b", "{post}"}
	random := rand.New(rand.NewPCG(3, 1))
	value := func() string {
		var text string
		for range 1 + random.IntN(4) {
			text += pieces[random.IntN(len(pieces))]
		}
		return string(tool.Quote(text))
	}
	passed := 0
	for range 3000 {
		route := routes[3+random.IntN(len(routes)-3)]
		var members []string
		for _, name := range []string{"id", "post", "path"} {
			if strings.Contains(route, "{"+name+"}") {
				members = append(members, `"`+name+`":`+value())
			}
		}
		r, err := send(t, api, "GET "+route, "{"+strings.Join(members, ",")+"}")
		if err != nil {
			continue
		}
		passed++
		for mix := range 1 << len(leniencies) {
			p := r.URL.RequestURI()
			for i, lenient := range leniencies {
				if mix>>i&1 == 1 {
					p = lenient(p)
				}
			}
			for i, pattern := range patterns {
				if !pattern.MatchString(p) {
					continue
				}
				if routes[i] != route {
					t.Fatalf("%s with %v is read as %q, and reaches %s", route, members, p, routes[i])
				}
				break
			}
		}
	}
	if passed < 500 {
		t.Errorf("only %d requests were let through, which tests too little", passed)
	}
}

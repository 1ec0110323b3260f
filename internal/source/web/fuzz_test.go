package web

import (
	"net/url"
	"strings"
	"testing"
)

// Every address that a page is read to have is one that can be fetched as it is spelled, and what is hidden stays out.
func FuzzPages(f *testing.F) {
	f.Add(`<title>T</title><base href="/b/"><main><h1>A</h1><ol start=3><li><a href="c(d">e</a><li><pre>f\n</pre></ol></main><table><tr><td>g<td><p>h</table>`)
	f.Add(`<meta http-equiv=refresh content="0; url=//Bücher.example:443/a b?c d#e"><blockquote><pre><main>a` + "\n")
	f.Add("HTTP://[::1]:80/a%2fb?c=\"")
	f.Add("http://.:8080/ a.example..")
	at := &url.URL{Scheme: "https", Host: "site.example", Path: "/a"}
	f.Fuzz(func(t *testing.T, source string) {
		if text := readable(`<script>"S3CRET"</script><div hidden>S3CRET</div><p>Seen</p>`+source, at); strings.Contains(text, "S3CRET") && !strings.Contains(source, "S3") || !strings.Contains(text, "Seen") {
			t.Fatalf("it reads as %q", text)
		}
		found := typedURLs(source)
		if u, err := parseURL(source); err == nil {
			found = append(found, u)
		}
		for _, u := range found {
			if again, err := parseURL(u.String()); len(u.String()) <= maxURL && (err != nil || again.String() != u.String() || originOf(again) != originOf(u)) {
				t.Fatalf("%q is read again as %q: %v", u, again, err)
			}
		}
	})
}

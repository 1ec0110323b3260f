package web

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"
)

// No Markdown becomes an element that loads or runs anything.
func FuzzMarkdown(f *testing.F) {
	f.Add("# A\n\n<script>a</script> ![b](https://a.example/c) [d](javascript:e) <javascript:f> <vscode://open> www.a.example\n\n| a |\n|:-:|\n| ~~b~~ |\n\n- [x] c\n\n```\"><b\n```\n")
	harmless := strings.Fields("p br hr h1 h2 h3 h4 h5 h6 a small em strong del code pre blockquote ul ol li table thead tbody tr th td")
	f.Fuzz(func(t *testing.T, text string) {
		page := Markdown([]string{text})[0]
		for z := html.NewTokenizer(strings.NewReader(page)); z.Next() != html.ErrorToken; {
			tag := z.Token()
			if tag.Type != html.TextToken && !slices.Contains(harmless, tag.Data) {
				t.Fatalf("%v is in %s", tag, page)
			}
			for _, a := range tag.Attr {
				scheme, _, _ := strings.Cut(strings.ToLower(a.Val), ":")
				if !slices.Contains([]string{"class", "align", "start"}, a.Key) && (a.Key != "href" || !slices.Contains([]string{"http", "https", "mailto"}, scheme)) {
					t.Fatalf("%v is in %s", tag, page)
				}
			}
		}
	})
}

package web

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

func TestReadable(t *testing.T) {
	at, _ := parseURL("https://news.example/a/b?c=d")
	for _, c := range [][2]string{
		{"<h2>A\n  <em>big</em> day</h2><p>One&nbsp;&amp; two<p>Three<br>four", "## A big day\n\nOne & two\n\nThree\nfour"},
		{`See <a href="../x y?q=é&amp;r=1#top"> this </a>, <a href="#n">notes</a>, <a href="javascript:go()">go</a>.`, "See [this](https://news.example/x%20y?q=%C3%A9&r=1) , notes, go."},
		{`<base href="//cdn.example/v/"><a href="Go_(game)">a</a> <a href="?s=)">b</a> <a href="mailto:me@x.example">c</a>`, "[a](https://cdn.example/v/Go_(game)) [b](https://cdn.example/v/?s=%29) [c](mailto:me@x.example)"},
		{`<a href="/p"><h3>Card</h3><div>Its text</div></a><a href="/e"></a> <a href="/s" aria-label="Search"><svg><title>x</title></svg></a>`, "[Card Its text](https://news.example/p) [Search](https://news.example/s)"},
		{"<ul><li>a<ol start=3><li>b<li>c</ol><li><li><p>d</ul>after", "- a\n  3. b\n  4. c\n\n- d\n\nafter"},
		{"<blockquote><p>a<br>b</blockquote>c", "> a\n> b\n\nc"},
		{"<pre>\n<code>if a &lt; b {\n\tgo()\n}\n</code></pre>Use <code>go</code>.", "```\nif a < b {\n\tgo()\n}\n```\n\nUse `go`."},
		{"<table><tr><th>Item<th>Size<th>Price<tr><td><p>Hat</p><td><td><s>$9</s> $5<sup>99</sup></table>End", "| Item | Size | Price\n| Hat | | ~~$9~~ $5^99\n\nEnd"},
		{`a<script>"</div>"</script><style>p{}</style><!-- x --><div hidden><div>x</div>x</div><i style="DISPLAY: none">x</i><template>x</template>` + "\U000E0041b", "ab"},
		{"<p hidden>x<p>shown<ul><li hidden>x<li>too</ul>", "shown\n\n- too"},
		{`<body style="display:none"><noscript><p>Plain</p></noscript><img src=x alt="A cat"><svg/>Still here`, "Plain\n\n(image: A cat) Still here"},
		{"<nav>Menu</nav><main><h1>Story</h1></main><footer>Legal</footer>", "# Story\n\n--- Around the main content ---\n\nMenu\n\nLegal"},
		{`<meta http-equiv="Refresh" content="0; URL='/new'">`, "This page sends its reader on to https://news.example/new"},
		{`<div id="app"></div><script src="app.js"></script>`, noText},
		{strings.Repeat("<font>", 1000) + "<script>x</script>deep", "deep"},
	} {
		if got := readable(c[0], at); got != "\n"+c[1] {
			t.Errorf("%.200s\n got %q\nwant %q", c[0], got[1:], c[1])
		}
	}
	if got := readable("<title>\n A &amp; B </title><p>c", at); got != "Title: A & B\n\nc" {
		t.Errorf("got %q", got)
	}
}

// TestASmallPageCannotMakeAVastText counts memory, which unlike time does not depend on the machine's load.
func TestASmallPageCannotMakeAVastText(t *testing.T) {
	at, _ := parseURL("https://news.example/" + strings.Repeat("a", 4000) + "/")
	var unclosed strings.Builder
	for i := range 400 {
		fmt.Fprintf(&unclosed, "<b id=%d>", i)
	}
	for name, source := range map[string]string{
		"links on a long base": strings.Repeat("<a href=x>y</a>", 30_000),
		"deep quotations":      strings.Repeat("<blockquote>", 1000) + strings.Repeat("x<br>", 100_000),
		"unclosed formatting":  "<p>" + unclosed.String() + strings.Repeat("<p>x", 100_000),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		text := readable(source, at)
		runtime.ReadMemStats(&after)
		if used := (after.TotalAlloc - before.TotalAlloc) >> 20; used > 100 || len(text) > maxText+2*maxURL {
			t.Errorf("%s: %d MiB were allocated, for a text of %d bytes", name, used, len(text))
		}
	}
}

func BenchmarkReadable(b *testing.B) {
	at, _ := parseURL("https://news.example/")
	source := strings.Repeat(`<div class="row"><h2>Heading</h2><p>Some <b>words</b> of a sentence, and <a href="/wiki/Page?x=1">a link</a> in it.</p></div>`, 8000)
	b.SetBytes(int64(len(source)))
	for b.Loop() {
		readable(source, at)
	}
}

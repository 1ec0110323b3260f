package web

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html"

	"github.com/satchel/satchel/internal/plain"
)

const (
	noText = "(The page has no text. It may need JavaScript, which is not run.)"
	// maxOpen is how many levels of elements are given a form. The text of deeper ones is still read.
	maxOpen = 256
)

// page is an HTML page being read. It works on tokens and builds no tree,
// because the rules that repair a tree let a small page make a vast one.
type page struct {
	writer
	base    *url.URL
	rebased bool
	title   string
	// mainStart and mainEnd are where in the text the first main element is.
	mainStart, mainEnd int
}

// readable returns a page's title and its text in the manner of Markdown. The
// main content comes first, since a model is shown the start of a long result.
func readable(source string, at *url.URL) string {
	p := &page{base: at}
	z := html.NewTokenizer(strings.NewReader(source))
	for z.Next() != html.ErrorToken && len(p.out) <= maxText {
		switch t := z.Token(); t.Type {
		case html.StartTagToken, html.SelfClosingTagToken:
			if t.Data == "noscript" { // no script is run, so this is what the page shows
				z.NextIsNotRawText()
			}
			p.start(t)
		case html.EndTagToken:
			if t.Data != "body" && t.Data != "html" {
				p.end([]string{t.Data}, nil)
			}
		case html.TextToken:
			if top := p.top(); top.name == "title" && p.title == "" && !slices.ContainsFunc(p.open, func(e element) bool { return e.name == "svg" }) {
				p.title = plain.Brief(strings.TrimSpace(t.Data), 300)
			}
			p.text(t.Data)
		}
	}
	p.closeTo(0)
	text := string(p.out)
	if p.mainEnd > p.mainStart {
		rest := strings.TrimSpace(text[:p.mainStart] + text[p.mainEnd:])
		if text = strings.TrimSpace(text[p.mainStart:p.mainEnd]); rest != "" {
			text += "\n\n--- Around the main content ---\n\n" + rest
		}
	}
	if text = "\n" + cmp.Or(text, noText); p.title != "" {
		text = "Title: " + p.title + "\n" + text
	}
	return text
}

func attribute(t html.Token, key string) (value string, present bool) {
	for _, a := range t.Attr {
		if a.Key == key {
			return strings.TrimSpace(a.Val), true
		}
	}
	return "", false
}

func valueOf(t html.Token, key string) string {
	value, _ := attribute(t, key)
	return value
}

// unseen reports whether a person would not see an element.
func unseen(t html.Token) bool {
	switch t.Data {
	case "script", "style", "title", "template", "svg", "iframe", "noembed", "noframes", "datalist", "rp":
		return true
	case "html", "body": // these are hidden only until a script has run
		return false
	}
	style := strings.ToLower(strings.Join(strings.Fields(valueOf(t, "style")), ""))
	hidden, isHidden := attribute(t, "hidden")
	return isHidden && hidden != "until-found" || strings.Contains(style, "display:none") || strings.Contains(style, "visibility:hidden")
}

func (p *page) start(t html.Token) {
	p.endImplied(t.Data)
	e := p.top().child(t.Data)
	if e.hidden = e.hidden || unseen(t); !e.hidden {
		p.form(&e, t)
	}
	switch t.Data {
	case "area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "param", "source", "track", "wbr":
		return
	}
	// A slash closes nothing in HTML, but does in SVG and XHTML. After a script's, the tokenizer still reads a script.
	selfClosed := t.Type == html.SelfClosingTagToken && t.Data != "script" && t.Data != "style"
	if !selfClosed && (len(p.open) < maxOpen || e.hidden && !p.top().hidden) {
		p.open = append(p.open, e)
	}
}

// endImplied closes the elements whose end tags HTML lets a page leave out.
func (p *page) endImplied(next string) {
	switch next {
	case "li":
		p.end([]string{"li"}, []string{"ul", "ol", "menu"})
	case "dt", "dd":
		p.end([]string{"dt", "dd"}, []string{"dl"})
	case "td", "th":
		p.end([]string{"td", "th"}, []string{"table"})
	case "tr":
		p.end([]string{"tr"}, []string{"table"})
	case "a", "option":
		p.end([]string{next}, nil)
	}
	if breaksAround(next) > 0 {
		p.end([]string{"p"}, []string{"table", "button", "template"})
	}
}

// end closes the nearest open element with one of the names, unless one of the bounds is nearer.
func (p *page) end(names, bounds []string) {
	for i := len(p.open) - 1; i >= 0 && !slices.Contains(bounds, p.open[i].name); i-- {
		if slices.Contains(names, p.open[i].name) {
			p.closeTo(i)
			return
		}
	}
}

func (p *page) closeTo(depth int) {
	for len(p.open) > depth {
		if p.close().main {
			p.mainEnd = len(p.out)
		}
	}
}

func breaksAround(name string) int {
	switch name {
	case "p", "h1", "h2", "h3", "h4", "h5", "h6", "ul", "ol", "menu", "dl", "table", "pre", "blockquote", "hr", "main", "article", "section", "figure":
		return 2
	case "div", "li", "dt", "dd", "tr", "caption", "figcaption", "header", "footer", "nav", "aside", "address", "form", "fieldset", "legend", "details", "summary", "center":
		return 1
	}
	return 0
}

// form gives an element its markup.
func (p *page) form(e *element, t html.Token) {
	e.breaks = breaksAround(e.name)
	switch e.name {
	case "h1", "h2", "h3", "h4", "h5", "h6":
		if !e.oneLine {
			e.before = strings.Repeat("#", int(e.name[1]-'0')) + " "
		}
	case "ul", "ol":
		if e.number = -1; e.name == "ol" {
			e.number, _ = strconv.Atoi(cmp.Or(valueOf(t, "start"), "1")) // a start that is no number counts as 0
		}
		if p.top().name == "li" {
			e.breaks = 1
		}
	case "li":
		e.before, e.indent = "- ", "  "
		if list := p.top(); list.name == "ol" {
			e.before = strconv.Itoa(list.number) + ". "
			list.number++
		}
	case "blockquote":
		e.before, e.indent = "> ", "> "
	case "pre":
		e.before, e.after, e.verbatim = "```\n", "\n```", true
	case "code":
		if !e.verbatim {
			e.before, e.after = "`", "`"
		}
	case "del", "s", "strike": // without the marks, an old price reads as the price
		e.before, e.after = "~~", "~~"
	case "sup":
		e.before = "^"
	case "td", "th":
		p.space = true
		p.write("|")
		p.space, p.cellStart = true, len(p.out)
	case "a":
		if link := p.link(valueOf(t, "href")); link != "" && !e.verbatim {
			e.before, e.after, e.label = "[", "]("+link+")", cmp.Or(valueOf(t, "aria-label"), valueOf(t, "title"))
		}
	case "option", "button":
		p.space = true
	default:
		p.formOthers(e, t)
	}
	if !e.main && p.mainEnd == 0 && !e.inMain && (e.name == "main" || valueOf(t, "role") == "main") {
		e.main, e.inMain, e.breaks, p.mainStart = true, true, 2, len(p.out)
	}
	p.lineBreak(e.breaks)
	e.oneLine = e.oneLine || e.name == "a" && e.before != "" || strings.HasPrefix(e.before, "#")
}

// formOthers handles the elements that hold nothing.
func (p *page) formOthers(e *element, t html.Token) {
	switch e.name {
	case "br":
		if p.lineBreak(p.breaks + 1); e.verbatim {
			p.breaks = 1
		}
	case "img":
		if alt := valueOf(t, "alt"); alt != "" {
			p.text(" (image: " + alt + ") ")
		}
	case "base":
		if link := p.link(valueOf(t, "href")); link != "" && !p.rebased {
			p.base, _ = url.Parse(link) // link has just printed it
			p.rebased = true
		}
	case "meta":
		content := valueOf(t, "content")
		if _, to, ok := strings.Cut(content, "="); ok && strings.EqualFold(valueOf(t, "http-equiv"), "refresh") {
			p.text("This page sends its reader on to " + p.link(strings.Trim(to, `'" `)))
			p.lineBreak(2)
		}
	}
}

// link returns where a link leads, or "" if that is nowhere else or cannot be used.
func (p *page) link(href string) string {
	if href == "" || href[0] == '#' || len(href) > maxURL {
		return ""
	}
	u, err := p.base.Parse(strings.ReplaceAll(strings.ReplaceAll(href, "\n", ""), "\t", ""))
	if err == nil && (u.Scheme == "mailto" || u.Scheme == "tel") {
		return plain.Line(u.String())
	}
	if err != nil || u.Host == "" {
		return ""
	}
	if u, err = parseURL(u.String()); err != nil {
		return ""
	}
	link := u.String()
	if endOfURL(link+")") != len(link) { // it must be clear where it ends
		link = u.Scheme + "://" + u.Host + strings.NewReplacer("(", "%28", ")", "%29", "[", "%5B", "]", "%5D").Replace(u.RequestURI())
	}
	return link
}

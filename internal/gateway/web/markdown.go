package web

import (
	"html"
	"io"
	"net/url"
	"strings"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/renderer"
	markup "github.com/yuin/goldmark/v2/renderer/html"
	value "github.com/yuin/goldmark/v2/text"
)

// A text past these limits is shown as it is. So is one with more table cells than bytes.
const (
	maxMarkdown = 128 << 10
	// maxRepeats is how many times as long as a text its links' addresses may be. Each use of a reference repeats one.
	maxRepeats = 16
)

// Markdown turns texts that anyone may have written into HTML. Their own HTML
// stays text, and an image becomes a link, so that showing one loads nothing.
func Markdown(texts []string) []string {
	reader := parser.New(parser.WithExtensions(extension.NewGFMParser()))
	writer := markup.New(markup.WithHardWraps(),
		markup.WithExtensions(
			extension.NewTableHTMLRenderer(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute)),
			extension.NewStrikethroughHTMLRenderer(),
		),
		markup.WithNodeRendererDecorators(map[ast.NodeKind]markup.NodeRendererDecorator{
			ast.KindHTMLBlock: instead(htmlAsText), ast.KindRawHTML: instead(htmlAsText),
			ast.KindImage: instead(link), ast.KindLink: instead(link),
			ast.KindAutoLink: instead(autoLink),
		}))
	layOut := func(text string) (string, bool) {
		if len(text) > maxMarkdown || cells(text) > len(text) {
			return "", false
		}
		var page strings.Builder
		source := []byte(text)
		document := reader.Parse(source)
		ok := addressBytes(document, source) <= maxRepeats*len(text) && writer.Render(&page, source, document) == nil
		return page.String(), ok
	}
	pages := make([]string, len(texts))
	for i, text := range texts {
		var ok bool
		if pages[i], ok = layOut(text); !ok {
			pages[i] = "<pre>" + html.EscapeString(text) + "</pre>"
		}
	}
	return pages
}

// cells returns the most that a text's tables could have. The parser fills each row up to its header's width.
func cells(text string) (total int) {
	columns := 0
	for line := range strings.Lines(text) {
		if strings.Trim(line, " \t\r\n") == "" {
			columns = 0
		} else if strings.Trim(line, "|-:> \t\v\f\r\n") == "" { // as the line below a header is
			columns = max(columns, strings.Count(line, "|")+1)
		}
		total += columns
	}
	return total
}

func addressBytes(document ast.Node, source []byte) (total int) {
	_ = ast.Walk(document, func(n ast.Node, entering bool) (ast.WalkStatus, error) { // this walker never fails
		if destination, isLink := destinationOf(n); isLink && entering {
			total += len(destination.Str(source))
		}
		return ast.WalkContinue, nil
	})
	return total
}

func destinationOf(n ast.Node) (_ value.SingleLineValue, isLink bool) {
	switch n := n.(type) {
	case *ast.Image:
		return n.Destination, true
	case *ast.Link:
		return n.Destination, true
	}
	return value.SingleLineValue{}, false
}

// instead replaces the way that a kind of node is written.
func instead(write func(source []byte, n ast.Node, entering bool) string) markup.NodeRendererDecorator {
	return func(markup.NodeRenderer) markup.NodeRenderer {
		return markup.NodeRendererFunc(func(w io.Writer, source []byte, n ast.Node, entering bool, _ renderer.Context) (ast.WalkStatus, error) {
			_, err := io.WriteString(w, write(source, n, entering))
			return ast.WalkContinue, err
		})
	}
}

func htmlAsText(source []byte, n ast.Node, entering bool) string {
	var text strings.Builder
	switch n := n.(type) {
	case *ast.HTMLBlock:
		if entering {
			_, _ = n.Value.WriteTo(&text, source) // a Builder takes everything
			return "<pre>" + html.EscapeString(text.String()) + "</pre>\n"
		}
	case *ast.RawHTML:
		if entering {
			_, _ = n.Value.WriteTo(&text, source)
		}
	}
	return html.EscapeString(text.String())
}

// link shows where a link leads, since its words may say otherwise. One that
// does not lead to the web or to mail is left as its words.
func link(source []byte, n ast.Node, entering bool) string {
	var before string
	if n.Kind() == ast.KindImage {
		before = "Image: "
	}
	destination, _ := destinationOf(n)
	switch to := webOrMail(destination.Value(source)); {
	case to == nil:
		return ""
	case entering:
		return `<a href="` + html.EscapeString(to.String()) + `">` + before
	default:
		return `</a> <small>(` + html.EscapeString(to.Host+to.Opaque) + `)</small>`
	}
}

// autoLink is link for an address that is its own words.
func autoLink(source []byte, n ast.Node, entering bool) string {
	address := n.(*ast.AutoLink)
	words := html.EscapeString(address.Label.Value(source))
	switch to := webOrMail(address.Destination.Value(source)); {
	case !entering:
		return ""
	case to == nil:
		return words
	default:
		return `<a href="` + html.EscapeString(to.String()) + `">` + words + `</a>`
	}
}

func webOrMail(destination string) *url.URL {
	to, err := url.Parse(destination)
	if err != nil || to.Scheme != "mailto" && (to.Host == "" || to.Scheme != "https" && to.Scheme != "http") {
		return nil
	}
	return to
}

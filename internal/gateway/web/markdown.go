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
)

// maxMarkdown is the longest text that is laid out. A longer one is shown as it is.
const maxMarkdown = 128 << 10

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
	pages := make([]string, len(texts))
	for i, text := range texts {
		var page strings.Builder
		if source := []byte(text); len(source) > maxMarkdown || writer.Render(&page, source, reader.Parse(source)) != nil {
			page.Reset()
			page.WriteString("<pre>" + html.EscapeString(text) + "</pre>")
		}
		pages[i] = page.String()
	}
	return pages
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
	var destination, before string
	switch n := n.(type) {
	case *ast.Image:
		destination, before = n.Destination.Value(source), "Image: "
	case *ast.Link:
		destination = n.Destination.Value(source)
	}
	switch to := webOrMail(destination); {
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

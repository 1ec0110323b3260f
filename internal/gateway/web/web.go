// Package web is the web app: its files, its Markdown, and the browsers that
// the owner has signed in. The app itself is a client of the Gateway API like
// any other. Its script, in app/, runs as written, with nothing to build.
package web

import (
	"embed"
	"io/fs"
	"net/http"
	"path"
	"strings"
)

//go:embed app
var app embed.FS

const (
	// pagePolicy lets a page load its own files alone, and turn no string into
	// markup except through the one policy that takes the server's Markdown.
	pagePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; frame-src 'self'; " +
		"manifest-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types markdown"
	// framePolicy is that of a tool's own screen: no origin, and so no credentials, and no network.
	framePolicy = "sandbox allow-scripts allow-forms; default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:; " +
		"font-src data:; media-src data: blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'self'; webrtc 'block'"
)

// Mount adds the app's files to mux. They are the same for everyone, and need no token.
func Mount(mux *http.ServeMux) {
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { serve(w, "index.html") })
	mux.HandleFunc("GET /app/{file...}", func(w http.ResponseWriter, r *http.Request) { serve(w, r.PathValue("file")) })
}

func serve(w http.ResponseWriter, name string) {
	// Not the machine's table of types, which some systems get wrong for scripts.
	kind := map[string]string{".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml", ".webmanifest": "application/manifest+json"}[path.Ext(name)]
	data, err := fs.ReadFile(app, "app/"+name)
	if err != nil || kind == "" {
		http.Error(w, "not found", http.StatusNotFound)
		return
	}
	policy := pagePolicy
	if strings.HasSuffix(name, "frame.html") {
		policy = framePolicy
	}
	h := w.Header()
	h.Set("Content-Type", kind+"; charset=utf-8")
	h.Set("Content-Security-Policy", policy)
	h.Set("Cache-Control", "no-cache")
	h.Set("Cross-Origin-Opener-Policy", "same-origin")
	h.Set("Referrer-Policy", "same-origin") // with no-referrer, a browser's own posts would come from the origin "null"
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("X-DNS-Prefetch-Control", "off") // looking up a link's host would tell its name server what the link holds
	_, _ = w.Write(data)                   // the browser has gone
}

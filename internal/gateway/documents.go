package gateway

import (
	"mime"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

// maxListing is how many entries of one folder are listed.
const maxListing = 2000

func (g *Gateway) documentRoutes() []route {
	return []route{
		{"GET /documents/listing", "documents", attend, g.listDocuments},
		{"GET /documents/bytes", "documents", attend, g.documentBytes},
		{"GET /documents/differences", "documents", attend, g.documentDifferences},
		{"PUT /documents", "documents", configure, g.writeDocument},
		{"DELETE /documents", "documents", configure, g.deleteDocument},
	}
}

// ownPath reads a path as the owner means it, whom no level stops.
func (g *Gateway) ownPath(name string) (memory.Path, error) {
	at, err := g.Memory.Find(name)
	return at.ForOwner(), err
}

func (g *Gateway) listDocuments(r *request) (any, error) {
	at, err := g.ownPath(r.URL.Query().Get("path"))
	if err != nil {
		return nil, err
	}
	entries, more, err := g.Memory.List(at, false, maxListing, func(string) bool { return true })
	list := List[memory.Entry]{Items: entries}
	if more {
		list.Warnings = []string{"This folder has more entries than are shown; search finds the rest."}
	}
	return list, err
}

// documentBytes names no type, so that no browser takes a document for a page of this origin.
func (g *Gateway) documentBytes(r *request) (any, error) {
	at, err := g.ownPath(r.URL.Query().Get("path"))
	if err != nil {
		return nil, err
	}
	data, _, err := g.Memory.ReadBytes(at)
	if err != nil {
		return nil, err
	}
	h := r.w.Header()
	h.Set("Content-Type", "application/octet-stream")
	h.Set("Content-Disposition", mime.FormatMediaType("attachment", nil))
	h.Set("Cache-Control", "no-store")
	_, _ = r.w.Write(data) // the client has gone
	r.answered = true
	return nil, nil
}

// Differences is what one version of a document changed, as a unified diff.
type Differences struct {
	Lines []string `json:"lines"`
}

func (g *Gateway) documentDifferences(r *request) (any, error) {
	query := r.URL.Query()
	at, err := g.ownPath(query.Get("path"))
	if err != nil {
		return nil, err
	}
	var texts [2]string
	for i, version := range []string{query.Get("from"), query.Get("to")} {
		if version != "" {
			if texts[i], err = g.Memory.Recall(at, version); err != nil {
				return nil, err
			}
		}
	}
	lines := strings.Split(strings.TrimSuffix(string(diff.Diff("from", []byte(texts[0]), "to", []byte(texts[1]))), "\n"), "\n")
	lines = lines[min(3, len(lines)):] // they only name the two sides
	return Differences{Lines: slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, `\`) })}, nil
}

func (g *Gateway) writeDocument(r *request) (any, error) {
	var body Document
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	at, err := g.ownPath(body.Path)
	if err != nil {
		return nil, err
	}
	// Changing a line does not vouch for the others. Only adopting does.
	by := memory.Author{Actor: r.actor.ID}
	if body.Version != "" {
		if by.Origins, err = g.Memory.OriginsOf(at, body.Version); err != nil {
			return nil, err
		}
	}
	version, err := g.Memory.Write(at, body.Content, body.Version, by)
	if problem.Is(err, problem.Conflict) && body.Version == "" {
		err = problem.New(problem.Conflict, "there is already a file %s; open it, or choose another name", at)
	} else if problem.Is(err, problem.Conflict) {
		err = problem.New(problem.Conflict, "%s is not as it was when you opened it, so nothing was saved; copy your text, discard your changes, and edit it again", at)
	}
	return Document{Path: at.String(), Version: version, Origins: by.Origins}, err
}

func (g *Gateway) deleteDocument(r *request) (any, error) {
	at, err := g.ownPath(r.URL.Query().Get("path"))
	if err != nil {
		return nil, err
	}
	version, err := g.Memory.Delete(at, memory.Author{Actor: r.actor.ID})
	return Restoration{Path: at.String(), Version: version}, err
}

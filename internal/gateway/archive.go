package gateway

import (
	"github.com/satchel/satchel/internal/archive"
	"github.com/satchel/satchel/internal/instance"
)

func (g *Gateway) backup(r *request) (any, error) {
	r.w.Header().Set("Content-Type", "application/gzip")
	r.w.Header().Set("Cache-Control", "no-store")
	r.answered = true // a failure is told in the archive itself
	return nil, archive.Write(r.Context(), r.w, g.Memory, archive.Backup)
}

func (g *Gateway) depart(r *request) (any, error) {
	left, err := g.Leave(r.Context())
	return List[instance.Left]{Items: left}, err
}

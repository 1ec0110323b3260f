package system

import (
	"github.com/satchel/satchel/internal/conversation"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/search"
	"github.com/satchel/satchel/internal/source/web"
)

func (s *system) openSearch() *search.Index {
	return search.Open(search.Config{Memory: s.memory, Conversation: conversation.Said, HTML: web.Saved, Embedder: s.embedder, Withheld: s.memory.Withheld, Log: s.folder.Log})
}

func (s *system) embedder() (*model.Model, error) {
	p, err := s.preferences.Get()
	if err != nil || p.EmbeddingModel == "" {
		return nil, err
	}
	m, err := s.Models.Named(p.EmbeddingModel)
	if err != nil {
		return nil, err
	}
	return s.Usage.Embedding(m), nil
}

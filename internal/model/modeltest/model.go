package modeltest

import (
	"log/slog"

	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/model/anthropic"
	"github.com/satchel/satchel/internal/model/openai"
	"github.com/satchel/satchel/internal/model/responses"
)

// Model connects to the server by one of its APIs, with no key.
func (s *Server) Model(api string) *model.Model {
	return &model.Model{
		Name: "test", Profile: model.Profile{API: api, URL: s.URL, Model: "scripted", Context: 100000},
		Adapter:   map[string]model.Adapter{"openai": openai.Adapter(), "responses": responses.Adapter(), "anthropic": anthropic.Adapter()}[api],
		Transport: s.server.Client().Transport, Redact: func(text string) string { return text }, Log: slog.New(slog.DiscardHandler),
	}
}

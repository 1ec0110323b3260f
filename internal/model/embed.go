package model

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/pap"
)

// Meter holds an embedding model to a limit.
type Meter struct {
	// Admit is asked before each request, and Record is told what each used.
	Admit  func() error
	Record func(Usage) error
}

// Metered returns the model as Embed needs it.
func (m *Model) Metered(meter Meter) *Model {
	return &Model{Name: m.Name, Profile: m.Profile, Adapter: m.Adapter, Transport: m.Transport, Redact: m.Redact, Log: m.Log, meter: meter}
}

// Embed returns a vector for each text, from the embeddings endpoint of
// OpenAI's API, which other providers and local servers have too. The model must be Metered.
func (m *Model) Embed(ctx context.Context, texts []string) ([][]float64, error) {
	if err := m.meter.Admit(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	body, err := json.Marshal(struct {
		Model string   `json:"model"`
		Input []string `json:"input"`
	}{m.Model, texts}, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil, err
	}
	resp, err := m.send(ctx, http.MethodPost, "/embeddings", body)
	if err != nil {
		return nil, err
	}
	body, err = pap.ReadBody(resp, maxStream)
	if resp.StatusCode != http.StatusOK {
		return nil, m.refusal(resp.StatusCode, retryAfter(resp.Header), body)
	}
	type item struct {
		Index     int       `json:"index"`
		Embedding []float64 `json:"embedding"`
	}
	var answer struct {
		Data  []item      `json:"data"`
		Usage event.Usage `json:"usage"`
	}
	if err == nil {
		err = json.Unmarshal(body, &answer)
	}
	used := Usage{Usage: event.Usage{Prompt: min(answer.Usage.Prompt, mostTokens)}}
	if used.Prompt <= 0 {
		used.Prompt, used.Estimated = Tokens(len(strings.Join(texts, ""))), true
	}
	if err := m.meter.Record(used); err != nil {
		return nil, err
	}
	uneven := func(d item) bool { return len(d.Embedding) == 0 || len(d.Embedding) != len(answer.Data[0].Embedding) }
	if err != nil || len(answer.Data) != len(texts) || slices.ContainsFunc(answer.Data, uneven) {
		return nil, problem.New(problem.Provider, "the model %q did not answer with a vector for each text; check that it is an embedding model", m.Name)
	}
	slices.SortStableFunc(answer.Data, func(a, b item) int { return a.Index - b.Index })
	var vectors [][]float64
	for _, d := range answer.Data {
		vectors = append(vectors, d.Embedding)
	}
	return vectors, nil
}

package search

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/satchel/satchel/internal/model"
)

const (
	// batch is how many passages go in one request. It is the most that some servers take.
	batch = 32
	// fusion is the usual constant of reciprocal rank fusion.
	fusion = 60
)

// byMeaning ranks passages by how near their vectors are to the question's.
func (s *store) byMeaning(ctx context.Context, m *model.Model, question string, v view, withheld func(string) bool) ([]match, error) {
	vectors, err := m.Embed(ctx, []string{m.Redact(question)})
	if err != nil {
		return nil, err
	}
	asked := vectors[0]
	if err := errors.Join(s.embed(ctx, m, len(asked), withheld), s.commit()); err != nil {
		return nil, err
	}
	var matches queue
	var id int64
	var vector sql.RawBytes
	err = s.each(func() {
		src := s.sourceOf(id)
		if src == nil || numberOf(id) > v.shown(src) || len(vector) != len(asked) {
			return
		}
		var dot, squares float64
		for i, b := range vector {
			value := float64(int8(b))
			dot, squares = dot+value*asked[i], squares+value*value
		}
		if dot > 0 {
			matches = append(matches, match{src, numberOf(id), dot / math.Sqrt(squares)})
		}
	}, []any{&id, &vector}, "SELECT id, vector FROM vectors")
	return best(matches, MaxLimit, v.visible), err
}

// embed gives a vector to each passage that lacks one from this model.
func (s *store) embed(ctx context.Context, m *model.Model, dimensions int, withheld func(string) bool) error {
	var before string
	name := fmt.Sprintln(m.URL, m.Model, dimensions)
	err := s.each(func() {}, []any{&before}, "SELECT name FROM embedder")
	if err == nil && before != name {
		err = errors.Join(s.exec("DELETE FROM vectors"), s.exec("REPLACE INTO embedder (rowid, name) VALUES (1, ?)", name))
	}
	var lacking []int64
	var id int64
	err = errors.Join(err, s.each(func() {
		if src := s.sourceOf(id); src != nil && numberOf(id) > 0 && !withheld(src.path) {
			lacking = append(lacking, id)
		}
	}, []any{&id}, "SELECT id FROM passages WHERE id NOT IN (SELECT id FROM vectors)"))
	if err != nil {
		return err
	}
	for ids := range slices.Chunk(lacking, batch) {
		var texts []string
		for _, id := range ids {
			passages, err := s.read(id, id)
			if err != nil {
				return err
			}
			texts = append(texts, m.Redact(passages[0].titled()))
		}
		vectors, err := m.Embed(ctx, texts)
		for i, vector := range vectors {
			err = errors.Join(err, s.exec("INSERT INTO vectors VALUES (?, ?)", ids[i], shrink(vector)))
		}
		if err := errors.Join(err, s.commit()); err != nil { // each batch may have cost money
			return err
		}
	}
	return nil
}

// shrink keeps a vector's direction in a byte for each dimension.
func shrink(vector []float64) []byte {
	largest := max(slices.Max(vector), -slices.Min(vector), math.SmallestNonzeroFloat32)
	small := make([]byte, len(vector))
	for i, value := range vector {
		small[i] = byte(int8(math.Round(value / largest * math.MaxInt8)))
	}
	return small
}

// fuse combines rankings by their ranks alone, since their scores have no common scale.
func fuse(rankings ...[]match) (fused []match) {
	for _, ranking := range rankings {
		for rank, m := range ranking {
			i := slices.IndexFunc(fused, func(f match) bool { return f.source == m.source && f.number == m.number })
			if i < 0 {
				i, fused = len(fused), append(fused, match{source: m.source, number: m.number})
			}
			fused[i].score += 1 / float64(fusion+rank+1)
		}
	}
	slices.SortFunc(fused, better)
	return fused
}

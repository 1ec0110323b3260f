package store

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"time"
)

// sighting is a call of Seen.
type sighting struct {
	digests [][16]byte
	expires int64
	seen    []bool
}

// Seen is that of company.Store.
func (s *Store) Seen(ctx context.Context, expires time.Time, digests ...[16]byte) ([]bool, error) {
	one := sighting{digests: digests, expires: expires.UnixMilli(), seen: make([]bool, len(digests))}
	return one.seen, s.sightings.add(one, func(all []sighting) error { return s.note(ctx, all) })
}

func (s *Store) note(ctx context.Context, all []sighting) error {
	expiries := map[[16]byte]int64{}
	for _, one := range all {
		for _, digest := range one.digests {
			expiries[digest] = max(expiries[digest], one.expires)
		}
	}
	added, err := s.insertSeen(ctx, expiries)
	for _, one := range all {
		for i, digest := range one.digests {
			at := slices.IndexFunc(added, func(other []byte) bool { return bytes.Equal(other, digest[:]) })
			if one.seen[i] = at < 0; at >= 0 {
				added[at] = nil // it is new to one caller alone
			}
		}
	}
	return err
}

// insertSeen returns the digests that were new.
func (s *Store) insertSeen(ctx context.Context, expiries map[[16]byte]int64) ([][]byte, error) {
	var args []any
	// In order, or two replicas could each wait for a row of the other's.
	for _, digest := range slices.SortedFunc(maps.Keys(expiries), func(a, b [16]byte) int { return bytes.Compare(a[:], b[:]) }) {
		args = append(args, digest[:], expiries[digest])
	}
	insert := "INSERT INTO seen (digest, expires_at) VALUES " + placeholders(len(args), 2) + " ON CONFLICT DO NOTHING"
	if len(expiries) > 1 {
		defer s.turn()()
		return listFrom(ctx, s, s.quick, only[[]byte], insert+" RETURNING digest", args...)
	}
	if added, err := s.exec(ctx, s.quick, insert, args...); added == 0 { // a count costs less than a row
		return nil, err
	}
	return [][]byte{args[0].([]byte)}, nil
}

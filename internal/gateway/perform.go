package gateway

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

// remembered is how long an outside model is taken to hold what it has read. satchel cannot see its conversations end.
const remembered = 24 * time.Hour

func readingsFile(actorID string) string { return "protected/readings/" + actorID + ".json" }

// perform makes a call for a model that runs outside satchel. All of an actor's
// calls count as one piece of work, which holds what any of them has read.
func (g *Gateway) perform(ctx context.Context, actor auth.Identity, r action.Request) (action.Result, error) {
	if actor.Instance != "" { // which is a piece of work of its own
		return g.Instances.Perform(ctx, actor, r)
	}
	own := "client:" + actor.Name
	r.ActorID, r.Origins = actor.ID, slices.Sorted(maps.Keys(g.readings(actor.ID)))
	if source, _ := g.Actions.SourceOf(r.Tool); source.Kind == "builtin" {
		// It reads much that satchel never sees, so what it writes here is not the owner's word.
		r.Origins = r.Origins.With(own)
	}
	result, err := g.Actions.Do(ctx, r)
	if err != nil {
		return result, err
	}
	err = g.noteRead(actor.ID, slices.DeleteFunc(slices.Clone(result.Origins), func(origin string) bool { return origin == own }))
	return result, unrecorded(r.Tool, result, errors.Join(err, g.Auth.Audit.Sync()))
}

// unrecorded adds what became of a call to a failure to record it, which alone would invite a repeat.
func unrecorded(toolName string, result action.Result, err error) error {
	if err == nil || result.ReceiptID == "" {
		return err
	}
	return problem.New(problem.Storage, "%s ended as %s (receipt %s), so do not repeat it; its answer is withheld: %w", toolName, result.Outcome, result.ReceiptID, err)
}

// readings returns when an actor last read each origin that it still holds.
func (g *Gateway) readings(actorID string) map[string]time.Time {
	var read map[string]time.Time
	if err := g.Memory.ReadJSON(readingsFile(actorID), &read); err != nil && !problem.Is(err, problem.NotFound) {
		return map[string]time.Time{memory.UnknownOrigin: time.Now().UTC()}
	}
	if read == nil {
		return map[string]time.Time{}
	}
	maps.DeleteFunc(read, func(_ string, at time.Time) bool { return time.Since(at) > remembered })
	return read
}

// noteRead saves origins before the caller gets what came from them, so that a restart forgets none.
func (g *Gateway) noteRead(actorID string, origins memory.Origins) error {
	if len(origins) == 0 {
		return nil
	}
	g.reading.Lock()
	defer g.reading.Unlock()
	read, changed := g.readings(actorID), false
	for _, origin := range origins {
		if time.Since(read[origin]) > time.Hour { // most calls then write nothing
			read[origin], changed = time.Now().UTC(), true
		}
	}
	if !changed {
		return nil
	}
	return g.Memory.WriteJSON(readingsFile(actorID), read)
}

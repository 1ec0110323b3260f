package install

import (
	"bytes"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

// newSteps returns the moves of the migrations that one release has and the one before it had not.
func newSteps(from, to []agent.Migration) (steps []agent.Move) {
	for _, m := range to {
		if !slices.ContainsFunc(from, func(had agent.Migration) bool { return had.ID == m.ID }) {
			steps = append(steps, m.Moves...)
		}
	}
	return steps
}

func under(name, dir string) bool { return strings.HasPrefix(name+"/", dir+"/") }

// route returns where each of some files ends up, and the steps that would put
// them back. Nothing is moved to where there is something, so nothing is lost or mixed.
func route(files []string, steps []agent.Move) (moves, undo []agent.Move, err error) {
	now := map[string]string{} // from where a file would be to where it is
	held := map[string]bool{}  // true for a file, and false for a folder
	for _, name := range files {
		now[name], held[name] = name, true
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			held[dir] = false
		}
	}
	for _, step := range steps {
		names := slices.Sorted(maps.Keys(now))
		moving := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !under(name, step.From) })
		i := slices.IndexFunc(names, func(name string) bool { return under(name, step.To) || under(step.To, name) })
		if i >= 0 && len(moving) == 0 { // the work is laid out so already, and undoing the step would move what it never moved
			continue
		}
		if undo = slices.Insert(undo, 0, agent.Move{From: step.To, To: step.From}); i >= 0 {
			return nil, nil, conflict("its work cannot be migrated: %s would move to %s, and %s is in the way; move that first", step.From, step.To, now[names[i]])
		}
		for _, name := range moving {
			now[step.To+strings.TrimPrefix(name, step.From)] = now[name]
			delete(now, name)
		}
	}
	for _, to := range slices.Sorted(maps.Keys(now)) {
		if now[to] == to {
			continue
		}
		// Each move must be safe to repeat after a crash, so none may wait for another to make room.
		_, taken := held[to]
		for dir := path.Dir(to); dir != "."; dir = path.Dir(dir) {
			taken = taken || held[dir]
		}
		if taken {
			return nil, nil, conflict("its work cannot be migrated: %s would take the place of a file that moves too; update to a version in between first", now[to])
		}
		moves = append(moves, agent.Move{From: now[to], To: to})
	}
	return moves, undo, nil
}

// planMoves refuses, before anything has moved, whatever move could not be made.
func (p *Packages) planMoves(name string, steps []agent.Move) (moves, undo []agent.Move, err error) {
	if len(steps) == 0 {
		return nil, nil, nil
	}
	work := agent.WorkDir(name) + "/"
	files, _ := p.filesIn(work) // an agent may have none
	moves, undo, err = route(files, steps)
	for _, move := range moves {
		info, statErr := os.Lstat(p.abs(work + move.From))
		_, fromErr := memory.ParsePath(work + move.From)
		_, toErr := memory.ParsePath(work + move.To)
		switch {
		case statErr != nil || fromErr != nil || toErr != nil || !info.Mode().IsRegular() || info.Size() > memory.MaxDocument:
			return nil, nil, conflict("its work cannot be migrated: %s is a link, is over 16 MiB, or has a name that satchel cannot move; move it to %s yourself", work+move.From, work+move.To)
		case p.Memory.Disclosable(work+move.From) != nil || p.Memory.Disclosable(work+move.To) != nil || under(move.From, "results") || under(move.To, "results"):
			return nil, nil, conflict("its work cannot be migrated: %s or %s is kept from the agent, and moving it would undo that", work+move.From, work+move.To)
		}
	}
	return moves, undo, err
}

// move moves one file of an agent's work, with its origins. It can be repeated.
func (p *Packages) move(name string, move agent.Move, by string) error {
	from, _ := memory.ParsePath(agent.WorkDir(name) + "/" + move.From) // planMoves has checked both
	to, _ := memory.ParsePath(agent.WorkDir(name) + "/" + move.To)
	data, version, err := p.Memory.ReadBytes(from)
	if problem.Is(err, problem.NotFound) {
		return nil
	}
	author := memory.Author{Actor: by}
	if err == nil {
		author.Origins, err = p.Memory.OriginsOf(from, version)
	}
	if there, _, absent := p.Memory.ReadBytes(to); err == nil && (absent != nil || !bytes.Equal(there, data)) {
		err = p.Memory.Receive(to, bytes.NewReader(data), author)
	}
	if err == nil {
		_, err = p.Memory.Delete(from, author)
	}
	for dir := path.Dir(from.String()); err == nil && dir != agent.WorkDir(name) && os.Remove(p.abs(dir)) == nil; { // only an empty one goes
		dir = path.Dir(dir)
	}
	return err
}

package instance

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/instance/target"
)

// Left is an instance that a move has stopped. Its home stays on this machine.
type Left struct {
	Name string `json:"instance"`
	Home string `json:"home"`
	// Saved has the paths in the Memory of what would have been lost, and Stays those on this machine.
	Saved []string `json:"saved"`
	Stays []string `json:"stays"`
	// Branch is the one that stays in Repo.
	Branch   string   `json:"branch,omitzero"`
	Repo     string   `json:"repo,omitzero"`
	Warnings []string `json:"warnings"`
}

// Leave stops each instance that has a home here, and saves and captures as a retire does, so that a move carries
// its work. It removes nothing, since the move may yet fail. Once it has succeeded, this process starts no instance.
func (s *Instances) Leave(ctx context.Context) (all []Left, err error) {
	s.leaving.Store(true)
	defer func() { s.leaving.Store(err == nil) }()
	m := s.machine()
	// All stop before any is saved, since one may work in another's tree.
	for _, name := range m.names() {
		if err := s.locked(m, name, func(in instance) error { return in.handle().stop(ctx) }); err != nil {
			return nil, fmt.Errorf("%s could not be stopped: %w", name, err)
		}
	}
	for _, name := range m.names() {
		err := s.locked(m, name, func(in instance) error {
			left, err := in.leave(ctx)
			all = append(all, left)
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("%s could not be saved (%w); the instances are stopped, and `satchel start` starts one", name, err)
		}
	}
	return all, nil
}

// locked does work on an instance that has a home here, whether or not its record can be read.
func (s *Instances) locked(m machine, name string, work func(instance) error) error {
	defer s.lock(name)()
	if !m.has(name) {
		return nil
	}
	r, _ := s.read(name) // it has the name all the same
	return work(s.at(m, r))
}

func (in instance) leave(ctx context.Context) (Left, error) {
	left, p := Left{Name: in.Name, Home: in.home}, in.planOrNone()
	if in.Mode == target.Worktree {
		left.Branch, left.Repo = in.site(p).CurrentBranch(), in.Repo
	}
	out := Retired{Saved: in.carried()}
	if err := in.save(ctx, p, &out, true); err != nil { // what git cannot save is still in the home
		return left, err
	}
	for _, path := range out.Saved {
		if inside, ok := strings.CutPrefix(path, in.s.Memory.Dir+"/"); ok {
			left.Saved = append(left.Saved, inside)
		} else {
			left.Stays = append(left.Stays, path)
		}
	}
	if left.Warnings = out.Warnings; in.ID == "" {
		return left, nil
	}
	_, warnings, err := in.capture(ctx, p, true)
	if left.Warnings = append(left.Warnings, warnings...); err != nil {
		return left, err
	}
	return left, in.s.update(in.Name, func(r *record) { r.Saved = slices.Concat(left.Saved, left.Stays) })
}

// carried returns what moves have saved of it, as far as that is here.
func (in instance) carried() (paths []string) {
	for _, path := range in.Saved {
		if !filepath.IsAbs(path) {
			path = filepath.Join(in.s.Memory.Dir, path)
		}
		if exists(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

package instance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/capability"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/instance/platform"
	"github.com/satchel/satchel/internal/instance/target"
	"github.com/satchel/satchel/internal/problem"
)

const savedDir = "instances/saved"

// Retired is how a retire ended. It stays in instances/retired/, to be given again if the retire is repeated.
type Retired struct {
	ID    string `json:"id,omitzero"`
	Name  string `json:"instance"`
	Agent string `json:"agent"`
	// Saved has the paths of what would have been lost, with its children's.
	Saved []string `json:"saved"`
	// Branch is the one that stays in the repository.
	Branch   string   `json:"branch,omitzero"`
	Children []string `json:"children"`
	// HarvestQueued says that it, or a child, left something to learn from.
	HarvestQueued bool      `json:"harvest_queued"`
	Warnings      []string  `json:"warnings"`
	RetiredAt     time.Time `json:"retired_at"`
}

func retiredFile(name string) string { return retiredDir + "/" + name + ".json" }

func (s *Instances) retired(name string) (last Retired, ok bool) {
	return last, validName(name) && s.Memory.ReadJSON(retiredFile(name), &last) == nil
}

// Retire stops an instance and its children, saves what would be lost, and only
// then removes them. Each step can be taken again, so it can be repeated after
// any failure. force goes on past a retire hook or a git that fails, and never past a file that cannot be saved.
func (s *Instances) Retire(ctx context.Context, name string, force bool) (Retired, error) {
	return s.retire(ctx, name, force, nil)
}

func (s *Instances) retire(ctx context.Context, name string, force bool, above []string) (Retired, error) {
	defer s.lock(name)()
	m := s.machine()
	r, unread := s.read(name)
	last, repeated := s.retired(name)
	if problem.Is(unread, problem.NotFound) && !m.has(name) {
		if repeated {
			return last, nil
		}
		return Retired{}, unread
	}
	if err := s.Home.Check(); err != nil && m.has(name) { // the home may be the live copy's
		return Retired{}, err
	}
	in, out := s.at(m, r), Retired{ID: r.ID, Name: name, Agent: r.Agent, RetiredAt: time.Now().UTC()}
	if r.Mode == target.Worktree && r.Phase != spawning {
		out.Branch = in.site(plan{}).CurrentBranch()
	}
	switch out.Saved = in.carried(); {
	case repeated && last.ID == r.ID && (r.Phase == retiring || unread != nil):
		out.Saved, out.Children, out.HarvestQueued = last.Saved, last.Children, last.HarvestQueued
	case unread != nil:
		out.Warnings = []string{"its record was missing or damaged, so its notes are saved and not harvested, and any retire hooks know less of it"}
	case !m.has(name) && r.Phase == ready:
		out.Warnings = []string{"its home is not on this machine, so it was not removed, and only what a move saved of it is here"}
	}
	s.underWay.Store(name, Retiring)
	defer s.underWay.CompareAndDelete(name, Retiring) // a spawn may already have taken the name again
	if unread == nil {
		if err := s.update(name, func(r *record) { r.Phase = retiring }); err != nil {
			return out, err
		}
	}
	err := s.retireChildren(ctx, &out, force, append(above, name))
	if err == nil {
		err = in.finish(ctx, &out, force)
	}
	if err != nil {
		if len(out.Saved)+len(out.Children) > 0 { // the next try must name them too, and will not come upon them
			err = errors.Join(err, s.Memory.WriteJSON(retiredFile(name), out))
		}
		return out, fmt.Errorf("%w; %s is not removed, and `satchel retire %[2]s` can be repeated", err, name)
	}
	s.Log.Info("instance.retired", "instance", name, "saved", len(out.Saved))
	return out, nil
}

func (s *Instances) retireChildren(ctx context.Context, out *Retired, force bool, above []string) error {
	m := s.machine()
	names, err := s.known(m)
	for _, name := range names {
		child, unread := s.read(name)
		if unread != nil {
			p, _ := s.at(m, child).plan() // with neither, it is nobody's child
			child.Parent = p.Parent
		}
		if child.Parent != out.Name || slices.Contains(above, child.Name) {
			continue
		}
		done, err := s.retire(ctx, child.Name, force, above)
		if err != nil {
			return fmt.Errorf("its child %s comes first: %w", child.Name, err)
		}
		out.Saved, out.Children = append(out.Saved, done.Saved...), slices.Concat(out.Children, done.Children, []string{child.Name})
		out.HarvestQueued = out.HarvestQueued || done.HarvestQueued
		for _, warning := range done.Warnings {
			out.Warnings = append(out.Warnings, child.Name+": "+warning)
		}
	}
	return err
}

func (in instance) finish(ctx context.Context, out *Retired, force bool) error {
	if err := in.handle().stop(ctx); err != nil {
		return err
	}
	if err := in.withdraw(); err != nil {
		out.Warnings = append(out.Warnings, "its questions may still be in the inbox: "+err.Error())
	}
	p := in.planOrNone()
	if err := in.rescue(ctx, p, out, force); err != nil {
		return err
	}
	if _, gone := os.Stat(in.Common); in.Mode == target.Worktree && in.Common != "" && gone != nil && exists(in.home) {
		out.Branch, out.Warnings = "", append(out.Warnings, fmt.Sprintf("%s has been moved or deleted, so the worktree's files are saved, and not its index or commits; "+
			"if it was moved, `git worktree list` there shows its last commit, and `git worktree remove -f -f %s` frees its branch", in.Repo, in.Tree))
	}
	if in.ID != "" {
		queued, warnings, err := in.capture(ctx, p, false)
		if out.HarvestQueued, out.Warnings = out.HarvestQueued || queued, append(out.Warnings, warnings...); err != nil {
			return err
		}
	}
	slices.Sort(out.Saved)
	out.Saved = slices.Compact(out.Saved)
	if err := in.s.Memory.WriteJSON(retiredFile(in.Name), out); err != nil {
		return err
	}
	return in.remove(in.site(p))
}

// planOrNone is for saving. With no plan, nothing in the home is known to be as it was.
func (in instance) planOrNone() plan {
	p, err := in.plan()
	if err != nil {
		p.Env = Environment{}.For("")
	}
	return p
}

// rescue saves before the last hooks, which may destroy things, and again after, since they may make some.
func (in instance) rescue(ctx context.Context, p plan, out *Retired, force bool) error {
	if err := in.save(ctx, p, out, force); err != nil || len(p.Active) == 0 || !exists(in.home) {
		return err
	}
	warnings, err := in.hooks(ctx, p, capability.Harvest)
	if out.Warnings = append(out.Warnings, warnings...); err != nil {
		out.Warnings = append(out.Warnings, err.Error())
	}
	warnings, err = in.hooks(ctx, p, capability.Retire)
	if out.Warnings = append(out.Warnings, warnings...); err != nil && !force {
		return problem.New(problem.Tool, "%w; --force goes on without it", err)
	}
	if err != nil {
		out.Warnings = append(out.Warnings, err.Error())
	}
	return in.save(ctx, p, out, force)
}

// save writes to a new folder each time, so that no later state replaces an earlier one.
func (in instance) save(ctx context.Context, p plan, out *Retired, force bool) error {
	folder := in.Name + "-" + id.New("at")[3:]
	safe := &target.Safe{Dir: filepath.Join(in.s.Memory.Dir, savedDir, folder)}
	ignored := &target.Safe{Dir: in.s.machine().path("saved", folder)}
	err := cmp.Or(in.saveHome(p, safe, ignored), in.saveQueue(safe), in.site(p).Save(ctx, target.Rescue{
		Safe: safe, Ignored: ignored, Refs: "refs/satchel/saved/" + in.Name + "/", Disposable: p.Disposable, Since: in.CreatedAt, CheckedOut: p.CheckedOut, SetUp: p.SetUp,
	}))
	if errors.Is(err, target.ErrGit) && force {
		out.Warnings, err = append(out.Warnings, err.Error()), nil
	} else if errors.Is(err, target.ErrGit) {
		err = fmt.Errorf("%w; --force goes on with that", err)
	}
	if err = errors.Join(err, safe.Sync(), ignored.Sync()); err != nil {
		return problem.New(problem.Storage, "its work could not be saved: %w", err)
	}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(safe.Paths, ignored.Paths)))) {
		if slices.ContainsFunc(out.Saved, func(earlier string) bool { return target.Same(earlier, path) }) {
			err = errors.Join(err, os.RemoveAll(path))
			_ = os.Remove(filepath.Dir(path)) // only if that was all
		} else {
			out.Saved = append(out.Saved, path)
		}
	}
	return err
}

// saveQueue saves the owner's messages that a harness never came to.
func (in instance) saveQueue(safe *target.Safe) error {
	var texts []string
	for _, path := range (platform.Process{Post: in.post}).Queued() {
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		texts = append(texts, string(text)+"\n")
	}
	return safe.Write("unanswered.txt", strings.Join(texts, "\n"))
}

// remove takes the record last, so that whatever is left can be found.
func (in instance) remove(site target.Site) error {
	if err := site.Remove(in.s.machine().path("trash", in.Name)); err != nil {
		return problem.New(problem.Storage, "cannot remove %s: %w", in.home, err)
	}
	if err := os.RemoveAll(string(in.post)); err != nil {
		return err
	}
	in.s.turns.Delete(in.ID)
	in.s.recording.Lock()
	defer in.s.recording.Unlock()
	return in.s.Memory.Remove(recordFile(in.Name))
}

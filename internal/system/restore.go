package system

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/satchel/satchel/internal/agent/install"
	"github.com/satchel/satchel/internal/archive"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

// Restoring says what to restore.
type Restoring struct {
	File string
	// Replace allows a folder that holds a Memory.
	Replace              bool
	Verifying, Unpacking archive.Progress
}

// Restored is what a restore did.
type Restored struct {
	archive.Summary
	Memory string `json:"memory"`
	// Live is false if outside actions wait for a claim.
	Live             bool `json:"live"`
	ExpiredApprovals int  `json:"expired_approvals"`
	// KeptAuthority says that protected/, receipts/ and vault/ were later than the archive's, and stayed.
	KeptAuthority bool `json:"kept_authority"`
	// SetAside is where another Memory that was in the folder is now, or what an interrupted restore left.
	SetAside string `json:"set_aside,omitzero"`
}

// restore is a Restore under way. Like a change of key, it has no route at the Gateway.
type restore struct {
	Options
	Restored
	// current is the Memory that is being replaced, or nil.
	current *memory.Memory
	lock    *memory.Lock
	// interrupted says that the folder holds what an earlier restore left half done.
	interrupted bool
	// agentLocks are the archive's, if its protected/ is not restored.
	agentLocks install.Locks
}

// Restore puts an archive's Memory in a folder. It first verifies the archive,
// and then prepares all in a staging directory, so that a refusal changes nothing.
func Restore(ctx context.Context, o Options, what Restoring) (_ Restored, err error) {
	r := &restore{Options: o}
	file, err := os.Open(what.File)
	if err != nil {
		return r.Restored, problem.New(problem.NotFound, "cannot read the archive: %w", err)
	}
	defer file.Close()
	defer func() { err = errors.Join(err, r.release()) }()
	if err := r.occupy(ctx, what.Replace); err != nil {
		return r.Restored, err
	}
	if _, err := archive.Verify(ctx, file, what.Verifying); err != nil {
		return r.Restored, err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return r.Restored, problem.New(problem.Invalid, "the archive is read twice, so it must be a file and not a pipe")
	}
	unmake, err := r.makeDir()
	defer unmake()
	if err != nil {
		return r.Restored, err
	}
	stage, err := memory.Stage(r.Memory)
	if err != nil {
		return r.Restored, err
	}
	halfDone := false
	defer func() {
		if !halfDone { // the next try knows the folder by it
			os.RemoveAll(stage)
		}
	}()
	if r.Summary, err = archive.Unpack(ctx, file, stage, what.Unpacking); err != nil {
		return r.Restored, err
	}
	if err := r.prepare(stage); err != nil {
		return r.Restored, err
	}
	if err := r.install(stage); err != nil {
		halfDone = problem.Is(err, problem.Damaged)
		return r.Restored, err
	}
	memory.DropStages(r.Memory)
	if err := r.settle(context.WithoutCancel(ctx)); err != nil {
		return r.Restored, problem.New(problem.From(err).Code, "the Memory was restored, and is paused, but: %w", err)
	}
	return r.Restored, nil
}

// occupy checks the folder, and locks the Memory in it if there is one to replace.
func (r *restore) occupy(ctx context.Context, replace bool) error {
	if vacant, err := memory.Vacant(r.Dir); vacant || err != nil {
		return err
	}
	if r.interrupted = memory.HalfInstalled(r.Dir); r.interrupted {
		return nil
	}
	m, err := memory.Open(r.Dir)
	if err != nil {
		return problem.New(problem.Conflict, "%s is neither empty nor a Memory that this satchel opens; choose another folder with --memory", r.Dir)
	}
	if r.current = m; !replace {
		return problem.New(problem.Conflict, "%s already holds a Memory; choose an empty folder with --memory, or give --replace", r.Dir)
	}
	r.lock, err = (&folder{Options: r.Options, memory: m}).alone(ctx)
	return err
}

// alone takes the lock, unless a process that serves others has it.
func (f *folder) alone(ctx context.Context) (*memory.Lock, error) {
	inUse := problem.New(problem.Conflict, "another satchel process is using this Memory; stop it, and run this again")
	ctx, cancel := context.WithTimeoutCause(ctx, maxWait, inUse)
	defer cancel()
	lock, err := f.seize(ctx, true)
	if lock == nil && err == nil {
		return nil, inUse
	}
	return lock, err
}

func (r *restore) release() (err error) {
	if r.lock != nil {
		err = r.lock.Unlock()
	}
	if r.current != nil {
		err = errors.Join(err, r.current.Close())
	}
	return err
}

// makeDir makes the folder. unmake removes the directories that it made, if they are still empty.
func (r *restore) makeDir() (unmake func(), err error) {
	var made []string
	unmake = func() {
		for _, dir := range made {
			_ = os.Remove(dir)
		}
	}
	abs, err := filepath.Abs(r.Dir)
	for dir := abs; err == nil; dir = filepath.Dir(dir) {
		if _, absent := os.Lstat(dir); !os.IsNotExist(absent) {
			break
		}
		made = append(made, dir)
	}
	if err = cmp.Or(err, memory.MakeOutside(abs)); err == nil {
		r.Memory, err = filepath.EvalSymlinks(abs)
	}
	if err != nil {
		return unmake, problem.New(problem.Storage, "cannot make the folder: %w", err)
	}
	return unmake, nil
}

func (r *restore) sameMemory() bool { return r.current != nil && r.current.ID == r.MemoryID }

// prepare makes the last checks, and makes the staged copy what the folder is to be.
func (r *restore) prepare(stage string) (err error) {
	staged, err := memory.Open(stage)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, staged.Close()) }()
	r.KeptAuthority = r.sameMemory() && !r.current.Home(r.StateDir).Follows(staged, r.CreatedAt)
	if err := r.tryKey(choose(r.KeptAuthority, r.Memory, stage)); err != nil {
		if problem.Is(err, problem.NotConfigured) && r.current == nil { // `key recover`, which it advises, needs a Memory
			err = problem.New(problem.NotConfigured, "%w. With only the recovery key, first save it in a file, and restore with that as --key-file", err)
		}
		return problem.New(problem.From(err).Code, "nothing was restored: %w", err)
	}
	if r.KeptAuthority {
		r.agentLocks = install.LocksOf(staged)
	}
	if r.sameMemory() {
		if err := memory.Inherit(staged, r.current, !r.KeptAuthority); err != nil {
			return err
		}
	} else if vacant, _ := memory.Vacant(r.Memory); !vacant && r.current == nil && (!r.interrupted || !memory.HalfInstalled(r.Memory)) {
		return problem.New(problem.Conflict, "something else has been put in %s meanwhile; nothing was restored", r.Dir)
	}
	return staged.Vacate(r.StateDir, r.Memory)
}

func choose(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

// tryKey opens the vault that the folder will have. A passphrase that works is not asked for again.
func (r *restore) tryKey(dir string) error {
	trial := r.Options
	trial.Dir = dir
	if ask := trial.Prompts.Passphrase; ask != nil {
		trial.Prompts.Passphrase = func(file string) (string, error) {
			passphrase, err := ask(file)
			r.Prompts.Passphrase = func(string) (string, error) { return passphrase, err }
			return passphrase, err
		}
	}
	f, err := openFolder(trial)
	if err != nil {
		return err
	}
	return f.memory.Close()
}

func (r *restore) install(stage string) (err error) {
	if r.interrupted || r.current != nil && !r.sameMemory() { // it may not be in the archive, so it is not ours to delete
		r.SetAside = r.Memory + ".replaced-" + time.Now().UTC().Format("20060102T150405Z")
		if err := memory.MakeOutside(r.SetAside); err != nil {
			return problem.New(problem.Storage, "what the folder holds cannot be set aside: %w", err)
		}
		return memory.Install(stage, r.Memory, r.SetAside)
	}
	var keep []string
	if r.sameMemory() {
		keep = []string{"satchel.json"} // so that after a crash the same command finishes the job
		if _, err := os.Lstat(filepath.Join(r.Memory, ".git")); err == nil {
			keep = append(keep, ".git")
		}
	}
	if r.KeptAuthority {
		keep = append(keep, memory.Authority()...)
	}
	aside, err := memory.Stage(r.Memory)
	if err != nil {
		return err
	}
	if err = memory.Install(stage, r.Memory, aside, keep...); !problem.Is(err, problem.Damaged) {
		os.RemoveAll(aside)
	}
	return err
}

// settle opens the restored Memory, and either brings it to life or ends its approvals.
func (r *restore) settle(ctx context.Context) (err error) {
	f, err := openFolder(r.Options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.memory.Close()) }()
	lock := r.lock
	if r.lock = nil; lock == nil {
		if lock, err = f.alone(ctx); err != nil {
			return err
		}
	}
	if !r.KeptAuthority {
		a, err := f.openAuth(time.Now)
		if err == nil {
			err = a.ForgetEarlierCopy()
		}
		if err != nil {
			return errors.Join(err, lock.Unlock())
		}
	}
	h, err := hold(f, lock)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, h.close()) }()
	if err := h.record("memory.restored"); err != nil {
		return err
	}
	if r.Kind == archive.Move && !r.KeptAuthority {
		r.Live, err = h.home.Arrive()
	}
	if err == nil && !r.Live {
		r.ExpiredApprovals, err = h.Inbox.ExpireAll()
	}
	if r.sameMemory() {
		err = errors.Join(err, h.Packages.Restored(r.agentLocks))
	}
	_ = h.Packages.Recheck() // this may be another machine; if the notices fail, doctor says the same
	return err
}

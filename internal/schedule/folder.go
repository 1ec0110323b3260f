package schedule

import (
	"cmp"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

const (
	// settling is how long a new file must stay as it is, so that it is not taken half written.
	settling = time.Second
	// rescan is how often a folder is looked at though nothing said that it changed, as a network's may not.
	rescan = 5 * time.Minute
	// remembered is how long a file that has gone is known again, as on a drive that was unplugged.
	remembered = 30 * 24 * time.Hour
	maxFiles   = 100_000
)

// folder returns the one that a schedule watches, or "".
func (s Spec) folder() string {
	if name, isFolder := strings.CutPrefix(s.Event, Folder+":"); isFolder {
		return name
	}
	return ""
}

// knownFile holds the files of a schedule's folder that are not new.
func knownFile(scheduleID string) string { return "tasks/schedules/" + scheduleID + ".files.json" }

// list returns the paths of the files in a schedule's folder, but for those that programs are still making.
func (s *Schedules) list(spec Spec) (dir memory.Path, names []string, err error) {
	if dir, err = memory.ParsePath(spec.folder()); err != nil {
		return dir, nil, err
	}
	entries, more, err := s.Memory.List(dir, false, maxFiles, func(name string) bool {
		base := path.Base(name)
		return !strings.HasPrefix(base, ".") && !strings.HasPrefix(base, "~$") && !strings.HasSuffix(base, "~") &&
			!slices.Contains([]string{".tmp", ".part", ".partial", ".crdownload", ".download"}, strings.ToLower(path.Ext(base)))
	})
	if more {
		err = problem.New(problem.TooLarge, "%s holds more than %d files, which is too many to watch", dir, maxFiles)
	}
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Path, "/") {
			names = append(names, entry.Path)
		}
	}
	return dir, names, err
}

// takeStock notes that what is in a folder now is not new. It makes the folder if it is not there.
func (s *Schedules) takeStock(scheduleID string, spec Spec) error {
	dir, names, err := s.list(spec)
	if problem.Is(err, problem.NotFound) && strings.HasPrefix(s.Memory.Locate(dir), s.Memory.Dir+string(filepath.Separator)) {
		err = s.Memory.MakeDir(dir.String())
	}
	if err != nil {
		return err
	}
	if !s.Memory.IsDir(dir) {
		return problem.New(problem.Invalid, "%s is not a folder", dir)
	}
	known := map[string]file{}
	for _, name := range names {
		known[name] = file{fileState: s.stateOf(name)}
	}
	return s.Memory.WriteJSON(knownFile(scheduleID), stock{Files: known})
}

// stock is a schedule's knownFile.
type stock struct {
	Files map[string]file `json:"files"`
	// Owed are those of them whose tasks may not have been made yet.
	Owed []string `json:"owed,omitempty"`
}

// file is one that has been seen: first at Since, unless it was there from the start.
type file struct {
	fileState
	Since time.Time `json:"since,omitzero"`
	Gone  time.Time `json:"gone,omitzero"`
}

// fileState changes for as long as a file is being written.
type fileState struct {
	Size     int64 `json:"size"`
	Modified int64 `json:"modified_ns"`
}

// is reports whether a file of its name is still this one. An editor that saves it takes it away for a moment.
func (f file) is(state fileState, now time.Time) bool {
	return f.Gone.IsZero() || f.fileState == state || now.Sub(f.Gone) < settling
}

// scan starts a task for each new file that has settled. A file is first noted
// with a time, from which its task's ID follows, so a crash cannot make it start two.
func (s *Schedules) scan(e *entry) error {
	var known stock
	if err := s.Memory.ReadJSON(knownFile(e.id), &known); problem.Is(err, problem.NotFound) || problem.Is(err, problem.Damaged) {
		return s.pause(e, "it can no longer tell which files are new, since "+knownFile(e.id)+" is lost or damaged")
	} else if err != nil {
		return err
	}
	if dir, err := memory.ParsePath(e.folder()); err == nil {
		s.watch(s.Memory.Locate(dir)) // first, so that nothing comes unheard after the listing
	}
	_, names, err := s.list(e.Spec)
	if err != nil {
		return err
	}
	now, arriving, next := s.Clock.Now(), map[string]fileState{}, stock{Files: map[string]file{}, Owed: known.Owed}
	for name, f := range known.Files {
		if f.Gone = cmp.Or(f.Gone, now); now.Sub(f.Gone) < remembered || slices.Contains(known.Owed, name) {
			next.Files[name] = f
		}
	}
	room := maxOpen - len(s.Tasks.OpenOf(e.id))
	for _, name := range names {
		state := s.stateOf(name)
		if f, seen := known.Files[name]; seen && f.is(state, now) {
			next.Files[name] = file{fileState: state, Since: f.Since}
		} else if before, noted := e.arriving[name]; !noted || state != before || len(next.Owed) >= room {
			arriving[name] = state
		} else if next.Files[name] = (file{fileState: state, Since: now.Add(time.Duration(len(next.Owed)) * time.Millisecond)}); !s.ownWork(e, name) {
			next.Owed = append(next.Owed, name)
		}
	}
	if e.arriving = arriving; !maps.Equal(known.Files, next.Files) {
		if err := s.Memory.WriteJSON(knownFile(e.id), next); err != nil {
			return err
		}
	}
	if err := s.triggerOwed(e, next); err != nil {
		return err
	}
	wait := rescan
	if len(arriving) > 0 {
		wait = settling
	}
	s.alarms.Set(e.id, now.Add(wait))
	return nil
}

func (s *Schedules) triggerOwed(e *entry, known stock) error {
	if len(known.Owed) == 0 {
		return nil
	}
	for _, name := range known.Owed {
		in := fileEvent(e.Spec, name)
		in.Time = time.Unix(0, known.Files[name].Modified).UTC()
		r, err := in.receivedAt(known.Files[name].Since)
		if err == nil {
			err = s.trigger(e, r)
		}
		if err != nil {
			return err
		}
	}
	return s.Memory.WriteJSON(knownFile(e.id), stock{Files: known.Files})
}

func fileEvent(spec Spec, name string) Incoming {
	data, _ := json.Marshal(map[string]string{"path": name, "name": path.Base(name)}) // a name that is not UTF-8 gives null
	return Incoming{Source: spec.Event, ID: name, Origin: spec.Event, Type: "file", Subject: name, Data: data}
}

func (s *Schedules) stateOf(name string) fileState {
	at, _ := memory.ParsePath(name)
	info, err := os.Lstat(s.Memory.Locate(at))
	if err != nil {
		return fileState{}
	}
	return fileState{Size: info.Size(), Modified: info.ModTime().UnixNano()}
}

// ownWork reports whether the schedule's own agent wrote a file, which would otherwise start it without end.
func (s *Schedules) ownWork(e *entry, name string) bool {
	at, _ := memory.ParsePath(name)
	versions, _, _ := s.Memory.History(at) // with none, it is someone else's
	if len(versions) == 0 || versions[0].Actor != e.ActorID {
		return false
	}
	_, version, _ := s.Memory.ReadBytes(at)
	return version != "" && version == versions[0].Version
}

// watch has a change in a directory start a scan. If it cannot, the scans by the clock still find it.
func (s *Schedules) watch(dir string) {
	if s.watcher == nil {
		watcher, err := fsnotify.NewWatcher()
		if err != nil {
			return
		}
		s.watcher = watcher
		go func() {
			for {
				select {
				case change, open := <-watcher.Events:
					if !open {
						return
					}
					s.changedIn(filepath.Dir(change.Name))
				case err := <-watcher.Errors:
					if err != nil { // what went unheard is found by the next scan
						s.Log.Warn("schedule.failed", "error", err)
					}
				}
			}
		}()
	}
	_ = s.watcher.Add(dir)
}

func (s *Schedules) changedIn(dir string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.entries {
		if e.folder() == "" || len(e.arriving) > 0 { // then its next scan is soon
			continue
		}
		if at, _ := memory.ParsePath(e.folder()); s.Memory.Locate(at) == dir {
			s.wind(e)
		}
	}
}

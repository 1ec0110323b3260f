package search

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/pdf"
)

const (
	conversations = "conversations"
	// settled is how old a change must be before a later one is sure to get another time.
	settled = 2 * time.Second
)

func clean(name string) string { return path.Clean("/" + name)[1:] }

func parent(name string) string { return name[:max(strings.LastIndexByte(name, '/'), 0)] }

func within(name, dir string) bool {
	rest, ok := strings.CutPrefix(name, dir)
	return ok && (dir == "" || rest == "" || rest[0] == '/')
}

// covered reports whether a path is searched, or is a directory on the way to one that is.
func covered(name string) bool {
	switch top, rest, _ := strings.Cut(name, "/"); top {
	case "", "files":
		return true
	case conversations:
		return rest == "" || !strings.Contains(rest, "/") && path.Ext(rest) == ".jsonl"
	case "slots":
		return rest == "" || within(rest, "knowledge")
	case "agents":
		_, rest, _ = strings.Cut(rest, "/")
		return rest == "" || within(rest, "work")
	}
	return false
}

// wanted leaves out what is hidden, such as .git and editors' working copies,
// and the long results of tools, which repeat other files.
func wanted(name string) bool {
	results := strings.HasPrefix(name, "agents/") && strings.Count(name, "/") == 3 && strings.HasSuffix(name, "/work/results")
	return !results && !strings.HasPrefix(path.Base(name), ".") && covered(name)
}

// survey is what a look at every file left to be kept up with.
type survey struct {
	// watcher is nil if changes may go unreported.
	watcher *watcher
	// links describes the linked folders as they were.
	links string
	// withheld is what a level left out, and unlisted says why each directory was.
	withheld map[string]bool
	unlisted map[string]error
	// inDir has the IDs of each directory's sources, some of which may have gone, for when the watcher tells of it.
	inDir map[string][]int64
}

func (s *survey) note(src *source) {
	if s.watcher != nil {
		s.inDir[parent(src.path)] = append(s.inDir[parent(src.path)], src.id)
	}
}

func (s *survey) close() {
	if s != nil && s.watcher != nil {
		s.watcher.close()
		s.watcher = nil
	}
}

// update makes the store match the sources. If ctx ends, it keeps what it has done.
func (x *Index) update(ctx context.Context, withheld func(string) bool) error {
	u := updater{Index: x, ctx: ctx, isWithheld: withheld}
	err := u.run()
	if err != nil {
		x.known.close() // so the next search looks at everything
	}
	if err == nil && u.exposed {
		return x.store.scrub(withheld)
	}
	return errors.Join(err, x.store.commit())
}

type updater struct {
	*Index
	ctx        context.Context
	isWithheld func(string) bool
	// forgetting leaves out the files that are new, which may be many and hold nothing stale.
	forgetting bool
	// exposed says that the store holds a source that is now withheld.
	exposed bool
	pdfs    pdf.Reader
}

func (u *updater) run() error {
	defer u.pdfs.Close()
	links, err := u.describeLinks()
	if err != nil {
		return err
	}
	u.updates++
	if u.known != nil && u.known.watcher != nil && u.known.links == links {
		if changed, complete := u.known.watcher.changes(); complete {
			return u.refresh(changed)
		}
	}
	u.known.close()
	u.known = &survey{links: links, withheld: map[string]bool{}, unlisted: map[string]error{}, inDir: map[string][]int64{}}
	if u.follow && !u.forgetting {
		u.known.watcher = newWatcher()
	}
	if err := u.walk(""); err != nil {
		return err
	}
	return u.store.drop(u.store.byID, u.unseen)
}

// describeLinks changes when a folder is linked, unlinked, replaced, or comes or goes with its disk.
func (u *updater) describeLinks() (description string, err error) {
	links, err := u.config.Memory.Links()
	for _, l := range links {
		var stat syscall.Stat_t
		missing := syscall.Stat(l.Dir, &stat)
		description += fmt.Sprintln(l, u.config.Memory.CheckLink(l), missing, stat.Dev, stat.Ino)
	}
	return description, err
}

// refresh reads again the files that have changed or are no longer withheld, and looks through the directories that have changed.
func (u *updater) refresh(changed map[string]bool) error {
	for name := range u.known.withheld {
		if _, told := changed[name]; !told && !u.isWithheld(name) {
			changed[name] = u.known.unlisted[name] != nil
		}
	}
	inChanged := func(name string) bool {
		for name != "" && !changed[name] {
			name = parent(name)
		}
		return name != ""
	}
	var names []string
	var sources []*source
	for name, isDir := range changed {
		if inChanged(parent(name)) { // what is above it may now be a link
			continue
		}
		delete(u.known.withheld, name)
		// All of these before any walk, since a directory that was renamed keeps its watch.
		if names, sources = append(names, name), append(sources, u.store.byPath[name]); isDir {
			sources = append(sources, u.leaveDir(name)...)
		}
	}
	for _, name := range names {
		info, gone := os.Lstat(u.locate(name))
		var err error
		if gone == nil && info.IsDir() && changed[name] {
			err = u.walk(name)
		} else if gone == nil {
			err = u.file(name, info, true)
		}
		if err != nil {
			return err
		}
	}
	return u.store.drop(sources, u.unseen)
}

// leaveDir takes a directory and all below it out of the survey, and returns the sources that were there.
func (u *updater) leaveDir(top string) (sources []*source) {
	u.known.watcher.forget(top)
	maps.DeleteFunc(u.known.withheld, func(held string, _ bool) bool { return within(held, top) })
	maps.DeleteFunc(u.known.unlisted, func(dir string, _ error) bool { return within(dir, top) })
	for dir, ids := range u.known.inDir {
		if within(dir, top) {
			delete(u.known.inDir, dir)
			for _, id := range ids {
				sources = append(sources, u.store.byID[id])
			}
		}
	}
	return sources
}

func (u *updater) unseen(src *source) bool { return src.seen != u.updates }

// locate returns where a path is on this machine.
func (x *Index) locate(name string) string {
	if at, err := memory.ParsePath(name); err == nil {
		return x.config.Memory.Locate(at)
	}
	return filepath.Join(x.config.Memory.Dir, name)
}

// file indexes a file, unless the store has it as it is. changed says that the watcher told of it.
func (u *updater) file(name string, info fs.FileInfo, changed bool) error {
	if !info.Mode().IsRegular() {
		return nil
	}
	old, now := u.store.byPath[name], stampOf(info)
	switch {
	case u.isWithheld(name):
		u.known.withheld[name], u.exposed = true, u.exposed || old != nil
		return nil
	case old == nil && u.forgetting:
		return nil
	case !changed && old != nil && old.stamp == now:
		old.seen = u.updates
		u.known.note(old)
		return nil
	case u.ctx.Err() != nil:
		return context.Cause(u.ctx)
	}
	src := &source{path: name, stamp: now, changed: info.ModTime().Unix(), seen: u.updates}
	if time.Since(time.Unix(0, now.changed)) < settled {
		src.stamp = stamp{}
	}
	passages, searched := u.extract(src)
	if !searched || u.ctx.Err() != nil { // which may have cut the reading short
		return context.Cause(u.ctx)
	}
	if old != nil {
		old.seen = u.updates
	}
	err := u.store.put(src, passages)
	if old == nil || !changed { // otherwise it has been noted, and keeps its ID
		u.known.note(src)
	}
	return err
}

package search

import (
	"context"
	"io/fs"
	"os"
	"runtime"
	"strings"

	"github.com/satchel/satchel/internal/memory"
)

// listing is the files and directories in one directory that are wanted.
type listing struct {
	dir   string
	files []listed
	dirs  []string
	err   error
}

type listed struct {
	name string
	info fs.FileInfo
}

// walk looks through a directory and all below it. Most of that is the kernel's
// work on each file, so several directories are listed at once.
func (u *updater) walk(top string) error {
	ahead := 2 * runtime.GOMAXPROCS(0)
	listings := make(chan listing, ahead) // so that none is left waiting after an error
	for waiting, begun := []string{top}, 0; len(waiting)+begun > 0; begun-- {
		for ; len(waiting) > 0 && begun < ahead; waiting, begun = waiting[1:], begun+1 {
			dir := waiting[0]
			// Before it is listed, so that no change falls between the two.
			if w := u.known.watcher; w != nil && !w.add(u.locate(dir), dir) {
				u.known.close()
			}
			go func() { listings <- u.list(dir) }()
		}
		l := <-listings
		if err := context.Cause(u.ctx); err != nil {
			return err
		}
		if waiting = append(waiting, l.dirs...); l.err != nil {
			if u.known.unlisted[l.dir] = l.err; u.isWithheld(l.dir) {
				u.known.withheld[l.dir] = true
			}
		}
		for _, f := range l.files {
			if err := u.file(f.name, f.info, false); err != nil {
				return err
			}
		}
	}
	return nil
}

func (x *Index) list(dir string) listing {
	var entries []fs.DirEntry
	at, err := memory.ParsePath(dir)
	if err == nil {
		entries, err = x.config.Memory.ReadDir(at)
	} else if strings.Count(dir, "/") < 2 && !within(dir, "files") {
		entries, err = readDir(x.locate(dir))
	}
	l := listing{dir: dir, files: make([]listed, 0, len(entries)), err: err}
	for _, entry := range entries {
		name := strings.TrimPrefix(dir+"/"+entry.Name(), "/")
		if !wanted(name) {
			continue
		}
		if entry.IsDir() {
			l.dirs = append(l.dirs, name)
		} else if info, gone := entry.Info(); gone == nil {
			l.files = append(l.files, listed{name, info})
		}
	}
	return l
}

// readDir goes through a root, which stats each entry from its directory and not by its whole path.
func readDir(dir string) ([]fs.DirEntry, error) {
	f, err := os.OpenInRoot(dir, ".")
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.ReadDir(-1)
}

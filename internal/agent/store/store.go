// Package store gets a package's files from a folder, an archive or git, and
// runs nothing of them. Every source becomes a folder first, so one reader
// holds all three to the same limits and the same rule on links.
package store

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
)

// Options says how to open a source.
type Options struct {
	// Scratch is an empty folder, for an archive to be unpacked or a commit checked out in. The caller removes it.
	Scratch string
	// MiB is the most that a package may unpack to; 0 for DefaultMiB.
	MiB int64
	// GitSettings are more arguments for git, before fetch.
	GitSettings []string
}

// Store is an open source.
type Store struct {
	Source Source
	// Dir is the path of the package in the store. What is around it can be read too,
	// since some formats keep a part of a package at the top of its repository.
	Dir string
	// Skipped names what was read so far and is no file, with the reason.
	Skipped []string

	top    string
	budget budget
}

// Open makes a source readable.
func Open(ctx context.Context, source Source, o Options) (_ *Store, err error) {
	s := &Store{Source: source, Dir: cmp.Or(source.Subfolder, "."), budget: budget{of: source.String(), mib: min(cmp.Or(o.MiB, DefaultMiB), 1<<20)}}
	if source.Kind == Folder {
		return s, s.openFolder()
	}
	if s.top = o.Scratch; source.Kind == Git {
		s.Skipped, err = checkOut(ctx, &s.Source, s.top, s.budget, o.GitSettings)
	} else {
		err = s.openFile(ctx)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// openFolder takes for the store the nearest folder that marks itself as the top of a collection, or else the one given.
func (s *Store) openFolder() (err error) {
	if s.top, err = filepath.EvalSymlinks(s.Source.Location); err != nil {
		return unreadable(s.Source.Location, err)
	}
	for dir, below := s.top, s.Dir; dir != filepath.Dir(dir); dir, below = filepath.Dir(dir), path.Join(filepath.Base(dir), below) {
		if slices.ContainsFunc([]string{".git", ".claude-plugin/marketplace.json", "oats-config.yaml", "oats-workspace.yaml", "oats-package.json"}, func(mark string) bool {
			_, err := os.Lstat(filepath.Join(dir, mark))
			return err == nil
		}) {
			s.top, s.Dir = dir, below
			break
		}
	}
	return nil
}

func (s *Store) openFile(ctx context.Context) error {
	f, err := os.Open(s.Source.Location)
	if err != nil {
		return unreadable(s.Source.Location, err)
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	spare := s.budget
	archive, err := unpack(ctx, f, info.Size(), s.top, &spare)
	if err != nil {
		return err
	}
	if archive {
		// Most archives wrap their files in one folder.
		entries, _ := os.ReadDir(s.top) // it has just been made
		if _, err := os.Stat(filepath.Join(s.top, s.Source.Subfolder)); len(entries) == 1 && entries[0].IsDir() && (s.Source.Subfolder == "" || err != nil) &&
			!strings.HasPrefix(entries[0].Name(), ".") && entries[0].Name() != "skills" {
			s.Dir = path.Join(entries[0].Name(), s.Dir)
		}
		return nil
	}
	if slices.Contains([]string{".zip", ".gz", ".tgz", ".tar"}, strings.ToLower(filepath.Ext(info.Name()))) {
		return invalid("%s is not a zip or tar archive; download it again", plain.Line(info.Name()))
	}
	if err := spare.spend(info.Size()); err != nil {
		return err
	}
	data, err := io.ReadAll(io.NewSectionReader(f, 0, info.Size()))
	if err != nil {
		return unreadable(s.Source.Location, err)
	}
	return os.WriteFile(filepath.Join(s.top, info.Name()), data, 0o600)
}

// inside returns where a path of the store is, unless it leaves the store.
func (s *Store) inside(name string) (string, fs.FileInfo, error) {
	root, err := os.OpenRoot(s.top)
	if err != nil {
		return "", nil, err
	}
	defer root.Close()
	info, err := root.Stat(name)
	return filepath.Join(s.top, name), info, err
}

// Has reports whether the store has a file or folder.
func (s *Store) Has(name string) bool {
	_, _, err := s.inside(name)
	return err == nil
}

// Folders lists the folders in one of the store's.
func (s *Store) Folders(dir string) (names []string) {
	at, _, err := s.inside(dir)
	if err != nil {
		return nil
	}
	entries, _ := os.ReadDir(at) // what cannot be listed has none
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, path.Join(dir, entry.Name()))
		}
	}
	return names
}

// Copy counts towards the limits a file that was loaded once, and that one more agent gets.
func (s *Store) Copy(size int) error { return s.budget.spend(int64(size)) }

// Load reads one of the store's folders, or one file as a tree that holds only it. All that is read counts towards the limits.
func (s *Store) Load(name string) (Tree, error) {
	at, info, err := s.inside(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, problem.New(problem.NotFound, "%s has no %s", plain.Line(s.Source.Location), plain.Line(name))
	}
	if err != nil {
		return nil, unreadable(name, err)
	}
	if info.IsDir() {
		t, skipped, err := load(at, &s.budget)
		s.Skipped = append(s.Skipped, skipped...)
		return t, err
	}
	if !info.Mode().IsRegular() {
		return nil, invalid("%s is not a file or a folder", plain.Line(name))
	}
	if err := s.budget.spend(info.Size()); err != nil {
		return nil, err
	}
	data, err := os.ReadFile(at)
	if err != nil {
		return nil, unreadable(name, err)
	}
	return Tree{path.Base(name): {Data: data}}, nil
}

package desk

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/satchel/satchel/internal/desk/definition"
	"github.com/satchel/satchel/internal/desk/store"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/pap/company"
)

// openStore opens the database that the options name, or else the definition's own.
func openStore(ctx context.Context, d *definition.Definition, o Options) (*store.Store, error) {
	location := o.Database
	if location == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return nil, problem.New(problem.NotConfigured, "there is no home directory for the database (%w); give --database", err)
		}
		dir, _ := filepath.Abs(o.Dir) // it has been loaded. Links stay, since one may point at each new release
		location = filepath.Join(home, "satchel-companies", filepath.Base(dir)+".db")
	}
	if path, isFile := store.PathOf(location); isFile {
		if err := outside(d, "the database", path); err != nil {
			return nil, err
		}
	}
	s, err := store.Open(ctx, location)
	if err != nil {
		return nil, err
	}
	if err := adopt(ctx, s, d.Name, o.Database != ""); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// outside refuses a secret file in the definition, which scripts can read and people share.
func outside(d *definition.Definition, what, path string) error {
	path, _ = filepath.Abs(path)
	for at := path; at != filepath.Dir(at); at = filepath.Dir(at) {
		if actual, err := filepath.EvalSymlinks(at); err == nil {
			if d.Holds(actual) {
				return problem.New(problem.Invalid, "%s, %s, is inside the definition's folder, which its programs can read; keep it elsewhere", what, path)
			}
			break
		}
	}
	return nil
}

// adopt notes whose database it is. Two folders of one name have the same one
// by default, and must not come to share customers unless someone chose that.
func adopt(ctx context.Context, s *store.Store, name string, chosen bool) error {
	r, err := s.Get(ctx, "desk", "company")
	was := tool.Text(r.Value)
	if err != nil || was == name {
		return err
	}
	if r.Version != 0 && !chosen {
		return problem.New(problem.Conflict, "%s is the database of %q; if that is this company's old name, give --database %[1]s once, and otherwise give another", s.File(), was)
	}
	err = s.Commit(ctx, company.Write{Previous: r.Version, Record: company.Record{Kind: "desk", Key: "company", Version: r.Version + 1, Value: tool.Quote(name)}})
	if errors.Is(err, company.ErrConflict) { // another replica has just done it
		return nil
	}
	return err
}

// holdAlone keeps a second server off an SQLite file, through which it could not wake the first one's streams.
func holdAlone(s *store.Store) (release func() error, err error) {
	if s.File() == "" {
		return func() error { return nil }, nil
	}
	lock := flock.New(strings.TrimSuffix(s.File(), ".db") + ".lock")
	held, err := lock.TryLock()
	if err == nil && !held {
		err = problem.New(problem.Conflict, "another satchel publish is serving from %s; replicas need --database postgres://...", s.File())
	}
	return lock.Unlock, err
}

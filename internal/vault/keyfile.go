package vault

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

// earlierMark comes between a key file's name and the time, in the name of a key that it replaced.
const earlierMark = ".before-"

// target is the file that a link names. Replacing the link would leave the key where it was.
func target(file string) string {
	if resolved, err := filepath.EvalSymlinks(file); err == nil {
		return resolved
	}
	return file
}

// withKeyFile calls change with a key file's bytes, or nil if it is absent.
// Several Memories may share the file, so their own locks do not protect it.
func withKeyFile(file string, change func(file string, old []byte) error) error {
	file = target(file)
	lock := flock.New(filepath.Dir(file), flock.SetFlag(os.O_RDONLY))
	err := memory.MakeOutside(filepath.Dir(file))
	if err == nil {
		err = lock.Lock()
	}
	if err != nil {
		return problem.New(problem.Storage, "cannot write the key %s: %w; choose another --key-file", file, err)
	}
	defer func() { _ = lock.Unlock() }() // the lock goes with the process at the latest
	info, err := os.Stat(file)
	if errors.Is(err, fs.ErrNotExist) {
		return change(file, nil)
	}
	if err == nil && (!info.Mode().IsRegular() || info.Size() > maxKeyFile) {
		return problem.New(problem.Invalid, "%s is not a key file that can be replaced; choose another --key-file", file)
	}
	old, err := readKeyFile(file)
	if err != nil {
		return err
	}
	return change(file, old)
}

// replaceKeyFile keeps the old file beside the new one, as it was: it may be
// the only way into another Memory or a backup.
func replaceKeyFile(file string, stored []byte, step func() error) error {
	return withKeyFile(file, func(file string, old []byte) error {
		if bytes.Equal(old, stored) {
			return nil
		}
		if len(old) > 0 {
			if err := memory.WriteOutside(file+earlierMark+time.Now().UTC().Format("20060102-150405.000000"), old); err != nil {
				return err
			}
			if err := step(); err != nil {
				return err
			}
		}
		return memory.WriteOutside(file, stored)
	})
}

// earlierKeys lists the files that a key file has replaced, newest first.
func earlierKeys(file string) (files []string) {
	file = target(file)
	entries, _ := os.ReadDir(filepath.Dir(file)) // then none can be offered
	for _, entry := range slices.Backward(entries) {
		if strings.HasPrefix(entry.Name(), filepath.Base(file)+earlierMark) {
			files = append(files, filepath.Join(filepath.Dir(file), entry.Name()))
		}
	}
	return files
}

// unlock opens vault/key.age with the key, or else with one that it replaced.
// That is what opens a backup, another Memory that shared the key, and this
// one after a rotation that stopped early.
func (key Key) unlock(sealed []byte) (*ownerKey, []byte, error) {
	k, err := key.read(key.File)
	if err != nil {
		return nil, nil, err
	}
	text, err := k.open(sealed)
	if _, wrong := errors.AsType[*wrongKey](err); !wrong {
		return k, text, err
	}
	for _, file := range earlierKeys(key.File) {
		earlier, failed := key.read(file)
		if problem.Is(failed, problem.Cancelled) {
			return nil, nil, failed
		}
		if failed != nil {
			err = errors.Join(err, failed)
		} else if text, failed := earlier.open(sealed); failed == nil {
			earlier.replacedBy = k
			return earlier, text, nil
		}
	}
	return nil, nil, err
}

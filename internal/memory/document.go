package memory

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/satchel/satchel/internal/problem"
)

// MaxDocument is the largest file that agents can read or change.
const MaxDocument = 16 << 20

// Document is a text file as an agent sees it.
type Document struct {
	Text string
	// Version names the file's bytes.
	Version string
	// Origins are the sources that its text may come from.
	Origins Origins
}

// Author is who changes a document, and what their work has read.
type Author struct {
	Actor   string
	Origins Origins
}

// stored is a document's file on the disk. Its version is "" if there is none.
type stored struct {
	data    []byte
	version string
	perm    fs.FileMode
}

func versionOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:12])
}

func (m *Memory) load(p Path) (stored, error) {
	if l, _, err := m.linkOf(p); l == nil && err == nil && m.reachable(p) == nil {
		if data, perm, ok := m.readDirectly(p.String()); ok {
			return stored{data: data, version: versionOf(data), perm: perm}, nil
		}
	}
	absent := stored{perm: 0o600}
	root, rest, err := m.enter(p)
	if errors.Is(err, fs.ErrNotExist) {
		return absent, nil
	}
	if err != nil {
		return absent, err
	}
	defer root.Close()
	f, err := root.OpenFile(rest, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a named pipe must not hold us
	if errors.Is(err, fs.ErrNotExist) {
		return absent, nil
	}
	if err != nil {
		return absent, storageError("read", p.String(), err)
	}
	defer f.Close()
	info, err := f.Stat()
	switch {
	case err != nil:
		return absent, storageError("read", p.String(), err)
	case !info.Mode().IsRegular():
		return absent, problem.New(problem.Invalid, "%s is a directory or a device, not a file", p)
	case info.Size() > MaxDocument:
		return absent, tooLarge(p)
	}
	data := make([]byte, info.Size())
	if _, err := io.ReadFull(f, data); err != nil {
		return absent, storageError("read", p.String(), err)
	}
	return stored{data: data, version: versionOf(data), perm: info.Mode().Perm()}, nil
}

func tooLarge(p Path) error {
	return problem.New(problem.TooLarge, "%s is over the limit of %d MiB for one document", p, MaxDocument>>20)
}

func missing(p Path) error { return problem.New(problem.NotFound, "%s does not exist", p) }

// Read returns a document.
func (m *Memory) Read(p Path) (Document, error) {
	data, version, err := m.ReadBytes(p)
	if err != nil {
		return Document{}, err
	}
	text, err := Decode(p.String(), data)
	if err != nil {
		return Document{}, err
	}
	origins, err := m.OriginsOf(p, version)
	return Document{Text: text, Version: version, Origins: origins}, err
}

// ReadBytes returns a document that may not be text, and its version.
func (m *Memory) ReadBytes(p Path) (data []byte, version string, err error) {
	now, err := m.load(p)
	if err == nil && now.version == "" {
		err = missing(p)
	}
	return now.data, now.version, err
}

// OriginsOf returns the sources that a version of a document may come from.
func (m *Memory) OriginsOf(p Path, version string) (Origins, error) {
	known, err := m.provenance(p, version)
	if known.Version != version || version == "" {
		known.Origins = known.Origins.With(m.unrecorded(p)...)
	} else if p.Owners() {
		known.Origins = known.Origins.With(p.ownOrigin())
	}
	return known.Origins, err
}

// Write creates a document, or replaces the one whose current version is
// given. It returns the new version, as do the other changes.
func (m *Memory) Write(p Path, text, version string, by Author) (string, error) {
	return m.change(p, Written, by, func(now stored) ([]byte, error) {
		switch {
		case now.version == version:
			_, s, _ := decode(p.String(), now.data) // what is not text has no style to keep
			return s.encode(text), nil
		case now.version == "":
			return nil, problem.New(problem.Conflict, "%s no longer exists; write it without a version to create it", p)
		case version == "":
			return nil, problem.New(problem.Conflict, "%s exists; read it and give its version to replace it, or append to it", p)
		}
		return nil, problem.New(problem.Conflict, "%s has changed since version %s; read it again", p, version)
	})
}

// AppendText adds text to the end of a document, and creates it if needed.
func (m *Memory) AppendText(p Path, text string, by Author) (string, error) {
	return m.change(p, Appended, by, func(now stored) ([]byte, error) {
		old, s, err := decode(p.String(), now.data)
		return s.encode(old + text), err
	})
}

// Edit replaces the one occurrence of old in a document.
func (m *Memory) Edit(p Path, old, replacement string, by Author) (string, error) {
	return m.change(p, Edited, by, func(now stored) ([]byte, error) {
		if now.version == "" {
			return nil, missing(p)
		}
		text, s, err := decode(p.String(), now.data)
		if err != nil {
			return nil, err
		}
		old = s.plain(old)
		switch at := strings.Index(text, old); {
		case at < 0 || old == "":
			return nil, problem.New(problem.Conflict, "the text to replace is not in %s; read it again", p)
		case at != strings.LastIndex(text, old):
			return nil, problem.New(problem.Conflict, "the text to replace is in %s more than once; give more of it", p)
		}
		return s.encode(strings.Replace(text, old, replacement, 1)), nil
	})
}

// Delete removes a document. It returns the version that Restore brings back.
func (m *Memory) Delete(p Path, by Author) (version string, err error) {
	_, err = m.change(p, Deleted, by, func(now stored) ([]byte, error) {
		if version = now.version; version == "" {
			return nil, missing(p)
		}
		return nil, nil
	})
	return version, err
}

// Restore makes an earlier version the current one.
func (m *Memory) Restore(p Path, version string, by Author) (string, error) {
	data, origins, err := m.recall(p, version)
	if err != nil {
		return "", err
	}
	by.Origins = by.Origins.With(origins...)
	return m.change(p, Restored, by, func(stored) ([]byte, error) { return data, nil })
}

// Adopt makes a document the owner's own, whatever wrote it. version is the one that they reviewed.
func (m *Memory) Adopt(p Path, version, ownerID string) error {
	by := Author{Actor: ownerID, Origins: Origins{p.ownOrigin()}}
	_, err := m.change(p, Adopted, by, func(now stored) ([]byte, error) {
		if now.version != version {
			return nil, problem.New(problem.Conflict, "%s has changed since it was shown; review it again", p)
		}
		return now.data, nil
	})
	return err
}

// change records a change in history and then makes it, so that no crash
// leaves a document whose earlier text or origins are unknown.
func (m *Memory) change(p Path, kind Change, by Author, next func(now stored) ([]byte, error)) (string, error) {
	if p.rest == "." {
		return "", problem.New(problem.Invalid, "%s is a directory; name a file in it", p)
	}
	m.documents.Lock()
	defer m.documents.Unlock()
	if err := m.writable(p); err != nil {
		return "", err
	}
	now, err := m.load(p)
	if err != nil {
		return "", err
	}
	data, err := next(now)
	if err != nil {
		return "", err
	}
	if len(data) > MaxDocument {
		return "", tooLarge(p)
	}
	version, err := m.record(p, kind, by, now, data)
	if err != nil {
		return "", err
	}
	if err := errors.Join(m.recordDirectories(p, kind, by), m.MakeDir(p.area)); err != nil {
		return "", err
	}
	root, rest, err := m.enter(p)
	if err != nil {
		return "", err
	}
	defer root.Close()
	defer m.changing(p.String())()
	if kind == Deleted {
		return "", storageError("delete", p.String(), remove(root, rest))
	}
	return version, storageError("write", p.String(), replace(root, rest, data, now.perm))
}

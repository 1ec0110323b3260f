package memory

import (
	"bytes"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/satchel/satchel/internal/problem"
)

// Change is what made a version.
type Change string

// The changes. Found is text that was written outside satchel, saved just
// before an agent changed it.
const (
	Found    Change = "found"
	Written  Change = "write"
	Appended Change = "append"
	Edited   Change = "edit"
	Deleted  Change = "delete"
	Restored Change = "restore"
	Adopted  Change = "adopt"
)

// UnknownOrigin marks a document whose history is damaged: it may hold anything.
const UnknownOrigin = "unknown:history"

// Version is one record in a document's history.
type Version struct {
	Path    string    `json:"path"`
	Change  Change    `json:"change"`
	Version string    `json:"version,omitzero"`
	At      time.Time `json:"at"`
	Actor   string    `json:"actor,omitzero"`
	Origins Origins   `json:"origins,omitempty"`
	// Extends names the version that this one starts with. Only the added
	// bytes are stored, so a growing journal does not fill the disk.
	Extends string `json:"extends,omitzero"`
}

// Fold returns the spelling that all names of one file share on a file system
// that ignores case and Unicode form, as macOS does.
func Fold(name string) string { return strings.ToLower(norm.NFC.String(name)) }

func historyDir(p Path) string {
	sum := versionOf([]byte(Fold(p.String())))
	return "history/" + sum[:2] + "/" + sum[2:] + "/"
}

// History returns a document's versions, newest first.
func (m *Memory) History(p Path) ([]Version, []Damage, error) {
	if err := m.reachable(p); err != nil {
		return nil, nil, err
	}
	versions, damage, err := ReadLog[Version](m, historyDir(p)+"log.jsonl")
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	}
	// Two files whose names fold alike share a log. Each sees only its own part.
	versions = slices.DeleteFunc(versions, func(v Version) bool { return v.Path != p.String() })
	slices.Reverse(versions)
	return versions, damage, err
}

// provenance returns the newest record of a version. For bytes that satchel
// did not write it returns only origins, those of the newest record: an edit
// by hand does not make outside text the owner's own.
func (m *Memory) provenance(p Path, version string) (Version, error) {
	name := historyDir(p) + "log.jsonl"
	if m.Absent(name) {
		return Version{}, nil
	}
	var last Version
	err := m.LastRecord(name, &last)
	if errors.Is(err, fs.ErrNotExist) || err == nil && last.Version == version && last.Path == p.String() {
		return last, nil
	}
	versions, damage, err := ReadLog[Version](m, name)
	var unrecorded Version
	for i, v := range slices.Backward(versions) {
		if v.Version == version && v.Path == p.String() {
			return v, err
		}
		if i == len(versions)-1 && v.Change != Deleted {
			unrecorded.Origins = v.Origins
		}
	}
	if len(damage) > 0 {
		unrecorded.Origins = unrecorded.Origins.With(UnknownOrigin)
	}
	return unrecorded, err
}

// record saves what a change replaces and what it writes.
func (m *Memory) record(p Path, kind Change, by Author, now stored, data []byte) (string, error) {
	dir := historyDir(p)
	next := Version{Path: p.String(), Change: kind, At: time.Now().UTC(), Actor: by.Actor, Origins: by.Origins}
	var records []any
	if now.version != "" {
		before, err := m.provenance(p, now.version)
		if err != nil {
			return "", err
		}
		if before.Version != now.version {
			if err := m.WriteFile(dir+now.version, now.data); err != nil {
				return "", err
			}
			before.Origins = before.Origins.With(m.unrecorded(p)...)
			records = append(records, Version{Path: next.Path, Change: Found, Version: now.version, At: next.At, Origins: before.Origins})
		}
		if kind == Appended || kind == Edited {
			next.Origins = next.Origins.With(before.Origins...)
		}
	}
	if kind != Deleted {
		next.Version = versionOf(data)
		name := next.Version
		if len(now.data) > 0 && len(data) > len(now.data) && bytes.HasPrefix(data, now.data) {
			next.Extends, name, data = now.version, next.Version+"-after-"+now.version, data[len(now.data):]
		}
		if err := m.WriteFile(dir+name, data); err != nil {
			return "", err
		}
	}
	return next.Version, m.Append(dir+"log.jsonl", append(records, next)...)
}

// recall returns the bytes and origins of a version.
func (m *Memory) recall(p Path, version string) ([]byte, Origins, error) {
	versions, _, err := m.History(p)
	if err != nil {
		return nil, nil, err
	}
	byName := map[string]Version{}
	for _, v := range slices.Backward(versions) {
		byName[v.Version] = v
	}
	wanted, ok := byName[version]
	if !ok || version == "" {
		return nil, nil, problem.New(problem.NotFound, "%s has no version %q; its history lists those that it has", p, version)
	}
	var pieces [][]byte
	for v := wanted; v.Version != "" && len(pieces) <= len(versions); v = byName[v.Extends] {
		name := v.Version
		if v.Extends != "" {
			name += "-after-" + v.Extends
		}
		piece, err := m.ReadFile(historyDir(p) + name)
		if err != nil {
			return nil, nil, err
		}
		pieces = append(pieces, piece)
	}
	slices.Reverse(pieces)
	data := bytes.Join(pieces, nil)
	if versionOf(data) != version {
		return nil, nil, problem.New(problem.Damaged, "version %s of %s is damaged in %s; restore that directory from a backup", version, p, historyDir(p))
	}
	return data, wanted.Origins, nil
}

// recordDirectories notes the origins of the directories that a change is about
// to make, since a name can carry outside text as well as a file can.
func (m *Memory) recordDirectories(p Path, kind Change, by Author) error {
	for p.rest = path.Dir(p.rest); p.rest != "." && (by.Origins.Outside() || kind == Adopted); p.rest = path.Dir(p.rest) {
		if _, err := m.root.Lstat(p.String()); err == nil && kind != Adopted {
			break
		}
		if err := m.Append(historyDir(p)+"log.jsonl", Version{Path: p.String(), Change: kind, At: time.Now().UTC(), Actor: by.Actor, Origins: by.Origins}); err != nil {
			return err
		}
	}
	return nil
}

// NameOrigins returns the origins of the work that last wrote a file or made a
// directory; if there was none, those of any program that could have.
func (m *Memory) NameOrigins(p Path) Origins {
	var last Version
	if err := m.LastRecord(historyDir(p)+"log.jsonl", &last); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Origins{UnknownOrigin}
	}
	if last.Path == "" || last.Change == Deleted {
		return last.Origins.With(m.entrusted(p)...)
	}
	return last.Origins
}

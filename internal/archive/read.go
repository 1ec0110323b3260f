package archive

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

const (
	manifestName = "satchel.json"
	// maxOwn bounds an entry that is read into memory.
	maxOwn = 16 << 20
	// maxName bounds a path, whose checks take time with the square of its depth. No system opens a longer one by name.
	maxName = 4096
)

// Progress hears how far an archive has been read, often.
type Progress func(Summary)

// reader checks an archive as it goes by, and may unpack it too.
type reader struct {
	Summary
	ctx      context.Context
	progress Progress
	into     *unpacker // nil if it only verifies
	buffer   []byte

	// kinds has the type of each name so far, and of each directory above one.
	kinds map[string]byte
	// found and listed are the checksum lines of the files, and those in SHA256SUMS.
	found  map[string]string
	listed map[string]bool
	// memoryID is that of satchel.json.
	memoryID string
}

// Verify reads a whole archive, and writes nothing.
func Verify(ctx context.Context, from io.Reader, progress Progress) (Summary, error) {
	return read(ctx, from, progress, nil)
}

func read(ctx context.Context, from io.Reader, progress Progress, into *unpacker) (Summary, error) {
	r := &reader{ctx: ctx, progress: progress, into: into, buffer: make([]byte, bufferSize), kinds: map[string]byte{}, found: map[string]string{}}
	err := r.all(from)
	_, worded := errors.AsType[*problem.Error](err)
	switch {
	case err == nil || worded:
	case ctx.Err() != nil:
		err = problem.New(problem.Cancelled, "%w", context.Cause(ctx))
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		err = refusal("is truncated; copy it again")
	default:
		err = refusal("is damaged, or is not one that satchel wrote (%w)", err)
	}
	return r.Summary, err
}

func refusal(format string, args ...any) error {
	return problem.New(problem.Damaged, "the archive "+format, args...)
}

func (r *reader) all(from io.Reader) error {
	unpacked, err := gzip.NewReader(bufio.NewReaderSize(from, bufferSize))
	if err != nil {
		return err
	}
	entries := tar.NewReader(unpacked)
	for {
		h, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = r.entry(h, entries)
		}
		if err != nil {
			return err
		}
	}
	if _, err := io.Copy(io.Discard, unpacked); err != nil { // gzip's own checksum is at the very end
		return err
	}
	return r.whole()
}

func (r *reader) entry(h *tar.Header, content io.Reader) error {
	if len(strings.TrimSuffix(h.Name, "/")) > maxName || len(h.Linkname) > maxName {
		return refusal("holds a path over the limit of %d bytes, at %.60q", maxName, h.Name)
	}
	name := path.Clean(h.Name)
	if name == "." && h.Typeflag == tar.TypeDir {
		return nil
	}
	if err := r.admit(name, h); err != nil {
		return err
	}
	own := name == ownDir || strings.HasPrefix(name, ownDir+"/")
	switch {
	case h.Typeflag != tar.TypeReg && (own || r.into == nil):
		return nil
	case h.Typeflag != tar.TypeReg:
		return r.into.add(name, h, nil)
	case name == sumsName:
		return r.readSums(content)
	}
	sum := sha256.New()
	content = io.TeeReader(content, sum)
	if own || name == manifestName {
		data, err := io.ReadAll(io.LimitReader(content, maxOwn))
		if err == nil {
			err = r.note(name, data)
		}
		if err != nil {
			return err
		}
		content = io.MultiReader(bytes.NewReader(data), content)
	}
	copyTo := func(w io.Writer) error { return r.copy(w, content, !own) }
	var err error
	if own || r.into == nil {
		err = copyTo(io.Discard)
	} else {
		err = r.into.add(name, h, copyTo)
	}
	r.found[sumLine(sum.Sum(nil), name)] = name
	return err
}

func (r *reader) copy(to io.Writer, from io.Reader, counted bool) error {
	if counted {
		r.Files++
	}
	for r.ctx.Err() == nil {
		n, err := from.Read(r.buffer)
		if _, err := to.Write(r.buffer[:n]); err != nil {
			return problem.New(problem.Storage, "cannot unpack the archive: %w", err)
		}
		if counted {
			r.Bytes += int64(n)
			r.progress(r.Summary)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return r.ctx.Err()
}

// admit refuses an entry that could reach outside the folder, or change an earlier one.
func (r *reader) admit(name string, h *tar.Header) error {
	top, _, _ := strings.Cut(memory.Fold(name), "/")
	earlier, repeated := r.kinds[name]
	switch {
	case !filepath.IsLocal(name) || name == "." || slices.Contains(strings.Split(h.Name, "/"), ".."):
		return refusal("holds the path %q, which leaves the folder", h.Name)
	case h.Typeflag == tar.TypeSymlink && !staysInside(name, h.Linkname):
		return refusal("holds the link %q to %q, which could leave the folder", name, h.Linkname)
	case h.Typeflag != tar.TypeReg && h.Typeflag != tar.TypeDir && h.Typeflag != tar.TypeSymlink:
		return refusal("holds %q, which is a hard link or a device", name)
	case top == "run" || top == "cache":
		return refusal("holds %q, which belongs to one machine and is never archived", name)
	case repeated && (earlier != tar.TypeDir || h.Typeflag != tar.TypeDir):
		return refusal("holds %q twice", name)
	}
	r.kinds[name] = h.Typeflag
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if kind, seen := r.kinds[dir]; seen && kind != tar.TypeDir {
			return refusal("holds the path %q, which goes through a link or a file", name)
		} else if seen {
			break
		}
		r.kinds[dir] = tar.TypeDir
	}
	return nil
}

// note reads an entry that says something of the archive. A newer format is
// named at once, since nothing else in it may mean what it does here.
func (r *reader) note(name string, data []byte) error {
	var versioned struct {
		Format int    `json:"format"`
		ID     string `json:"id"`
	}
	_ = json.Unmarshal(memory.Text(data), &versioned) // whole refuses what lacks them
	switch {
	case name == failureName:
		return problem.New(problem.Storage, "the archive could not be finished: %s", data)
	case name == skippedName:
		return json.Unmarshal(data, &r.Skipped, jsontext.AllowInvalidUTF8(true))
	case name == headerName && versioned.Format > Format:
		return refusal("has format %d, and this satchel reads up to format %d; upgrade satchel", versioned.Format, Format)
	case name == headerName:
		return json.Unmarshal(data, &r.Header)
	case name == manifestName && versioned.Format > memory.Format:
		return refusal("holds a Memory of format %d, and this satchel reads up to format %d; upgrade satchel", versioned.Format, memory.Format)
	case name == manifestName:
		r.memoryID = versioned.ID
	}
	return nil
}

func (r *reader) readSums(content io.Reader) error {
	r.listed = map[string]bool{}
	lines := bufio.NewScanner(content)
	for lines.Scan() {
		r.listed[lines.Text()] = true
	}
	return lines.Err()
}

func (r *reader) whole() error {
	switch {
	case r.Kind != Backup && r.Kind != Move:
		return refusal("is not one that `satchel backup` or `satchel move` wrote: it lacks a valid %s", headerName)
	case r.listed == nil:
		return refusal("is truncated: it ends before its checksums; copy it again")
	}
	for _, line := range slices.Sorted(maps.Keys(r.found)) {
		if !r.listed[line] {
			return refusal("is damaged: %q does not match its checksum", r.found[line])
		}
	}
	for line := range r.listed {
		if _, name, _ := strings.Cut(line, "  "); r.found[line] == "" {
			return refusal("is damaged: it lacks %q", name)
		}
	}
	if r.memoryID == "" || r.memoryID != r.MemoryID {
		return refusal("is damaged: it lacks the %s of its Memory", manifestName)
	}
	return nil
}

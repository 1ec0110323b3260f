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

	// seen has each name so far, and each directory above one. It is all that is held for a file.
	seen map[string]entry
	// summed says that SHA256SUMS has been read, and unmatched holds its lines that fitted no file before it.
	summed    bool
	unmatched []string
	// memoryID is that of satchel.json.
	memoryID string
}

type entry struct {
	kind byte
	sum  [sha256.Size]byte
	// unlisted marks a file whose line in SHA256SUMS is still to come.
	unlisted bool
}

// Verify reads a whole archive, and writes nothing.
func Verify(ctx context.Context, from io.Reader, progress Progress) (Summary, error) {
	return read(ctx, from, progress, nil)
}

func read(ctx context.Context, from io.Reader, progress Progress, into *unpacker) (Summary, error) {
	r := &reader{ctx: ctx, progress: progress, into: into, buffer: make([]byte, bufferSize), seen: map[string]entry{}}
	err := r.all(from)
	_, worded := errors.AsType[*problem.Error](err)
	switch {
	case err == nil || worded:
	case ctx.Err() != nil:
		err = problem.New(problem.Cancelled, "%w", context.Cause(ctx))
	case errors.Is(err, gzip.ErrHeader):
		err = refusal("is not one that satchel wrote, since it is not compressed with gzip; if a browser has unpacked it to a .tar file, `gzip` that")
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
	r.seen[name] = entry{kind: tar.TypeReg, sum: [sha256.Size]byte(sum.Sum(nil)), unlisted: true}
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
	earlier, repeated := r.seen[name]
	switch {
	case !filepath.IsLocal(name) || name == "." || slices.Contains(strings.Split(h.Name, "/"), ".."):
		return refusal("holds the path %q, which leaves the folder", h.Name)
	case h.Typeflag == tar.TypeSymlink && !staysInside(name, h.Linkname):
		return refusal("holds the link %q to %q, which could leave the folder", name, h.Linkname)
	case h.Typeflag != tar.TypeReg && h.Typeflag != tar.TypeDir && h.Typeflag != tar.TypeSymlink:
		return refusal("holds %q, which is a hard link or a device", name)
	case top == "run" || top == "cache":
		return refusal("holds %q, which belongs to one machine and is never archived", name)
	case repeated && (earlier.kind != tar.TypeDir || h.Typeflag != tar.TypeDir):
		return refusal("holds %q twice", name)
	}
	r.seen[name] = entry{kind: h.Typeflag}
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if above, seen := r.seen[dir]; seen && above.kind != tar.TypeDir {
			return refusal("holds the path %q, which goes through a link or a file", name)
		} else if seen {
			break
		}
		r.seen[dir] = entry{kind: tar.TypeDir}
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
	r.summed = true
	lines := bufio.NewScanner(content)
	for lines.Scan() {
		if line := lines.Text(); !r.tick(line) {
			r.unmatched = append(r.unmatched, line)
		}
	}
	return lines.Err()
}

// tick marks the file that a line of SHA256SUMS fits, and reports whether there is one.
func (r *reader) tick(line string) bool {
	name := nameIn(line)
	file := r.seen[name]
	fits := file.kind == tar.TypeReg && sumLine(file.sum[:], name) == line
	if fits {
		file.unlisted = false
		r.seen[strings.Clone(name)] = file // the map takes the new key, which would keep the whole line
	}
	return fits
}

func (r *reader) whole() error {
	switch {
	case r.Kind != Backup && r.Kind != Move:
		return refusal("is not one that `satchel backup` or `satchel move` wrote: it lacks a valid %s", headerName)
	case !r.summed:
		return refusal("is truncated: it ends before its checksums; copy it again")
	}
	lacking := slices.DeleteFunc(r.unmatched, r.tick) // tar may have packed the files again, in any order
	for name, file := range r.seen {
		if file.unlisted {
			return refusal("is damaged: %q does not match its checksum", name)
		}
	}
	if len(lacking) > 0 {
		return refusal("is damaged: it lacks %q", nameIn(lacking[0]))
	}
	if r.memoryID == "" || r.memoryID != r.MemoryID {
		return refusal("is damaged: it lacks the %s of its Memory", manifestName)
	}
	return nil
}

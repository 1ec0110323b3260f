package archive

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

const bufferSize = 256 << 10

type writer struct {
	tar     *tar.Writer
	now     time.Time
	buffer  []byte
	sums    []byte
	skipped []string
}

// Write streams an archive of a Memory whose lock this process holds. If it
// cannot finish, the stream ends with the reason, which Verify then gives.
func Write(ctx context.Context, to io.Writer, m *memory.Memory, kind string) error {
	buffered := bufio.NewWriterSize(to, bufferSize)
	packed, _ := gzip.NewWriterLevel(buffered, gzip.BestSpeed) // the level is valid
	w := &writer{tar: tar.NewWriter(packed), now: time.Now().UTC(), buffer: make([]byte, bufferSize)}
	err := w.addJSON(headerName, Header{Format: Format, Kind: kind, MemoryID: m.ID, CreatedAt: w.now})
	if err == nil {
		err = m.Snapshot(func(item memory.Item) error {
			if err := context.Cause(ctx); err != nil {
				return err
			}
			return w.addItem(item)
		})
	}
	if err == nil {
		w.skipLinks(m)
		err = w.addJSON(skippedName, w.skipped)
	}
	if err == nil {
		err = w.addOwn(sumsName, w.sums)
	} else {
		_ = w.addOwn(failureName, []byte(err.Error())) // without it, the archive is still refused
	}
	return errors.Join(err, w.tar.Close(), packed.Close(), buffered.Flush())
}

func (w *writer) skipLinks(m *memory.Memory) {
	links, err := m.Links()
	if err != nil { // a damaged Memory needs its backup all the more
		w.skipped = append(w.skipped, "any linked folders, whose list cannot be read: "+err.Error())
	}
	for _, l := range links {
		w.skipped = append(w.skipped, fmt.Sprintf("%s is the linked folder %s; copy that yourself", l.Path(), l.Dir))
	}
}

func (w *writer) addJSON(name string, value any) error {
	data, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	return w.addOwn(name, append(data, '\n'))
}

func (w *writer) addOwn(name string, data []byte) error {
	return w.addFile(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(data)), ModTime: w.now}, bytes.NewReader(data))
}

func (w *writer) addItem(item memory.Item) error {
	h := &tar.Header{Name: item.Name, Mode: int64(item.Info.Mode().Perm()), ModTime: item.Info.ModTime().Truncate(time.Second)}
	switch mode := item.Info.Mode(); {
	case item.Name == ownDir || strings.HasPrefix(item.Name, ownDir+"/"): // the folder came from `tar x`
	case len(item.Name) > maxName:
		if len(path.Dir(item.Name)) <= maxName { // a folder is named once, for all that it holds
			w.skipped = append(w.skipped, fmt.Sprintf("%.200s... has a path over the limit of %d bytes", item.Name, maxName))
		}
	case mode.IsRegular():
		h.Size = item.Info.Size()
		return w.addFile(h, item.File)
	case mode.IsDir():
		h.Typeflag, h.Name = tar.TypeDir, h.Name+"/"
		return w.tar.WriteHeader(h)
	case mode&fs.ModeSymlink == 0:
		w.skipped = append(w.skipped, item.Name+" is a pipe, a socket or a device")
	case staysInside(item.Name, path.Clean(item.Link)):
		h.Typeflag, h.Linkname = tar.TypeSymlink, path.Clean(item.Link)
		return w.tar.WriteHeader(h)
	default:
		w.skipped = append(w.skipped, fmt.Sprintf("%s is a link to %s, outside the Memory", item.Name, item.Link))
	}
	return nil
}

func (w *writer) addFile(h *tar.Header, content io.Reader) error {
	if err := w.tar.WriteHeader(h); err != nil {
		return err
	}
	sum := sha256.New()
	n, err := io.CopyBuffer(io.MultiWriter(w.tar, sum), io.LimitReader(content, h.Size), w.buffer)
	if n == h.Size {
		w.sums = fmt.Appendln(w.sums, sumLine(sum.Sum(nil), h.Name))
		return err
	}
	for left := h.Size - n; left > 0; left -= bufferSize { // fill the entry, so that the reason can follow it
		if _, err := w.tar.Write(w.buffer[:min(left, bufferSize)]); err != nil {
			return err
		}
	}
	if err == nil {
		return problem.New(problem.Conflict, "%s was rewritten while it was being read; try again", h.Name)
	}
	return problem.New(problem.Storage, "cannot read %s: %w", h.Name, err)
}

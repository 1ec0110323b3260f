package archive

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"io"
	"maps"
	"path"
	"path/filepath"
	"testing"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

// An edited archive is refused, or holds just the files that were packed. The edit is of the tar, since gzip's checksum would hide the rest.
func FuzzEditedArchives(f *testing.F) {
	var whole bytes.Buffer
	m, err := memory.Create(filepath.Join(f.TempDir(), "m"), func(m *memory.Memory) error { return m.WriteFile("files/a.md", []byte("the text")) })
	if err == nil {
		err = errors.Join(Write(f.Context(), &whole, m, Backup), m.Close())
	}
	if err != nil {
		f.Fatal(err)
	}
	f.Add(uint8(99), "", []byte(nil), byte(0), "")
	for entry := range uint8(8) {
		f.Add(entry, "", []byte("other"), byte(0), "")
		f.Add(entry, "files/../../a", []byte(nil), byte(tar.TypeSymlink), "../a")
	}
	f.Fuzz(func(t *testing.T, entry uint8, name string, data []byte, kind byte, link string) {
		unpacked, err := gzip.NewReader(bytes.NewReader(whole.Bytes()))
		ok(t, err)
		var out bytes.Buffer
		z, _ := gzip.NewWriterLevel(&out, gzip.NoCompression)
		r, w := tar.NewReader(unpacked), tar.NewWriter(z)
		files := [2]map[string]string{{}, {}}
		for h, err := r.Next(); err == nil; h, err = r.Next() {
			content, err := io.ReadAll(r)
			ok(t, err)
			for i := range files {
				if i == 1 && entry == 0 {
					if h.Name, h.Typeflag, h.Linkname, h.Format = cmp.Or(name, h.Name), cmp.Or(kind, h.Typeflag), link, 0; len(data) > 0 {
						content = data
					}
				}
				if h.Typeflag == tar.TypeReg {
					files[i][path.Clean(h.Name)] = string(content)
				}
			}
			if entry--; h.Typeflag != tar.TypeReg {
				content = nil
			}
			if h.Size = int64(len(content)); w.WriteHeader(h) != nil {
				return
			}
			_, err = w.Write(content)
			ok(t, err)
		}
		ok(t, w.Close(), z.Close())
		delete(files[0], sumsName)
		delete(files[1], sumsName)
		if _, err := Verify(t.Context(), &out, quiet); err == nil && !maps.Equal(files[0], files[1]) {
			t.Fatalf("it passes with %q", files[1])
		} else if err != nil && problem.From(err).Code == problem.Internal {
			t.Fatalf("the refusal is not worded: %v", err)
		}
	})
}

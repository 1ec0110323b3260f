package archive

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/satchel/satchel/internal/memory"
)

func ok(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func quiet(Summary) {}

func sample(t *testing.T) *memory.Memory {
	m, err := memory.Create(filepath.Join(t.TempDir(), "m"), func(m *memory.Memory) error { return m.WriteFile("files/a.md", []byte("text")) })
	ok(t, err)
	t.Cleanup(func() { ok(t, m.Close()) })
	return m
}

func packed(t *testing.T, m *memory.Memory) []byte {
	var out bytes.Buffer
	ok(t, Write(t.Context(), &out, m, Backup))
	return out.Bytes()
}

// repacked passes each entry through edit, which drops one by returning nil, and adds more.
func repacked(t *testing.T, whole []byte, edit func(name string, data []byte) []byte, more ...tar.Header) []byte {
	unpacked, err := gzip.NewReader(bytes.NewReader(whole))
	ok(t, err)
	var out bytes.Buffer
	z := gzip.NewWriter(&out)
	r, w := tar.NewReader(unpacked), tar.NewWriter(z)
	for h, err := r.Next(); err == nil; h, err = r.Next() {
		data, err := io.ReadAll(r)
		if ok(t, err); edit != nil {
			data = edit(h.Name, data)
		}
		if h.Size = int64(len(data)); data != nil {
			ok(t, w.WriteHeader(h))
			_, err = w.Write(data)
			ok(t, err)
		}
	}
	for _, h := range more {
		ok(t, w.WriteHeader(&h))
	}
	ok(t, w.Close(), z.Close())
	return out.Bytes()
}

func TestOddFilesComeBackAsTheyWere(t *testing.T) {
	m := sample(t)
	in := func(name string) string { return filepath.Join(m.Dir, "files", name) }
	names := []string{"new\nline\\", "日本語 é.md", "-rf", strings.Repeat("long", 60), "run.sh"}
	if os.WriteFile(in("latin\xe9"), nil, 0o700) == nil { // macOS has no such names
		names = append(names, "latin\xe9")
	}
	for _, name := range names {
		ok(t, os.WriteFile(in(name), []byte("\ufeff"+name+"\r\n"), 0o700))
	}
	ok(t, os.Mkdir(in("empty"), 0o700), os.Symlink("./a.md", in("near")), os.Symlink("../../outside", in("far")), syscall.Mkfifo(in("pipe"), 0o600))

	dir := t.TempDir()
	summary, err := Unpack(t.Context(), bytes.NewReader(packed(t, m)), dir, quiet)
	ok(t, err)
	for _, name := range names {
		text, err := os.ReadFile(filepath.Join(dir, "files", name))
		info, _ := os.Stat(filepath.Join(dir, "files", name))
		was, _ := os.Stat(in(name))
		if ok(t, err); string(text) != "\ufeff"+name+"\r\n" || info.Mode() != 0o700 || info.ModTime().Unix() != was.ModTime().Unix() {
			t.Errorf("%q is %q, %v", name, text, info)
		}
	}
	text, err := os.ReadFile(filepath.Join(dir, "files/near"))
	_, empty := os.Stat(filepath.Join(dir, "files/empty"))
	ok(t, err, empty)
	if skipped := strings.Join(summary.Skipped, "; "); string(text) != "text" || skipped != "files/far is a link to ../../outside, outside the Memory; files/pipe is a pipe, a socket or a device" {
		t.Errorf("the link gives %q; skipped: %s", text, skipped)
	}
}

func TestAFileMayFollowItsChecksum(t *testing.T) {
	m := sample(t)
	ok(t, m.WriteFile("files/late", nil))
	archive := repacked(t, packed(t, m), func(name string, data []byte) []byte {
		if name == "files/late" {
			return nil
		}
		return data
	}, tar.Header{Name: "files/late"})
	_, err := Verify(t.Context(), bytes.NewReader(archive), quiet)
	ok(t, err)
}

func TestEveryCutIsRefusedAsTruncated(t *testing.T) {
	whole := packed(t, sample(t))
	for size := range whole {
		if _, err := Verify(t.Context(), bytes.NewReader(whole[:size]), quiet); err == nil || !strings.Contains(err.Error(), "truncated") {
			t.Fatalf("at %d of %d bytes: %v", size, len(whole), err)
		}
	}
}

func TestABadArchiveIsRefusedByName(t *testing.T) {
	whole := packed(t, sample(t))
	with := func(more ...tar.Header) []byte { return repacked(t, whole, nil, more...) }
	link := func(name, target string) tar.Header {
		return tar.Header{Name: name, Linkname: target, Typeflag: tar.TypeSymlink}
	}
	changed := func(entry string, data []byte) []byte {
		return repacked(t, whole, func(name string, old []byte) []byte {
			if name == entry {
				return data
			}
			return old
		})
	}
	_, err := Verify(t.Context(), bytes.NewReader(with()), quiet)
	ok(t, err)
	for phrase, archive := range map[string][]byte{
		`"../x", which leaves`:          with(tar.Header{Name: "../x"}),
		`"files/../../x", which leaves`: with(tar.Header{Name: "files/../../x"}),
		`"/x", which leaves`:            with(tar.Header{Name: "/x"}),
		`link "files/l" to "../.."`:     with(link("files/l", "../..")),
		`link "files/l" to "/x"`:        with(link("files/l", "/x")),
		`link "b" to "a/.."`:            with(link("a", "."), link("b", "a/..")),
		"goes through a link":           with(link("a", "."), link("a/b", "../x")),
		"over the limit of 4096 bytes":  with(tar.Header{Name: strings.Repeat("a/", 2048) + "a"}),
		"hard link":                     with(tar.Header{Name: "files/h", Linkname: "vault/key.age", Typeflag: tar.TypeLink}),
		`"files/a.md" twice`:            with(link("files/a.md", "b")),
		"never archived":                with(link("run", "files")),
		`"files/extra" does not match`:  with(tar.Header{Name: "files/extra"}),
		`"files/a.md" does not match`:   changed("files/a.md", []byte("test")),
		`lacks "files/a.md"`:            changed("files/a.md", nil),
		"before its checksums":          changed(sumsName, nil),
		"lacks a valid":                 changed(headerName, nil),
		"has format 2":                  changed(headerName, []byte(`{"format":2,"kind":{}}`)),
		"Memory of format 99":           changed(manifestName, []byte(`{"format":99}`)),
		"not one that satchel wrote":    []byte("some other kind of file"),
	} {
		parent := t.TempDir()
		ok(t, os.Mkdir(parent+"/in", 0o700))
		_, err := Unpack(t.Context(), bytes.NewReader(archive), parent+"/in", quiet)
		if beside, _ := os.ReadDir(parent); err == nil || !strings.Contains(err.Error(), phrase) || len(beside) != 1 {
			t.Errorf("want %s, got %v; beside it: %v", phrase, err, beside)
		}
	}
}

// shrinking cuts a file short when the first bytes of the archive come out.
type shrinking struct {
	bytes.Buffer
	file string
}

func (s *shrinking) Write(p []byte) (int, error) {
	if err := os.Truncate(s.file, 0); err != nil {
		return 0, err
	}
	return s.Buffer.Write(p)
}

func TestAWriterThatGivesUpSaysWhyInTheArchive(t *testing.T) {
	m := sample(t)
	noise := make([]byte, 8*bufferSize)
	_, err := rand.NewChaCha8([32]byte{}).Read(noise)
	ok(t, err, m.WriteFile("files/video", noise))
	out := &shrinking{file: filepath.Join(m.Dir, "files/video")}
	failed := Write(t.Context(), out, m, Backup)
	if _, err := Verify(t.Context(), out, quiet); failed == nil || err == nil || !strings.Contains(err.Error(), "files/video was rewritten") {
		t.Errorf("%v; %v", failed, err)
	}
}

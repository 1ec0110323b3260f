package store

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// entry is a file, or with a target a link.
type entry struct{ name, text, target string }

func zipped(entries ...entry) []byte {
	var out bytes.Buffer
	z := zip.NewWriter(&out)
	for _, e := range entries {
		h := &zip.FileHeader{Name: e.name, Method: zip.Store}
		if e.text != "" { // a compressor for each of thousands of empty files is slow
			h.Method = zip.Deflate
		}
		if e.target != "" {
			h.SetMode(fs.ModeSymlink)
		}
		must(must(z.CreateHeader(h)).Write([]byte(e.text + e.target)))
	}
	must(0, z.Close())
	return out.Bytes()
}

func tarred(entries ...entry) []byte {
	var out bytes.Buffer
	packed := gzip.NewWriter(&out)
	w := tar.NewWriter(packed)
	for _, e := range entries {
		h := &tar.Header{Name: e.name, Size: int64(len(e.text)), Linkname: e.target}
		if e.target != "" {
			h.Typeflag = tar.TypeSymlink
		}
		must(0, w.WriteHeader(h))
		must(w.Write([]byte(e.text)))
	}
	must(0, w.Close())
	must(0, packed.Close())
	return out.Bytes()
}

func folder(t *testing.T, entries ...entry) string {
	dir := t.TempDir()
	for _, e := range entries {
		at := filepath.Join(dir, e.name)
		if must(0, os.MkdirAll(filepath.Dir(at), 0o700)); e.target != "" {
			must(0, os.Symlink(e.target, at))
		} else {
			must(0, os.WriteFile(at, []byte(e.text), 0o600))
		}
	}
	return dir
}

func file(t *testing.T, data []byte) string {
	return folder(t, entry{name: "package.zip", text: string(data)}) + "/package.zip"
}

func commit(t *testing.T, dir string) string {
	for _, args := range []string{"init -q -b main", "add -A", "-c user.name=a -c user.email=a@example.com commit -qm a"} {
		must(RunGit(t.Context(), dir, strings.Fields(args)...))
	}
	return strings.TrimSpace(string(must(RunGit(t.Context(), dir, "rev-parse", "HEAD"))))
}

func read(t *testing.T, source string) (*Store, Tree, error) {
	parsed, err := Parse(source)
	if err != nil {
		return nil, nil, err
	}
	s, err := Open(t.Context(), parsed, Options{Scratch: t.TempDir(), MiB: 1})
	if err != nil {
		return nil, nil, err
	}
	tree, err := s.Load(s.Dir)
	return s, tree, err
}

func TestEveryStoreGivesTheSameFiles(t *testing.T) {
	t.Parallel()
	entries := []entry{
		{name: "top/p/AGENTS.md", text: "Be brief.\r\n"}, {name: "top/p/CLAUDE.md", target: "AGENTS.md"}, {name: "top/p/a b/é.md", text: "x"},
		{name: "top/p/.DS_Store", text: "x"}, {name: "top/p/.gitattributes", text: "AGENTS.md export-ignore"}, {name: "top/other", text: "x"},
	}
	want := Tree{}
	for name, text := range map[string]string{"AGENTS.md": "Be brief.\r\n", "CLAUDE.md": "Be brief.\r\n", "a b/é.md": "x", ".gitattributes": "AGENTS.md export-ignore"} {
		want.SetText(name, text)
	}
	dir := folder(t, entries...)
	first := commit(t, dir)
	must(RunGit(t.Context(), dir, "branch", "release/1"))
	sources := []string{file(t, zipped(entries...)) + "#p", file(t, tarred(entries...)) + "#top/p", folder(t, entries...) + "/top/p", file(t, must(want.Zip()))}
	must(0, os.WriteFile(dir+"/top/p/later", nil, 0o600))
	commit(t, dir)
	for _, revision := range []string{first, first[:8], "release/1"} {
		sources = append(sources, "file://"+dir+"@"+revision+"#top/p")
	}
	must(RunGit(t.Context(), dir, "update-server-info"))
	plainFiles := httptest.NewServer(http.FileServer(http.Dir(dir)))
	defer plainFiles.Close()
	for _, source := range append(sources, plainFiles.URL+"/.git@release/1#top/p") {
		s, got, err := read(t, source)
		if err != nil || got.Digest() != want.Digest() || s.Source.Kind == Git && s.Source.Commit != first {
			t.Errorf("%s: %v, %v", source, got.Names(), err)
		}
	}
	for source, cause := range map[string]string{"@nowhere": "cannot fetch", "#top/absent": "has no files", "#../x": "leaves", "@--upload-pack=x": "not a git URL"} {
		if _, _, err := read(t, "file://"+dir+source); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: %v", source, err)
		}
	}
}

func TestABadArchiveIsRefusedByName(t *testing.T) {
	t.Parallel()
	many := make([]entry, MaxFiles+1)
	for i := range many {
		many[i].name = fmt.Sprint("._", i) // counted, and not written
	}
	for cause, entries := range map[string][]entry{
		`"../x", whose path leaves`:     {{name: "../x"}},
		`"/x", whose path leaves`:       {{name: "/x"}},
		`"a\\..\\..\\x", whose path`:    {{name: `a\..\..\x`}},
		`"l", which is a link that`:     {{name: "l", target: "/etc"}},
		`"a/l", which is a link that`:   {{name: "a/l", target: "../.."}},
		`"out", which is a link that`:   {{name: "here", target: "."}, {name: "out", target: "here/.."}},
		`"l" twice`:                     {{name: "l", target: "d"}, {name: "l/x"}},
		`"x" twice`:                     {{name: "x"}, {name: "./x"}},
		`"x\x1b[2J", whose name cannot`: {{name: "x\x1b[2J"}},
		"more than 1 MiB":               {{name: "x", text: strings.Repeat("\x00", 1<<20+1)}},
		"more than 20000 files":         many,
	} {
		for _, data := range [][]byte{zipped(entries...), tarred(entries...)} {
			if _, _, err := read(t, file(t, data)); err == nil || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), "package.zip") {
				t.Errorf("want %s, got %v", cause, err)
			}
		}
	}
	one := entry{name: "x", text: strings.Repeat("text", 100)}
	for _, data := range [][]byte{zipped(one), tarred(one)} {
		if _, _, err := read(t, file(t, data[:len(data)-5])); err == nil || !strings.Contains(err.Error(), "cut short") {
			t.Errorf("an archive that is cut short: %v", err)
		}
	}
}

func TestAZipThatLiesAboutItsSizeIsRefused(t *testing.T) {
	t.Parallel()
	var out bytes.Buffer
	z := zip.NewWriter(&out)
	must(must(z.CreateRaw(&zip.FileHeader{Name: "x", CompressedSize64: 2 << 20, UncompressedSize64: 10})).Write(make([]byte, 2<<20)))
	must(0, z.Close())
	if _, _, err := read(t, file(t, out.Bytes())); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Error(err)
	}
}

func TestALinkOutOfAFolderIsNamedAndNotRead(t *testing.T) {
	t.Parallel()
	dir := folder(t, entry{name: "secret", text: "s"}, entry{name: "p/out", target: "../secret"}, entry{name: "p/d/up", target: ".."}, entry{name: "p/d/x"}, entry{name: "p/e", target: "d"})
	s, tree, err := read(t, dir+"/p")
	if err != nil || !slices.Equal(tree.Names(), []string{"d/x", "e/x"}) || len(s.Skipped) != 3 {
		t.Errorf("%v, skipping %v: %v", tree.Names(), s.Skipped, err)
	}
}

func TestGitSourcesAsPeopleWriteThem(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]Source{
		"https://example.com/a/b.git@v1.2#x/y/":      {Location: "https://example.com/a/b.git", Revision: "v1.2", Subfolder: "x/y"},
		"git@example.com:a/b.git@feature/x":          {Location: "git@example.com:a/b.git", Revision: "feature/x"},
		"ssh://git@example.com/a/b":                  {Location: "ssh://git@example.com/a/b"},
		"git:example.com/a/b@v2#oats-package":        {Location: "https://example.com/a/b", Revision: "v2", Subfolder: "oats-package"},
		"https://example.com/@a/b#agents/@c/d.af":    {Location: "https://example.com/@a/b", Subfolder: "agents/@c/d.af"},
		"https://github.com/a/b/tree/main/plugins/c": {Location: "https://github.com/a/b", Revision: "main", Subfolder: "plugins/c"},
		"https://github.com/a/b/tree/main/x/@y/z":    {Location: "https://github.com/a/b", Revision: "main", Subfolder: "x/@y/z"},
	} {
		want.Kind = Git
		if got, err := Parse(text); got != want || err != nil {
			t.Errorf("%s: %+v, %v", text, got, err)
		}
	}
	if _, err := Parse("https://me:hunter2@example.com/a"); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a URL with a password: %v", err)
	}
}

func TestASourceThatAPackageNamesMustBePublicHTTPS(t *testing.T) {
	t.Parallel()
	lookUp := func(host string) ([]netip.Addr, error) {
		addresses := []netip.Addr{netip.MustParseAddr("93.184.216.34")}
		if host == "mixed.example" {
			addresses = append(addresses, netip.MustParseAddr("10.0.0.1"))
		}
		return addresses, nil
	}
	for _, source := range []string{"https://mixed.example/a", "http://public.example/a", "https://public.example:8443/a", "git@public.example:a", "file:///a", t.TempDir()} {
		if _, err := guard(must(Parse(source)), lookUp); err == nil {
			t.Errorf("%s is let through", source)
		}
	}
	if settings := must(guard(must(Parse("https://public.example/a")), lookUp)); !slices.Contains(settings, "http.curloptResolve=public.example:443:93.184.216.34") {
		t.Errorf("git is not held to the address: %v", settings)
	}
}

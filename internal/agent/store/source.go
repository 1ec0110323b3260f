package store

import (
	"cmp"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/satchel/satchel/internal/plain"
)

// The kinds of source.
const (
	Folder = "folder"
	// Archive is a zip or a tar, or one file that is an agent or a skill by itself.
	Archive = "file"
	Git     = "git"
	// Import is another product's export, which `satchel import` reads.
	Import = "import"
)

// Source says where a package is.
type Source struct {
	Kind string `json:"kind"`
	// Location is an absolute path, or a git URL.
	Location string `json:"location,omitzero"`
	// Revision is the branch, tag or commit that was asked for, and Commit the one that was found.
	Revision  string `json:"revision,omitzero"`
	Subfolder string `json:"subfolder,omitzero"`
	Commit    string `json:"commit,omitzero"`
}

// String returns the source as Parse takes it.
func (s Source) String() string {
	text := s.Location
	if s.Revision != "" {
		text += "@" + s.Revision
	}
	if s.Subfolder != "" {
		text += "#" + s.Subfolder
	}
	return text
}

// IsURL reports whether a source is written as a git URL, and not as a path.
func IsURL(text string) bool {
	before, _, found := strings.Cut(text, ":")
	return strings.Contains(text, "://") || found && (before == "git" || strings.Contains(before, "@") && !strings.Contains(before, "/"))
}

// Parse reads PATH[#SUBFOLDER] or URL[@REVISION][#SUBFOLDER]. The path must be absolute.
func Parse(text string) (Source, error) {
	s := Source{Location: text}
	if _, err := os.Stat(text); err != nil { // a real name may have a # in it
		s.Location, s.Subfolder, _ = strings.Cut(text, "#")
	}
	if s.Subfolder = strings.Trim(path.Clean(s.Subfolder), "/"); s.Subfolder == "." {
		s.Subfolder = ""
	}
	if s.Subfolder != "" && !fs.ValidPath(s.Subfolder) {
		return s, invalid("the subfolder %q leaves its source", s.Subfolder)
	}
	if IsURL(s.Location) {
		return s, s.parseGit()
	}
	if !filepath.IsAbs(s.Location) {
		return s, invalid("%q is not an absolute path, a git URL or an installed agent's name", plain.Brief(text, 200))
	}
	info, err := os.Stat(s.Location)
	switch s.Location = filepath.Clean(s.Location); {
	case err != nil:
		return s, unreadable(s.Location, err)
	case info.IsDir():
		s.Kind = Folder
	case info.Mode().IsRegular():
		s.Kind = Archive
	default:
		return s, invalid("%s is not a file or a folder", plain.Line(s.Location))
	}
	return s, nil
}

func (s *Source) parseGit() error {
	s.Kind, s.Location = Git, strings.TrimPrefix(s.Location, "git+")
	if rest, ok := strings.CutPrefix(s.Location, "git:"); ok && !strings.HasPrefix(rest, "//") { // as OATS writes it
		s.Location = "https://" + rest
	}
	// The revision starts at the first @ of the path: a user's name comes before the path, and a branch may have slashes.
	start := strings.Index(s.Location, ":")
	if scheme, rest, ok := strings.Cut(s.Location, "://"); ok {
		start = len(scheme) + len("://") + strings.Index(rest+"/", "/")
	}
	if at := strings.Index(s.Location[start:], "@"); at > 0 && s.Location[start+at-1] != '/' {
		s.Location, s.Revision = s.Location[:start+at], s.Location[start+at+1:]
	}
	if strings.HasPrefix(s.Revision, "-") || strings.HasPrefix(s.Location, "-") || strings.ContainsAny(s.Revision, ": *+^~") {
		return invalid("%q is not a git URL with a branch, a tag or a commit", plain.Brief(s.String(), 200))
	}
	if !strings.Contains(s.Location, "://") { // user@host:path
		return nil
	}
	u, err := url.Parse(s.Location)
	if err != nil {
		return invalid("the source is not a valid URL")
	}
	if _, password := u.User.Password(); password || u.User != nil && u.Scheme != "ssh" {
		return invalid("the URL holds a credential, which would be written to the lock; leave it out, and let git's credential helper supply it")
	}
	// A folder's page, as a browser shows its address.
	if repository, rest, ok := strings.Cut(u.Path, "/tree/"); ok && s.Revision == "" && (u.Host == "github.com" || strings.HasSuffix(repository, "/-")) {
		revision, subfolder, _ := strings.Cut(strings.Trim(rest, "/"), "/")
		s.Location, s.Revision, s.Subfolder = u.Scheme+"://"+u.Host+strings.TrimSuffix(repository, "/-"), revision, cmp.Or(s.Subfolder, subfolder)
		*s, err = Parse(s.String()) // to check those parts
	}
	return err
}

// Name returns the last part of the source, without what ends a file's name.
func (s Source) Name() string {
	name := path.Base(cmp.Or(s.Subfolder, strings.ReplaceAll(s.Location, ":", "/")))
	if s.Kind != Folder && s.Subfolder == "" {
		name = strings.TrimSuffix(strings.TrimSuffix(name, path.Ext(name)), ".tar")
	}
	return name
}

// Public returns the source without what would tell of the owner's machine.
func (s Source) Public() Source {
	if s.Kind != Git || !strings.HasPrefix(s.Location, "https://") {
		return Source{Kind: s.Kind, Commit: s.Commit}
	}
	return s
}

// Resolve returns the source that a package at s means by a reference. One that starts with ./ or ../ is
// beside it: in the same commit or archive, or for a folder, in the same parent. Any other is returned as it is.
func (s Source) Resolve(reference string) (source string, beside bool) {
	if !strings.HasPrefix(reference, "./") && !strings.HasPrefix(reference, "../") {
		return reference, false
	}
	if s.Kind == Folder && s.Subfolder == "" {
		s.Location, s.Subfolder = filepath.Dir(s.Location), filepath.Base(s.Location)
	}
	s.Revision, s.Subfolder = s.Commit, path.Join(s.Subfolder, reference) // Parse refuses one that leaves
	return s.String(), true
}

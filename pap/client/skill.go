package client

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/satchel/satchel/pap"
)

const (
	// maxSkill bounds a skill, both packed and unpacked.
	maxSkill      = 8 << 20
	maxSkillFiles = 512
	skillFile     = "SKILL.md"
)

// Skill fetches one of the skills in Tasks, checks its digest, and returns its
// files by path, SKILL.md among them (9.4). Nothing is written or run, and the
// request carries no Session. A skill is the company's content, with no authority.
func (c *Client) Skill(ctx context.Context, name string) (map[string][]byte, error) {
	tasks, err := c.Tasks(ctx)
	if err != nil {
		return nil, err
	}
	var skills []pap.Skill
	if tasks.Skills != nil {
		skills = tasks.Skills.Skills
	}
	i := slices.IndexFunc(skills, func(s pap.Skill) bool { return s.Name == name })
	if i < 0 {
		return nil, fmt.Errorf("%s publishes no skill %q", c.Company().Domain, name)
	}
	files := unpacked{byPath: map[string][]byte{}}
	switch f, bad := pap.Fetch(ctx, c.documents(), skills[i].URL, maxRedirects, maxSkill); {
	case bad != nil:
		err = bad
	case pap.SkillDigest(f.Body) != skills[i].Digest:
		err = errors.New("it does not match its digest")
	case skills[i].Type == pap.SkillMarkdown:
		files.byPath[skillFile] = f.Body
	case bytes.HasPrefix(f.Body, []byte("PK")):
		err = files.unzip(f.Body)
	default:
		err = files.untar(f.Body)
	}
	if _, ok := files.byPath[skillFile]; err == nil && !ok {
		err = errors.New("it has no SKILL.md at its root")
	}
	if err != nil {
		return nil, fmt.Errorf("the skill %q of %s: %w", name, c.Company().Domain, err)
	}
	return files.byPath, nil
}

// unpacked is an archive's regular files. Links that stay inside it are left out.
type unpacked struct {
	byPath        map[string][]byte
	entries, size int
}

var errSkillSize = errors.New("it unpacks to over 8 MiB or 512 entries")

func inside(name string) bool {
	return !path.IsAbs(name) && !strings.ContainsAny(name, "\\:\x00") && !slices.Contains(strings.Split(name, "/"), "..")
}

// add takes one entry. A symbolic link's contents are its target.
func (u *unpacked) add(name string, mode fs.FileMode, contents io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(contents, int64(maxSkill-u.size+1)))
	u.entries, u.size = u.entries+1, u.size+len(data)
	_, repeated := u.byPath[path.Clean(name)]
	switch {
	case err != nil:
		return err
	case u.entries > maxSkillFiles || u.size > maxSkill:
		return errSkillSize
	case !inside(name), mode&fs.ModeSymlink != 0 && (path.IsAbs(string(data)) || !inside(path.Join(path.Dir(name), string(data)))):
		return fmt.Errorf("its entry %.200q leads outside it", name)
	case repeated:
		return fmt.Errorf("it has %.200q twice", name)
	case mode.IsRegular():
		u.byPath[path.Clean(name)] = data
	}
	return nil
}

func (u *unpacked) unzip(packed []byte) error {
	archive, err := zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
	if err != nil {
		return err
	}
	for _, entry := range archive.File {
		contents, err := entry.Open()
		if err != nil {
			return err
		}
		if err := errors.Join(u.add(entry.Name, entry.Mode(), contents), contents.Close()); err != nil {
			return err
		}
	}
	return nil
}

func (u *unpacked) untar(packed []byte) error {
	plain, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return errors.New("it is neither a .tar.gz nor a .zip")
	}
	for archive := tar.NewReader(io.LimitReader(plain, 2*maxSkill)); ; { // headers take room too
		entry, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
		case entry.Typeflag == tar.TypeReg:
			err = u.add(entry.Name, 0, archive)
		case entry.Typeflag == tar.TypeSymlink:
			err = u.add(entry.Name, fs.ModeSymlink, strings.NewReader(entry.Linkname))
		case entry.Typeflag == tar.TypeLink && !inside(entry.Linkname):
			err = fmt.Errorf("its entry %.200q leads outside it", entry.Name)
		default:
			err = u.add(entry.Name, fs.ModeIrregular, archive)
		}
		if err != nil {
			return err
		}
	}
}

package client_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/pap"
)

func TestSection9TasksAreForOneSessionAndSignedOut(t *testing.T) {
	staged(t, func(s *stage) {
		listed := `{"excluded_tasks":[{"task":"Close an account"}],"skill_index":{"$schema":"later","skills":7},"feedback":{"endpoint":"http://shop.example/f"}}`
		s.signedIn("read").next(tasksURL, says(200, listed), says(200, listed, "Cache-Control", "no-store"), says(500, ""))
		for range 2 {
			equal(s.t, "tasks", string(must(json.Marshal(must(s.client.Tasks(s.t.Context()))))), `{"excluded_tasks":[{"task":"Close an account"}]}`)
		}
		equal(s.t, "fetches", len(s.seen(tasksURL)), 1)
		equal(s.t, "its token", s.last(tasksURL).Header.Get("Authorization"), "")

		s.next(orderURL, refuses(pap.SessionEnded))
		sid := s.order().claim("sid")
		must(s.client.Tasks(s.t.Context()))
		equal(s.t, "the Session asked for", s.last(tasksURL).claim("sid"), sid)
		tasks, err := s.client.Tasks(s.t.Context())
		fails(s.t, err, "HTTP 500")
		equal(s.t, "excluded without an answer", len(tasks.Excluded), 0)
	})
}

func TestSection9_3FeedbackAndAlternatives(t *testing.T) {
	staged(t, func(s *stage) {
		const feedbackURL = "https://provider.example/feedback"
		report := pap.Feedback{Task: "Pay with a gift card", Description: "There is no field for one."}
		s.signedIn("read").next(tasksURL, says(200, "{}", "Cache-Control", "no-cache"), gives(object{"feedback": object{"endpoint": feedbackURL}}))
		fails(s.t, errorOf(s.client.Feedback(s.t.Context(), report)), "takes no feedback")
		s.next(feedbackURL, says(202, ""), gives(object{"references": []object{
			{"type": "openapi", "url": specURL}, {"type": "mcp", "url": specURL}, {"type": "openapi", "url": "https://bank.example/openapi.json"},
			{"type": "web", "url": "https://help.example/#gift"}, {"type": "web", "url": "http://help.example"}, {"type": "later", "url": specURL},
		}}), refuses(pap.InvalidRequest))
		equal(s.t, "after a 202", must(s.client.Feedback(s.t.Context(), report)), nil)
		equal(s.t, "references", fmt.Sprint(must(s.client.Feedback(s.t.Context(), report)).References), "[{openapi "+specURL+"  } {web https://help.example/#gift  }]")
		fails(s.t, errorOf(s.client.Feedback(s.t.Context(), report)), pap.InvalidRequest)
		for cause, bad := range map[string]pap.Feedback{
			"1 to 200": {Task: strings.Repeat("é", 201), Description: "a"}, "1 to 2,000": {Task: "a"}, "holds a token": {Task: "a", Description: accessToken},
		} {
			fails(s.t, errorOf(s.client.Feedback(s.t.Context(), bad)), cause)
		}
		equal(s.t, "reports sent", len(s.seen(feedbackURL)), 3)
	})
}

// pack makes both kinds of archive. Contents that start with "->" make a symbolic link.
func pack(t *testing.T, files map[string]string) (tarGz, zipped []byte) {
	var a, b bytes.Buffer
	compressed := must(gzip.NewWriterLevel(&a, gzip.BestSpeed))
	tarball, archive := tar.NewWriter(compressed), zip.NewWriter(&b)
	for name, contents := range files {
		entry, header := &tar.Header{Name: name, Size: int64(len(contents))}, &zip.FileHeader{Name: name, Method: zip.Deflate}
		target, link := strings.CutPrefix(contents, "->")
		if link {
			entry = &tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target}
			header.SetMode(fs.ModeSymlink)
		}
		fails(t, tarball.WriteHeader(entry), "")
		must(tarball.Write([]byte(contents)[:entry.Size]))
		must(must(archive.CreateHeader(header)).Write([]byte(target)))
	}
	for _, err := range []error{tarball.Close(), compressed.Close(), archive.Close()} {
		fails(t, err, "")
	}
	return a.Bytes(), b.Bytes()
}

func TestSection9_4Skills(t *testing.T) {
	const artifactURL = shopOrigin + "/poppy/skills/a"
	fetch := func(kind string, artifact []byte, digest string) (*stage, string, error) {
		s := newStage(t).signedIn("read")
		skill := func(name, kind, url string) pap.Skill {
			return pap.Skill{Name: name, Description: "d", Type: kind, URL: url, Digest: digest}
		}
		s.next(tasksURL, gives(pap.TaskCoverage{Skills: &pap.SkillIndex{Schema: pap.SkillSchema, Skills: []pap.Skill{
			skill("../a", kind, "a"), skill("later", "plugin", "a"), skill("plain", kind, "http://shop.example/a"), skill("a-b", kind, "skills/a"),
		}}}))
		s.next(artifactURL, says(200, string(artifact)))
		equal(t, "skills listed", len(must(s.client.Tasks(t.Context())).Skills.Skills), 1)
		files, err := s.client.Skill(t.Context(), "a-b")
		return s, strings.Join(slices.Sorted(maps.Keys(files)), " "), err
	}
	s, names, err := fetch(pap.SkillMarkdown, []byte("# A"), pap.SkillDigest([]byte("# A")))
	fails(t, err, "")
	equal(t, "files", names, "SKILL.md")
	equal(t, "credentials", s.last(artifactURL).Header.Get(pap.HeaderSession)+s.last(artifactURL).Header.Get("Authorization"), "")
	_, _, err = fetch(pap.SkillMarkdown, []byte("# B"), pap.SkillDigest([]byte("# A")))
	fails(t, err, "does not match its digest")

	for _, c := range []struct{ name, contents, cause string }{
		{"./docs/a.md", "a", ""}, {"docs/link", "->../SKILL.md", ""},
		{"../a", "a", "leads outside"}, {"/etc/a", "a", "leads outside"}, {`..\a`, "a", "leads outside"},
		{"docs/link", "->../../a", "leads outside"}, {"link", "->/etc/a", "leads outside"},
		{"./SKILL.md", "b", "twice"}, {"big", strings.Repeat("0", 8<<20), "over 8 MiB"},
	} {
		tarGz, zipped := pack(t, map[string]string{"SKILL.md": "# A", "docs/b.md": "b", c.name: c.contents})
		for _, artifact := range [][]byte{tarGz, zipped} {
			_, names, err := fetch(pap.SkillArchive, artifact, pap.SkillDigest(artifact))
			if fails(t, err, c.cause); err == nil {
				equal(t, "files", strings.Replace(names, " docs/a.md", "", 1), "SKILL.md docs/b.md")
			}
		}
	}
	nested, _ := pack(t, map[string]string{"a/SKILL.md": "# A"})
	_, _, err = fetch(pap.SkillArchive, nested, pap.SkillDigest(nested))
	fails(t, err, "no SKILL.md at its root")
}

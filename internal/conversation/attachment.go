package conversation

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"path"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
)

// attachmentDir holds uploads, each in a folder named for its contents. So a
// message names exactly what was attached, and can name no other file.
const attachmentDir = "files/attachments/"

func folderOf(data []byte) string {
	sum := sha256.Sum256(data)
	return attachmentDir + hex.EncodeToString(sum[:12])
}

// Attach keeps a file, and returns the part that puts it in a message.
func (s *Service) Attach(name, mediaType string, data []byte, senderID string) (model.Part, error) {
	at, err := memory.ParsePath(folderOf(data) + "/" + name)
	if err != nil || name == "" || path.Dir(at.String()) != folderOf(data) {
		return model.Part{}, problem.New(problem.Invalid, "an attachment needs a file's name with no folder, not %q", plain.Brief(name, 80))
	}
	part := model.Part{Type: model.File, Name: name, URL: model.StoredScheme + at.String(), MIMEType: mediaType}
	if strings.HasPrefix(part.MediaType(), "image/") {
		part.Type, part.Name = model.Image, ""
	}
	if _, err := load(s.Memory, part); err == nil {
		return part, nil
	}
	return part, s.Memory.Receive(at, bytes.NewReader(data), memory.Author{Actor: senderID, Origins: memory.Origins{attachmentOrigin}})
}

// load returns a part with the bytes of the upload that it names.
func load(m *memory.Memory, p model.Part) (model.Part, error) {
	name := strings.TrimPrefix(p.URL, model.StoredScheme)
	at, err := memory.ParsePath(name)
	if err == nil && strings.HasPrefix(at.String(), attachmentDir) && m.Disclosable(at.String()) == nil {
		if data, err := m.ReadFile(at.String()); err == nil && folderOf(data) == path.Dir(at.String()) {
			return p.Holding(data), nil
		}
	}
	return p, problem.New(problem.Invalid, "the attachment %s is gone, changed or never disclosed; attach it again", plain.Brief(name, 200))
}

// loadAll gives saved messages their uploads. One that has gone becomes a line that says so.
func loadAll(m *memory.Memory, messages []*model.Message) (found bool) {
	for _, message := range messages {
		for i, p := range message.Content {
			if !p.Stored() {
				continue
			}
			var err error
			if message.Content[i], err = load(m, p); err != nil {
				message.Content[i] = model.Part{Type: model.Text, Text: "[An attachment that is no longer available]"}
			}
			found = true
		}
	}
	return found
}

// loadUploads gives an incoming message its uploads.
func (t *turn) loadUploads() (found bool, err error) {
	t.Content = slices.Clone(t.Content)
	for i, p := range t.Content {
		if p.Stored() {
			if t.Content[i], err = load(t.Memory, p); err != nil {
				return false, err
			}
			found = true
		}
	}
	return found, nil
}

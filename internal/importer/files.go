package importer

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"path"
	"strconv"
	"strings"
	"syscall"
	"unicode"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
)

// ledger is a digest of each thing that has come in, so that what the owner has
// since changed, moved or removed is not brought again. A line is written after
// its thing, and not synced: without it, the thing is only looked at once more.
type ledger struct {
	log *memory.Log
	has map[string]bool
}

type ledgerLine struct {
	Digest string `json:"digest"`
}

func openLedger(m *memory.Memory, source string) (*ledger, error) {
	name := "imports/" + source + ".jsonl"
	lines, _, err := memory.ReadLog[ledgerLine](m, name)
	if err != nil && !problem.Is(err, problem.NotFound) {
		return nil, err
	}
	l := &ledger{has: map[string]bool{}}
	for _, line := range lines {
		l.has[line.Digest] = true
	}
	l.log, err = m.OpenLog(name)
	return l, err
}

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:12])
}

// done records that a thing is in the Memory, unless err says that it is not.
func (j *job) done(mark string, added bool, err error) {
	if err == nil {
		j.ledger.has[mark], err = true, j.ledger.log.Write(ledgerLine{mark})
	}
	if j.fail(err); !added {
		j.report.Unchanged++
	}
}

func (j *job) dir() string { return "files/imports/" + j.Source }

func (j *job) author() memory.Author {
	return memory.Author{Actor: j.ActorID, Origins: memory.Origins{OriginPrefix + j.Source}}
}

// fileName makes any text one name that every file system takes.
func fileName(text string) string {
	name := strings.Map(func(r rune) rune {
		if strings.ContainsRune(`/\:*?"<>|`, r) || r == unicode.ReplacementChar {
			return '-'
		}
		return r
	}, plain.Line(text))
	if name = strings.Trim(name, ". "); len(name) > 120 {
		name = plain.Start(name, 100) + "-" + digest(text)[:6] + plain.Start(path.Ext(name), 10)
	}
	if name == "" {
		return "untitled"
	}
	return name
}

// place returns the path in the Memory of a name below this source's folder.
func (j *job) place(name string) string {
	at := j.dir()
	for part := range strings.SplitSeq(strings.Trim(j.clean(name), "/"), "/") {
		at += "/" + fileName(part)
	}
	return at
}

// beside returns another name for a file, which depends only on its text.
func beside(name, text string) string {
	return strings.TrimSuffix(name, path.Ext(name)) + "-" + digest(text)[:6] + path.Ext(name)
}

// tidy makes text a document with no secret. Text drawn from a PDF may have NULs, and no agent can read a document that does.
func (j *job) tidy(text string) string {
	return j.clean(strings.NewReplacer("\r\n", "\n", "\x00", "\ufffd").Replace(strings.ToValidUTF8(strings.TrimPrefix(text, "\ufeff"), "\ufffd")))
}

// note brings text in as a document, and returns its path. It replaces an
// earlier import of that note, which history keeps, but never the owner's changes.
func (j *job) note(name, text string) string {
	if text = j.tidy(text); !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	name = j.place(name)
	if other := j.named[memory.Fold(name)]; other != "" && other != digest(name, text) {
		name = beside(name, name+text)
	}
	mark := digest(name, text)
	if j.named[memory.Fold(name)] == mark || j.failure() != nil {
		return name
	}
	if j.named[memory.Fold(name)] = mark; j.purgedFile(name) {
		return name
	}
	if j.ledger.has[mark] {
		j.report.Unchanged++
		return name
	}
	written, err := j.write(name, text)
	if problem.Is(err, problem.Conflict) {
		other := beside(name, text)
		if j.purgedFile(other) {
			return name
		}
		if written, err = j.write(other, text); written {
			j.reviewf("You have changed %s, so the export's newer text is in %s.", name, other)
		}
	}
	if written {
		j.report.Added.Notes++
	}
	j.settle(name, mark, written, err)
	return name
}

func (j *job) write(name, text string) (written bool, err error) {
	p, err := memory.ParsePath(name)
	if err != nil {
		return false, err
	}
	old, err := j.Memory.Read(p)
	switch {
	case problem.Is(err, problem.NotFound):
	case err != nil || old.Text == text:
		return false, err
	case !j.ledger.has[digest(name, old.Text)]:
		return false, problem.New(problem.Conflict, "%s is not as it was imported", name)
	}
	_, err = j.Memory.Write(p, text, old.Version, j.author())
	return err == nil, err
}

// settle ends the import if the disk failed. Any other refusal costs only that file.
func (j *job) settle(name, mark string, added bool, err error) {
	if err != nil && j.failure() == nil && (!problem.Is(err, problem.Storage) || errors.Is(err, syscall.ENOTDIR)) {
		j.skip(name, err.Error())
		return
	}
	j.done(mark, added, err)
}

// attach brings an entry in as it is, at a path from place.
func (j *job) attach(name string, e *entry) {
	j.fail(j.read(e, func(r io.Reader) error {
		j.receive(name, e.size, r)
		return nil
	}))
}

// receive takes two files of one name and size for the same, so that a second import need not read them.
func (j *job) receive(name string, size int64, from io.Reader) {
	if j.purgedFile(name) {
		j.advance(size)
		return
	}
	mark := digest(name, strconv.FormatInt(size, 10), "attached")
	if j.ledger.has[mark] {
		j.report.Unchanged++
		j.advance(size)
		return
	}
	if info, err := j.Memory.Stat(name); err == nil && info.Size() == size {
		j.done(mark, false, nil)
		return
	}
	p, err := memory.ParsePath(name)
	if err == nil {
		err = j.Memory.Receive(p, from, j.author())
	}
	if err == nil {
		j.report.Added.Attachments++
	}
	j.settle(name, mark, err == nil, err)
}

// absent lists an attachment that the export does not hold, and returns what its message says of it.
func (j *job) absent(name, title string) string {
	j.skip(name+", attached in "+plain.Quoted(plain.Start(title, maxRepeated)), "the export names this file and does not hold it")
	return "[Attached, and not in the export: " + name + "]"
}

package main

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/broker"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/memory"
)

// filler is what the owner says in an episode. Each repeat has other words in its place, and in that of the answer.
const filler = "Something."

// episode is what satchel added to its files during one piece of work.
type episode struct {
	at    time.Time
	added map[string]string
	audit string
}

// past repeats episodes on earlier days, so that it needs to know almost nothing of their formats.
type past struct {
	*trial
	talks, payments, runs []episode
	notes                 *notes
	// dated matches all that differs from one repeat to the next.
	dated, tokens *regexp.Regexp
	// dayTokens holds the running total of each usage log.
	dayTokens map[string]int
	log       *auth.Audit
	now       time.Time
	records   int
}

func newPast(t *trial) *past {
	return &past{trial: t, notes: newNotes(filepath.Join(t.memory, "files")), dayTokens: map[string]int{}, tokens: regexp.MustCompile(`"(prompt|completion|day)_tokens":\d+`),
		dated: regexp.MustCompile(`(conv|msg|apr|rcp|task|ntc|cor)_[0-9a-z]{22}|20\d\d-\d\d(-\d\d(T[\d:.]+Z)?)?|` + regexp.QuoteMeta(filler) + `|` + regexp.QuoteMeta(answer))}
}

// recorded returns the files that work adds to.
func (p *past) recorded() (map[string]string, error) {
	kinds, files := regexp.MustCompile(`^(conversations|tasks|receipts/20|protected/(approvals|audit|notices|spending|usage))`), map[string]string{}
	return files, fs.WalkDir(os.DirFS(p.memory), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() || !kinds.MatchString(name) {
			return err
		}
		text, err := os.ReadFile(filepath.Join(p.memory, name))
		files[name] = string(text)
		return err
	})
}

// live adds what some work does to a list of episodes.
func (p *past) live(list *[]episode, work func() error) error {
	before, err := p.recorded()
	e := episode{at: time.Now(), added: map[string]string{}}
	err = errors.Join(err, work())
	after, unread := p.recorded()
	for _, name := range slices.Sorted(maps.Keys(after)) {
		if added := strings.TrimPrefix(after[name], before[name]); strings.HasPrefix(name, "protected/audit/") {
			e.audit += added
		} else if added != "" {
			e.added[name] = added
		}
	}
	*list = append(*list, e)
	return errors.Join(err, unread)
}

// moved returns a function that moves an episode's text to now.
func (p *past) moved(e episode) func(string) string {
	renamed := func(old string) string {
		prefix, _, _ := strings.Cut(old, "_")
		return id.Derived(prefix, p.now, old+p.now.String())
	}
	own := map[string]string{} // a task's conversation is named after it
	for name := range e.added {
		if taskID := strings.TrimSuffix(filepath.Base(name), ".jsonl"); id.Valid("task", taskID) {
			own[id.Derived("conv", id.Time(taskID), taskID+" ")] = id.Derived("conv", p.now, renamed(taskID)+" ")
		}
	}
	return func(text string) string {
		return p.dated.ReplaceAllStringFunc(text, func(old string) string {
			switch at, notTime := time.Parse(time.RFC3339, old); {
			case old == filler:
				return p.say(20)
			case old == answer:
				return p.say(80)
			case own[old] != "":
				return own[old]
			case old[0] != '2':
				return renamed(old)
			case notTime != nil: // a day or a month
				return p.now.Format(time.DateOnly)[:len(old)]
			default:
				return p.now.Add(at.Sub(e.at)).Format(time.RFC3339Nano)
			}
		})
	}
}

func (p *past) say(count int) string {
	said := make([]string, count)
	for i := range said {
		said[i] = p.notes.word()
	}
	return strings.Join(said, " ") + "."
}

func (p *past) repeat(e episode) error {
	p.now = p.now.Add(time.Minute)
	move := p.moved(e)
	for name, text := range e.added {
		name = filepath.Join(p.memory, move(name))
		if text = move(text); strings.Contains(name, "/protected/usage/") {
			text = p.tokens.ReplaceAllStringFunc(text, func(member string) string {
				key, value, _ := strings.Cut(member, ":")
				if n, _ := strconv.Atoi(value); key != `"day_tokens"` {
					p.dayTokens[name] += n
					return member
				}
				return key + ":" + strconv.Itoa(p.dayTokens[name])
			})
		}
		_ = os.MkdirAll(filepath.Dir(name), 0o700) // opening the file tells
		f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			return err
		}
		_, err = f.WriteString(text)
		if err := errors.Join(err, f.Close(), os.Chtimes(name, p.now, p.now)); err != nil {
			return err
		}
	}
	return p.audit(move(e.audit))
}

// audit signs lines anew, as the next in the chain.
func (p *past) audit(lines string) error {
	for line := range strings.Lines(lines) {
		var r auth.Record
		if err := json.Unmarshal([]byte(line), &r); err != nil {
			return err
		}
		if err := p.log.Write(r); err != nil {
			return err
		}
		p.records++
	}
	return nil
}

// write fills the years before today. The audit log is one chain, so today's part of it is written again at the end.
func (p *past) write() error {
	m, err := memory.Open(p.memory)
	if err != nil {
		return err
	}
	defer func() { _ = m.Close() }() // it holds nothing unwritten
	state := filepath.Join(p.dir, "config", "satchel")
	b, err := broker.Open(m, broker.OwnerKey{File: filepath.Join(state, "key")}, nil)
	if err != nil {
		return err
	}
	keys, err1 := b.AuditKeys()
	files, err2 := p.recorded()
	heads, _ := filepath.Glob(filepath.Join(state, "audit", m.ID+"-????????????????")) // the pattern is valid
	if err := errors.Join(err1, err2, os.RemoveAll(filepath.Join(p.memory, "protected", "audit")), os.Remove(strings.Join(heads, ""))); err != nil {
		return err
	}
	a := auth.Open(m, "", time.Now)
	p.log = a.Audit
	p.log.Chain(keys, state)
	m.SealWith(memory.Seals{Read: a.ReadRecord, Write: a.WriteRecord, Levelled: a.Levelled})
	p.log.Clock = func() time.Time { return p.now }
	assistant, err := a.Named("assistant")
	err = errors.Join(err, p.notes.grow(max(p.of(decadeNotes), 1)))
	today := time.Now().UTC().Truncate(24 * time.Hour)
	for day := 0; day < p.days && err == nil; day++ {
		p.now = today.AddDate(0, 0, day-p.days).Add(9 * time.Hour)
		err = p.writeDay(day)
	}
	p.now = time.Now().UTC()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if strings.HasPrefix(name, "protected/audit/") {
			err = errors.Join(err, p.audit(files[name]))
		}
	}
	return errors.Join(err, p.log.Close(), p.writeHistory(m, memory.Author{Actor: assistant.ID}))
}

func (p *past) writeDay(day int) (err error) {
	due := func(decade, day int) int { return age{days: day}.of(decade) }
	for _, kind := range []struct {
		episodes []episode
		decade   int
	}{{p.runs, decadeRuns}, {p.payments, decadePayments}, {p.talks, decadeConversations - decadeRuns}} {
		for i := due(kind.decade, day); i < due(kind.decade, day+1); i++ {
			err = errors.Join(err, p.repeat(kind.episodes[i%len(kind.episodes)]))
		}
	}
	for p.records < due(decadeAudit, day+1) && err == nil { // the rest is calls that leave nothing else, such as an MCP client's
		p.now = p.now.Add(time.Minute)
		err = p.audit(p.moved(p.talks[0])(p.talks[0].audit))
	}
	return err
}

// writeHistory has an agent add to some notes, and to a journal for each day.
func (p *past) writeHistory(m *memory.Memory, by memory.Author) error {
	names := slices.Repeat([]string{"files/journal.md"}, p.days+2)
	for i := range p.of(decadeEdited) {
		names = append(names, strings.TrimPrefix(p.notes.path(i*decadeNotes/decadeEdited), p.memory+"/"))
	}
	for _, name := range names {
		at, err := memory.ParsePath(name)
		if err == nil {
			_, err = m.AppendText(at, p.say(12)+"\n", by)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

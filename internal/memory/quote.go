package memory

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// A quotation is a whole line of at least shortestQuote bytes, or a piece of a longer one.
const (
	shortestQuote = 10
	quotePiece    = 32
	// maxPieces bounds the memory of a search. It covers 16 MiB of text or more.
	maxPieces = 1 << 20
	startBits = 20
)

// Quotes is what else names an item, or repeats some of its text.
type Quotes struct {
	Conversations []string `json:"conversations"`
	// Records are the paths of receipts, tasks, schedules, conversations with companies and what is or was in the inbox.
	Records []string `json:"records"`
	// Results are the paths of long tool results. Their conversations are listed too.
	Results []string `json:"results,omitempty"`
}

// pieces is a set of short texts, which are all looked for in one pass.
type pieces struct {
	all map[string]bool
	// lengths has, for the start of a piece, a bit for each length that such a piece has.
	lengths map[[shortestQuote]byte]uint64
	// starts has a bit for the hash of each start. It rules most places out at a tenth of the cost of a map.
	starts *[1 << startBits / 64]uint64
}

func hashOfStart(text []byte) uint64 {
	return binary.LittleEndian.Uint64(text) * 0x9e3779b97f4a7c15 >> (64 - startBits)
}

func (p pieces) add(text []byte) {
	if bytes.IndexByte(text, 0) >= 0 { // no model was given it as text
		return
	}
	// What JSON escapes ends a piece, so a piece reads the same in a log as in its file.
	for line := range bytes.FieldsFuncSeq(text, func(r rune) bool { return r < ' ' || r == '"' || r == '\\' }) {
		line = bytes.TrimSpace(line)
		size := min(len(line), quotePiece)
		for at := 0; size >= shortestQuote && at < len(line) && len(p.all) < maxPieces; at += quotePiece / 2 {
			piece := line[min(at, len(line)-size):][:size]
			p.all[string(piece)] = true
			p.lengths[[shortestQuote]byte(piece)] |= 1 << size
			start := hashOfStart(piece)
			p.starts[start/64] |= 1 << (start % 64)
		}
	}
}

func (p pieces) in(text []byte) bool {
	if len(p.all) == 0 {
		return false
	}
	for ; len(text) >= shortestQuote; text = text[1:] {
		if start := hashOfStart(text); p.starts[start/64]>>(start%64)&1 == 0 {
			continue
		}
		lengths := p.lengths[[shortestQuote]byte(text)]
		for size := shortestQuote; lengths>>size != 0 && size <= len(text); size++ {
			if lengths>>size&1 == 1 && p.all[string(text[:size])] {
				return true
			}
		}
	}
	return false
}

// QuotesOf finds what quotes an item, in any of its versions.
func (m *Memory) QuotesOf(item string) (Quotes, error) {
	t, err := m.trace(pathDigest(item))
	if err != nil {
		return Quotes{}, err
	}
	return m.quotesOf(item, t)
}

func (m *Memory) quotesOf(item string, t traces) (q Quotes, err error) {
	mention := item
	if conversationID := ConversationOf(item); conversationID != "" {
		mention = conversationID
	}
	own := map[string]bool{item: true}
	for _, name := range t.files {
		own[name] = true
	}
	var names []string
	for _, dir := range []string{"conversations", "receipts", "protected/approvals", "protected/companies", "protected/notices", "protected/questions", "protected/schedules", "tasks", "slots", "agents"} {
		err = errors.Join(err, m.walk(dir, func(name string, d fs.DirEntry) (bool, error) {
			kept := dir != "agents"
			if !kept {
				_, kept = ResultOf(name)
			}
			if kept && d.Type().IsRegular() && !own[name] {
				names = append(names, name)
			}
			return true, nil
		}))
	}
	p := m.piecesOf(t)
	names, unread := Filter(names, func(name string) (bool, error) {
		text, err := m.ReadFile(name)
		if errors.Is(err, fs.ErrNotExist) {
			return false, nil
		}
		return bytes.Contains(text, []byte(mention)) || p.in(text), err
	})
	for _, name := range names {
		if conversationID := ConversationOf(name); conversationID != "" {
			q.Conversations = append(q.Conversations, conversationID)
		} else if owner, isResult := ResultOf(name); isResult {
			q.Results = append(q.Results, name)
			if _, gone := m.root.Lstat("conversations/" + owner + ".jsonl"); gone == nil && owner != mention {
				q.Conversations = append(q.Conversations, owner)
			}
		} else {
			q.Records = append(q.Records, name)
		}
	}
	slices.Sort(q.Conversations)
	q.Conversations = slices.Compact(q.Conversations)
	return q, errors.Join(err, unread)
}

// piecesOf skips what it cannot read, which can still be purged.
func (m *Memory) piecesOf(t traces) pieces {
	p := pieces{all: map[string]bool{}, lengths: map[[shortestQuote]byte]uint64{}, starts: new([1 << startBits / 64]uint64)}
	names := slices.Clone(t.files)
	for _, h := range t.histories {
		versions, _ := m.Names(h.dir)
		for _, name := range versions {
			if !strings.HasSuffix(name, ".jsonl") {
				names = append(names, path.Join(h.dir, name))
			}
		}
	}
	type message struct {
		Content []struct {
			Text string `json:"text"`
		} `json:"content"`
	}
	for _, name := range names {
		if ConversationOf(name) != "" {
			messages, _, _ := ReadLog[message](m, name)
			for _, said := range messages {
				for _, part := range said.Content {
					p.add([]byte(part.Text))
				}
			}
		} else if info, err := m.root.Lstat(name); err == nil && info.Mode().IsRegular() && info.Size() <= MaxDocument {
			text, _ := m.ReadFile(name)
			p.add(Text(text))
		}
	}
	return p
}

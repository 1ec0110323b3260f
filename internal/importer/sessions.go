package importer

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/zstd"

	"github.com/satchel/satchel/internal/model"
)

// clawEvent is a line of an OpenClaw transcript.
type clawEvent struct {
	Type string `json:"type"`
	ID   string `json:"id"`
	// Parent is absent from the oldest transcripts, where each event follows the last.
	Parent  jsontext.Value `json:"parentId"`
	Target  string         `json:"targetId"`
	At      stamp          `json:"timestamp"`
	Summary string         `json:"summary"`
	Content jsontext.Value `json:"content"`
	Message struct {
		Role    string         `json:"role"`
		Content jsontext.Value `json:"content"`
		Model   string         `json:"model"`
		Tool    string         `json:"toolName"`
		Error   string         `json:"errorMessage"`
		Command string         `json:"command"`
		Output  string         `json:"output"`
	} `json:"message"`
}

// isTranscript takes a session that was reset, and not one that its owner deleted.
func (o *openClaw) isTranscript(name string) bool {
	rest, ok := below(o.root, name)
	base := path.Base(name)
	return ok && (strings.HasPrefix(rest, "agents/") || strings.HasPrefix(rest, "sessions/")) && path.Base(path.Dir(name)) == "sessions" &&
		!strings.Contains(base, ".trajectory.") && (strings.HasSuffix(base, ".jsonl") || strings.Contains(base, ".jsonl.reset."))
}

func (o *openClaw) sessionNames(where, text string) {
	var sessions map[string]struct {
		ID          string `json:"sessionId"`
		Label       string `json:"label"`
		DisplayName string `json:"displayName"`
	}
	o.decode(where, []byte(text), &sessions)
	for _, key := range slices.Sorted(maps.Keys(sessions)) {
		s := sessions[key]
		o.titles[s.ID] = cmp.Or(s.Label, s.DisplayName, o.titles[s.ID])
	}
}

// session gathers one transcript.
type session struct {
	*openClaw
	tree
	lines, size int
}

func (o *openClaw) newSession(e *entry, where, sessionID string) *session {
	return &session{openClaw: o, tree: tree{where: where, key: sessionID, title: o.titles[sessionID], fallback: e.modified}}
}

// transcript reads a session from JSON Lines. A name that ends in .zst is compressed.
func (o *openClaw) transcript(e *entry, name string, r io.Reader) error {
	if hasExtension(name, ".zst") {
		plain, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxRecord))
		if err != nil {
			return err
		}
		defer plain.Close()
		r = plain
	}
	sessionID, _, _ := strings.Cut(path.Base(name), ".")
	s := o.newSession(e, name, sessionID)
	lines := bufio.NewScanner(asText(r))
	lines.Buffer(nil, maxRecord)
	for lines.Scan() {
		s.add(lines.Bytes())
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		s.size = maxRecord + 1
	} else if lines.Err() != nil && o.failure() == nil {
		o.skip(fmt.Sprintf("%s, after line %d", name, s.lines), "it is cut short or damaged")
	}
	s.end()
	return o.failure()
}

func (s *session) add(line []byte) {
	s.lines, s.size = s.lines+1, s.size+len(line)
	if len(bytes.TrimSpace(line)) == 0 || s.size > maxRecord {
		return
	}
	var e clawEvent
	s.decode(fmt.Sprintf("%s, line %d", s.where, s.lines), line, &e)
	n := &node{key: cmp.Or(e.ID, strconv.Itoa(s.lines)), parent: str(e.Parent), at: e.At.Time, role: model.Assistant, model: e.Message.Model}
	if e.Parent == nil {
		n.parent = s.current
	}
	switch m := e.Message; e.Type {
	case "":
		return
	case "session":
		s.key, s.created = cmp.Or(e.ID, s.key), e.At.Time
		s.title = cmp.Or(s.titles[s.key], s.title)
		return
	case "leaf": // the owner went back to an earlier message
		n.parent = e.Target
	case "message":
		n.text = paragraphs(s.blocks(&s.tree, m.Content, 0), m.Command, m.Output, labelled("Error", m.Error))
		if m.Role == "user" {
			n.role = model.User
		} else if m.Role != "assistant" {
			n.text = labelled("Result of "+cmp.Or(m.Tool, m.Role), n.text)
		}
	case "custom_message":
		n.role, n.text = model.User, labelled("System message", s.blocks(&s.tree, e.Content, 0))
	case "compaction", "branch_summary":
		n.text = labelled("Summary", e.Summary)
	default:
		s.skip("sessions' events of the type "+e.Type, "it is OpenClaw's own state")
	}
	s.nodes, s.current = append(s.nodes, n), n.key
}

func (s *session) end() {
	if s.size > maxRecord {
		s.skip(s.where, fmt.Sprintf("it is over the limit of %d MiB for one conversation", maxRecord>>20))
		return
	}
	s.converse(&s.tree)
}

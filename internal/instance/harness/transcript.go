package harness

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// maxLine is the longest line of a transcript that is read. Longer ones hold images and tools' results.
const maxLine = 1 << 20

// line is one line of any of the three transcripts. Codex has a payload where the others have a message.
type line struct {
	Cwd     string  `json:"cwd"`
	IsMeta  bool    `json:"isMeta"`
	Message message `json:"message"`
	Payload message `json:"payload"`
}

type message struct {
	Cwd     string         `json:"cwd"`
	Role    string         `json:"role"`
	Content jsontext.Value `json:"content"`
	// Each harness marks the end of a turn in one of these.
	ClaudeEnd string `json:"stop_reason"`
	PiEnd     string `json:"stopReason"`
	Type      string `json:"type"`
}

// Session is what a harness's transcripts say.
type Session struct {
	Text string
	// Working says that its last turn has not come to its end.
	Working bool
}

// text leaves out tools' calls and results, and what the harness itself puts between tags.
func (m message) text() string {
	var parts []struct {
		Text string `json:"text"`
	}
	var whole string
	if json.Unmarshal(m.Content, &whole) == nil {
		return whole
	}
	_ = json.Unmarshal(m.Content, &parts) // anything else says nothing
	for _, part := range parts {
		if !hasPrefix(part.Text, "<system-reminder>", "<environment_context>", "# AGENTS.md instructions") && part.Text != "" {
			whole += part.Text + "\n"
		}
	}
	return whole
}

// Said is one turn of a transcript, as Markdown.
func Said(role, text string) string {
	if text = strings.TrimSpace(text); text == "" || role != "user" && role != "assistant" {
		return ""
	}
	return fmt.Sprintf("## %s\n\n%s\n\n", role, text)
}

// Transcript returns what was said in the sessions that began in home, and have changed since a time.
func Transcript(dir, pattern, home string, since time.Time) (s Session, err error) {
	root, err := os.OpenRoot(dir) // the harness writes here, so a link must not lead out
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	if err != nil {
		return s, err
	}
	defer root.Close()
	names, err := fs.Glob(root.FS(), pattern)
	changed := map[string]time.Time{}
	names = slices.DeleteFunc(names, func(name string) bool {
		info, err := root.Lstat(name)
		if err != nil || !info.Mode().IsRegular() {
			return true
		}
		changed[name] = info.ModTime()
		return info.ModTime().Before(since.Add(-time.Second))
	})
	slices.SortFunc(names, func(a, b string) int { return changed[a].Compare(changed[b]) })
	var all strings.Builder
	for _, name := range names {
		f, e := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err = errors.Join(err, e); e == nil {
			err = errors.Join(err, readSession(f, home, &all, &s.Working), f.Close())
		}
	}
	s.Text = all.String()
	return s, err
}

// readSession stops at once if the session began somewhere else.
func readSession(r io.Reader, home string, out *strings.Builder, working *bool) error {
	ours := false
	for lines := bufio.NewReaderSize(r, maxLine); ; {
		text, err := lines.ReadSlice('\n')
		var l line
		if json.Unmarshal(text, &l, jsontext.AllowInvalidUTF8(true)) == nil { // a part of a long line is not JSON
			if cwd := cmp.Or(l.Cwd, l.Payload.Cwd); !ours && cwd != "" && cwd != home {
				return nil
			} else if ours = ours || cwd == home; ours && !l.IsMeta {
				out.WriteString(Said(l.Message.Role, l.Message.text()) + Said(l.Payload.Role, l.Payload.text()))
				if ended := l.Message.ClaudeEnd == "end_turn" || l.Message.PiEnd == "stop" || l.Payload.Type == "task_complete"; ended || l.Message.Role+l.Payload.Role != "" {
					*working = !ended
				}
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

package importer

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
)

// maxRecord is the most that one conversation or project may take, since it is held whole.
const maxRecord = 256 << 20

// tolerant takes half an emoji, which exports have where a reply was cut short.
func tolerant() json.Options {
	return json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

func asText(r io.Reader) io.Reader { return transform.NewReader(r, unicode.BOMOverride(transform.Nop)) }

// records gives use each record of a JSON file: the elements of its array, or
// of the array in {"conversations": [...]}, or else its one value.
func (j *job) records(e *entry, use func(where string, record jsontext.Value) error) error {
	return j.read(e, func(r io.Reader) error {
		in, held := bufio.NewReader(asText(r)), 0
		start, _ := in.Peek(200) // the decoder meets any error again
		start = bytes.Join(bytes.Fields(start), nil)
		d := jsontext.NewDecoder(readFunc(func(p []byte) (int, error) {
			if held > maxRecord {
				return 0, problem.New(problem.TooLarge, "%s has a record over the limit of %d MiB", plain.Line(e.name), maxRecord>>20)
			}
			n, err := in.Read(p)
			held += n
			return n, err
		}), tolerant())
		if len(start) == 0 {
			return unreadable(e.name, io.ErrUnexpectedEOF)
		}
		depth := 0
		if bytes.HasPrefix(start, []byte(`{"conversations":[`)) {
			depth = 2
		} else if start[0] == '[' {
			depth = 1
		}
		for number := 1; ; {
			var record jsontext.Value
			var err error
			switch at, kind := d.StackDepth(), d.PeekKind(); {
			case at == depth && kind != ']':
				record, err = d.ReadValue()
			default:
				_, err = d.ReadToken()
			}
			if known, ok := errors.AsType[*problem.Error](err); ok {
				return known
			} else if err == io.EOF { //nolint:errorlint // only the bare value is a clean end
				return nil
			} else if bad, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
				return unreadable(e.name, fmt.Errorf("its JSON fails at byte %d: %w", bad.ByteOffset, bad.Err))
			} else if err != nil {
				return unreadable(e.name, err)
			}
			if record != nil {
				if err := use(fmt.Sprintf("%s, record %d", e.name, number), record); err != nil {
					return err
				}
				number, held = number+1, 0
			}
		}
	})
}

// decode reads all that it can of a record, and lists the first member that it cannot.
func (j *job) decode(where string, record []byte, v any) {
	err := json.Unmarshal(record, v, tolerant())
	if e, ok := errors.AsType[*json.SemanticError](err); ok {
		j.skip(strings.TrimSpace(where+" "+string(e.JSONPointer)), "it has a form that satchel does not know; all else there came in")
		_ = json.Unmarshal(record, v, tolerant(), jsonv1.ReportErrorsWithLegacySemantics(true)) // that option reads on past the mistake
	} else if err != nil {
		j.skip(where, "it is not valid JSON")
	}
}

// chatFiles checks the JSON files that are named as an export's, and returns them.
func (j *job) chatFiles(named func(name string) bool) (files []*entry, err error) {
	for _, e := range j.export.entries {
		if !hasExtension(e.name, ".json") || !named(e.name) && e.disk != j.Path {
			continue
		}
		ours, records := false, 0
		err := j.records(e, func(_ string, record jsontext.Value) error {
			if records++; ours {
				return nil
			}
			source := sourceOf(record)
			if ours = source == j.Source; !ours && source != "" {
				return problem.New(problem.Invalid, "%s is from %s, not %s; use `satchel import %[2]s`", plain.Line(e.name), source, j.Source)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		if e.wanted = ours || records == 0; e.wanted {
			files = append(files, e)
		}
	}
	if len(files) == 0 {
		return nil, problem.New(problem.Invalid, "%s is not an export from %s: it has no conversations.json of that kind; give the zip as you downloaded it, or the folder that holds all its zips", plain.Line(j.Path), j.Source)
	}
	return files, nil
}

// sourceOf knows a record by its members, since both products use the same file names.
func sourceOf(record jsontext.Value) string {
	var members map[string]jsontext.Value
	_ = json.Unmarshal(record, &members, tolerant()) // what is not an object is from neither
	if members["mapping"] != nil {
		return ChatGPT
	}
	for _, name := range []string{"chat_messages", "prompt_template", "docs", "conversations_memory", "project_memories", "memory_files"} {
		if members[name] != nil {
			return Claude
		}
	}
	if members["uuid"] != nil && members["messages"] != nil {
		return Claude
	}
	return ""
}

func holdsConversations(name string) bool {
	return strings.HasPrefix(strings.ToLower(path.Base(name)), "conversations")
}

// skipRest lists the files that were not wanted.
func (j *job) skipRest(describe func(name string) (what, reason string)) {
	for _, e := range j.export.entries {
		if !e.wanted {
			j.skip(describe(e.name))
		}
	}
	for _, name := range j.export.links {
		if what, reason := describe(name); what != name {
			j.skip(what, reason)
		} else {
			j.skip(name, "it is a link or a device, and those are not followed")
		}
	}
}

func notChat(name string) (what, reason string) {
	if path.Base(name) == "chat.html" {
		return name, "it repeats the conversations"
	}
	return name, "it holds no conversation, note or attachment in a form that satchel reads"
}

// stamp is a time in seconds, milliseconds or RFC 3339. Any other is the zero time.
type stamp struct{ time.Time }

func (s *stamp) UnmarshalJSON(data []byte) error {
	text := strings.Trim(string(data), `"`)
	at, _ := time.Parse(time.RFC3339, text)
	if n, err := strconv.ParseFloat(text, 64); err == nil && n < 1e11 {
		at = time.UnixMicro(int64(n * 1e6))
	} else if err == nil && n < 1e14 {
		at = time.UnixMilli(int64(n))
	}
	if at.Unix() > 0 {
		s.Time = at.UTC()
	}
	return nil
}

// str returns a JSON string's text, and any other value as JSON, so that nothing is lost.
func str(v jsontext.Value) string {
	var s string
	if len(v) == 0 || json.Unmarshal(v, &s, tolerant()) == nil {
		return s
	}
	v = v.Clone()
	_ = v.Compact(tolerant()) // it has been parsed once
	return string(v)
}

// labelled marks text that is not plain speech, such as a tool's result.
func labelled(label, text string) string {
	if strings.TrimSpace(text) == "" {
		return ""
	}
	return "[" + label + "]\n" + text
}

// paragraphs joins the texts that are not blank.
func paragraphs(texts ...string) string {
	var kept []string
	for _, text := range texts {
		if strings.TrimSpace(text) != "" {
			kept = append(kept, text)
		}
	}
	return strings.Join(kept, "\n\n")
}

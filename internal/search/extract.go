package search

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/problem"
)

// textTypes are the endings of files that are read as plain text.
const textTypes = ".md .markdown .mdx .txt .text .org .rst .adoc .tex .csv .tsv .json .jsonl .yaml .yml .toml .xml .log .eml .ics .vcf .srt .vtt"

// conversationID returns "" for a path that is not a conversation's log.
func conversationID(name string) string {
	if rest, ok := strings.CutPrefix(name, conversations+"/"); ok && id.Valid("conv", strings.TrimSuffix(rest, ".jsonl")) {
		return strings.TrimSuffix(rest, ".jsonl")
	}
	return ""
}

// extract reads a source, and returns its name and then its passages. It
// reports false for a file that is none of the things that are searched.
func (u *updater) extract(src *source) (passages []passage, searched bool) {
	var err error
	passages = []passage{{}}
	if conversation := conversationID(src.path); conversation != "" {
		passages, err = u.said(passages, src, conversation)
	} else if at, unreachable := memory.ParsePath(src.path); unreachable == nil {
		name := strings.SplitN(src.path, "/", 4)
		if !at.Owners() {
			name = name[2:]
		}
		passages[0].text = strings.TrimSuffix(path.Join(name[1:]...), path.Ext(src.path))
		passages, err = u.written(passages, src, at)
	} else {
		return nil, false
	}
	if len(passages) > maxPassages {
		passages, err = passages[:maxPassages], fmt.Errorf("%s has over %d passages, and the rest are left out", src.path, maxPassages)
	}
	if err != nil {
		src.unread = err.Error()
	}
	if problem.Is(err, problem.Storage) { // it may pass without the file's changing
		src.stamp = stamp{}
	}
	return passages, true
}

// said leaves out tools' calls and results. They repeat files, which have
// permissions of their own, and earlier searches.
func (x *Index) said(passages []passage, src *source, conversation string) ([]passage, error) {
	agent, title, messages, origins, err := x.config.Conversation(x.config.Memory, conversation)
	passages[0].text = title
	src.agent, src.origins = agent, strings.Join(origins, "\n")
	for _, m := range messages {
		if m.Role == model.Tool || m.Notice {
			continue
		}
		if m.Role == model.User {
			src.turn = len(passages)
		}
		passages = cut(passages, m.Text(), passage{message: m.ID, role: m.Role, at: max(m.CreatedAt.Unix(), 0)})
	}
	return passages, err
}

func (u *updater) written(passages []passage, src *source, at memory.Path) ([]passage, error) {
	kind := strings.ToLower(path.Ext(src.path))
	isHTML := kind == ".html" || kind == ".htm" || kind == ".xhtml"
	// A name such as "Call with Dr. Oz" or "2026.05.01" has no ending.
	bare := kind == "" || strings.Trim(kind[1:], "0123456789") == "" || strings.Contains(kind, " ")
	if !isHTML && !bare && kind != ".pdf" && !slices.Contains(strings.Fields(textTypes), kind) {
		return passages, nil
	}
	data, version, err := u.config.Memory.ReadBytes(at)
	if src.version = version; err != nil {
		return passages, err
	}
	var text string
	switch {
	case kind == ".pdf":
		return u.pages(passages, src.path, data)
	case isHTML:
		if text, err = u.config.HTML(data); err != nil {
			err = fmt.Errorf("%s cannot be read as HTML: %w", src.path, err)
		}
	default:
		if text, err = memory.Decode(src.path, data); bare { // nothing said that it is text
			err = nil
		}
	}
	return cut(passages, text, passage{}), err
}

// pages adds the text of a PDF.
func (u *updater) pages(passages []passage, name string, data []byte) ([]passage, error) {
	all := passages
	pages, err := u.pdfs.Pages(u.ctx, data)
	for i, text := range pages {
		all = cut(all, text, passage{section: "page " + strconv.Itoa(i+1)})
	}
	if err != nil {
		err = fmt.Errorf("%s cannot be read as a PDF: %w", name, err)
	} else if len(all) == len(passages) {
		err = fmt.Errorf("%s has no text, as a scan has none; add it with an OCR program", name)
	}
	return all, err
}

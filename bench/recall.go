package main

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	_ "modernc.org/sqlite" // the driver
)

// corpus is files, and questions that each name the files that answer them.
type corpus struct {
	files     map[string]string
	questions []question
}

type question struct {
	text    string
	answers []string
}

// readCorpus reads a set in SQuAD's format, with a file for each paragraph, or
// one of LoCoMo's conversations, with a file for each session.
func readCorpus(name string) (c corpus, err error) {
	var set struct {
		Data []struct {
			Paragraphs []struct {
				Context string
				QAs     []struct{ Question string }
			}
		}
		QA []struct {
			Question string
			Evidence []string
		}
		Rest map[string]jsontext.Value `json:"-"`
	}
	data, err := os.ReadFile(name)
	if err == nil {
		err = errors.Join(json.Unmarshal(data, &set, json.MatchCaseInsensitiveNames(true)), json.Unmarshal(data, &set.Rest))
	}
	c.files = map[string]string{}
	for _, article := range set.Data {
		for _, p := range article.Paragraphs {
			file := fmt.Sprintf("p%d.md", len(c.files))
			c.files[file] = p.Context
			for _, qa := range p.QAs {
				c.questions = append(c.questions, question{qa.Question, []string{file}})
			}
		}
	}
	for n := 1; err == nil && set.Rest[fmt.Sprint("session_", n)] != nil; n++ {
		var text string
		var turns []struct{ Speaker, Text string }
		err = errors.Join(json.Unmarshal(set.Rest[fmt.Sprint("session_", n, "_date_time")], &text),
			json.Unmarshal(set.Rest[fmt.Sprint("session_", n)], &turns, json.MatchCaseInsensitiveNames(true)))
		for _, turn := range turns {
			text += "\n\n" + turn.Speaker + ": " + turn.Text
		}
		c.files[fmt.Sprintf("D%d.md", n)] = text
	}
	session := regexp.MustCompile(`D\d+`)
	for _, qa := range set.QA {
		q := question{text: qa.Question}
		for _, evidence := range session.FindAllString(strings.Join(qa.Evidence, " "), -1) {
			if file := evidence + ".md"; c.files[file] != "" && !slices.Contains(q.answers, file) {
				q.answers = append(q.answers, file)
			}
		}
		if q.answers != nil {
			c.questions = append(c.questions, q)
		}
	}
	if err == nil && c.questions == nil {
		err = errors.New(name + " has no questions in a format that is known")
	}
	return c, err
}

// tally sums, over questions, the share of answering files that came first, and among the first five.
type tally struct{ first, five float64 }

func (t *tally) add(q question, found []string) {
	for _, answer := range q.answers {
		if rank := slices.Index(found, answer); rank >= 0 && rank < 5 {
			if t.five += 1 / float64(len(q.answers)); rank == 0 {
				t.first += 1 / float64(len(q.answers))
			}
		}
	}
}

// recall gives a row for each pattern, over the files that it matches.
func recall(out *tabwriter.Writer, s *subject, dir string, patterns []string) error {
	stop, err := s.start()
	if err != nil {
		return err
	}
	defer stop()
	fmt.Fprintln(out, "Set\tQuestions\tsatchel @1\tBM25 @1\tsatchel @5\tBM25 @5")
	for _, pattern := range patterns {
		names, err := filepath.Glob(pattern)
		if err != nil || names == nil {
			return fmt.Errorf("no file matches %s", pattern)
		}
		var ours, plain tally
		var asked float64
		for _, name := range names {
			c, err := readCorpus(name)
			if err == nil {
				err = errors.Join(c.askSatchel(s, dir, &ours), c.askBM25(&plain))
			}
			if asked += float64(len(c.questions)); err != nil {
				return err
			}
		}
		fmt.Fprintf(out, "%s\t%.0f\t%.1f\t%.1f\t%.1f\t%.1f\n", filepath.Base(pattern), asked, 100*ours.first/asked, 100*plain.first/asked, 100*ours.five/asked, 100*plain.five/asked)
	}
	return nil
}

func (c corpus) askSatchel(s *subject, dir string, t *tally) error {
	err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700))
	for name, text := range c.files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	for _, q := range c.questions {
		var found []string
		if err == nil {
			found, err = s.find(q.text, 15)
		}
		t.add(q, found)
	}
	return err
}

// askBM25 is the baseline: FTS5's own BM25 over whole files, with Porter's stemmer.
func (c corpus) askBM25(t *tally) error {
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	db.SetMaxOpenConns(1)
	_, err = db.Exec("CREATE VIRTUAL TABLE files USING fts5(name UNINDEXED, text, tokenize='porter unicode61 remove_diacritics 2')")
	for name, text := range c.files {
		if err == nil {
			_, err = db.Exec("INSERT INTO files VALUES (?, ?)", name, text)
		}
	}
	word := regexp.MustCompile(`[\pL\pN\pM]+`)
	for _, q := range c.questions {
		var found string
		if err == nil {
			err = db.QueryRow("SELECT coalesce(group_concat(name), '') FROM (SELECT name FROM files WHERE files MATCH ? ORDER BY bm25(files), name LIMIT 5)",
				`"`+strings.Join(word.FindAllString(q.text, -1), `" OR "`)+`"`).Scan(&found)
		}
		t.add(q, strings.Split(found, ","))
	}
	return err
}

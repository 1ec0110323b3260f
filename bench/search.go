package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/go-json-experiment/json"
)

// filesOf returns files/ in the Memory that newSatchel made.
func filesOf(dir string) string { return filepath.Join(dir, "satchel-home", "satchel-memory", "files") }

// find returns the files that a search's passages are in, best first.
func (s *subject) find(question string, limit int) (paths []string, err error) {
	_, body, err := s.request(http.MethodGet, "/search?"+url.Values{"query": {question}, "path": {"files"}, "limit": {strconv.Itoa(limit)}}.Encode(), "")
	var list struct {
		Items []struct {
			Path string `json:"path"`
		} `json:"items"`
	}
	if err == nil {
		err = json.Unmarshal(body, &list)
	}
	for _, hit := range list.Items {
		if name := strings.TrimPrefix(hit.Path, "files/"); !slices.Contains(paths, name) {
			paths = append(paths, name)
		}
	}
	return paths, err
}

// search measures what the -notes or -recall flag asks for.
func (b *bench) search() error {
	o, dir, ours := b.options, b.dir, b.ours
	if out, err := ours.command([]string{"grant", "bench", "memory:/files/*", "--level", "read", "--yes"}).CombinedOutput(); err != nil {
		return fmt.Errorf("satchel grant: %w: %s", err, out)
	}
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer func() { _ = out.Flush() }()
	if o.recall != "" {
		return recall(out, ours, filesOf(dir), strings.Split(o.recall, ","))
	}
	n := newNotes(filesOf(dir))
	for size := range strings.SplitSeq(o.notes, ",") {
		count, err := strconv.Atoi(size)
		if err == nil {
			err = n.grow(count)
		}
		if err == nil {
			err = n.measure(out, ours)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// notes is a folder of made-up notes, whose words are as unevenly common as a language's.
type notes struct {
	dir    string
	random *rand.Rand
	zipf   *rand.Zipf
	common []string
	count  int
}

func newNotes(dir string) *notes {
	random := rand.New(rand.NewPCG(1, 2))
	return &notes{dir: dir, random: random, zipf: rand.NewZipf(random, 1.1, 2.7, 200_000),
		common: strings.Fields("the of and to a in i is that it for you was with on as have but be they at this we my are from had so or by")}
}

func (n *notes) word() (word string) {
	rank := n.zipf.Uint64()
	if rank < uint64(len(n.common)) {
		return n.common[rank]
	}
	for ; rank > 0; rank /= 70 {
		word += string([]byte{"bdfghklmnprtvz"[rank%14], "aeiou"[rank/14%5]})
	}
	return word + "k"
}

func (n *notes) path(number int) string {
	return filepath.Join(n.dir, strconv.Itoa(number/500), strconv.Itoa(number)+".md")
}

func (n *notes) grow(count int) error {
	for ; n.count < count; n.count++ {
		text := fmt.Appendf(nil, "# %s %s\n\n", n.word(), n.word())
		for i := range 30 + n.random.IntN(340) {
			if text = append(text, n.word()...); i%14 == 13 {
				text = append(text, '.')
			}
			text = append(text, ' ')
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(n.path(n.count)), 0o700), os.WriteFile(n.path(n.count), text, 0o600)); err != nil {
			return err
		}
	}
	return nil
}

// question is six words that follow each other in some note, common ones and all.
func (n *notes) question() (string, error) {
	text, err := os.ReadFile(n.path(n.random.IntN(n.count)))
	if err != nil {
		return "", err
	}
	words := strings.Fields(string(text))
	at := 3 + n.random.IntN(len(words)-9)
	return strings.Join(words[at:at+6], " "), nil
}

func (n *notes) measure(out *tabwriter.Writer, s *subject) (err error) {
	// Each row has the time that passed and the CPU time, which a busy machine does not inflate.
	row := func(what string, times int, step func() (time.Duration, error)) (wall, used float64) {
		var total time.Duration
		if err != nil {
			return 0, 0
		}
		wall, err = medianTime(times, func() (func(), error) {
			spent, err := step()
			total += spent
			return nil, err
		})
		used = milliseconds(total) / float64(times)
		fmt.Fprintf(out, "%d notes\t%s\t%.2f ms\t%.2f ms of CPU\n", n.count, what, wall, used)
		return wall, used
	}
	command := func(cmd *exec.Cmd) (time.Duration, error) {
		if _, err := cmd.Output(); err != nil { // to /dev/null, grep would stop at a file's first match
			return 0, fmt.Errorf("%s: %w", cmd.Args[0], err)
		}
		return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), nil
	}
	served := func(step func() error) func() (time.Duration, error) {
		return func() (time.Duration, error) {
			before, _ := cpu(s.pid) // if this fails, so does the next
			if err := step(); err != nil {
				return 0, err
			}
			after, err := cpu(s.pid)
			return after - before, err
		}
	}
	ask := func() error {
		question, err := n.question()
		if err != nil {
			return err
		}
		paths, err := s.find(question, 10)
		if err == nil && len(paths) == 0 {
			err = fmt.Errorf("%q found nothing", question)
		}
		return err
	}
	alone := func() (time.Duration, error) { return command(s.command([]string{"memory", "search", "rare"})) }

	row("First search, which indexes the new notes", 1, alone)
	row("Search with no server", 3, alone)
	row("One-shot CLI turn", 15, func() (time.Duration, error) { return command(s.command(s.askArgs)) })
	if err != nil {
		return err
	}
	ready, err := startToReady(s)
	fmt.Fprintf(out, "%d notes\tStart to ready\t%.2f ms\t\n", n.count, ready)
	if err != nil {
		return err
	}
	stop, err := s.start()
	if err != nil {
		return err
	}
	defer stop()
	row("A search just after a server starts", 1, served(ask))
	wall, used := row("A server's search", 200, served(ask))
	row("A server's search after an edit", 20, served(func() error {
		return errors.Join(os.WriteFile(filepath.Join(n.dir, "rare.md"), []byte("rare "+n.word()), 0o600), ask())
	}))
	row("A server's turn", 400, served(func() error { return converse(s, plainPrompt, 1) }))
	grepWall, grepUsed := row("grep -r for one rare word", 5, func() (time.Duration, error) { return command(exec.Command("grep", "-r", "rare ", n.dir)) })
	fmt.Fprintf(out, "%d notes\tgrep over a server's search\t%.1f times\t%.1f times\t%s\n", n.count, grepWall/wall, grepUsed/used, atLeast(20).judge(grepWall/wall))
	return err
}

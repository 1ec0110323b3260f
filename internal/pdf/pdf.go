// Package pdf reads the text of PDFs, in a process of its own.
//
// Anyone can send the owner a PDF, and one of a few kilobytes can describe
// endless work, such as a tree whose two branches are the same tree. Nothing
// could stop that inside the process that holds the Memory.
package pdf

import (
	"context"
	"encoding/gob"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
)

// Command is the subcommand of satchel that calls Serve.
const Command = "read-pdf"

// answer has the pages that were read before any failure.
type answer struct {
	Pages   []string
	Failure string
}

// Reader keeps one process for as many PDFs as do not end it. Its zero value is ready.
type Reader struct {
	cmd       *exec.Cmd // nil while there is none
	input     io.Closer
	questions *gob.Encoder
	answers   *gob.Decoder
	lastWords strings.Builder
}

// Pages returns the text of each page. An error with the code problem.Storage is not the PDF's fault.
func (r *Reader) Pages(ctx context.Context, data []byte) ([]string, error) {
	if r.cmd == nil {
		if err := r.start(); err != nil {
			return nil, problem.New(problem.Storage, "its reader did not start: %w", err)
		}
	}
	process := r.cmd.Process
	defer context.AfterFunc(ctx, func() { _ = process.Kill() })() // it may have ended
	var a answer
	if r.questions.Encode(data) != nil || r.answers.Decode(&a) != nil {
		return nil, r.ended()
	}
	if a.Failure != "" {
		return a.Pages, errors.New(a.Failure)
	}
	return a.Pages, nil
}

func (r *Reader) start() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(self, Command)
	r.lastWords.Reset()
	cmd.Env, cmd.Stderr = []string{"GOTRACEBACK=none"}, &r.lastWords
	input, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	output, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		r.cmd, r.input, r.questions, r.answers = cmd, input, gob.NewEncoder(input), gob.NewDecoder(output)
	}
	return err
}

// ended says why the process gave no answer.
func (r *Reader) ended() error {
	cmd := r.cmd
	r.Close()
	why, _, _ := strings.Cut(r.lastWords.String(), "\n")
	if why == "" { // as by a signal
		return problem.New(problem.Storage, "its reader was stopped (%s)", cmd.ProcessState)
	}
	return errors.New(plain.Brief(strings.TrimPrefix(why, "satchel: "), 200))
}

// Close ends the process, if there is one.
func (r *Reader) Close() {
	if r.cmd != nil {
		_, _ = r.input.Close(), r.cmd.Wait() // its status is in ProcessState
		r.cmd = nil
	}
}

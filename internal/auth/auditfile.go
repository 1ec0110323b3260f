package auth

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"math"
	"os"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/problem"
)

// fileEnd is an offset past the end of any file.
const fileEnd = math.MaxInt64

func (a *Audit) withDay(day string, use func(*os.File) error) error {
	f, err := os.OpenInRoot(a.memory.Dir, dayFile(day))
	if err == nil {
		defer f.Close()
		err = use(f)
	}
	if e, ok := errors.AsType[*os.PathError](err); ok {
		err = e.Err // the rest holds paths of this machine
	}
	if err != nil {
		return problem.New(problem.Storage, "cannot read %s: %w; check who owns it and its permissions", dayFile(day), err)
	}
	return nil
}

func (a *Audit) syncDay(day string) error { return a.withDay(day, (*os.File).Sync) }

// recordIn returns a line without what git or an editor may add to it. It is
// empty for a last line that a crash tore, which was never acknowledged.
func recordIn(line []byte) []byte {
	record := bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
	if !bytes.HasSuffix(line, []byte("\n")) && !jsontext.Value(record).IsValid() {
		return nil
	}
	return record
}

// forward shows each line of a day, and its number.
func (a *Audit) forward(day string, show func(line []byte, number int)) error {
	return a.withDay(day, func(f *os.File) error {
		lines := bufio.NewReaderSize(f, 64<<10)
		for number := 1; ; number++ {
			line, err := lines.ReadBytes('\n')
			if err != nil && !errors.Is(err, io.EOF) {
				return err
			}
			if line = recordIn(line); len(line) > 0 {
				show(line, number)
			}
			if err != nil {
				return nil
			}
		}
	})
}

// backward shows the lines of a day before an offset, newest first and each
// with its own offset, while show returns true. It reads little more than those.
func (a *Audit) backward(day string, before int64, show func(line []byte, offset int64) bool) error {
	return a.withDay(day, func(f *os.File) error {
		start, err := f.Seek(0, io.SeekEnd)
		if err != nil {
			return err
		}
		var unseen []byte // the file from start, up to what was shown
		step := 2 << 10
		for start = min(start, before); start > 0 || len(unseen) > 0; {
			i := bytes.LastIndexByte(unseen[:max(len(unseen)-1, 0)], '\n') + 1
			if i == 0 && start > 0 {
				more := make([]byte, min(int64(max(step, len(unseen))), start))
				start, step = start-int64(len(more)), 64<<10
				if _, err := f.ReadAt(more, start); err != nil {
					return err
				}
				unseen = append(more, unseen...)
				continue
			}
			if line := recordIn(unseen[i:]); len(line) > 0 && !show(line, start+int64(i)) {
				return nil
			}
			unseen = unseen[:i]
		}
		return nil
	})
}

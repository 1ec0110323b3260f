package pdf

import (
	"encoding/gob"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/carlos7ags/folio/reader"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/plain"
)

// The limits of one PDF.
const (
	// maxStream is the most that one page may unpack to. Reading it takes many times that.
	maxStream = 4 << 20
	maxMemory = 512 << 20
	maxCPU    = time.Minute
)

// Serve answers a Reader until it closes. If a PDF goes over a limit, it returns
// with the reading still under way, and the process must end.
func Serve(in io.Reader, out io.Writer) error {
	debug.SetMemoryLimit(maxMemory * 3 / 4) // so that garbage alone does not reach the limit
	questions, answers := gob.NewDecoder(in), gob.NewEncoder(out)
	for {
		var data []byte
		if questions.Decode(&data) != nil { // the Reader has gone
			return nil
		}
		a, err := readWithinLimits(data)
		if err != nil || answers.Encode(a) != nil {
			return err
		}
	}
}

func readWithinLimits(data []byte) (answer, error) {
	done, began := make(chan answer, 1), cpuTime()
	go func() {
		var a answer
		if err := a.read(data); err != nil {
			a.Failure = plain.Brief(err.Error(), 200)
		}
		done <- a
	}()
	var held runtime.MemStats
	for tick := time.Tick(10 * time.Millisecond); ; {
		select {
		case a := <-done:
			return a, nil
		case <-tick:
		}
		if runtime.ReadMemStats(&held); held.HeapAlloc+held.StackInuse > maxMemory {
			return answer{}, fmt.Errorf("it needs more than the limit of %d MiB of memory", maxMemory>>20)
		}
		if cpuTime()-began > maxCPU {
			return answer{}, fmt.Errorf("it needs more than the limit of %.0f seconds of CPU", maxCPU.Seconds())
		}
	}
}

// cpuTime is used in place of the clock, so that neither a busy machine nor one that slept fails a sound PDF.
func cpuTime() time.Duration {
	var used syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &used) // it fails only with wrong arguments
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}

func (a *answer) read(data []byte) (err error) {
	defer func() {
		if failure := recover(); failure != nil { // the pages so far still count
			err = fmt.Errorf("%v", failure)
		}
	}()
	pdf, err := reader.ParseWithOptions(data, reader.ReadOptions{MemoryLimits: reader.MemoryLimits{MaxStreamSize: maxStream, MaxTotalAlloc: 8 * memory.MaxDocument}})
	if err != nil {
		return err
	}
	size := 0
	for i := range pdf.PageCount() {
		page, err := pdf.Page(i)
		if err != nil {
			return err
		}
		text, err := page.ExtractText()
		if size += len(text); err == nil && size > memory.MaxDocument {
			err = fmt.Errorf("its text is over the limit of %d MiB", memory.MaxDocument>>20)
		}
		if err != nil {
			return err
		}
		a.Pages = append(a.Pages, text)
	}
	return nil
}
